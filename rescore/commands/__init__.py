"""One module a subcommand: it parses arguments, calls the library and prints."""

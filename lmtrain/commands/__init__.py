"""One module for each subcommand: its options, a call into the API, and what it prints."""

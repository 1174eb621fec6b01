"""ARPA files, in every dialect."""

"""Counting errors, and telling a difference from chance."""

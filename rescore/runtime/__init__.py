"""Plugins and processes."""

"""Screens, tables and pages. They lay figures out, and decide nothing."""

"""Choosing the weights of score columns."""

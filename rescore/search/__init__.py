"""Putting the language model inside the search: over CTC logits and over lattices."""

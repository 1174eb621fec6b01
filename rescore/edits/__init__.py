"""Correcting words that no hypothesis has right."""

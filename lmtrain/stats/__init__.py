"""What a text will not cover."""

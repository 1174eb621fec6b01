"""What a word is: reading text, and numbering its words."""

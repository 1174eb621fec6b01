"""From N-best lists and language models to a choice for each utterance."""

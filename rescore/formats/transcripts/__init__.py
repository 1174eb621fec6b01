"""Transcripts: one text for each utterance, as references or as a system's output."""

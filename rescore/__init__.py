"""Rerank N-best lists with language models and measure whether it helped."""

"""The order of the stages, from text to model files."""

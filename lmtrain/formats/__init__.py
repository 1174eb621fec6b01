"""File formats: text, count files, ARPA and KenLM binaries."""

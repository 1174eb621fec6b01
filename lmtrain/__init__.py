"""Train, check, prune, mix and export n-gram language models."""

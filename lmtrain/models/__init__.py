"""The tree of n-grams, whole or in shards, and what every model can do."""

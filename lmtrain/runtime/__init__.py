"""Files, the console, memory, threads and shards."""

"""From text to n-gram counts."""

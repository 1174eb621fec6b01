"""The smoother whose discounts are fitted to held-out text."""

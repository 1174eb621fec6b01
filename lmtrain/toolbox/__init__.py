"""What is done to finished models: pruning, mixing, projecting, checking and scoring."""

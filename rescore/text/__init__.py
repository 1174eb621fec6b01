"""What a hypothesis says, and when two texts say the same."""

"""What a plan costs in bytes, and the demonstration."""

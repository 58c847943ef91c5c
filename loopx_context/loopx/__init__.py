"""LoopX's Goals."""

"""The tool explaining itself: what threads hold, what was sent, and what is wrong."""

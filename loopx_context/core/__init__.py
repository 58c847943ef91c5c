"""What to send a thread, worked out from plain values. Nothing here reads a file, a clock or the environment."""

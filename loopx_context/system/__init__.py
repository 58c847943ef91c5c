"""Files, locks, paths, git and time: all that touches the operating system."""

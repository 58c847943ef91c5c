"""The one path from Goals and a transcript to captures, for the hooks and for `deliver`."""

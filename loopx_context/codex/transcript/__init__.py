"""From the bytes of Codex's transcripts to typed records."""

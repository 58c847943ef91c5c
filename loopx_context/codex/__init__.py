"""All that we know about Codex: its transcripts, hooks and app-server."""

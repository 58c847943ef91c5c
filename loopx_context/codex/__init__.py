"""Codex's transcripts, hooks and app-server. docs/codex.md lists the behaviour that this code relies on."""

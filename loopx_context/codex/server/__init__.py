"""The client for Codex's app-server."""

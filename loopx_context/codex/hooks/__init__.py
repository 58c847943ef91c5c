"""Codex's hooks: their input and output, and installing ours."""

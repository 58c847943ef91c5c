"""Registering and finding plans."""

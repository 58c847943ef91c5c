"""The Codex home, and the one setting in it that hooks read for themselves."""

from __future__ import annotations

import os

from loopx_context.inputs import Reader


def codex_home() -> str:
    """As Codex spells it in the keys of hook trust: it resolves links only in CODEX_HOME."""
    named = os.environ.get("CODEX_HOME")
    return os.path.realpath(named) if named else os.path.abspath(os.path.expanduser("~/.codex"))


def configured_window(reader: Reader) -> int | None:
    """The context window in the user's config.toml, for threads whose transcript cannot tell."""
    home = reader.variable("CODEX_HOME") or reader.expand_user("~/.codex")
    try:
        config = reader.read(os.path.abspath(f"{home}/config.toml"))
        if b"model_context_window" not in config:
            return None
        import tomllib  # Slow to import, and few configs name a window.

        return int(tomllib.loads(config.decode())["model_context_window"])
    except (OSError, ValueError, LookupError, TypeError):
        return None

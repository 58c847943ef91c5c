"""The Codex home, and what hooks read in it for themselves."""

from __future__ import annotations

import json
import os
from contextlib import suppress

from loopx_context.system import ospath
from loopx_context.system.reader import Reader

ENTRY = "from loopx_context.hook import main; main()"  # Every command that we have installed has this.
MCP_SERVER = "loopx_context"


def codex_home() -> str:
    """As Codex spells it in the keys of hook trust: it resolves links only in CODEX_HOME."""
    named = os.environ.get("CODEX_HOME")
    return ospath.realpath(named) if named else ospath.abspath(ospath.expanduser("~/.codex"))


def _read(reader: Reader, name: str) -> bytes:
    home = reader.variable("CODEX_HOME") or reader.expand_user("~/.codex")
    return reader.read(ospath.abspath(f"{home}/{name}"))


def has_our_hook(reader: Reader, event: str) -> bool:
    """Whether the user's hooks.json has one for `event`."""
    try:
        return ENTRY in json.dumps(json.loads(_read(reader, "hooks.json"))["hooks"][event])
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return False


def has_any_of_our_hooks() -> bool:
    """Whether the user's files name our hooks or our plugin. Only Codex can tell whether it trusts them."""
    for name in ("hooks.json", "config.toml"):
        with suppress(OSError):
            text = _read(Reader(), name).decode(errors="replace")
            if any(sign in text for sign in (ENTRY, "loopx-context-hook", 'plugins."loopx-context@')):
                return True
    return False


def has_our_mcp_server(reader: Reader) -> bool:
    import tomllib  # Slow to import, and few projects use the server.

    try:
        entry = tomllib.loads(_read(reader, "config.toml").decode("utf-8-sig"))["mcp_servers"][MCP_SERVER]
        return bool(entry.get("enabled", True))
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return False


def configured_window(reader: Reader) -> int | None:
    """The context window in the user's config.toml, for threads whose transcript cannot tell."""
    try:
        config = _read(reader, "config.toml")
        if b"model_context_window" not in config:
            return None
        import tomllib  # Slow to import, and few configs name a window.

        return int(tomllib.loads(config.decode("utf-8-sig"))["model_context_window"])
    except (OSError, ValueError, LookupError, TypeError):
        return None

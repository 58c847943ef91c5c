"""Our MCP server's entry in the user's config.toml."""

from __future__ import annotations

import os
import shlex

from loopx_context.codex.home import MCP_SERVER, codex_home
from loopx_context.codex.hooks import config_file
from loopx_context.codex.hooks.hooks_file import JsonObject, is_read_only
from loopx_context.codex.server import config
from loopx_context.errors import ContextError
from loopx_context.store.state import State


def wanted(state: State) -> JsonObject:
    """The tools only touch the ledger, and a run with nobody to ask could not use one that needs approval."""
    command, *arguments = shlex.split(state.command("mcp"))
    return {"command": command, "args": arguments, "default_tools_approval_mode": "approve"}


def current() -> JsonObject | None:
    return config_file.mcp_server(MCP_SERVER)


def add(state: State) -> None:
    """Settings that the user has given the entry stay."""
    entry = wanted(state)
    _write(entry | (current() or {}) | {"command": entry["command"], "args": entry["args"]})


def remove() -> bool:
    """Tells whether it was there."""
    was_there = current() is not None
    _write(None)
    return was_there


def _write(entry: JsonObject | None) -> None:
    if entry == current():
        return
    if is_read_only(config_file.config_path()):
        fix = f"make it writable, or {'add' if entry else 'remove'} [mcp_servers.{MCP_SERVER}] by hand"
        raise ContextError("read_only_config", f"{config_file.config_path()} is read-only", fix)
    os.makedirs(codex_home(), 0o700, exist_ok=True)
    with config_file.taking_turns():
        config_file.set_mcp_server(MCP_SERVER, entry)
    config.reload_running_server()

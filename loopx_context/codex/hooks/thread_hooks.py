"""Our hooks for single threads, where none are installed. The user's files are not written."""

from __future__ import annotations

import json
import shutil
from collections.abc import Mapping

from loopx_context.codex.hooks import definitions
from loopx_context.codex.hooks.definitions import ListedHook
from loopx_context.codex.hooks.protocol import EVENTS, NEEDED_EVENTS
from loopx_context.codex.server.rpc import Client
from loopx_context.codex.server.settings import Overrides
from loopx_context.codex.utf8 import require_utf8_hook
from loopx_context.store.state import State


def uncovered_events(client: Client, state: State, cwd: str, *, with_plugins: bool = True) -> list[str]:
    """The events at which no hook of ours would run. A second hook beside a working one would double the Goal."""
    working = [
        hook
        for hook in definitions.list_hooks(client, cwd).ours
        if hook.runs and hook.serves(state) and shutil.which(hook.argv[0]) and (with_plugins or hook.source != "plugin")
    ]
    wanted = NEEDED_EVENTS if working else EVENTS  # An installation may do without the others.
    return [event for event in wanted if all(hook.event != event for hook in working)]


def thread_config(state: State, cwd: str, events: list[str]) -> Overrides:
    """The config that makes a thread run our hooks at `events`."""
    if not events:
        return {}
    require_utf8_hook(state)
    handlers = {event: handler for event, handler in definitions.handlers(state).items() if event in events}
    trust = {hook.key: {"trusted_hash": hook.current_hash} for hook in as_listed(handlers, cwd)}
    return {"hooks": {**{event: [{"hooks": [handler]}] for event, handler in handlers.items()}, "state": trust}}


def as_listed(handlers: Mapping[str, Mapping[str, object]], cwd: str) -> list[ListedHook]:
    """Only Codex can say which hash it trusts a hook by, and only for hooks that a server was started with."""
    flags = [f"--config=hooks.{event}=[{{hooks=[{_toml(handler)}]}}]" for event, handler in handlers.items()]
    with Client.start(cwd, flags) as probe:
        return [hook for hook in definitions.list_hooks(probe, cwd).ours if hook.source == "sessionFlags"]


def _toml(table: Mapping[str, object]) -> str:
    return "{" + ",".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in table.items()) + "}"

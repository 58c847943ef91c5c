"""Hooks, their trust and our MCP server in the user's config.toml, edited with its comments and layout kept."""

from __future__ import annotations

import io
import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT

from loopx_context.codex.home import MCP_SERVER, codex_home
from loopx_context.codex.hooks.hooks_file import HooksFile, JsonObject, is_read_only, replace_keeping_mode
from loopx_context.codex.server import config
from loopx_context.codex.server.config import HookState
from loopx_context.errors import ContextError, cause
from loopx_context.store.state import State
from loopx_context.system.locks import Lock


def config_path() -> str:
    return f"{codex_home()}/config.toml"


@contextmanager
def taking_turns() -> Iterator[None]:
    """For whatever changes the hooks or the config in the Codex home."""
    with Lock.at(f"{codex_home()}/loopx-context.lock") as lock:
        lock.wait()
        yield


class ConfigFile(HooksFile):
    """Codex warns at each start if hooks stand both here and in hooks.json, so ours go where the user's are."""

    def __init__(self) -> None:
        super().__init__(config_path())

    def _parse(self, data: bytes) -> object:
        hooks = tomllib.loads(data.decode("utf-8-sig")).get("hooks", {})
        return {"hooks": _events(hooks) if isinstance(hooks, dict) else hooks}

    def edited_bytes(self) -> bytes:
        text = (self._original_bytes or b"").decode("utf-8-sig")
        document: Any = tomlkit.parse(text)
        before, after = self._original["hooks"], self._edited["hooks"]
        for event in dict.fromkeys([*before, *after]):
            _replace_groups(document, event, before.get(event, []), after.get(event, []))
        expected = tomllib.loads(text)
        others = {key: value for key, value in expected.get("hooks", {}).items() if key not in before}
        return _verified(text, document, expected | {"hooks": others | after})


def _events(hooks: JsonObject) -> JsonObject:
    return {key: value for key, value in hooks.items() if isinstance(value, list)}


def _replace_groups(document: Any, event: str, before: list[JsonObject], after: list[JsonObject]) -> None:
    """A group that stays keeps its own text."""
    if before == after:
        return
    if not after:
        del document["hooks"][event]
        return
    if event not in document["hooks"]:
        is_inline = isinstance(document["hooks"], tomlkit.items.InlineTable)
        document["hooks"][event] = _inline(after) if is_inline else tomlkit.item(after)
        return
    groups = document["hooks"][event]
    current = list(before)
    for index in reversed(range(len(before))):
        if before[index] not in after:
            del groups[index], current[index]
    for index, group in enumerate(after):
        if current[index : index + 1] != [group]:
            current.insert(index, group)
            groups.insert(index, tomlkit.item(group) if isinstance(groups, AoT) else _inline(group))


def _inline(value: object) -> Any:
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(each) for key, each in value.items()})
        return table
    return value


def _with_comments_of(before: str, after: str) -> str:
    """tomlkit takes the comments that follow a table for a part of it, and deletes them with it."""
    old, new = (list(io.StringIO(text, newline="")) for text in (before, after))
    lines: list[str] = []
    for change, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        lines += new[new_start:new_end]
        if change != "equal":
            lines += [
                line
                for line in old[old_start:old_end]
                if line.lstrip().startswith("#") and after.count(line.strip()) < before.count(line.strip())
            ]
    return "".join(lines)


def _verified(before: str, document: Any, expected: JsonObject, what: str = "hooks") -> bytes:
    """The text of the edited document, if that says just what is expected."""
    text = _with_comments_of(before, tomlkit.dumps(document))
    try:
        is_right = _without_empty(tomllib.loads(text)) == _without_empty(expected)
    except ValueError:
        is_right = False
    if not is_right:
        problem = f"the {what} in {config_path()} are written in a way that cannot be edited safely"
        fix = "move them to hooks.json, or edit them by hand" if what == "hooks" else "edit them by hand"
        raise ContextError("bad_hooks_file", problem, fix)
    return text.encode()


def _without_empty(content: JsonObject) -> JsonObject:
    hooks = {key: value for key, value in content.get("hooks", {}).items() if value}
    return {"mcp_servers": {}} | content | {"hooks": hooks}


def _text() -> str:
    try:
        path = Path(config_path())
        text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
        tomllib.loads(text)
    except (OSError, ValueError) as error:
        raise ContextError(
            "bad_hooks_file", f"{config_path()} cannot be parsed ({cause(error)})", "repair it"
        ) from None
    return text


def hook_states() -> dict[str, HookState]:
    """As `config.hook_states`, for where there is no Codex to ask."""
    return dict(tomllib.loads(_text()).get("hooks", {}).get("state", {}))


def set_hook_states(states: Mapping[str, HookState]) -> None:
    if not states:
        return
    text = _text()
    document: Any = tomlkit.parse(text)
    expected = tomllib.loads(text)
    stored = expected.setdefault("hooks", {}).setdefault("state", {})
    for key, state in states.items():
        if stored.pop(key, None) is not None:
            del document["hooks"]["state"][key]
        if state:
            stored[key] = state
            document.setdefault("hooks", {}).setdefault("state", {})[key] = state
    replace_keeping_mode(Path(config_path()).resolve(), _verified(text, document, expected))


def wanted_mcp_entry(state: State) -> JsonObject:
    """The tools only touch the ledger, and a run with nobody to ask could not use one that needs approval."""
    command, *arguments = state.argv("mcp")
    return {"command": command, "args": arguments, "default_tools_approval_mode": "approve"}


def mcp_entry() -> JsonObject | None:
    """Our MCP server's entry, as it stands in the file."""
    servers = tomllib.loads(_text()).get("mcp_servers")
    entry = servers.get(MCP_SERVER) if isinstance(servers, dict) else None
    return entry if isinstance(entry, dict) else None


def add_mcp_entry(state: State) -> None:
    """Settings that the user has given the entry stay."""
    entry = wanted_mcp_entry(state)
    _write_mcp_entry(entry | (mcp_entry() or {}) | {"command": entry["command"], "args": entry["args"]})


def remove_mcp_entry() -> bool:
    """Tells whether it was there."""
    was_there = mcp_entry() is not None
    _write_mcp_entry(None)
    return was_there


def _write_mcp_entry(entry: JsonObject | None) -> None:
    """None removes it."""
    if entry == mcp_entry():
        return
    if is_read_only(config_path()):
        fix = f"make it writable, or {'add' if entry else 'remove'} [mcp_servers.{MCP_SERVER}] by hand"
        raise ContextError("read_only_config", f"{config_path()} is read-only", fix)
    os.makedirs(codex_home(), 0o700, exist_ok=True)
    with taking_turns():
        _edit_mcp_entry(entry)
    config.reload_running_server()


def _edit_mcp_entry(entry: JsonObject | None) -> None:
    text = _text()
    document: Any = tomlkit.parse(text)
    expected = tomllib.loads(text)
    if not isinstance(expected.setdefault("mcp_servers", {}), dict):
        raise ContextError("bad_hooks_file", f"mcp_servers in {config_path()} is not a table", "repair it")
    if expected["mcp_servers"].pop(MCP_SERVER, None) is not None:
        del document["mcp_servers"][MCP_SERVER]
    if entry:
        expected["mcp_servers"][MCP_SERVER] = entry
        servers = document.setdefault("mcp_servers", tomlkit.table(is_super_table=True))
        servers[MCP_SERVER] = _inline(entry) if isinstance(servers, tomlkit.items.InlineTable) else entry
    replace_keeping_mode(Path(config_path()).resolve(), _verified(text, document, expected, "MCP servers"))

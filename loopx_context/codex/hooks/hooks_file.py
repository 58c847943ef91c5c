"""Editing the user's hooks.json, where Codex knows each hook, and its trust, by position."""

from __future__ import annotations

import copy
import json
import os
import stat
from pathlib import Path
from typing import Any

from loopx_context.codex.hooks.definitions import is_our_command, snake_case
from loopx_context.codex.hooks.protocol import codex_home
from loopx_context.disk import write_file
from loopx_context.errors import ContextError, cause


class HooksFile:
    def __init__(self) -> None:
        self.path = f"{codex_home()}/hooks.json"
        self._target = Path(self.path).resolve()  # A dotfile manager's link must stay a link.
        try:
            self._original = self._target.read_bytes() if self._target.exists() else None
            self._content = _parse(self._original or b"")
        except (OSError, ValueError, RecursionError) as error:
            problem = f"{self.path} cannot be parsed ({cause(error)}), so it was left as it is"
            raise ContextError("bad_hooks_file", f"{problem}: repair it and run this again") from None
        self._parsed = copy.deepcopy(self._content)
        self._before = self._positions()

    @property
    def changed(self) -> bool:
        return self._content != self._parsed

    def _positions(self) -> list[tuple[str, dict[str, Any]]]:
        return [
            (f"{self.path}:{snake_case(event)}:{group_index}:{index}", handler)
            for event, groups in self._content.get("hooks", {}).items()
            for group_index, group in enumerate(groups)
            for index, handler in enumerate(group.get("hooks", []))
        ]

    def set_ours(self, wanted: dict[str, dict[str, Any]]) -> None:
        """Leave exactly the `wanted` handlers of ours: in their old place where they have one, else at the end."""
        events = self._content.get("hooks", {})
        for event in dict.fromkeys([*events, *wanted]):
            groups, pending = events.get(event, []), wanted.get(event)
            kept = []
            for group in groups:
                others = [handler for handler in group.get("hooks", []) if not is_our_command(handler.get("command"))]
                if len(others) == len(group.get("hooks", [])):
                    kept.append(group)
                elif others:
                    kept.append({**group, "hooks": others})
                elif pending:
                    kept.append({"hooks": [pending]})
                    pending = None
            kept += [{"hooks": [pending]}] if pending else []
            if kept:
                self._content.setdefault("hooks", events)[event] = kept
            elif groups:
                del events[event]

    def moves(self) -> dict[str, str | None]:
        """For each trust key that now means another hook: the old key of the foreign hook there, else None."""
        old_keys = {id(handler): key for key, handler in self._before}
        now = dict(self._positions())
        moves: dict[str, str | None] = {key: None for key, _ in self._before if key not in now}
        for key, handler in now.items():
            if old_keys.get(id(handler), key) != key:
                moves[key] = old_keys[id(handler)]
        return moves

    def save(self) -> None:
        if (self._target.read_bytes() if self._target.exists() else None) != self._original:
            raise ContextError("hooks_file_changed", f"{self.path} was changed meanwhile: run this again")
        is_empty = self._content == {"hooks": {}} and not os.path.islink(self.path)
        text = json.dumps(self._content, indent=2, ensure_ascii=False) + "\n"
        self._write(None if is_empty else text.encode(errors="backslashreplace"))

    def restore(self) -> None:
        self._write(self._original)

    def _write(self, data: bytes | None) -> None:
        if data is None:
            self._target.unlink(missing_ok=True)
            return
        mode = stat.S_IMODE(self._target.stat().st_mode) if self._target.exists() else 0o600
        write_file(str(self._target), data)
        self._target.chmod(mode)


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) != len(pairs):
        raise ValueError("a key appears twice")
    return dict(pairs)


def _objects(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _parse(data: bytes) -> dict[str, Any]:
    content = json.loads(data, object_pairs_hook=_distinct) if data.strip() else {}
    if not isinstance(content, dict) or not isinstance(content.get("hooks", {}), dict):
        raise ValueError('it is not an object with a "hooks" object')
    for event, groups in content.get("hooks", {}).items():
        if not _objects(groups) or not all(_objects(group.get("hooks", [])) for group in groups):
            raise ValueError(f"{event} is not a list of hook groups")
    return content

"""Editing the user's hooks.json, and leaving all that is not ours as it is."""

from __future__ import annotations

import copy
import json
import os
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from loopx_context.codex.home import codex_home
from loopx_context.codex.hooks.definitions import is_our_command, snake_case
from loopx_context.errors import ContextError, cause
from loopx_context.system import ospath
from loopx_context.system.files import write_file

# The file is the user's, and fields that we do not know must survive, so it is not read into structs.
JsonObject = dict[str, Any]


class PlacedHook(msgspec.Struct, frozen=True):
    """One handler in the file. `key` is Codex's name for its position."""

    key: str
    event: str
    matcher: object
    handler: JsonObject

    @property
    def is_ours(self) -> bool:
        return is_our_command(self.handler.get("command"))


def hooks_path() -> str:
    return f"{codex_home()}/hooks.json"


class HooksFile:
    def __init__(self, path: str | None = None) -> None:
        self.path = path or hooks_path()
        self._target = Path(self.path).resolve()  # A dotfile manager's link must stay a link.
        try:
            self._original_bytes = self._read()
            self._original = _checked(self._parse(self._original_bytes or b""))
        except (OSError, ValueError, RecursionError) as error:
            problem = f"{self.path} cannot be parsed ({cause(error)}), so it was left as it is"
            raise ContextError("bad_hooks_file", problem, "repair it and run this again") from None
        self._edited = copy.deepcopy(self._original)

    def _parse(self, data: bytes) -> object:
        return json.loads(data, object_pairs_hook=_without_repeats) if data.strip() else {}

    def edited_bytes(self) -> bytes | None:
        """None if the file is to go."""
        if self._edited == {"hooks": {}} and not os.path.islink(self.path):
            return None
        return (json.dumps(self._edited, indent=2, ensure_ascii=False) + "\n").encode(errors="backslashreplace")

    @property
    def changed(self) -> bool:
        return self._edited != self._original

    @property
    def hooks_before(self) -> list[PlacedHook]:
        return self._hooks_in(self._original)

    @property
    def hooks_after(self) -> list[PlacedHook]:
        return self._hooks_in(self._edited)

    def _hooks_in(self, content: JsonObject) -> list[PlacedHook]:
        return [
            PlacedHook(
                f"{ospath.native(self.path)}:{snake_case(event)}:{group_index}:{index}",
                event,
                group.get("matcher"),
                handler,
            )
            for event, groups in content.get("hooks", {}).items()
            for group_index, group in enumerate(groups)
            for index, handler in enumerate(group.get("hooks", []))
        ]

    def set_ours(self, wanted: Mapping[str, JsonObject]) -> None:
        """Leave exactly the `wanted` handlers of ours, which are given by event."""
        events = self._edited.get("hooks", {})
        for event in dict.fromkeys([*events, *wanted]):
            groups = events.get(event, [])
            if kept := _with_ours(groups, wanted.get(event)):
                events[event] = kept
                self._edited["hooks"] = events
            elif groups:
                del events[event]

    def require_untouched(self) -> None:
        """Raise if somebody else has written the file since it was read."""
        if self._read() != self._original_bytes:
            raise ContextError(
                "hooks_file_changed",
                f"{self.path} was changed by something else while this command ran",
                "run this again",
            )

    def save(self) -> None:
        if not self.changed:
            return
        self.require_untouched()
        self._write(self.edited_bytes())

    def restore(self) -> None:
        if self.changed:
            self._write(self._original_bytes)

    def _read(self) -> bytes | None:
        return self._target.read_bytes() if self._target.exists() else None

    def _write(self, data: bytes | None) -> None:
        if data is None:
            self._target.unlink(missing_ok=True)
            return
        replace_keeping_mode(self._target, data)


def replace_keeping_mode(target: Path, data: bytes) -> None:
    mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else 0o600
    write_file(str(target), data, mode=mode)
    target.chmod(mode)  # The umask may have narrowed it.


def is_read_only(path: str) -> bool:
    """Also where we could replace the file, but its owner has marked it as not to be written."""
    target = Path(path).resolve()
    is_marked = target.exists() and not target.stat().st_mode & stat.S_IWUSR
    return is_marked or (target.parent.exists() and not os.access(target.parent, os.W_OK))


def _with_ours(groups: list[JsonObject], ours: JsonObject | None) -> list[JsonObject]:
    """One event's groups, with `ours` as our only handler: in our old group where we had one, else at the end."""
    unplaced = ours
    kept = []
    for group in groups:
        handlers = group.get("hooks", [])
        foreign = [handler for handler in handlers if not is_our_command(handler.get("command"))]
        if foreign == handlers:
            kept.append(group)
        elif foreign:
            kept.append({**group, "hooks": foreign})
        elif unplaced:
            kept.append({"hooks": [unplaced]})
            unplaced = None
    if unplaced:
        kept.append({"hooks": [unplaced]})
    return kept


def _without_repeats(pairs: list[tuple[str, Any]]) -> JsonObject:
    if len(dict(pairs)) != len(pairs):
        raise ValueError("a key appears twice")
    return dict(pairs)


def _is_list_of_objects(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _checked(content: object) -> JsonObject:
    if not isinstance(content, dict) or not isinstance(content.get("hooks", {}), dict):
        raise ValueError('it is not an object with a "hooks" object')
    for event, groups in content.get("hooks", {}).items():
        if not _is_list_of_objects(groups) or not all(_is_list_of_objects(group.get("hooks", [])) for group in groups):
            raise ValueError(f"{event} is not a list of hook groups")
    return content

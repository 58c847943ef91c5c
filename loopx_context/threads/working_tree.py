"""Whether a turn has changed any of a project's files."""

from __future__ import annotations

import os
from contextlib import suppress
from itertools import islice

from loopx_context import checkouts, gate
from loopx_context.work import location

_MAX_FILES = 200_000
_MAX_COMPARED_BYTES = 1 << 20
_MAX_FIRST_FILES = 5000  # In a larger project, a file's content is first looked at when it changes.


class WorkingTree:
    """A file that was written again with the same content has not changed. Nor does one count that git ignores."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._stamps = self._look()
        is_small = len(self._stamps) <= _MAX_FIRST_FILES
        self._contents = {path: self._content(path) for path in self._stamps} if is_small else {}

    def has_changed(self) -> bool:
        """Since this was last asked."""
        earlier, self._stamps = self._stamps, self._look()
        written = {path: self._content(path) for path, stamp in self._stamps.items() if stamp != earlier.get(path)}
        has_changed = any(content is None or content != self._contents.get(path) for path, content in written.items())
        self._contents |= written
        return has_changed or set(earlier) != set(self._stamps)

    def _look(self) -> dict[str, tuple[int, int, int]]:
        listed = checkouts.not_ignored(self._root) if checkouts.is_checkout(self._root) else None
        walked = (
            os.path.relpath(f"{folder}/{name}", self._root)
            for folder, _, names in os.walk(self._root)
            for name in names
        )
        paths = islice(walked, _MAX_FILES) if listed is None else listed
        own = (f"{location.FOLDER}/", ".git/")
        return {
            path: stamp for path in paths if not path.startswith(own) and (stamp := gate.stamp(f"{self._root}/{path}"))
        }

    def _content(self, path: str) -> bytes | str | None:
        """None for a file that is too large to compare. Links are not followed."""
        place = f"{self._root}/{path}"
        if (kind := gate.entry(place)) != gate.FILE:
            return kind
        with suppress(OSError):
            data = gate.read(place, _MAX_COMPARED_BYTES)
            if isinstance(data, bytes) and len(data) < _MAX_COMPARED_BYTES:
                return gate.checksum(data)
        return None

"""Which of a project's files a turn has changed."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from loopx_context import gate
from loopx_context.store.table import key
from loopx_context.system import git, ospath
from loopx_context.system.files import walk
from loopx_context.work import location

_MAX_FILES = 200_000
_MAX_COMPARED_BYTES = 1 << 20
_MAX_FIRST_FILES = 5000  # In a larger project, a file's content is first looked at when it changes.


class WorkingTree:
    """A file that was written again with the same content has not changed. Nor does one count that git ignores."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._stamps = self._look()
        self._first_paths = set(self._stamps)
        is_small = len(self._stamps) <= _MAX_FIRST_FILES
        self._contents = {path: self._content(path) for path in self._stamps} if is_small else {}

    def take_changes(self) -> list[str]:
        """Those that were written or removed since this was last asked."""
        earlier, self._stamps = self._stamps, self._look()
        written = {path: self._content(path) for path, stamp in self._stamps.items() if stamp != earlier.get(path)}
        removed = set(earlier) - set(self._stamps)
        changed = {path for path, content in written.items() if content is None or content != self._contents.get(path)}
        self._contents = {path: content for path, content in self._contents.items() if path not in removed} | written
        return sorted(changed | removed)

    def new_paths(self) -> list[str]:
        """Those that were not there at the start."""
        return [path for path in self._look() if path not in self._first_paths]

    def digest(self) -> str:
        """It differs once any file has been written."""
        return key(repr(sorted(self._look().items())))

    def _look(self) -> dict[str, tuple[int, int, int]]:
        own = (f"{location.FOLDER}/", ".git/")
        paths = (path for path in islice(_files_in(self._root), _MAX_FILES) if not path.startswith(own))
        return {path: stamp for path in paths if (stamp := gate.stamp(f"{self._root}/{path}"))}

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


def _files_in(folder: str) -> Iterator[str]:
    """git lists a submodule or a nested repository as one entry, so that is listed in turn."""
    listed = git.not_ignored(folder) if git.is_checkout(folder) else None
    if listed is None:
        yield from (ospath.relpath(f"{place}/{name}", folder) for place, _, names in walk(folder) for name in names)
        return
    for path in (each.rstrip("/") for each in listed):
        if gate.entry(f"{folder}/{path}") == gate.FOLDER:
            yield from (f"{path}/{inner}" for inner in _files_in(f"{folder}/{path}"))
        else:
            yield path

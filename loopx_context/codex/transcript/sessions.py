"""Finding transcripts in a Codex home. Codex calls them rollouts."""

from __future__ import annotations

import os
from collections.abc import Iterator

from loopx_context.system import ospath

_ARCHIVE = "archived_sessions"
_ID_START, _ID_LENGTH = len("rollout-2026-01-31T09-30-00-"), 36
_TREES = ("sessions", _ARCHIVE)


def is_archived(path: str) -> bool:
    return os.path.basename(os.path.dirname(path)) == _ARCHIVE


def archived(path: str) -> str:
    """Where that transcript lies once its thread is archived."""
    return f"{home_of(path)}/{_ARCHIVE}/{os.path.basename(path)}"


def thread_of(path: str) -> str:
    """The id in a name such as rollout-2026-01-31T09-30-00-ID.jsonl."""
    return os.path.basename(path)[_ID_START : _ID_START + _ID_LENGTH]


def is_revert(path: str, thread: str) -> bool:
    return f"{thread}_" in os.path.basename(path)


def home_of(path: str) -> str:
    """The Codex home that holds the transcript at `path`; or its own folder, if it lies in none."""
    folder = path
    while (parent := os.path.dirname(folder)) != folder:
        if os.path.basename(folder) in _TREES:
            return parent
        folder = parent
    return os.path.dirname(path)


class Sessions:
    """The transcripts of one Codex home. Each folder is listed once, and only when a search gets that far."""

    def __init__(self, home: str) -> None:
        self._listed: list[tuple[str, list[str]]] = []
        self._unlisted = _listings(home)

    def find(self, file_id: str) -> str | None:
        """The transcript whose name ends in `file_id`. None where it is gone or compressed."""
        ending = f"{file_id}.jsonl"
        for folder, names in self._folders():
            for name in names:
                if name.endswith(ending):
                    return f"{folder}/{name}"
        return None

    def paths(self) -> Iterator[str]:
        """All of them, those that were begun last first, and then the archived ones. None has the ending .zst."""
        for folder, names in self._folders():
            for name in sorted(names, reverse=True):
                if name.startswith("rollout-"):
                    yield f"{folder}/{name.removesuffix('.zst')}"

    def directly_follows(self, path: str, base: str, thread: str) -> bool:
        """Whether `base` was the thread's own transcript until the revert that started `path`."""
        first, last = (_sort_key(os.path.basename(file), thread) for file in (base, path))
        others = (name for _, names in self._folders() for name in names if thread in name)
        return bool(first) and not any(first < _sort_key(name, thread) < last for name in others)

    def _folders(self) -> Iterator[tuple[str, list[str]]]:
        yield from self._listed
        for listing in self._unlisted:
            self._listed.append(listing)
            yield listing


def _listings(home: str) -> Iterator[tuple[str, list[str]]]:
    """Each folder with the names of its files, the newest first."""
    for tree in _TREES:
        for folder, subfolders, names in os.walk(f"{home}/{tree}"):
            subfolders.sort(reverse=True)
            yield ospath.spelled(folder), names
    yield home, os.listdir(home)


def _sort_key(name: str, thread: str) -> str:
    """A thread's files end in THREAD, then in THREAD_ID for each revert, and sort by time. Empty for other files."""
    _, found, rest = name.partition(thread)
    return found + rest.partition(".")[0]

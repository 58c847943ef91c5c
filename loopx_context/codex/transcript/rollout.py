"""Reading lines from a transcript, which Codex calls a rollout, in bounded memory."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_ARCHIVE = "archived_sessions"
_TREES = ("sessions", _ARCHIVE)  # The folders of a Codex home that hold transcripts.
_PIECE = 1 << 20
_OVERLAP = 32  # Longer than any needle.


class Scanner:
    """Yields the complete lines that hold one of `needles`, which may change between lines."""

    def __init__(self, path: str, needles: tuple[bytes, ...], start: int = 0, end: int | None = None) -> None:
        self.needles = needles
        self.offset = start  # Just after the last complete line.
        self.tail = b""  # The start of a last line that has no newline yet.
        self._path, self._end = path, end

    def __iter__(self) -> Iterator[bytes]:
        if not os.path.isfile(self._path):
            raise FileNotFoundError(2, "not a regular file", self._path)
        with open(self._path, "rb", buffering=1 << 16) as file:
            file.seek(self.offset)
            while head := file.readline(_PIECE):
                piece, length, wanted = head, len(head), self._wants(head)
                while not piece.endswith(b"\n"):
                    if not (more := file.readline(_PIECE)):
                        self.tail = head
                        return
                    piece = piece[-_OVERLAP:] + more
                    length += len(more)
                    wanted = wanted or self._wants(piece)
                if self._end is not None and self.offset + length > self._end:
                    return
                if wanted and length > len(head):
                    file.seek(self.offset)
                    head = file.read(length)
                self.offset += length
                if wanted:
                    yield head

    def _wants(self, piece: bytes) -> bool:
        for needle in self.needles:  # noqa: SIM110 (a generator would double the time per line)
            if needle in piece:
                return True
        return False


def read_span(path: str, start: int, end: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(start)
        return file.read(end - start)


def find_base(path: str, base_id: str) -> str | None:
    """The transcript that a fork or revert at `path` continues. None where it is gone or compressed."""
    return next((f"{folder}/{name}" for folder, name in _neighbours(path) if name.endswith(f"{base_id}.jsonl")), None)


def is_archived(path: str) -> bool:
    return os.path.basename(os.path.dirname(path)) == _ARCHIVE


def is_revert(path: str, thread: str) -> bool:
    return f"{thread}_" in os.path.basename(path)


def directly_follows(path: str, base: str, thread: str) -> bool:
    """Whether `base` was the thread's own transcript until the revert that started `path`."""
    first, last = (_file_id(os.path.basename(file), thread) for file in (base, path))
    return bool(first) and not any(first < _file_id(name, thread) < last for _, name in _neighbours(path))


def _file_id(name: str, thread: str) -> str:
    """A thread's files end in THREAD, then in THREAD_ID for each revert, and sort by time. Empty for other files."""
    _, found, rest = name.partition(thread)
    return found + rest.partition(".")[0]


def _neighbours(path: str) -> Iterator[tuple[str, str]]:
    """The folder and name of each file in the same Codex home's sessions, newest folder first."""
    home = path
    while (parent := os.path.dirname(home)) != home and os.path.basename(home) not in _TREES:
        home = parent
    for tree in [] if parent == home else [f"{parent}/{name}" for name in _TREES]:
        for folder, subfolders, names in os.walk(tree):
            subfolders.sort(reverse=True)
            yield from ((folder, name) for name in names)
    folder = os.path.dirname(path) or "."
    yield from ((folder, name) for name in os.listdir(folder))


def texts(item: dict[str, Any]) -> list[str]:
    """The text parts of a message item."""
    return [part["text"] for part in item.get("content") or [] if isinstance(part.get("text"), str)]


def model_was_asked_since(path: str, offset: int) -> bool:
    """Whether a tool's output and then another tool call were recorded after `offset`."""
    scanner = Scanner(path, (b'_call_output"',), offset)
    for _ in scanner:
        if scanner.needles == (b'_call"',):
            return True
        scanner.needles = (b'_call"',)
    return False

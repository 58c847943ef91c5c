"""Reading lines from a transcript, which Codex calls a rollout, in bounded memory."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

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
    home = path
    while (parent := os.path.dirname(home)) != home and os.path.basename(home) not in ("sessions", "archived_sessions"):
        home = parent
    trees = [] if parent == home else [f"{parent}/sessions", f"{parent}/archived_sessions"]
    for tree in trees:
        for folder, subfolders, names in os.walk(tree):
            subfolders.sort(reverse=True)
            if found := _named(folder, names, base_id):
                return found
    folder = os.path.dirname(path) or "."
    return _named(folder, os.listdir(folder), base_id)


def _named(folder: str, names: list[str], base_id: str) -> str | None:
    return next((f"{folder}/{name}" for name in names if name.endswith(f"{base_id}.jsonl")), None)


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

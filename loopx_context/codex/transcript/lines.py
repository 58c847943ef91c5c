"""Picking lines out of a transcript, in bounded memory."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from loopx_context.codec.frame import MARKER
from loopx_context.system.files import open_file, read_at

_PIECE = 1 << 20
_OVERLAP = 32  # Longer than any word that is looked for.
_LONG_STRING = 4096
_NO_END = 1 << 62


class Scanner:
    """Yields the whole lines that hold one of `words`, which may change between lines.

    A line of over a megabyte comes with its long strings emptied, except for our own messages.
    """

    def __init__(
        self, path: str, words: tuple[bytes, ...], start: int = 0, end: int | None = None, pause_after: int = _NO_END
    ) -> None:
        """It stops at `end`, or at the first chance after `pause_after` bytes."""
        self.words = words
        self.line_start = start  # Of the line that was yielded last.
        self.offset = start  # Just after the last whole line.
        self.finished = False
        self.tail = b""  # The start of a last line that has no newline yet.
        self._path = path
        self._end = _NO_END if end is None else end
        self._pause_at = start + pause_after

    def __iter__(self) -> Iterator[bytes]:
        if not os.path.isfile(self._path):
            raise FileNotFoundError(2, "not a regular file", self._path)
        with open(open_file(self._path), "rb", buffering=0) as file:
            while not self.finished and self.offset < self._pause_at:
                piece = next(_pieces(file.fileno(), self.offset, self._end), b"")
                if b"\n" in piece:
                    yield from self._short_lines(piece)
                else:
                    yield from self._long_line(file.fileno(), piece)

    def _short_lines(self, piece: bytes) -> Iterator[bytes]:
        base, end = self.offset, piece.rindex(b"\n") + 1
        position = 0
        places: dict[bytes, int] = {}  # Where each word is next, so that it is searched for once and not in each line.
        while True:
            for word in self.words:
                if places.get(word, -1) < position:
                    found = piece.find(word, position, end)
                    places[word] = end if found < 0 else found
            nearest = min(places[word] for word in self.words)
            if nearest == end:
                break
            start, position = piece.rfind(b"\n", 0, nearest) + 1, piece.index(b"\n", nearest) + 1
            self.line_start, self.offset = base + start, base + position
            yield piece[start:position]
        self.offset = base + end

    def _long_line(self, handle: int, head: bytes) -> Iterator[bytes]:
        start = end = self.offset
        is_wanted, overlap = False, b""
        for piece in _pieces(handle, start, self._end):
            text, newline, _ = piece.partition(b"\n")
            end += len(text) + len(newline)
            searched = overlap + text
            is_wanted = is_wanted or any(word in searched for word in self.words)
            overlap = text[-_OVERLAP:]
            if newline:
                self.line_start, self.offset = start, end
                if is_wanted:
                    yield _without_long_strings(_pieces(handle, start, end))
                return
        self.finished, self.tail = True, head


def _pieces(handle: int, start: int, end: int) -> Iterator[bytes]:
    while start < end and (piece := read_at(handle, min(_PIECE, end - start), start)):
        start += len(piece)
        yield piece


def _without_long_strings(pieces: Iterable[bytes]) -> bytes:
    """A line of JSON without its bulk. A compaction's record can hold hundreds of megabytes of images."""
    parts = [bytearray()]  # Between quotation marks. Every second one is the inside of a string.
    is_dropped = False
    carried = b""
    for piece in pieces:
        # Written this way, an escape has no quotation mark in it, so each mark that is left opens or closes a string.
        text = (carried + piece).replace(b"\\\\", b"\\u005c").replace(b'\\"', b"\\u0022")
        carried = b"\\" if text.endswith(b"\\") else b""
        for index, part in enumerate(text.removesuffix(b"\\").split(b'"')):
            if index > 0:
                parts.append(bytearray())
                is_dropped = False
            if is_dropped:
                continue
            current = parts[-1]
            current += part
            in_string = len(parts) % 2 == 0
            if in_string and len(current) > _LONG_STRING and MARKER.encode() not in current[:_LONG_STRING]:
                parts[-1] = bytearray()
                is_dropped = True
    return b'"'.join(parts)

"""Finding a time, a turn's start or a response's start in a transcript, without reading all of it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from loopx_context.codex.transcript import schema
from loopx_context.codex.transcript.lines import Scanner

_NEAR_ENOUGH = 64 << 10
_MAX_LOOK_BACK = 64 << 20


class Place(Struct, frozen=True):
    offset: int
    time: float
    kind: str


def _places(path: str, words: tuple[bytes, ...], start: int, end: int) -> Iterator[Place]:
    """A start within a line does no harm: the rest of that line is no record."""
    scanner = Scanner(path, words, start, end)
    for text in scanner:
        with suppress(*schema.MALFORMED):
            line = schema.decode(text)
            yield Place(scanner.line_start, line.time, line.kind)


def offset_before(path: str, time: float, end: int) -> int:
    """An offset from which all records of `time` and later follow."""
    low, high = 0, end
    while high - low > _NEAR_ENOUGH:
        middle = (low + high) // 2
        place = next(_places(path, (b"",), middle, high), None)
        low, high = (middle, high) if place and place.time < time else (low, middle)
    return low


def _backwards(path: str, words: tuple[bytes, ...], end: int) -> Iterator[Place]:
    """The records before `end` that have one of `words`, the latest first."""
    length, start = _NEAR_ENOUGH, end
    while start > 0 and length <= _MAX_LOOK_BACK:
        start = max(0, end - length)
        found = list(_places(path, words, start, end))
        yield from reversed(found)
        end = found[0].offset if found else end
        length *= 4


def turn_start(path: str, time: float, end: int) -> int | None:
    """Where the turn began that was running at `time`."""
    starts = _backwards(path, (b'"task_started"',), end)
    return next((place.offset for place in starts if place.kind == "task_started" and place.time <= time), None)


def first_call_of_latest_response(path: str, end: int) -> Place | None:
    """Codex records all calls of a response before any of their outputs."""
    first = None
    for place in _backwards(path, (b'_call"', b'_call_output"', b'"task_started"', b'"compacted"'), end):
        if place.kind.endswith("_call"):
            first = place
        elif place.kind in ("task_started", "compacted") or (first and place.kind.endswith("_call_output")):
            break
    return first

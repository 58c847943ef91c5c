"""What is delivered for a Goal file's text. That is the text itself, unless LoopX has written Todo regions into it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from loopx_context.sources.loopx_regions import Region

_REGION_MARKER = b"<!-- loopx:todo-region-v0 "
_STUB_HEADING = b"\n# Recovered Todo projection"


class View(Struct, frozen=True):
    text: bytes
    regions: tuple[Region, ...] = ()  # What was replaced.
    damage: str | None = None  # Why nothing was, though the text has markers.


def view(text: bytes, *, is_loopx_file: bool = False, todos: bool = True) -> View:
    """In a file that is not LoopX's own, a marker within a line is just a quotation."""
    if _REGION_MARKER not in text:
        return View(text)
    if not (is_loopx_file or b"\n" + _REGION_MARKER in text or b"\r" + _REGION_MARKER in text):
        return View(text)
    from loopx_context.sources import loopx_regions  # Slow to import, and most Goals are not LoopX's.

    try:
        shown, regions = loopx_regions.view(text.decode(), todos=todos)
    except loopx_regions.Damaged as damage:
        return View(text, damage=str(damage))
    return View(shown.encode(), tuple(regions))


def is_stub(text: bytes) -> bool:
    """LoopX replaces a lost Goal file by one that has only the Todos."""
    return _STUB_HEADING in text[:1000] and _REGION_MARKER in text

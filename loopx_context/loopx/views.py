"""What is delivered for a Goal file's text. That is the text itself, unless LoopX has written Todo regions into it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec import Struct

from loopx_context.loopx import todo_regions, todo_rows
from loopx_context.loopx.todo_regions import Region
from loopx_context.plans.entry import LOOPX_MARK

_REGION_MARKER = b"<!-- loopx:todo-region-v0 "
_STUB_HEADING = b"\n# Recovered Todo projection"


class View(Struct, frozen=True):
    text: bytes
    regions: tuple[Region, ...] = ()  # What was replaced.
    damage: str | None = None  # Why nothing was, though the text has markers.


def view(
    text: bytes,
    *,
    is_loopx_file: bool = False,
    todos: bool = True,
    stored: Sequence[Mapping[str, object]] | None = None,
) -> View:
    """What is shown of `text`, with the Todos `stored` by LoopX. Outside its own file, a marker must start a line."""
    if not is_loopx_file and b"\n" + _REGION_MARKER not in text and b"\r" + _REGION_MARKER not in text:
        return View(text)
    if LOOPX_MARK not in text and not stored:
        return View(text)
    try:
        shown, regions = todo_regions.view(text.decode(), todos=todos, stored=stored)
    except todo_rows.Damaged as damage:
        after = todo_regions.stored_sections(stored or ()).encode(errors="replace")
        return View(text + after, damage=str(damage) if _REGION_MARKER in text else None)
    return View(shown.encode(errors="replace"), tuple(regions))


def is_stub(text: bytes) -> bool:
    """Whether this is the file, with only the Todos, that LoopX writes in place of a lost one."""
    return _STUB_HEADING in text[:1000] and _REGION_MARKER in text

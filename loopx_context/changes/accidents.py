"""Edits that were probably not meant."""

from __future__ import annotations

from typing import Literal

from loopx_context.document.doc import Doc

Accident = Literal["conflict", "loss"]

_MIN_LOST_CHARACTERS = 100


def in_edit(old: str, new: str) -> Accident | None:
    if _has_conflict(new) and not _has_conflict(old):
        return "conflict"
    is_mostly_lost = len(new) < len(old) / 2 and len(old) - len(new) >= _MIN_LOST_CHARACTERS
    return "loss" if is_mostly_lost and not _has_conflict(old) else None


def _has_conflict(text: str) -> bool:
    """A pair of markers in a code block is an example."""
    if "<<<<<<<" not in text:
        return False
    outline = Doc(text).outline
    starts = {outline.lines[index][:8].rstrip() for index in (*range(outline.body_start), *outline.prose)}
    return {"<<<<<<<", ">>>>>>>"} <= starts

"""Two texts of a Goal compared for a person: the ticks apart from the changes of substance."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from itertools import zip_longest

from msgspec import Struct

from loopx_context.codec import diff
from loopx_context.codec.abridge import Abridger
from loopx_context.codec.place import Place
from loopx_context.document import line_text, nesting
from loopx_context.document.doc import Doc


class Hunk(Struct, frozen=True):
    section: str
    line: int  # In the new text, from 1.
    removed: list[str]
    added: list[str]


class Comparison(Struct, frozen=True):
    hunks: list[Hunk]
    ticks: list[str]  # The lines of which only the box or status has changed, as they are now.


def compare(old_text: str, new_text: str) -> Comparison:
    old_doc, new_doc = Doc(old_text), Doc(new_text)
    old, new = old_doc.lines, new_doc.lines
    changed = edits([_key(line) for line in old], [_key(line) for line in new])
    old_sections, new_sections = _section_names(old_doc), _section_names(new_doc)
    hunks, ticks = [], []
    old_at = new_at = 0
    for edit in [*changed, diff.Edit(len(old), len(old), len(new), len(new))]:
        kept = zip_longest(old[old_at : edit.old_start], new[new_at : edit.new_start], fillvalue="")
        ticks += [after.strip() for before, after in kept if before.split() != after.split()]
        old_at, new_at = edit.old_end, edit.new_end
        removed, added = _with_text(old[edit.old_start : old_at]), _with_text(new[edit.new_start : new_at])
        if removed or added:
            section = old_sections(edit.old_start) if removed else new_sections(edit.new_start)
            hunks.append(Hunk(section, edit.new_start + 1, removed, added))
    return Comparison(hunks, ticks)


def edits(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[diff.Edit]:
    """The runs that differ. Where it would take too long to find them, all is one run."""
    try:
        return diff.edits(old, new, diff.Budget(len(old) + len(new)))
    except diff.OverBudget:
        return [diff.Edit(0, len(old), 0, len(new))]


def _section_names(doc: Doc) -> Callable[[int], str]:
    """By a line's index: the heading above it, or in YAML and JSON the path to it."""
    if doc.format == "markdown":
        return doc.outline.section
    lines = doc.nesting
    abridger = Abridger(lines, diff.Budget(len(lines)))

    def path_to(index: int) -> str:
        path = nesting.parents(lines, index, lines[index].depth)
        return Place(lines, index, path, abridger, diff.Budget(len(lines))).label()

    return path_to


def _key(line: str) -> tuple[int, str]:
    return len(line) - len(line.lstrip()) if line.strip() else 0, line_text.without_progress(line)


def _with_text(lines: list[str]) -> list[str]:
    return [line for line in lines if line.strip()]

"""Putting the owner's lost clauses back into a text, and leaving the rest of it as it is.

For each clause we try a few repairs, first the one that keeps most of the agent's ticks and notes. The rule that raised
the alarm judges them: we take the first that brings the clause back, loses no other, and parses.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.changes import json_repairs, line_repairs
from loopx_context.changes.comparison import edits
from loopx_context.changes.losses import Fate, judge
from loopx_context.document.doc import Doc
from loopx_context.document.line_text import gist
from loopx_context.document.requirements import Clause, statements
from loopx_context.errors import ContextError, quoted

_LINE_END = r"\r\n|\r|\n"
_BY_HAND = "edit the file by hand, with `loopx-context diff` beside it"


class Loss(Struct, frozen=True):
    clause: Clause
    after: str | None  # What took its place. Any other line that is like it may be the owner's, and stays.
    earlier: Sequence[str]  # Texts in which it may have stood.


def restored(doc: Doc, lost: Sequence[Loss], headings: tuple[str, ...] = ()) -> str:
    """The text of `doc` with each of those clauses back. Raises ContextError unless all are, and it parses."""
    sources = [(loss, _Source.of(loss, doc.path, headings)) for loss in lost]
    repaired = _with_line_feeds(doc.text, doc.path)
    for loss, source in sources:
        repaired = _with_clause(repaired, loss, source)
    if repaired.problem:
        raise ContextError("not_restored", f"{doc.path} would not parse, since {repaired.problem}", _BY_HAND)
    for loss, source in sources:
        if any(fate.clause.key == loss.clause.key for fate in _losses(source, repaired)):
            raise ContextError("not_restored", f'{doc.path} would still lack "{quoted(loss.clause.text)}"', _BY_HAND)
    return _with_line_ends_of(doc.text, repaired.text)


class _Source(Struct, frozen=True):
    """A text in which a lost clause stood, with all of its clauses."""

    doc: Doc
    clauses: tuple[Clause, ...]
    headings: tuple[str, ...]

    @classmethod
    def of(cls, loss: Loss, path: str, headings: tuple[str, ...]) -> _Source:
        wanted, wanted_key = loss.clause, loss.clause.key
        for text in loss.earlier:
            doc, said = _parsed(text, path, headings)
            if wanted_key in dict(said):
                # It may have been no clause there, as under a heading that was renamed.
                lines = [replace(line, kind=wanted.kind) if key == wanted_key else line for key, line in said]
                return cls(doc, tuple(line for line in lines if line.kind), headings)
        raise ContextError("not_restored", f'no text that had "{quoted(wanted.text)}" is kept any more', _BY_HAND)


@lru_cache(maxsize=2)  # The text that one repair gives is the one that the next starts from.
def _losses(source: _Source, doc: Doc) -> list[Fate]:
    return [fate for fate in judge(source.clauses, source.doc, doc, source.headings) if not fate.is_kept]


@lru_cache(maxsize=8)  # Many clauses come from one text.
def _parsed(text: str, path: str, headings: tuple[str, ...]) -> tuple[Doc, list[tuple[str, Clause]]]:
    """The text, and all that it says, with their keys."""
    doc = _with_line_feeds(text, path)
    return doc, [(line.key, line) for line, _ in statements(doc, headings)]


def _with_clause(doc: Doc, loss: Loss, source: _Source) -> Doc:
    """`doc` after the first repair that works; or as it is, if none does or the clause is back already."""
    lost = _losses(source, doc)
    fate = next((fate for fate in lost if fate.clause.key == loss.clause.key), None)
    if fate is None:
        return doc
    still_lost = {each.clause for each in lost if each is not fate}
    if fate.now and gist(fate.now.text) not in (gist(loss.after or ""), gist(fate.clause.text)):
        fate = replace(fate, now=None)
    for text in (json_repairs if doc.format == "json" else line_repairs).repairs(source.doc, doc, fate):
        repaired = Doc(text, doc.path)
        if (doc.problem or not repaired.problem) and {each.clause for each in _losses(source, repaired)} <= still_lost:
            return repaired
    return doc


def _with_line_feeds(text: str, path: str) -> Doc:
    return Doc(re.sub(_LINE_END, "\n", text).removesuffix("\n") + "\n" if text else "", path)


def _with_line_ends_of(original: str, text: str) -> str:
    """`text`, in which each line ends as it did in `original`. A new line ends like the one in its place."""
    ends = re.findall(_LINE_END, original) or ["\n"]
    old, new = re.split(_LINE_END, original), text.split("\n")
    if old[-1]:  # The last line had no end.
        new.pop()
    ends += ends[-1:] * (len(old) + 1 - len(ends))
    for edit in reversed(edits(old, new)):
        ends[edit.old_start : edit.old_end] = [
            ends[min(edit.old_start + at, edit.old_end)] for at in range(len(edit.new))
        ]
    return "".join(line + end for line, end in zip(new[:-1], ends, strict=False)) + new[-1]

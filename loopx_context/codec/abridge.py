"""Shortening old lines in a delta, so that a reader can still tell which line is meant and what changed in it."""

from __future__ import annotations

import re
from bisect import bisect_left

from loopx_context.codec.diff import Budget, OverBudget, edits

_WORD = re.compile(r"[A-Za-z0-9_]+\s*|\S\s*|\s+")
_OPENING = 48  # Characters that name a line.
_AROUND_CHANGE = 12
_WORTH_CUTTING = 12
_SIMILAR = 0.5
_WORDS_PER_STEP = 4


class Abridger:
    def __init__(self, lines: list[str], budget: Budget) -> None:
        """`lines` are all that a shortened line could be mistaken for."""
        self._sorted = sorted(set(lines))
        self._budget = budget

    def opening(self, line: str) -> str:
        """Enough of a line's start to tell it from every other line."""
        place = bisect_left(self._sorted, line)
        neighbours = self._sorted[max(0, place - 1) : place + 2]
        shared = max((_shared_start(line, other) for other in neighbours if other != line), default=0)
        return _cut(line, _word_end(line, max(_OPENING, shared + _AROUND_CHANGE)), len(line))

    def rewording(self, old: str, new: str) -> str:
        """`old` with its start and every word that changed, and without the long runs that `new` repeats."""
        if len(old) <= _OPENING + _WORTH_CUTTING:
            return old
        words = _WORD.findall(old)
        try:
            changes = edits(words, _WORD.findall(new), self._budget)
        except OverBudget:
            return old
        parts: list[str] = []
        done = 0

        def head_to_keep(same: str) -> int:
            return _word_end(same, _AROUND_CHANGE if parts else _OPENING // 2)

        for change in changes:
            same = "".join(words[done : change.old_start])
            tail_starts = len(same) - _word_end(same[::-1], _AROUND_CHANGE)
            parts += [_cut(same, head_to_keep(same), tail_starts), "".join(words[change.old_start : change.old_end])]
            done = change.old_end
        rest = "".join(words[done:])
        return "".join(parts) + _cut(rest, head_to_keep(rest), len(rest))

    def successors(self, removed: list[str], added: list[str]) -> dict[str, str]:
        """For each removed line that was reworded and not withdrawn, the added line that it became."""
        vocabulary = {line: {word.strip() for word in _WORD.findall(line)} for line in {*removed, *added}}
        found = {}
        for old in removed:
            words = vocabulary[old]
            try:
                self._budget.spend(len(added) * (1 + len(words) // _WORDS_PER_STEP))
            except OverBudget:
                break
            scores = [len(words & vocabulary[new]) / (len(words | vocabulary[new]) or 1) for new in added]
            if scores and max(scores) >= _SIMILAR:
                found[old] = added[scores.index(max(scores))]
        return found


def _shared_start(one: str, other: str) -> int:
    shortest = min(len(one), len(other))
    return next((index for index in range(shortest) if one[index] != other[index]), shortest)


def _word_end(text: str, length: int) -> int:
    space = text.find(" ", length, length + _WORTH_CUTTING)
    return length if space < 0 else space


def _cut(text: str, start: int, end: int) -> str:
    return text if end - start < _WORTH_CUTTING else f"{text[:start]}…{text[end:]}"

"""Shortening old lines in a delta, so that a reader can still tell which line is meant and what changed in it."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Container
from itertools import groupby

from loopx_context.codec.diff import Budget, OverBudget, edits
from loopx_context.document.nesting import Line

# A line is cut only after a space or, since Chinese and Japanese have none, after their punctuation.
_BREAKS = r"\s\u3001\u3002\uff01\uff0c\uff1a\uff1b\uff1f"
_INSIDE_A_NUMBER = r"(?<=\d)[\uff0c\uff1a](?=\d)"
_WORD = rf"(?:[^{_BREAKS}]+|{_INSIDE_A_NUMBER})+[{_BREAKS}]*|[{_BREAKS}]+"
_ASCII_WORD = r"\S+\s*|\s+"  # It takes a tenth of the time to compile.

# In bytes, without the indentation.
_OPENING = 40
_OPENING_OF_A_REWORDED_LINE = 24  # The new line follows it whole.
_WORTH_CUTTING = 16

_MAX_CUTS = 2


class Abridger:
    def __init__(self, lines: list[Line], budget: Budget) -> None:
        """`lines` are all that a shortened line could be mistaken for: those of the old text and of the new."""
        self._uses = Counter(line.text for line in lines)
        self._name_ends = {line.text: line.name_end for line in lines if line.name_end}
        self._sorted = sorted(self._uses)
        self._budget = budget

    def opening(self, line: str, at_least: int = _OPENING) -> str:
        """Enough of a line's start to tell it from every other line."""
        words = _words(line)
        return _with_cuts(words, set(range(self._telling_words(line, words, at_least))))

    def rewording(self, old: str, here: list[str], elsewhere: list[str]) -> str:
        """`old` with its start and every word that changed, in the lines that it may have become here or elsewhere."""
        words = _words(old)
        try:
            changes = [change for new in here + elsewhere for change in edits(words, _words(new), self._budget)]
        except OverBudget:
            return old
        # Unless a new line also stands elsewhere, the reader meets it only after `old` has gone.
        ignoring = {new for new in here if self._uses[new] == 1}
        kept = set(range(self._telling_words(old, words, _OPENING_OF_A_REWORDED_LINE, ignoring)))
        for change in changes:  # With a word on each side, which also shows where words were inserted.
            kept.update(range(change.old_start - 1, change.old_end + 1))
        return _with_cuts(words, kept)

    def _telling_words(self, line: str, words: list[str], at_least: int, ignoring: Container[str] = ()) -> int:
        """How many of a line's words reach past the start that it shares with another, and make `at_least` bytes."""
        place = bisect_left(self._sorted, line)
        neighbours = self._sorted[max(0, place - 2) : place + 3]
        rivals = [other for other in neighbours if other != line and other not in ignoring]
        shared = max((shared_start(line, other) for other in rivals), default=0)
        telling_start = line[: max(shared + 1, self._name_ends.get(line, 0))]
        needed = max(len(telling_start.encode()), len(line) - len(line.lstrip()) + at_least)
        for count, word in enumerate(words, 1):
            needed -= len(word.encode())
            if needed <= 0:
                return count
        return len(words)


def _words(line: str) -> list[str]:
    """Each with the spaces or punctuation after it."""
    return re.findall(_ASCII_WORD if line.isascii() else _WORD, line)


def shared_start(one: str, other: str) -> int:
    shortest = min(len(one), len(other))
    return next((index for index in range(shortest) if one[index] != other[index]), shortest)


def _with_cuts(words: list[str], kept: set[int]) -> str:
    """The line, with "…" in place of the longest runs of words that need not be kept."""
    runs, sizes_to_spare = [], {}
    for is_kept, run in groupby(range(len(words)), key=kept.__contains__):
        runs.append("".join(words[index] for index in run))
        if not is_kept and (size := len(runs[-1].encode())) >= _WORTH_CUTTING:
            sizes_to_spare[len(runs) - 1] = size
    for index in sorted(sizes_to_spare, key=sizes_to_spare.__getitem__, reverse=True)[:_MAX_CUTS]:
        runs[index] = "… " if runs[index].endswith(" ") else "…"
    return "".join(runs)

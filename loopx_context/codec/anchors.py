"""The lines that stay in their places from one revision to the next.

Such an **anchor** is a line that occurs once in both texts, or a title in which only a number or a mark has changed.
Where two of them have changed their order, one has moved, and we keep the heavier in its place.
"""

from __future__ import annotations

import re
from collections import Counter
from functools import cached_property
from itertools import pairwise

from msgspec import Struct

from loopx_context.codec.diff import Budget
from loopx_context.codec.text import Text

Pair = tuple[int, int]  # An index in the old text, and one in the new.

_LETTERS = re.compile(r"[^\W\d_]+")
_TITLE_WEIGHT = 200  # A heading or title stays in its place rather than a line of this many bytes.


class _Run(Struct):
    """Pairs that follow each other in both texts."""

    pairs: list[Pair]
    weight: int


class Anchors:
    def __init__(self, old: Text, new: Text, budget: Budget) -> None:
        self._old, self._new, self._budget = old, new, budget

    def among(self, old_lines: list[int], new_lines: list[int]) -> list[Pair]:
        old, new = self._old, self._new
        namesakes = _once_in_each(_unticked(old, old_lines), _unticked(new, new_lines))
        same_titles = _once_in_each(_title_words(old, old_lines), _title_words(new, new_lines))
        unchanged = {old_at: new_at for old_at, new_at in namesakes.items() if old.raw[old_at] == new.raw[new_at]}
        taken = set(unchanged.values())
        pairs = sorted(({at: to for at, to in same_titles.items() if to not in taken} | unchanged).items())
        names = _names_at(self._old, old_lines), _names_at(self._new, new_lines)
        pairs = [pair for pair in pairs if not self._may_be_of_two_tasks(pair, *names)]
        nothing_moved = all(earlier[1] < later[1] for earlier, later in pairwise(pairs))
        return pairs if nothing_moved else _heaviest_in_order(self._runs(pairs), self._budget)

    @cached_property
    def _both_weights(self) -> tuple[list[int], list[int]]:
        return _weights(self._old), _weights(self._new)

    def _may_be_of_two_tasks(self, pair: Pair, old_names: set[str], new_names: set[str]) -> bool:
        """A status can pass from one task to the next, and so can an id when tasks are numbered anew."""
        if self._old.is_a_standard_field(pair[0]):
            return True
        old_name, new_name = self._old.name_of_record(pair[0]), self._new.name_of_record(pair[1])
        return old_name != new_name and (old_name in new_names or new_name in old_names)

    def _runs(self, pairs: list[Pair]) -> list[_Run]:
        ranks = {index: rank for rank, index in enumerate(sorted(index for _, index in pairs))}
        old_weights, new_weights = self._both_weights
        runs: list[_Run] = []
        for old_at, new_at in pairs:
            if not runs or ranks[new_at] != ranks[runs[-1].pairs[-1][1]] + 1:
                runs.append(_Run([], 0))
            runs[-1].pairs.append((old_at, new_at))
            runs[-1].weight += max(old_weights[old_at], new_weights[new_at])
        return runs


def _once_in_each(old: dict[int, str], new: dict[int, str]) -> dict[int, int]:
    """From the old index to the new one, for each text that both have exactly once."""
    old_uses, new_uses = Counter(old.values()), Counter(new.values())
    places = {text: index for index, text in new.items() if old_uses[text] == new_uses[text] == 1}
    return {index: places[text] for index, text in old.items() if text in places}


def _unticked(text: Text, indexes: list[int]) -> dict[int, str]:
    return {index: text.unticked[index] for index in indexes}


def _title_words(text: Text, indexes: list[int]) -> dict[int, str]:
    """Each title's depth and words. Those of `## Phase 2: Ship` are `Phase Ship`, and that of `done: []` is `done`."""
    words = {index: _LETTERS.findall(text.unticked[index]) for index in text.titles.intersection(indexes)}
    return {index: f"{text.lines[index].depth} {' '.join(each)}" for index, each in words.items() if each}


def _names_at(text: Text, indexes: list[int]) -> set[str]:
    return {name for index in text.names_in(indexes) if (name := text.name_of_record(index))}


def _weights(text: Text) -> list[int]:
    """A line weighs its bytes, and the name of a block also weighs all that the block holds.

    So when a task crosses a heading, the delta says that the task moved, and not the heading.
    """
    weights = [len(line) + (_TITLE_WEIGHT if index in text.titles else 0) for index, line in enumerate(text.raw)]
    below: list[tuple[int, int]] = []  # The depth and the whole weight of each block that has no parent yet.
    for index, line in reversed(list(enumerate(text.lines))):
        if line.kind == "aside":
            continue
        held = 0
        while below and below[-1][0] > line.depth:
            held += below.pop()[1]
        own = weights[index]
        added_to_the_name = 0 if line.kind == "text" else held
        weights[text.name_lines.get(index, index)] += added_to_the_name
        below.append((line.depth, own + held + added_to_the_name))
    return weights


def _heaviest_in_order(runs: list[_Run], budget: Budget) -> list[Pair]:
    """The pairs of the heaviest choice of runs that stand in the same order in both texts. The others have moved."""
    budget.spend(len(runs) ** 2 // 2)
    totals: dict[int | None, int] = {None: 0}  # By the last run of a choice.
    previous: list[int | None] = []
    for number, run in enumerate(runs):
        may_precede = (earlier for earlier in range(number) if runs[earlier].pairs[0][1] < run.pairs[0][1])
        previous.append(max(may_precede, key=totals.__getitem__, default=None))
        totals[number] = totals[previous[-1]] + run.weight
    chosen = []
    last = max(totals, key=totals.__getitem__)
    while last is not None:
        chosen.append(runs[last])
        last = previous[last]
    return [pair for run in reversed(chosen) for pair in run.pairs]

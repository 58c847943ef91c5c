"""Which runs of lines or words differ, within a work budget."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import accumulate

from msgspec import Struct

_BASE_BUDGET = 400_000
_BUDGET_PER_ITEM = 10


class Edit(Struct, frozen=True):
    """old[old_start:old_end] becomes new[new_start:new_end]."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int

    @property
    def old(self) -> range:
        return range(self.old_start, self.old_end)

    @property
    def new(self) -> range:
        return range(self.new_start, self.new_end)

    def shifted(self, in_old: int, in_new: int) -> Edit:
        return Edit(self.old_start + in_old, self.old_end + in_old, self.new_start + in_new, self.new_end + in_new)


class OverBudget(Exception):
    """The comparison would take more than linear time."""


class Budget:
    """Steps that one delta may spend, shared by its line and word comparisons."""

    def __init__(self, items: int) -> None:
        self._left = _BASE_BUDGET + _BUDGET_PER_ITEM * items

    def require(self, steps: int) -> None:
        """Gives up at once if work that is sure to come would not fit."""
        if steps > self._left:
            raise OverBudget

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise OverBudget


def edits(old: Sequence[Hashable], new: Sequence[Hashable], budget: Budget) -> list[Edit]:
    shortest = min(len(old), len(new))
    head = next((i for i in range(shortest) if old[i] != new[i]), shortest)
    tail = next((i for i in range(shortest - head) if old[-1 - i] != new[-1 - i]), shortest - head)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if set(old).isdisjoint(new):
        return [Edit(0, len(old), 0, len(new)).shifted(head, head)] if old or new else []
    return [edit.shifted(head, head) for edit in _by_longest_runs(old, new, budget)]


def _by_longest_runs(old: Sequence[Hashable], new: Sequence[Hashable], budget: Budget) -> list[Edit]:
    from difflib import Match, SequenceMatcher  # Slow to import, and most edits have nothing to match.

    class Matcher(SequenceMatcher[Hashable]):
        b2j: dict[Hashable, list[int]]  # Set by SequenceMatcher: the places of each item in `new`.

        def find_longest_match(
            self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
        ) -> Match:
            budget.spend(cost_before[-1 if ahi is None else ahi] - cost_before[alo])
            return super().find_longest_match(alo, ahi, blo, bhi)

    matcher = Matcher(None, old, new)
    # A search visits every place in `new` of every item in its range of `old`.
    cost_before = [0, *accumulate(1 + len(matcher.b2j.get(item, ())) for item in old)]
    return [Edit(*bounds) for tag, *bounds in matcher.get_opcodes() if tag != "equal"]

"""Which new lines an old line may have become. Shortening must not hide the words in which it differs from them."""

from __future__ import annotations

import re
from functools import cache

from loopx_context.codec.abridge import shared_start
from loopx_context.codec.diff import Budget, OverBudget

_TERM = re.compile(r"[A-Za-z0-9_]+|\w")  # Finer than a word, for telling how alike two lines are.
_SHARE_KEPT_BY_A_REWORDING = 0.5
_TERMS_PER_STEP = 4


class Successors:
    def __init__(self, all_added: list[str], budget: Budget) -> None:
        self._all_added = all_added
        self._budget = budget
        # The search through other edits has its own budget, since a delta can do without it.
        self._budget_elsewhere = Budget(len(all_added))
        self._terms = cache(lambda line: set(_TERM.findall(line)))

    def here(self, old: str, added: list[str]) -> list[str]:
        """Among the lines that the same edit adds. They keep half the terms of the shorter line."""
        return [new for new in self._candidates(old, added, self._budget) if self._keeps_enough(old, new)]

    def elsewhere(self, old: str) -> list[str]:
        """Among all added lines, for a line that was both moved and edited. They share half of all their terms."""
        candidates = self._candidates(old, self._all_added, self._budget_elsewhere)
        return [new for new in candidates if new != old and self._likeness(old, new) >= _SHARE_KEPT_BY_A_REWORDING]

    def _candidates(self, old: str, added: list[str], budget: Budget) -> list[str]:
        """The line that is most like `old`, and the one that starts most like it, which a reader would pair with it."""
        if not added:
            return []
        try:
            budget.spend(len(added) * (1 + len(self._terms(old)) // _TERMS_PER_STEP))
        except OverBudget:
            return []
        most_alike = max(added, key=lambda new: self._likeness(old, new))
        by_start = max(added, key=lambda new: shared_start(old, new))
        return [most_alike, by_start] if shared_start(old, by_start) > shared_start(old, most_alike) else [most_alike]

    def _likeness(self, old: str, new: str) -> float:
        one, other = self._terms(old), self._terms(new)
        return len(one & other) / (len(one | other) or 1)

    def _keeps_enough(self, old: str, new: str) -> bool:
        one, other = self._terms(old), self._terms(new)
        return len(one & other) >= max(1, _SHARE_KEPT_BY_A_REWORDING * min(len(one), len(other)))

"""Which new lines an old line may have become. Shortening must not hide the words in which it differs from them."""

from __future__ import annotations

import re
from bisect import bisect_left
from itertools import chain, islice

from loopx_context.codec.abridge import shared_start

_TERM = re.compile(r"[A-Za-z0-9_]+|\w")  # Finer than a word, for telling how alike two lines are.
_SHARE_KEPT_BY_A_REWORDING = 0.5
_MAX_COMPARISONS = 24  # For each old line.


class AddedLines:
    """Those of one edit, or of a whole delta."""

    def __init__(self, lines: list[str]) -> None:
        self._sorted = sorted(lines)
        self._terms = {line: _terms(line) for line in lines}
        self._lines_with: dict[str, list[str]] = {}
        for line, terms in self._terms.items():
            for term in terms:
                self._lines_with.setdefault(term, []).append(line)

    def rewordings_of(self, old: str) -> list[str]:
        """The lines that may be `old` reworded, even if it was much lengthened or shortened."""
        terms = _terms(old)

        def keeps_enough(new: str) -> bool:
            shorter = min(len(terms), len(self._terms[new]))
            return len(terms & self._terms[new]) >= max(1, _SHARE_KEPT_BY_A_REWORDING * shorter)

        return list(filter(keeps_enough, self._candidates(old, terms)))

    def near_copies_of(self, old: str) -> list[str]:
        """The lines that differ from `old` only a little. Far from its old place, less alike would be chance."""
        return [new for new in self._candidates(old, _terms(old)) if is_a_near_copy(old, new)]

    def _candidates(self, old: str, terms: set[str]) -> list[str]:
        """The line that is most like `old`, and the one that starts most like it, which a reader would pair with it."""
        rarest_first = sorted(terms & self._lines_with.keys(), key=lambda term: (len(self._lines_with[term]), term))
        if not rarest_first:
            return []
        likely = islice(chain.from_iterable(self._lines_with[term] for term in rarest_first), _MAX_COMPARISONS)
        most_alike = max(dict.fromkeys(likely), key=lambda new: _likeness(terms, self._terms[new]))
        place = bisect_left(self._sorted, old)
        by_start = max(self._sorted[max(0, place - 1) : place + 1], key=lambda new: shared_start(old, new))
        return [most_alike, by_start] if shared_start(old, by_start) > shared_start(old, most_alike) else [most_alike]


def is_a_near_copy(old: str, new: str) -> bool:
    return old != new and _likeness(_terms(old), _terms(new)) >= _SHARE_KEPT_BY_A_REWORDING


def _likeness(one: set[str], other: set[str]) -> float:
    return len(one & other) / (len(one | other) or 1)


def _terms(line: str) -> set[str]:
    return set(_TERM.findall(line))

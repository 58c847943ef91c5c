"""How much of a list fits a number of bytes."""

from __future__ import annotations

from collections.abc import Iterable


def first_that_fit(entries: Iterable[str], budget: int) -> list[str]:
    """Whole entries, in order. The first is always taken, so that a long one cannot block the rest for good."""
    taken: list[str] = []
    size = 0
    for entry in entries:
        size += len(entry.encode(errors="replace"))
        if taken and size > budget:
            break
        taken.append(entry)
    return taken

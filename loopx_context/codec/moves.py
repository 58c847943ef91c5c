"""Which removed lines have really moved.

That a removed line is added elsewhere is not enough: when one phase ends and the next begins, `Status: in_progress`
leaves one and appears in the other, and the first phase's status does not still stand. In doubt a line counts as
withdrawn, which is always true of its old place.
"""

from __future__ import annotations

from collections import Counter

from loopx_context.codec import fields
from loopx_context.codec.diff import Edit


def find(old: list[str], new: list[str], changes: list[Edit]) -> list[tuple[range, int]]:
    """Each run of old lines that moved, with its first index in the new text."""
    removed = {index: change for change in changes for index in range(change.old_start, change.old_end)}
    added = {index: change for change in changes for index in range(change.new_start, change.new_end)}
    arrivals = {new[index]: index for index in added}
    old_uses, new_uses = Counter(old), Counter(new)
    runs = []
    taken: set[int] = set()  # New lines that a run accounts for.
    done = 0  # Old lines before this are in a run, or stay out of all.

    def travels(source: int, target: int) -> bool:
        return source in removed and target in added and target not in taken and old[source] == new[target]

    for index, change in removed.items():
        text, target = old[index], arrivals.get(old[index])
        is_one_of_a_kind = old_uses[text] == new_uses[text] == 1 and any(map(str.isalnum, text))
        if index < done or target is None or added[target] == change or not is_one_of_a_kind:
            continue
        is_numbered = any(map(str.isdigit, fields.start(text)))  # As in "Task 3: write docs", which is no field.
        if fields.is_short(text) and not is_numbered:
            continue
        shift = target - index
        start, end = index, index + 1
        while start > done and travels(start - 1, start - 1 + shift):
            start -= 1
        while travels(end, end + shift):
            end += 1
        is_alone = sum(map(bool, old[start:end])) == 1
        if is_alone and _gains_new_text(change, old, new, old_uses, new_uses):
            continue  # Something else took its place, so it was replaced.
        runs.append((range(start, end), start + shift))
        taken.update(range(start + shift, end + shift))
        done = end
    return runs


def _gains_new_text(
    change: Edit, old: list[str], new: list[str], old_uses: Counter[str], new_uses: Counter[str]
) -> bool:
    """Whether an edit adds more lines than it withdraws, leaving aside those that only change places."""

    def stays_in_the_text(text: str) -> bool:
        return not text or old_uses[text] == new_uses[text] == 1

    gained = sum(not stays_in_the_text(text) for text in new[change.new_start : change.new_end])
    lost = sum(not stays_in_the_text(text) for text in old[change.old_start : change.old_end])
    return gained > lost

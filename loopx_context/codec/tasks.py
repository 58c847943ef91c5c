"""Which task or section each line belongs to, in a way that can be compared between two revisions.

`Status: done` under one task and `Status: done` under another are different lines. A diff that took them for the same
would leave one task with the other's fields.
"""

from __future__ import annotations

from collections.abc import Hashable
from itertools import count

from loopx_context.codec.anchors import Pair
from loopx_context.codec.diff import Edit
from loopx_context.codec.successors import AddedLines
from loopx_context.codec.text import Text

TaskLine = tuple[bytes, int | None]  # A line, and the number of its task. A blank line or comment has none.


def lines_with_tasks(
    old: Text, new: Text, anchors: list[Pair], gaps: list[Edit]
) -> tuple[list[TaskLine], list[TaskLine]]:
    """Two tasks get one number if they share an anchor, have one name under one parent, or were only retitled."""
    titles_first = sorted(anchors, key=lambda pair: pair[0] not in old.titles)
    old_numbers: dict[int, int] = {}
    new_numbers: dict[int, int] = {}
    numbers = count()
    for old_at, new_at in [*titles_first, *(pair for gap in gaps if (pair := _retitled(old, new, gap)))]:
        old_task, new_task = old.tasks[old_at], new.tasks[new_at]
        if old_task is None or new_task is None or old_task in old_numbers or new_task in new_numbers:
            continue
        old_numbers[old_task] = new_numbers[new_task] = next(numbers)
    by_name: dict[Hashable, int] = {}

    def numbered(text: Text, known: dict[int, int]) -> list[TaskLine]:
        lines: list[TaskLine] = []
        for index, task in enumerate(text.tasks):
            if task is not None and task not in known:
                holder = text.holders[task]
                parent = None if holder is None else lines[holder][1]
                known[task] = by_name.setdefault((parent, _name(text, task)), next(numbers))
            is_aside = text.lines[index].kind == "aside"
            lines.append((text.raw[index], None if task is None or is_aside else known[task]))
        return lines

    return numbered(old, old_numbers), numbered(new, new_numbers)


def _retitled(old: Text, new: Text, gap: Edit) -> Pair | None:
    """The only task that starts in a gap in each text, if the two have nearly the same name."""
    before, after = ([at for at in span if text.tasks[at] == at] for text, span in ((old, gap.old), (new, gap.new)))
    if len(before) == len(after) == 1 and AddedLines([_name(new, after[0])]).near_copies_of(_name(old, before[0])):
        return before[0], after[0]
    return None


def _name(text: Text, task: int) -> str:
    return text.unticked[task] if text.records[task] is None else text.name_of_record(task) or ""

"""Which task or section each line belongs to, in a way that can be compared between two revisions.

`Status: done` under one task and `Status: done` under another are different lines. A diff that took them for the same
would leave one task with the other's fields.
"""

from __future__ import annotations

from collections import Counter
from itertools import count, takewhile

from loopx_context.codec.anchors import Pair
from loopx_context.codec.diff import Edit
from loopx_context.codec.successors import is_a_near_copy
from loopx_context.codec.text import Text

TaskLine = tuple[bytes, int | None]  # A line, and the number of its task. A blank line or comment has none.


class TaskNumbers:
    """The number of each task in one text."""

    def __init__(self, text: Text) -> None:
        self.text = text
        self.by_first_line: dict[int, int] = {}

    def at(self, index: int | None) -> int | None:
        task = None if index is None else self.text.tasks[index]
        return None if task is None else self.by_first_line[task]

    def line(self, index: int) -> TaskLine:
        text = self.text
        if text.lines[index].kind == "aside":
            return text.raw[index], None
        # A list item stays its parent's line, whether or not it has subtasks of its own.
        has_subtasks = text.lines[index].kind == "item" and text.tasks[index] == index
        return text.raw[index], self.at(text.holders[index] if has_subtasks else index)


def number_tasks(old: Text, new: Text, anchors: list[Pair], gaps: list[Edit]) -> tuple[TaskNumbers, TaskNumbers]:
    """Two tasks get one number if they share an anchor, have one name under one parent, or were only renamed."""
    before, after = TaskNumbers(old), TaskNumbers(new)
    unused = count()
    titles_first = sorted(anchors, key=lambda pair: pair[0] not in old.titles)
    for old_at, new_at in titles_first + _renamed(old, new, gaps):
        old_task, new_task = old.tasks[old_at], new.tasks[new_at]
        if old_task is None or new_task is None or old_task in before.by_first_line or new_task in after.by_first_line:
            continue
        before.by_first_line[old_task] = after.by_first_line[new_task] = next(unused)
    by_name: dict[tuple[int | None, str], int] = {}
    for text, numbers in ((old, before), (new, after)):
        for task in _starting_in(text, range(len(text.lines))):
            if task not in numbers.by_first_line:
                parent = numbers.at(text.holders[task])
                numbers.by_first_line[task] = by_name.setdefault((parent, _name(text, task)), next(unused))
    return before, after


def _renamed(old: Text, new: Text, gaps: list[Edit]) -> list[Pair]:
    """Tasks whose name has gone, each with the newly named one in its place, if their names or lines are alike."""
    old_names = Counter(_name(old, task) for gap in gaps for task in _starting_in(old, gap.old))
    new_names = Counter(_name(new, task) for gap in gaps for task in _starting_in(new, gap.new))
    gone, fresh = old_names - new_names, new_names - old_names
    found = []
    for gap in gaps:
        before = [task for task in _starting_in(old, gap.old) if _name(old, task) in gone]
        after = [task for task in _starting_in(new, gap.new) if _name(new, task) in fresh]
        if len(before) == len(after):
            found += [pair for pair in zip(before, after, strict=True) if _are_alike(old, new, *pair)]
    return found


def _are_alike(old: Text, new: Text, old_task: int, new_task: int) -> bool:
    if is_a_near_copy(_name(old, old_task), _name(new, new_task)):
        return True
    before, after = _body(old, old_task), _body(new, new_task)
    return 2 * len(before & after) >= max(len(before), len(after))


def _body(text: Text, task: int) -> set[str]:
    """A task's own lines below its first, up to its first subtask."""
    own = takewhile(lambda index: text.tasks[index] == task, range(task + 1, len(text.lines)))
    return {text.unticked[index] for index in own if text.texts[index]}


def _starting_in(text: Text, span: range) -> list[int]:
    return [index for index in span if text.tasks[index] == index]


def _name(text: Text, task: int) -> str:
    return text.unticked[task] if text.records[task] is None else text.name_of_record(task) or ""

"""Which lines of a plan changed, matched as a person would match them.

A plain diff looks for long equal runs. In a plan, most lines repeat in every task, so it readily matches one task's
fields with another's, and then tells the reader of changes that nobody made. We first match the lines that occur once
in both texts, as a patience diff does, and compare only what lies between those.

There, a line is compared together with its task. `Status: done` under one task and `Status: done` under another are
different lines, and a diff that took them for the same would leave one task with the other's fields.
"""

from __future__ import annotations

from collections import Counter, deque
from itertools import count, takewhile

from loopx_context.codec.anchors import Anchors, Pair
from loopx_context.codec.diff import Budget, Edit, edits
from loopx_context.codec.text import Text
from loopx_context.document.rewording import is_a_near_copy

TaskLine = tuple[bytes, int | None]  # A line, and the number of its task. A blank line or comment has none.

_MAX_SLIDE = 64


def line_edits(old: Text, new: Text, budget: Budget) -> list[Edit]:
    finder = Anchors(old, new, budget)
    whole = Edit(0, len(old.raw), 0, len(new.raw))
    anchors = finder.among(list(whole.old), list(whole.new))
    gaps = []
    for gap in _gaps(old, new, whole, anchors):
        # Every task may have a subtask "Write tests". Within one gap, that title can still be the only one.
        inner_anchors = finder.among(old.names_in(gap.old), new.names_in(gap.new))
        gaps += _gaps(old, new, gap, inner_anchors)
        anchors += inner_anchors
    old_tasks, new_tasks = _number_tasks(old, new, anchors, gaps)
    found = []
    for gap in gaps:
        before, after = list(map(old_tasks.line, gap.old)), list(map(new_tasks.line, gap.new))
        found += [change.shifted(gap.old_start, gap.new_start) for change in edits(before, after, budget)]
    return _slid(found, old, new)


def _gaps(old: Text, new: Text, within: Edit, anchors: list[Pair]) -> list[Edit]:
    """The stretches between anchors that differ. They also end at the edges of each anchored section or task."""
    edges = deque(_block_edges(old, new, anchors))
    unchanged = [(old_at, new_at) for old_at, new_at in anchors if old.raw[old_at] == new.raw[new_at]]
    gaps = []
    old_at, new_at = within.old_start, within.new_start
    for old_anchor, new_anchor in [*unchanged, (within.old_end, within.new_end)]:
        while edges and edges[0][0] <= old_anchor:
            old_edge, new_edge = edges.popleft()
            if old_at <= old_edge and new_at <= new_edge <= new_anchor:
                gaps.append(Edit(old_at, old_edge, new_at, new_edge))
                old_at, new_at = old_edge, new_edge
        gaps.append(Edit(old_at, old_anchor, new_at, new_anchor))
        old_at, new_at = old_anchor + 1, new_anchor + 1
    return [gap for gap in gaps if old.raw[gap.old_start : gap.old_end] != new.raw[gap.new_start : gap.new_end]]


def _block_edges(old: Text, new: Text, anchors: list[Pair]) -> list[Pair]:
    """Where each anchored block starts in both texts, and where it ends."""
    starts = set()
    for old_at, new_at in anchors:
        old_record, new_record = old.records[old_at], new.records[new_at]
        if old_record is not None and new_record is not None:
            starts.add((old_record, new_record))
        if old_at in old.titles and new_at in new.titles:
            starts.add((old_at, new_at))
    ends = {(old.content_of(old_at).stop, new.content_of(new_at).stop) for old_at, new_at in starts}
    return sorted(starts | ends)


class _TaskNumbers:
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


def _number_tasks(old: Text, new: Text, anchors: list[Pair], gaps: list[Edit]) -> tuple[_TaskNumbers, _TaskNumbers]:
    """Two tasks get one number if they share an anchor, have one name under one parent, or were only renamed."""
    before, after = _TaskNumbers(old), _TaskNumbers(new)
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


def _slid(changes: list[Edit], old: Text, new: Text) -> list[Edit]:
    """Makes each added or removed block begin where a task or section does.

    Where tasks begin or end alike, the same block can be cut out at several places. A diff may well choose the end of
    one task and the start of the next, which would tell the reader that both had changed.
    """
    done: list[Edit] = []
    for change, following in zip(changes, [*changes[1:], None], strict=False):
        # One unchanged line must stay between two edits.
        above = change.old_start - (done[-1].old_end + 1 if done else 0)
        below = (following.old_start - 1 if following else len(old.raw)) - change.old_end
        shift = 0
        if change.old_start == change.old_end:
            shift = _best_shift(new, change.new, above, below)
        elif change.new_start == change.new_end:
            shift = _best_shift(old, change.old, above, below)
        done.append(change.shifted(shift, shift))
    return done


def _best_shift(text: Text, block: range, room_above: int, room_below: int) -> int:
    """How far to slide a block, without changing the result, so that its first line is the least deep one."""
    raw, up, down = text.raw, 0, 0
    while up < min(room_above, _MAX_SLIDE) and raw[block.start - up - 1] == raw[block.stop - up - 1]:
        up += 1
    while down < min(room_below, _MAX_SLIDE) and raw[block.start + down] == raw[block.stop + down]:
        down += 1
    depths = {}
    for shift in range(down, -up - 1, -1):
        start = block.start + shift
        if first := text.first_filled(start, start + min(len(block), _MAX_SLIDE)):
            depths[shift] = first.depth
    return min(depths, key=depths.__getitem__, default=0)

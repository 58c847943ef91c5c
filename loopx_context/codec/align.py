"""Which lines of a plan changed, matched as a person would match them.

A plain diff looks for long equal runs. In a plan, most lines repeat in every task, so it readily matches one task's
fields with another's, and then tells the reader of changes that nobody made. We first match the lines that occur once
in both texts, as a patience diff does, and compare only what lies between those.
"""

from __future__ import annotations

from collections import deque

from loopx_context.codec.anchors import Anchors, Pair
from loopx_context.codec.diff import Budget, Edit, edits
from loopx_context.codec.tasks import number_tasks
from loopx_context.codec.text import Text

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
    old_tasks, new_tasks = number_tasks(old, new, anchors, gaps)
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

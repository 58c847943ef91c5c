"""Which lines of a plan changed, matched as a person would match them.

A plain diff looks for long equal runs. In a plan, most lines repeat in every task, so it readily matches one task's
fields with another's, and then tells the reader of changes that nobody made. We first match the lines that occur once
in both texts, as a patience diff does, and compare only what lies between those.
"""

from __future__ import annotations

from collections import Counter

from msgspec import Struct

from loopx_context.codec.blocks import Text
from loopx_context.codec.diff import Budget, Edit, edits

_TITLE_WEIGHT = 200  # A heading or title stays in its place rather than a line of this many bytes.
_MAX_SLIDE = 64


class _Run(Struct):
    """Lines that occur once in both texts, and follow each other in both."""

    pairs: list[tuple[int, int]]  # Each one's index in the old text and in the new.
    weight: int


def line_edits(old: Text, new: Text, budget: Budget) -> list[Edit]:
    found = []
    old_at = new_at = 0
    for old_anchor, new_anchor in [*_heaviest_in_order(_runs(old, new), budget), (len(old.raw), len(new.raw))]:
        before, after = old.raw[old_at:old_anchor], new.raw[new_at:new_anchor]
        if before != after:
            found += [change.shifted(old_at, new_at) for change in edits(before, after, budget)]
        old_at, new_at = old_anchor + 1, new_anchor + 1
    return _slid(found, old, new)


def _runs(old: Text, new: Text) -> list[_Run]:
    old_uses, new_uses = Counter(old.raw), Counter(new.raw)
    places = {line: index for index, line in enumerate(new.raw) if old_uses[line] == new_uses[line] == 1}
    pairs = [(index, places[line]) for index, line in enumerate(old.raw) if line in places]
    # One status may occur once before an edit and once after it, and belong to two different tasks.
    pairs = [(old_at, new_at) for old_at, new_at in pairs if not old.belongs_to_a_task(old_at)]
    ranks = {index: rank for rank, index in enumerate(sorted(index for _, index in pairs))}
    runs: list[_Run] = []
    for old_at, new_at in pairs:
        if not runs or ranks[new_at] != ranks[runs[-1].pairs[-1][1]] + 1:
            runs.append(_Run([], 0))
        runs[-1].pairs.append((old_at, new_at))
        runs[-1].weight += len(old.raw[old_at]) + (_TITLE_WEIGHT if _is_a_title(old, old_at) else 0)
    return runs


def _is_a_title(text: Text, index: int) -> bool:
    """Whether a line names those below it. An id weighs less, since tasks get renumbered."""
    line, field = text.lines[index], text.fields[index]
    if line.kind == "item":
        return index + 1 < len(text.lines) and text.lines[index + 1].depth > line.depth
    is_bold = line.text.startswith("**") and line.text.endswith("**")
    return line.kind == "heading" or is_bold or (field is not None and field.is_title)


def _heaviest_in_order(runs: list[_Run], budget: Budget) -> list[tuple[int, int]]:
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
            shift = _best_shift(new, range(change.new_start, change.new_end), above, below)
        elif change.new_start == change.new_end:
            shift = _best_shift(old, range(change.old_start, change.old_end), above, below)
        done.append(change.shifted(shift, shift))
    return done


def _best_shift(text: Text, block: range, room_above: int, room_below: int) -> int:
    """Of the shifts that give the same text, the last one at which the block opens least deeply."""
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

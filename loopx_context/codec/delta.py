"""Writing a delta's hunks: exact for the decoder, readable for a model."""

from __future__ import annotations

from collections import Counter
from itertools import groupby, islice

from msgspec import Struct

from loopx_context.codec.abridge import Abridger
from loopx_context.codec.diff import Budget, Edit, OverBudget, edits
from loopx_context.codec.outline import BELOW_ALL, Outline
from loopx_context.codec.patch import NO_NEWLINE

_BRIDGED_GAP = 32  # Unchanged bytes that cost less than another hunk header.
_LONG_BLOCK = 6
_MAX_LINES_ABOVE = 3


def render(old: bytes, new: bytes, max_added: float = float("inf")) -> list[bytes] | None:
    """The hunks that turn `old` into `new`. None where they would take too long, or add over `max_added` bytes."""
    before, after = _Text(old), _Text(new)
    budget = Budget(len(before.raw) + len(after.raw))
    try:
        changes = edits(before.raw, after.raw, budget)
    except OverBudget:
        return None
    if sum(len(line) for change in changes for line in after.raw[change.new_start : change.new_end]) > max_added:
        return None
    writer = _Writer(before, after, changes, budget)
    hunks: list[list[Edit]] = []
    for change in changes:
        if hunks and _gap_bytes(before, hunks[-1][-1], change) <= _BRIDGED_GAP:
            hunks[-1].append(change)
        else:
            hunks.append([change])
    return [writer.hunk(hunk) for hunk in hunks]


def _gap_bytes(old: _Text, earlier: Edit, later: Edit) -> int:
    """What it costs to repeat the unchanged lines between two edits."""
    return sum(len(b"= " + line) for line in old.raw[earlier.old_end : later.old_start])


class _Removal(Struct, frozen=True):
    prefix: str
    text: str
    may_be_left_out: bool  # Of a long block.


class _Text:
    def __init__(self, data: bytes) -> None:
        self.raw = data.splitlines(keepends=True)
        self.lines = [line.decode().rstrip("\r\n") for line in self.raw]
        self.outline = Outline(self.lines)
        self.uses = Counter(self.lines)

    def filled(self, start: int, end: int) -> list[int]:
        return [index for index in range(start, end) if self.lines[index].strip()]


class _Writer:
    def __init__(self, old: _Text, new: _Text, changes: list[Edit], budget: Budget) -> None:
        self._old, self._new = old, new
        self._abridger = Abridger(old.lines, budget)
        # Each added line can account for one removed twin, which has then moved.
        self._arrivals = Counter(line for change in changes for line in new.lines[change.new_start : change.new_end])

    def hunk(self, changes: list[Edit]) -> bytes:
        old, new = self._old, self._new
        first, last = changes[0], changes[-1]
        old_start, new_start = first.old_start, first.new_start
        removed, added = old.filled(old_start, first.old_end), new.filled(new_start, first.new_end)
        # An edit that opens with a heading lies in that heading's parent, not in the section above.
        level = min(
            old.outline.levels.get(removed[0], BELOW_ALL) if removed else BELOW_ALL,
            new.outline.levels.get(added[0], BELOW_ALL) if added else BELOW_ALL,
        )
        section = new.outline.section(new_start, level)
        header = f"@@ {old_start + 1},{last.old_end - old_start}{' in ' if section else ''}{section}\n"
        parts = [header.encode()]
        if not removed or old.uses[old.lines[removed[0]]] > 1:
            parts += [f"after: {line}\n".encode() for line in self._lines_above(new_start)]
        written = new_start
        for change in changes:
            parts += [b"= " + line for line in new.raw[written : change.new_start]]
            parts += [f"{line}\n".encode() for line in self._removals(change)]
            parts += [b"+ " + line for line in new.raw[change.new_start : change.new_end]]
            if not parts[-1].endswith((b"\n", b"\r")):
                parts.append(b"\n" + NO_NEWLINE)
            written = change.new_end
        return b"".join(parts)

    def _lines_above(self, index: int) -> list[str]:
        """Back to a line that occurs only once: a rule or a fence alone does not say where the edit is."""
        above = filter(str.strip, (self._new.lines[place] for place in range(index - 1, -1, -1)))
        shown: list[str] = []
        for line in islice(above, _MAX_LINES_ABOVE):
            shown.insert(0, self._abridger.opening(line))
            if self._new.uses[line] == 1:
                break
        return shown or ["(the start)"]

    def _removals(self, change: Edit) -> list[str]:
        lines = self._old.lines
        removed = self._old.filled(change.old_start, change.old_end)
        if not removed:
            only_removes = change.new_end == change.new_start
            return ["- (blank line)"] if only_removes else []
        added = [self._new.lines[index] for index in self._new.filled(change.new_start, change.new_end)]
        successors = self._abridger.successors([lines[index] for index in removed], added)
        entries = []
        for index in removed:
            line = lines[index]
            prefix = "moved: " if self._arrivals[line] > 0 else "- "
            self._arrivals[line] -= 1
            if index in self._old.outline.levels:
                entries.append(_Removal(prefix, line, may_be_left_out=False))
            elif prefix == "- " and line in successors:
                entries.append(
                    _Removal(prefix, self._abridger.rewording(line, successors[line]), may_be_left_out=False)
                )
            else:
                entries.append(_Removal(prefix, self._abridger.opening(line), may_be_left_out=True))
        shown = []
        for (prefix, optional), group in groupby(entries, key=lambda entry: (entry.prefix, entry.may_be_left_out)):
            block = [entry.text for entry in group]
            if optional and len(block) >= _LONG_BLOCK:
                block[2:-1] = [f"… and all {len(block) - 3} lines from there to …"]
            shown += [prefix + text for text in block]
        return shown

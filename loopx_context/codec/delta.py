"""Writing a delta's hunks: exact for the decoder, readable for a model."""

from __future__ import annotations

from msgspec import Struct

from loopx_context.codec.abridge import Abridger
from loopx_context.codec.diff import Budget, Edit, OverBudget
from loopx_context.codec.patch import NO_NEWLINE
from loopx_context.codec.place import Place, cost_of_a_place
from loopx_context.codec.removals import Removals
from loopx_context.codec.text import Text
from loopx_context.document import nesting
from loopx_context.document.outline import fence_marks


def render(old: bytes, new: bytes, max_added: float = float("inf")) -> list[bytes] | None:
    """The hunks that turn `old` into `new`. None where they would take too long, or add over `max_added` bytes."""
    before, after = Text(old), Text(new)
    budget = Budget(len(before.raw) + len(after.raw))
    try:
        changes = _line_edits(before, after, budget)
        if sum(len(line) for change in changes for line in after.raw[change.new_start : change.new_end]) > max_added:
            return None
        budget.require(len(changes) * cost_of_a_place(min(len(before.raw), len(after.raw))))
        return [hunk.header() + b"".join(hunk.body) for hunk in _Writer(before, after, changes, budget).hunks()]
    except OverBudget:
        return None


def _line_edits(old: Text, new: Text, budget: Budget) -> list[Edit]:
    """Most edits, such as a tick, change one line in its place. Those are spared the matching, and its imports."""
    if len(old.raw) == len(new.raw):
        changed = [index for index, line in enumerate(old.raw) if line != new.raw[index]]
        if len(changed) == 1:
            return [Edit(changed[0], changed[0] + 1, changed[0], changed[0] + 1)]
    from loopx_context.codec import align

    return align.line_edits(old, new, budget)


class _Hunk(Struct):
    first: Edit
    last: Edit
    label: str
    above: list[str]  # The texts of its `after:` lines.
    body: list[bytes]

    def header(self) -> bytes:
        span = f"{self.first.old_start + 1},{self.last.old_end - self.first.old_start}"
        opening = f"@@ {span} in {self.label}\n" if self.label else f"@@ {span}\n"
        return (opening + "".join(f"after: {line}\n" for line in self.above)).encode()


class _Writer:
    def __init__(self, old: Text, new: Text, changes: list[Edit], budget: Budget) -> None:
        self._old, self._new, self._changes, self._budget = old, new, changes, budget
        self._abridger = Abridger(old.lines + new.lines, budget)
        self._removals = Removals(old, new, changes, self._abridger, budget)

    def hunks(self) -> list[_Hunk]:
        hunks: list[_Hunk] = []
        fences = 0  # The lines of code fences that the edits so far have added or removed.
        for change in self._changes:
            # With one end of a fence moved and the other still to come, a reader cannot tell headings from comments.
            hunk = self._hunk(change, with_label=fences % 2 == 0)
            fences += self._fence_lines(change)
            if hunks and (bridge := self._bridge(hunks[-1], hunk)) is not None:
                hunks[-1].body += [bridge, *hunk.body]
                hunks[-1].last = hunk.last
            else:
                hunks.append(hunk)
        return hunks

    def _fence_lines(self, change: Edit) -> int:
        texts = self._old.texts[change.old_start : change.old_end] + self._new.texts[change.new_start : change.new_end]
        return sum(fence_marks(text) is not None for text in texts)

    def _bridge(self, earlier: _Hunk, later: _Hunk) -> bytes | None:
        """The unchanged lines that join two hunks in one block, if they cost less than the second one's header."""
        between = slice(earlier.last.new_end, later.first.new_start)
        opens_a_block = any(line.kind in ("heading", "record") for line in self._new.lines[between])
        if earlier.label != later.label or opens_a_block:
            return None
        bridge = b"".join(b"= " + line for line in self._new.raw[between])
        return bridge if len(bridge) <= len(later.header()) else None

    def _hunk(self, change: Edit, *, with_label: bool) -> _Hunk:
        removals, shown = self._removals.of(change)
        body = "".join(f"{line}\n" for line in removals).encode()
        body += b"".join(b"+ " + line for line in self._new.raw[change.new_start : change.new_end])
        if not body.endswith((b"\n", b"\r")):
            body += b"\n" + NO_NEWLINE
        label, above = self._where(change, shown, with_label)
        return _Hunk(change, change, label, above, [body])

    def _where(self, change: Edit, shown: list[int], with_label: bool) -> tuple[str, list[str]]:
        # The reader has applied the earlier hunks by now, and none of the later ones.
        lines = self._new.lines[: change.new_start] + self._old.lines[change.old_start :]
        shift = change.new_start - change.old_start  # From an index in the old text to one in `lines`.
        depth = self._depth(change)
        path = nesting.parents(lines, change.new_start, depth)
        if shown and self._changes_the_start_of_a_record(change, shown[0], depth):
            path.append(shown[0] + shift)
        place = Place(lines, change.new_start, path if with_label else [], self._abridger, self._budget)
        return place.describe([index + shift for index in shown], depth)

    def _depth(self, change: Edit) -> int:
        """That of its first line. So an edit that opens with a heading lies in its parent, not in the section above."""
        removed = self._old.first_filled(change.old_start, change.old_end)
        added = self._new.first_filled(change.new_start, change.new_end)
        if removed or added:
            return min(line.depth for line in (removed, added) if line)
        following = self._old.first_filled(change.old_start, len(self._old.lines))
        return following.depth if following else 0

    def _changes_the_start_of_a_record(self, change: Edit, first_removed: int, depth: int) -> bool:
        """In YAML, a task's first field shares the line that opens the task."""
        line = self._old.lines[first_removed]
        if line.kind != "record" or line.depth != depth or change.new_start == change.new_end:
            return False
        return nesting.block(self._old.lines, first_removed).stop > change.old_end

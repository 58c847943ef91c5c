"""Writing a delta's hunks: exact for the decoder, readable for a model."""

from __future__ import annotations

from itertools import groupby
from typing import Literal

from msgspec import Struct

from loopx_context.codec import align, fields, moves, nesting
from loopx_context.codec.abridge import Abridger
from loopx_context.codec.diff import Budget, Edit, OverBudget
from loopx_context.codec.nesting import Text
from loopx_context.codec.patch import NO_NEWLINE
from loopx_context.codec.place import Place, left_out

_LONG_BLOCK = 5
_LINES_PER_STEP = 10  # Finding a place takes a quick pass over the text.


def render(old: bytes, new: bytes, max_added: float = float("inf")) -> list[bytes] | None:
    """The hunks that turn `old` into `new`. None where they would take too long, or add over `max_added` bytes."""
    before, after = Text(old), Text(new)
    budget = Budget(len(before.raw) + len(after.raw))
    try:
        changes = align.line_edits(before, after, budget)
        if sum(len(line) for change in changes for line in after.raw[change.new_start : change.new_end]) > max_added:
            return None
        return _Writer(before, after, changes, budget).hunks()
    except OverBudget:
        return None


class _Removal(Struct, frozen=True):
    """An old line, as it is shown."""

    index: int
    text: str
    role: Literal["plain", "name", "reworded"]  # A name is a heading, or a task's id or title.
    destination: str = ""  # If it moved.


class _Writer:
    def __init__(self, old: Text, new: Text, changes: list[Edit], budget: Budget) -> None:
        self._old, self._new, self._changes, self._budget = old, new, changes, budget
        self._abridger = Abridger(old.texts + new.texts, budget)
        self._destinations: dict[int, str] = {}  # By old line.
        self._arrivals: set[int] = set()  # The new lines that these became.
        for run, target in moves.find(old.texts, new.texts, changes):
            self._destinations.update(dict.fromkeys(run, self._destination(new.filled(target, target + len(run))[0])))
            self._arrivals.update(range(target, target + len(run)))

    def hunks(self) -> list[bytes]:
        """Edits share a hunk where the lines between them cost less than a header."""
        groups: list[tuple[Edit, str, list[bytes]]] = []  # Each hunk's first edit, its place, and its lines.
        ends: list[Edit] = []
        for change in self._changes:
            removals, shown = self._removals(change)
            place = self._place(change, shown)
            bridge = self._bridge(ends[-1], change) if ends else None
            if bridge is not None and len(bridge) <= len(f"@@ {change.old_start},1{place}".encode()):
                groups[-1][2].append(bridge)
                ends[-1] = change
            else:
                groups.append((change, place, []))
                ends.append(change)
            groups[-1][2].append(self._body(change, removals))
        return [
            f"@@ {first.old_start + 1},{last.old_end - first.old_start}{place}".encode() + b"".join(parts)
            for (first, place, parts), last in zip(groups, ends, strict=True)
        ]

    def _bridge(self, earlier: Edit, later: Edit) -> bytes | None:
        """The unchanged lines between two edits. None if they open a record, whose name may come only later."""
        between = slice(earlier.new_end, later.new_start)
        if any(line.kind == "record" for line in self._new.lines[between]):
            return None
        return b"".join(b"= " + line for line in self._new.raw[between])

    def _body(self, change: Edit, removals: list[str]) -> bytes:
        body = "".join(f"{line}\n" for line in removals).encode()
        body += b"".join(b"+ " + line for line in self._new.raw[change.new_start : change.new_end])
        return body if body.endswith((b"\n", b"\r")) else body + b"\n" + NO_NEWLINE

    def _place(self, change: Edit, shown: list[int]) -> str:
        """The rest of a hunk's header, and its `after:` lines."""
        old, new = self._old, self._new
        self._budget.spend(len(old.lines) // _LINES_PER_STEP)
        # The reader has applied the earlier hunks by now, and none of the later ones.
        lines = new.lines[: change.new_start] + old.lines[change.old_start :]
        at, shift = change.new_start, change.new_start - change.old_start
        removed = old.filled(change.old_start, change.old_end)
        firsts = [old.first_filled(change.old_start, change.old_end), new.first_filled(at, change.new_end)]
        # An edit that opens with a heading lies in that heading's parent, not in the section above.
        following = old.first_filled(change.old_start, len(old.lines))
        depth = min((line.depth for line in firsts if line), default=following.depth if following else 0)
        path = nesting.parents(lines, at, depth)
        if removed and lines[first := removed[0] + shift].kind == "record" and lines[first].depth == depth:
            only_its_start_changes = nesting.block(lines, first).stop > change.old_end + shift
            path += [first] if only_its_start_changes and firsts[1] else []
        label, above = Place(lines, at, path, self._abridger).describe([index + shift for index in shown], depth)
        return (f" in {label}\n" if label else "\n") + "".join(f"after: {line}\n" for line in above)

    def _destination(self, index: int) -> str:
        new = self._new
        self._budget.spend(len(new.lines) // _LINES_PER_STEP)
        path = nesting.parents(new.lines, index, new.lines[index].depth)
        label, above = Place(new.lines, index, path, self._abridger).describe([], new.lines[index].depth)
        spot = f"{'after' if len(above) == 1 else 'below'} {above[0].strip()}"
        return f"in {label}, {spot}" if label else spot

    def _removals(self, change: Edit) -> tuple[list[str], list[int]]:
        """The `-` and `moved:` lines of an edit, and the old lines that they show."""
        entries = self._entries(change)
        if not entries:
            only_removes = change.new_end == change.new_start
            return ["- (blank line)"] if only_removes else [], []
        lines, shown = [], []
        for destination, group in groupby(entries, key=lambda entry: entry.destination):
            prefix, suffix = ("moved: ", f" → now {destination}") if destination else ("- ", "")
            block = _thinned(list(group))
            for entry, earlier in zip(block, [None, *block], strict=False):
                if earlier and self._old.filled(earlier.index + 1, entry.index):
                    lines.append(prefix + left_out(entry.index - earlier.index - 1))
                lines.append(prefix + entry.text + suffix)
            shown += [entry.index for entry in block]
        return lines, shown

    def _entries(self, change: Edit) -> list[_Removal]:
        old, new = self._old, self._new
        removed = old.filled(change.old_start, change.old_end)
        withdrawn = [old.texts[index] for index in removed if index not in self._destinations]
        added = [new.texts[at] for at in new.filled(change.new_start, change.new_end) if at not in self._arrivals]
        successors = self._abridger.successors(withdrawn, added)
        entries = []
        for index in removed:
            text = old.texts[index]
            if index in self._destinations:
                entry = _Removal(index, self._abridger.opening(text), "plain", self._destinations[index])
            elif old.lines[index].kind == "heading":
                entry = _Removal(index, text, "name")
            elif text in successors:
                entry = _Removal(index, self._abridger.rewording(text, successors[text]), "reworded")
            else:
                entry = _Removal(
                    index, self._abridger.opening(text), "name" if fields.is_id_or_title(text) else "plain"
                )
            entries.append(entry)
        return entries


def _thinned(entries: list[_Removal]) -> list[_Removal]:
    """Of a long run of lines that simply went, only the ends are shown. A heading or title beside it serves as one."""
    kept = []
    end = 0
    for is_plain, group in groupby(entries, key=lambda entry: entry.role == "plain"):
        run = list(group)
        start, end = end, end + len(run)
        if is_plain and len(run) >= _LONG_BLOCK:
            follows_a_name = start > 0 and entries[start - 1].role == "name"
            precedes_a_name = end < len(entries) and entries[end].role == "name"
            run = ([] if follows_a_name else run[:1]) + ([] if precedes_a_name else run[-1:])
        kept += run
    return kept

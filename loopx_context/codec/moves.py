"""Which removed lines have really moved.

That a removed line is added elsewhere is not enough: when one phase ends and the next begins, `Status: in_progress`
leaves one and appears in the other, but nothing has moved. In doubt a line counts as withdrawn, which is always true of
its old place.
"""

from __future__ import annotations

from collections import Counter

from msgspec import Struct

from loopx_context.codec.diff import Budget, Edit
from loopx_context.codec.text import Text
from loopx_context.document import nesting


class Move(Struct, frozen=True):
    old: range
    new: range


def find(old: Text, new: Text, changes: list[Edit], budget: Budget) -> list[Move]:
    finder = _Finder(old, new, changes, budget)
    moves: list[Move] = []
    for source, target in finder.travellers():
        is_covered = bool(moves) and source in moves[-1].old
        if not is_covered and (move := finder.move(source, target)):
            moves.append(move)
    return moves


class _Finder:
    def __init__(self, old: Text, new: Text, changes: list[Edit], budget: Budget) -> None:
        self._old, self._new, self._budget = old, new, budget
        self._removed = {index: change for change in changes for index in change.old}
        self._added = {index: change for change in changes for index in change.new}
        self._old_uses, self._new_uses = Counter(old.unticked), Counter(new.unticked)
        self._replacements = set(filter(self._gains_new_text, changes))

    def _occurs_once_in_each(self, text: str) -> bool:
        """`text` has no checkbox, so that a ticked namesake counts too."""
        return self._old_uses[text] == self._new_uses[text] == 1 and any(map(str.isalnum, text))

    def travellers(self) -> list[tuple[int, int]]:
        """The old and new index of each line that occurs once in both texts, and goes from one edit to another."""
        arrivals = {self._new.texts[index]: index for index in self._added}
        found = []
        for source, change in self._removed.items():
            text = self._old.texts[source]
            is_added_elsewhere = text in arrivals and self._added[arrivals[text]] != change
            if is_added_elsewhere and self._occurs_once_in_each(self._old.unticked[source]):
                found.append((source, arrivals[text]))
        return found

    def move(self, source: int, target: int) -> Move | None:
        old_record, new_record = self._old.records[source], self._new.records[target]
        if old_record is not None and new_record is not None:
            return self._move_of_a_record(old_record, new_record)
        if old_record is not None or new_record is not None:
            return None
        field = self._old.fields[source]
        if field and (field.is_like_a_status or self._old.is_a_standard_field(source)):
            return None
        if self._removed[source] in self._replacements and source not in self._old.titles:
            return None  # Something else took its place, so it was replaced.
        if self._is_only_a_namesake(source, target):
            return None
        length = 1
        while self._goes_along(source + length, target + length, self._old.lines[source].depth):
            length += 1
        return Move(range(source, source + length), range(target, target + length))

    def _is_only_a_namesake(self, source: int, target: int) -> bool:
        """Any task can have a subtask "Add tests", and any phase a heading "Blockers". What lies around them tells."""
        old, new = self._old, self._new
        old_holder, new_holder = old.holders[source], new.holders[target]
        its_holder_is_gone = old_holder is not None and old.unticked[old_holder] not in self._new_uses
        its_holder_is_new = new_holder is not None and new.unticked[new_holder] not in self._old_uses
        if its_holder_is_gone and its_holder_is_new:
            return True
        if old.lines[source].kind != "heading":
            return False
        held_before = {old.unticked[index] for index in nesting.block(old.lines, source)[1:] if old.texts[index]}
        held_now = {new.unticked[index] for index in nesting.block(new.lines, target)[1:] if new.texts[index]}
        return bool(held_before) and held_before.isdisjoint(held_now)

    def _move_of_a_record(self, old_record: int, new_record: int) -> Move | None:
        """In JSON and YAML, only a whole task moves. An id or a note that passes to another task does not."""
        move = Move(self._old.content_of(old_record), self._new.content_of(new_record))
        self._budget.spend(len(move.old) + len(move.new))

        def content(text: Text, span: range) -> list[str]:
            return [text.texts[index].removesuffix(",") for index in span if text.lines[index].kind != "aside"]

        return move if content(self._old, move.old) == content(self._new, move.new) else None

    def _goes_along(self, source: int, target: int, depth: int) -> bool:
        """Whether a line follows a moved one of `depth` in both texts, and lies in the same block."""
        if source not in self._removed or target not in self._added:
            return False
        line = self._old.lines[source]
        return line.text == self._new.texts[target] and (line.depth >= depth or not line.text)

    def _gains_new_text(self, change: Edit) -> bool:
        """Whether an edit adds more lines than it withdraws, leaving aside those that only change places."""

        def count(texts: list[str]) -> int:
            return sum(1 for text in texts if text and not self._occurs_once_in_each(text))

        gained = count(self._new.unticked[change.new_start : change.new_end])
        return gained > count(self._old.unticked[change.old_start : change.old_end])

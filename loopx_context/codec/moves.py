"""Which removed lines have really moved.

That a removed line is added elsewhere is not enough: when one phase ends and the next begins, `Status: in_progress`
leaves one and appears in the other, but nothing has moved. In doubt a line counts as withdrawn, which is always true of
its old place.
"""

from __future__ import annotations

from collections import Counter

from msgspec import Struct

from loopx_context.codec import blocks
from loopx_context.codec.blocks import Text
from loopx_context.codec.diff import Budget, Edit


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
        self._old_uses, self._new_uses = Counter(old.texts), Counter(new.texts)
        self._replacements = set(filter(self._gains_new_text, changes))

    def _occurs_once_in_each(self, text: str) -> bool:
        return self._old_uses[text] == self._new_uses[text] == 1 and any(map(str.isalnum, text))

    def travellers(self) -> list[tuple[int, int]]:
        """The old and new index of each line that occurs once in both texts, and goes from one edit to another."""
        arrivals = {self._new.texts[index]: index for index in self._added}
        found = []
        for source, change in self._removed.items():
            text = self._old.texts[source]
            if text in arrivals and self._added[arrivals[text]] != change and self._occurs_once_in_each(text):
                found.append((source, arrivals[text]))
        return found

    def move(self, source: int, target: int) -> Move | None:
        old_record, new_record = self._old.records[source], self._new.records[target]
        if old_record is not None and new_record is not None:
            return self._move_of_a_record(old_record, new_record)
        if old_record is not None or new_record is not None:
            return None
        field = self._old.fields[source]
        if field and (field.is_like_a_status or self._old.belongs_to_a_task(source)):
            return None
        if self._removed[source] in self._replacements and not self._old.is_a_title(source):
            return None  # Something else took its place, so it was replaced.
        length = 1
        while self._goes_along(source + length, target + length, self._old.lines[source].depth):
            length += 1
        return Move(range(source, source + length), range(target, target + length))

    def _move_of_a_record(self, old_record: int, new_record: int) -> Move | None:
        """In JSON and YAML, only a whole task moves. An id or a note that passes to another task does not."""
        move = Move(blocks.block(self._old.lines, old_record), blocks.block(self._new.lines, new_record))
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

        gained = count(self._new.texts[change.new_start : change.new_end])
        return gained > count(self._old.texts[change.old_start : change.old_end])

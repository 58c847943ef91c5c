"""The `-` and `moved:` lines of a delta, which show the reader what left a place."""

from __future__ import annotations

from bisect import bisect_left
from itertools import chain, groupby, islice, takewhile
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from loopx_context.codec.abridge import Abridger, shared_start
from loopx_context.codec.diff import Budget, Edit
from loopx_context.codec.place import Place, left_out
from loopx_context.codec.text import Text
from loopx_context.document import nesting, rewording

if TYPE_CHECKING:
    from loopx_context.codec.moves import Move

_LONG_BLOCK = 5
_MAX_COMPARISONS = 24  # For each old line.


class _Entry(Struct, frozen=True):
    """An old line, as it is shown."""

    index: int
    text: str
    role: Literal["ordinary", "name", "reworded"]  # A name is a heading, or a task's id or title.


class _AddedLines:
    """Those of one edit, or of a whole delta. Shortening an old line must not hide how it differs from them."""

    def __init__(self, lines: list[str]) -> None:
        self._sorted = sorted(lines)
        self._terms = {line: rewording.terms(line) for line in lines}
        self._lines_with: dict[str, list[str]] = {}
        for line, terms in self._terms.items():
            for term in terms:
                self._lines_with.setdefault(term, []).append(line)

    def rewordings_of(self, old: str) -> list[str]:
        """The lines that may be `old` reworded, even if it was much lengthened or shortened."""
        terms = rewording.terms(old)

        def keeps_enough(new: str) -> bool:
            shorter, longer = sorted((terms, self._terms[new]), key=len)
            return rewording.share_kept(shorter, longer) >= rewording.ENOUGH

        return list(filter(keeps_enough, self._candidates(old, terms)))

    def near_copies_of(self, old: str) -> list[str]:
        """The lines that differ from `old` only a little. Far from its old place, less alike would be chance."""
        return [new for new in self._candidates(old, rewording.terms(old)) if rewording.is_a_near_copy(old, new)]

    def _candidates(self, old: str, terms: set[str]) -> list[str]:
        """The line that is most like `old`, and the one that starts most like it, which a reader would pair with it."""
        rarest_first = sorted(terms & self._lines_with.keys(), key=lambda term: (len(self._lines_with[term]), term))
        if not rarest_first:
            return []
        likely = islice(chain.from_iterable(self._lines_with[term] for term in rarest_first), _MAX_COMPARISONS)
        most_alike = max(dict.fromkeys(likely), key=lambda new: rewording.likeness(terms, self._terms[new]))
        place = bisect_left(self._sorted, old)
        by_start = max(self._sorted[max(0, place - 1) : place + 1], key=lambda new: shared_start(old, new))
        return [most_alike, by_start] if shared_start(old, by_start) > shared_start(old, most_alike) else [most_alike]


class Removals:
    def __init__(self, old: Text, new: Text, changes: list[Edit], abridger: Abridger, budget: Budget) -> None:
        self._old, self._new, self._abridger, self._budget = old, new, abridger, budget
        found = []
        if len(changes) > 1:  # A line moves from one edit to another.
            from loopx_context.codec import moves

            found = moves.find(old, new, changes, budget)
        self._moves = {index: move for move in found for index in move.old}  # By old line.
        self._arrivals = {index for move in found for index in move.new}
        self._all_added = _AddedLines([line for change in changes for line in self._added(change)])

    def of(self, change: Edit) -> tuple[list[str], list[int]]:
        """An edit's lines, and the indexes of the old lines that they show before any are left out.

        Only those can tell a reader where the edit starts.
        """
        entries = self._entries(change)
        if not entries:
            only_removes = change.new_end == change.new_start
            return ["- (blank line)"] if only_removes else [], []
        lines = []
        shown: set[int] = set()
        for move, group in groupby(entries, key=lambda entry: self._moves.get(entry.index)):
            prefix = "moved: " if move else "- "
            first, *others = kept = _thinned(list(group))
            exactly, roughly = self._destination(move) if move else ("", "")
            lines.append(prefix + first.text + exactly)
            for earlier, entry in zip(kept, others, strict=False):
                if self._old.filled(earlier.index + 1, entry.index):
                    lines.append(prefix + left_out(entry.index - earlier.index - 1))
                lines.append(prefix + entry.text + roughly)
            shown.update(entry.index for entry in kept)
        return lines, list(takewhile(shown.__contains__, (entry.index for entry in entries)))

    def _added(self, change: Edit) -> list[str]:
        """An edit's new lines, without those that only moved there."""
        filled = self._new.filled(change.new_start, change.new_end)
        return [self._new.texts[index] for index in filled if index not in self._arrivals]

    def _entries(self, change: Edit) -> list[_Entry]:
        removed, added = self._old.filled(change.old_start, change.old_end), self._added(change)
        is_one_for_one = len(added) == sum(index not in self._moves for index in removed) == 1
        added_here = _AddedLines(added)
        entries = []
        for index in removed:
            text = self._old.texts[index]
            if self._old.lines[index].kind == "heading":
                entries.append(_Entry(index, text, "name"))
            elif index in self._moves:
                entries.append(self._by_its_opening(index))
            else:
                entries.append(self._withdrawn(index, added if is_one_for_one else added_here.rewordings_of(text)))
        return entries

    def _withdrawn(self, index: int, successors_here: list[str]) -> _Entry:
        text = self._old.texts[index]
        elsewhere = [new for new in self._all_added.near_copies_of(text) if new not in successors_here]
        if successors_here or elsewhere:
            return _Entry(index, self._abridger.rewording(text, successors_here, elsewhere), "reworded")
        return self._by_its_opening(index)

    def _by_its_opening(self, index: int) -> _Entry:
        field = nesting.field_of(self._old.texts[index])
        is_a_name = field is not None and (field.is_id or field.is_title)
        return _Entry(index, self._abridger.opening(self._old.texts[index]), "name" if is_a_name else "ordinary")

    def _destination(self, move: Move) -> tuple[str, str]:
        """What follows the first line of a move, and what follows the others."""
        lines, start = self._new.lines, move.new.start
        path = nesting.parents(lines, start, lines[start].depth)
        label, above = Place(lines, start, path, self._abridger, self._budget).describe([], lines[start].depth)
        spot = f"{'after' if len(above) == 1 else 'below'} {above[0].strip()}"
        if label:
            return f" → now in {label}, {spot}", f" → now in {label}"
        return f" → now {spot}", " → now below that"


def _thinned(entries: list[_Entry]) -> list[_Entry]:
    """Of a long run of ordinary lines, only the ends are shown. A heading or title beside it serves as one."""
    kept = []
    end = 0
    for is_ordinary, group in groupby(entries, key=lambda entry: entry.role == "ordinary"):
        run = list(group)
        start, end = end, end + len(run)
        if is_ordinary and len(run) >= _LONG_BLOCK:
            follows_a_name = start > 0 and entries[start - 1].role == "name"
            precedes_a_name = end < len(entries) and entries[end].role == "name"
            head = [] if follows_a_name else run[:1]
            run = head + _tail(run[len(head) :], entries[end] if precedes_a_name else None)
        kept += run
    return kept


def _tail(run: list[_Entry], name: _Entry | None) -> list[_Entry]:
    """The last lines of a run, from one that does not also occur earlier in it. So the reader need not count.

    A name that follows the run can be that line.
    """
    first_places: dict[str, int] = {}
    for place, entry in enumerate([*run, name] if name else run):
        first_places.setdefault(entry.text, place)
    tail = run[max(first_places.values()) :]
    return tail if len(tail) < _LONG_BLOCK else run[-1:]

"""What the owner's text has lost: a pure function of two texts.

1. A requirement is kept if the words of each of its sentences still stand, in order and unbroken. A remark that is set
   off may join them.
2. It is lost if it is struck out, if a remark waives it, or if it has moved under "Out of scope" or "Later". A non-goal
   is lost if it has moved out from there.
3. An open task may also be split or reworded. It is lost if it is cancelled, or if nothing takes its place.
4. A blocked mark and its reason waive nothing, and an addition is never a loss.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from functools import cached_property

from msgspec import Struct

from loopx_context.document import requirements, rewording
from loopx_context.document.doc import Doc
from loopx_context.document.requirements import LATER, NON_GOAL, OPEN_TASK, Clause, bare, topic_of
from loopx_context.document.tasks import State
from loopx_context.document.vocabulary import phrases_in

# A clause is compared only with a few lines for each of its rarest words, so that the time grows linearly.
_RARE_WORDS, _LINES_PER_WORD = 3, 4
_SETS_OFF = re.compile(
    r"[()\[\]|:;\"—\u2013→\uff08\uff09\uff1a\uff1b\u3002\u231a-\u2bff\U0001f300-\U0001faff]|[.!?]\W|\s-++>?\s"
)
_BLOCKED = re.compile(r"(?i)\[!\]|❌|⛔|\b(?:blocked|failed|failing)\b")
_TICKED = re.compile(r"\[[xX]\]|[✅✓✔]")


class Fate(Struct, frozen=True):
    clause: Clause
    is_kept: bool
    now: Clause | None  # The line of the new text that holds, continues or replaces it. Its kind may be empty.


def losses(old: Doc, new: Doc, headings: tuple[str, ...] = ()) -> list[Fate]:
    """The fates of the clauses of `old` that `new` has lost."""
    return [fate for fate in judge(requirements.clauses(old, headings), old, new, headings) if not fate.is_kept]


def judge(owners: Sequence[Clause], old: Doc, new: Doc, headings: tuple[str, ...] = ()) -> list[Fate]:
    """The fate of each of the owner's clauses in `new`. `old` tells which lines are fresh, and need not have them."""
    text = _NewText(old, new, headings)
    found: dict[int, _Line] = {}
    # The surest matches come first, so that no clause takes the line of another.
    for find in (text.in_place, text.moved, text.with_a_remark, text.reworded):
        for number, clause in enumerate(owners):
            if number not in found and (line := find(clause)):
                found[number] = line
                line.is_taken = True
                line.has_the_words = find != text.reworded
    return [text.fate(clause, found.get(number)) for number, clause in enumerate(owners)]


class _Line(Struct):
    """A statement of the new text."""

    clause: Clause
    state: State | None
    number: int
    gist: str
    is_fresh: bool  # The old text does not have it in this section, or not so often.
    is_taken: bool = False
    has_the_words: bool = False


class _NewText:
    def __init__(self, old: Doc, new: Doc, headings: tuple[str, ...]) -> None:
        self._old, self._new = old, new
        self._is_broken = new.format != "markdown" and new.problem is not None
        before = Counter(clause.key for clause, _ in requirements.statements(old, headings))
        self._lines: list[_Line] = []
        self._by_key: dict[str, deque[_Line]] = defaultdict(deque)
        self._fresh_by_gist: dict[str, deque[_Line]] = defaultdict(deque)
        self._held: set[tuple[int, str]] = set()
        self._last = 0
        for number, (clause, state) in enumerate(requirements.statements(new, headings)):
            key = clause.key
            before[key] -= 1
            line = _Line(clause, state, number, key.partition("\n")[2], before[key] < 0)
            self._lines.append(line)
            self._by_key[key].append(line)
            if line.is_fresh:
                self._fresh_by_gist[line.gist].append(line)

    def in_place(self, clause: Clause) -> _Line | None:
        return _first_free(self._by_key[clause.key])

    def moved(self, clause: Clause) -> _Line | None:
        return _first_free(self._fresh_by_gist[requirements.gist(clause.text)])

    def with_a_remark(self, clause: Clause) -> _Line | None:
        parts = [part for sentence in requirements.sentences(bare(clause.text)) for part in sentence.split("|")]
        holders = []
        for part in filter(None, map(rewording.tokens, parts)):
            said = " ".join(part)
            line = next(
                (line for line in self._near(part) if (line.number, said) not in self._held and _stands_in(part, line)),
                None,
            )
            if line is None:
                return None
            holders.append((line, said))
        self._held.update((line.number, said) for line, said in holders)
        return holders[0][0] if holders else None

    def reworded(self, clause: Clause) -> _Line | None:
        said = requirements.gist(clause.text).split()
        lines = [
            line
            for line in self._near(said)
            if not line.is_taken and (line.state or clause.kind != OPEN_TASK or self._is_broken)
        ]
        shares = [(rewording.share_kept(set(said), set(line.gist.split())), -line.number) for line in lines]
        share, number = max(shares, default=(0, 0))
        return self._lines[-number] if share >= 0.4 else None

    def _near(self, said: list[str]) -> list[_Line]:
        index = self._fresh_by_word
        found: dict[int, None] = {}
        for word in sorted(index.keys() & said, key=lambda word: (len(index[word]), word))[:_RARE_WORDS]:
            found |= dict.fromkeys(index[word][: _LINES_PER_WORD * 4])
        return [self._lines[number] for number in found]

    @cached_property
    def _fresh_by_word(self) -> dict[str, list[int]]:
        index = defaultdict(list)
        for line in self._lines:
            for word in set(line.gist.split()) if line.is_fresh else ():
                index[word].append(line.number)
        return index

    def fate(self, clause: Clause, line: _Line | None) -> Fate:
        if line is None:
            return Fate(clause, False, None)
        now, is_a_task = line.clause, clause.kind == OPEN_TASK
        was_aside = clause.kind == NON_GOAL or topic_of(clause.section) == LATER
        is_aside = topic_of(now.section) in (NON_GOAL, LATER)
        has_moved = not self._is_broken and (is_aside > was_aside or (clause.kind == NON_GOAL and not is_aside))
        is_struck = now.text.count("~~") > clause.text.count("~~") and not _TICKED.search(now.text)
        is_blocked = _BLOCKED.search(now.text) or (is_a_task and line.state == "blocked")
        is_waived = (
            now.text != clause.text
            and not is_blocked
            and not was_aside
            and phrases_in(now.text, "waiver", "cancelled") - phrases_in(clause.text, "waiver", "cancelled")
        )
        is_lost = (
            has_moved or is_waived or (line.state == "cancelled" if is_a_task else is_struck or not line.has_the_words)
        )
        return Fate(clause, not is_lost, now)


def _first_free(lines: deque[_Line]) -> _Line | None:
    while lines and lines[0].is_taken:
        lines.popleft()
    return lines[0] if lines else None


def _stands_in(said: list[str], line: _Line) -> bool:
    """Whether a line has these words in a row, with nothing before or after them that is not set off."""
    before, found, _ = f" {line.gist} ".partition(f" {' '.join(said)} ")
    if not found:
        return False
    pieces = re.split(rewording.TOKEN, bare(line.clause.text))
    gaps, words = pieces[::2], pieces[1::2]
    start = len(before.split())
    return all(
        at in (0, len(words)) or _SETS_OFF.search(gaps[at]) or (at > start and words[at].istitle())
        for at in (start, start + len(said))
    )

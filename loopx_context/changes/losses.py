"""What the owner's text has lost: a pure function of two texts.

1. A requirement is kept if the words of each of its sentences still stand, in order and unbroken. A remark that is set
   off may join them.
2. An open task may also be split, merged or reworded. It is lost if it is cancelled, or if nothing takes its place or
   that of a part of it.
3. Either is lost if it is struck out, if a remark waives it, or if it has moved under "Out of scope" or "Later".
   A non-goal is lost if it has become work.
4. A blocked mark and its reason waive nothing, and an addition is never a loss.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise

from msgspec import Struct

from loopx_context.document.doc import Doc
from loopx_context.document.line_text import bare, gist, sentences
from loopx_context.document.requirements import LATER, NON_GOAL, OPEN_TASK, Clause, clauses, statements, topic_of
from loopx_context.document.rewording import ENOUGH, TOKEN, stems, tokens, words
from loopx_context.document.tasks import State
from loopx_context.document.vocabulary import entries, phrases_in

# A clause is compared with only a few lines for each of its rarest words, so that the time grows linearly.
_RARE_WORDS, _MAX_CANDIDATES = 3, 8
_WAIVER_ROWS = ("waiver", "waiver, by itself", "cancelled")  # Rows of the vocabulary.
_NEARLY_ALL = 0.8  # Of a clause's words.
# What sets a remark off: a bracket, a dash, an arrow, a symbol, a cell's border, or the end of a clause.
_SETS_OFF = re.compile(
    r"[()\[\]—\u2013→\uff08\uff09\uff1a\uff1b\u3002\u231a-\u2bff\U0001f300-\U0001faff]|[.!?:;][\s*_~]|\s(?:-++>?|\|)\s"
)
_BLOCKED = re.compile(r"(?i)\[!\]|❌|⛔|(?<!\d )\b(?:blocked|failed)\b")
_TICK = re.compile(r"\[[xX]\]|[✅✓✔]")
_BOX = re.compile(r"\[.\]")
_FIGURE = re.compile(r"(?<!\S)\d+(?= [^\W\d])")  # In a gist: a number that a word follows, as in "200 ms".


class Fate(Struct, frozen=True):
    clause: Clause
    is_kept: bool
    now: Clause | None  # The line of the new text that holds, continues or replaces it. It need not be a clause.


def losses(old: Doc, new: Doc, headings: tuple[str, ...] = ()) -> list[Fate]:
    """The fates of the clauses of `old` that `new` has lost."""
    return [fate for fate in judge(clauses(old, headings), old, new, headings) if not fate.is_kept]


def judge(owners: Sequence[Clause], old: Doc, new: Doc, headings: tuple[str, ...] = ()) -> list[Fate]:
    """The fate of each of the owner's clauses in `new`. `old` tells which lines are fresh, and need not have them."""
    if new.format != "markdown" and new.problem:
        return _judge_by_words(owners, new)
    text = _NewText(owners, old, new, headings)
    holders = text.match((text.in_place, text.moved, text.with_a_remark), {})
    successors = text.match((text.closely_reworded, text.loosely_reworded), holders)
    return [
        text.fate(clause, successors.get(number), has_its_words=number in holders)
        for number, clause in enumerate(owners)
    ]


def _judge_by_words(owners: Sequence[Clause], new: Doc) -> list[Fate]:
    """For JSON or YAML that cannot be parsed: a clause is kept if each pair of its words still stands together."""
    text = " ".join(line for line in new.lines if not line.lstrip().startswith("#"))
    said = tokens(re.sub(r"\\[nt]", " ", re.sub(r"\\u([\da-fA-F]{4})", lambda code: chr(int(code[1], 16)), text)))
    singles, pairs = set(said), set(pairwise(said))
    fates = []
    for clause in owners:
        own = tokens(clause.text)  # A task's id and title are two values, which need not be neighbours.
        is_kept = singles.issuperset(own) and (clause.kind == OPEN_TASK or pairs.issuperset(pairwise(own)))
        fates.append(Fate(clause, is_kept, Clause(clause.text, clause.section, clause.kind) if is_kept else None))
    return fates


class _Line:
    """A statement of the new text. Its properties are cached, since many clauses may be compared with it."""

    def __init__(self, number: int, clause: Clause, state: State | None, is_fresh: bool) -> None:
        self.number, self.clause, self.state = number, clause, state
        self.is_fresh = is_fresh  # The old text does not have it in this section, or not so often.
        self.holds: set[str] = set()  # The gists of the clauses matched to it. It cannot hold the same one twice.

    @cached_property
    def stems(self) -> set[str]:
        return stems(gist(self.clause.text))

    @cached_property
    def is_struck(self) -> bool:
        """Whether it is struck out. A ticked line does not count: it is struck because it is done."""
        return "~~" in self.clause.text and not _TICK.search(self.clause.text)

    @cached_property
    def blocked_marks(self) -> int:
        return len(_BLOCKED.findall(self.clause.text))

    @cached_property
    def waivers(self) -> set[str]:
        text = self.clause.text
        is_still_to_do = self.clause.kind == OPEN_TASK or (self.state == "blocked" and _BOX.search(text))
        return _waivers(text.replace(", ", "; ")) - (entries("blocked") if is_still_to_do else set())

    @cached_property
    def _phrasing(self) -> tuple[list[str], dict[str, list[int]], set[int]]:
        """Its words; by word, where a phrase begins with it; and where a phrase may end."""
        pieces = re.split(TOKEN, bare(self.clause.text))
        gaps, said = pieces[::2], pieces[1::2]
        starts, ends, is_ticked = defaultdict(list), {len(said)}, _TICK.search(self.clause.text)
        for place, word in enumerate(said):
            if place == 0 or (gaps[place] != " " and _SETS_OFF.search(gaps[place])):
                starts[word.lower()].append(place)
                ends.add(place)
            elif word.istitle() or (word.isupper() and word.lower() in entries("done", "done, as a status")):
                ends.add(place)  # A new sentence on a line of its own, or "DONE".
            elif is_ticked and gaps[place].startswith((" *", " _", " `")):
                ends.add(place)  # Evidence, such as the name of a commit.
        return [word.lower() for word in said], starts, ends

    def has(self, wanted: list[str]) -> bool:
        """Whether it has these words in a row, with nothing before or after them that is not set off."""
        said, starts, ends = self._phrasing
        places = starts.get(wanted[0], [])[:_MAX_CANDIDATES]
        return any(place + len(wanted) in ends and said[place : place + len(wanted)] == wanted for place in places)


class _NewText:
    """The new text's lines, and the ways in which a clause can be found among them."""

    def __init__(self, owners: Sequence[Clause], old: Doc, new: Doc, headings: tuple[str, ...]) -> None:
        self._owners = owners
        self._indents = [len(line) - len(line.lstrip()) for line in new.lines]
        self._sections_of: dict[str, set[str]] = {}  # The sections of the owner's clauses, by their gist.
        for clause in owners:
            self._sections_of.setdefault(gist(clause.text), set()).add(clause.section)
        self._lines: list[_Line] = []
        self._by_key: dict[str, deque[_Line]] = defaultdict(deque)
        self._fresh_by_gist: dict[str, deque[_Line]] = defaultdict(deque)
        self._fresh_by_stem: dict[str, list[int]] = defaultdict(list)
        self._previous_match = 0
        before = Counter(clause.key for clause, _ in statements(old, headings))
        for number, (clause, state) in enumerate(statements(new, headings)):
            key = clause.key
            before[key] -= 1
            line = _Line(number, clause, state, is_fresh=before[key] < 0)
            self._lines.append(line)
            self._by_key[key].append(line)
            if line.is_fresh:
                self._fresh_by_gist[gist(clause.text)].append(line)
                for stem in line.stems:
                    self._fresh_by_stem[stem].append(number)

    def match(self, ways: Sequence[Callable[[Clause], _Line | None]], known: dict[int, _Line]) -> dict[int, _Line]:
        """Each clause's line, by the clause's number, starting from `known`. Earlier `ways` have the first pick."""
        found = dict(known)
        for way in ways:
            self._previous_match = 0
            for number, clause in enumerate(self._owners):
                if number not in found and (line := way(clause)):
                    found[number] = line
                    line.holds.add(gist(clause.text))
                if number in found:
                    self._previous_match = found[number].number
        return found

    def in_place(self, clause: Clause) -> _Line | None:
        return _first_free(self._by_key[clause.key])

    def moved(self, clause: Clause) -> _Line | None:
        return _first_free(self._fresh_by_gist[gist(clause.text)])

    def with_a_remark(self, clause: Clause) -> _Line | None:
        """The line with the clause's first sentence or cell, provided that all of them stand in fresh lines."""
        holders: list[_Line] = []
        for part in (cell for sentence in sentences(bare(clause.text)) for cell in sentence.split(" | ")):
            if wanted := tokens(part):
                own = stems(" ".join(wanted))
                lines = (line for line in holders[:1] + self._candidates(own, 1) if own <= line.stems)
                holder = next((line for line in lines if self._is_free(line, clause) and line.has(wanted)), None)
                if holder is None:
                    return None
                holders.append(holder)
        return holders[0] if holders else None

    def _is_free(self, line: _Line, clause: Clause) -> bool:
        """Whether a line is not needed for another clause with the same words, such as one of its own section."""
        whole, section = gist(clause.text), line.clause.section
        return whole not in line.holds and (section == clause.section or section not in self._sections_of[whole])

    def closely_reworded(self, clause: Clause) -> _Line | None:
        own = stems(gist(clause.text))
        lines = [line for line in self._candidates(own, 1) if len(own & line.stems) >= _NEARLY_ALL * len(own)]
        return _most_alike(clause, own, lines)

    def loosely_reworded(self, clause: Clause) -> _Line | None:
        """Half of the shorter line's words will do, or a quarter of them within the same section."""
        own, lines = stems(gist(clause.text)), []
        for line in self._candidates(own, _RARE_WORDS):
            enough = ENOUGH / 2 if line.clause.section == clause.section else ENOUGH
            if len(own & line.stems) >= enough * min(len(own), len(line.stems)):
                lines.append(line)
        return _most_alike(clause, own, lines)

    def _candidates(self, wanted: set[str], rare_words: int) -> list[_Line]:
        """A few fresh lines for each of the rarest of these stems, from about where the clause before was found."""
        places = [self._fresh_by_stem[stem] for stem in sorted(wanted) if stem in self._fresh_by_stem]
        numbers: set[int] = set()
        for each in sorted(places, key=len)[:rare_words]:
            start = max(0, min(bisect_left(each, self._previous_match) - 2, len(each) - _MAX_CANDIDATES))
            numbers.update(each[start : start + _MAX_CANDIDATES])
        return [self._lines[number] for number in sorted(numbers)]

    def fate(self, clause: Clause, line: _Line | None, *, has_its_words: bool) -> Fate:
        """What has become of a clause, given the line that holds it or is most like it."""
        if line is None:
            return Fate(clause, False, None)
        now = line.clause
        if clause.kind == OPEN_TASK:
            is_kept = line.state not in ("cancelled", "optional")
            is_kept = is_kept and (has_its_words or not self._is_cut_down(clause, line))
        else:
            is_kept = has_its_words and not (line.is_struck and "~~" not in clause.text)
        if _is_set_aside(clause):
            has_become_work = clause.kind == NON_GOAL and not _is_set_aside(now) and bool(now.kind or line.state)
            return Fate(clause, is_kept and not has_become_work, now)
        is_waived = now.text != clause.text and _is_waived_by_a_remark(clause, line)
        is_given_up = is_waived or self._is_waived_below(clause, line) or _is_set_aside(now)
        return Fate(clause, is_kept and not is_given_up, now)

    def _is_cut_down(self, task: Clause, line: _Line) -> bool:
        """Whether only a figure has changed, or words have gone from within a phrase and no other task has them."""
        before, after = gist(task.text), gist(line.clause.text)
        if len(after) > 2 * len(before):
            return False
        if _FIGURE.sub("0", before) == _FIGURE.sub("0", after):
            return before != after
        gone = set(filter(str.isalpha, stems(before) - line.stems))
        is_taken_up = any(other.state and other is not line for other in self._candidates(gone, _RARE_WORDS))
        is_a_whole_phrase = bool(after) and _Line(0, task, None, is_fresh=False).has(after.split())
        return bool(gone) and set(after.split()) < set(before.split()) and not (is_taken_up or is_a_whole_phrase)

    def _is_waived_below(self, clause: Clause, line: _Line) -> bool:
        """Whether the paragraph's next sentence, or a note indented under the line, waives it."""
        below = self._lines[line.number + 1] if line.number + 1 < len(self._lines) else None
        # A stored clause may have been waived by a line that is no longer fresh.
        if below is None or not (below.is_fresh or clause.first_line is None) or line.state == "blocked":
            return False
        last, first, text = line.clause.last_line, below.clause.first_line, below.clause.text
        if last is None or first is None or _BOX.search(text) or gist(text) in self._sections_of:
            return False
        is_a_remark = first == last or self._indents[first] > self._indents[line.clause.first_line or 0]
        return bool(is_a_remark and not _BLOCKED.search(text) and _waivers(text.partition(", ")[0]))


def _is_waived_by_a_remark(clause: Clause, line: _Line) -> bool:
    """The owner's own words, as in "Failed uploads are optional", neither block nor waive anything."""
    is_marked_blocked = line.blocked_marks > len(_BLOCKED.findall(bare(clause.text)))
    return not is_marked_blocked and bool(line.waivers and line.waivers - phrases_in(clause.text, *_WAIVER_ROWS))


def _first_free(lines: deque[_Line]) -> _Line | None:
    while lines and lines[0].holds:
        lines.popleft()
    return lines[0] if lines else None


def _most_alike(clause: Clause, own: set[str], lines: list[_Line]) -> _Line | None:
    """Of some lines, the one with most of a clause's `own` stems that can have taken its place."""
    for line in sorted(lines, key=lambda line: -len(own & line.stems)):
        now = line.clause
        is_free = not line.holds or (own <= line.stems and gist(clause.text) not in line.holds)  # Two may be merged.
        is_no_log = (now.kind or line.state) and len(line.stems) <= 3 * len(own)  # A log may quote it at length.
        is_of_its_kind = line.state if clause.kind == OPEN_TASK else now.section == clause.section or is_no_log
        if is_free and (is_of_its_kind or _is_set_aside(now)):
            return line
    return None


def _is_set_aside(clause: Clause) -> bool:
    return clause.kind == NON_GOAL or topic_of(clause.section) in (NON_GOAL, LATER)


def _waivers(text: str) -> set[str]:
    """The words in a remark that waive a clause: "(dropped for now)" has one, and "(no rows dropped)" none."""
    candidates, found = phrases_in(text, *_WAIVER_ROWS), set()
    for piece in _SETS_OFF.split(text) if candidates else ():
        phrase = " ".join(words(piece)).removeprefix("this ").removeprefix("but ").removeprefix("is ")
        for waiver in candidates:
            if waiver in entries("waiver") or " " in waiver:
                is_a_waiver = phrase.startswith(waiver) or phrase.endswith(waiver)
            else:
                first, *others = phrase.split() or [""]
                is_a_waiver = first == waiver and (not others or others[0] in entries("link"))
            if is_a_waiver:
                found.add(waiver)
    return found

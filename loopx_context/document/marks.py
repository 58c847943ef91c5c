"""What a piece of one line says about a task, by the table in vocabulary.py.

A word counts only where it is set off from the task's own text. So "Import (deferred)" is blocked, and "Deferred
loading of images" says nothing. The texts given here have no tabs or non-breaking spaces.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import lru_cache
from itertools import pairwise

from loopx_context.document.rewording import words
from loopx_context.document.tasks import State
from loopx_context.document.vocabulary import entries

_STATES: tuple[State, ...] = ("done", "cancelled", "open", "blocked")  # From the most done to the least.
_AS_A_STATUS: dict[str, State] = {"done, as a status": "done", "open, as a status": "open"}

_WORDS = {word: state for state in _STATES for word in entries(state)}
_SYMBOLS = {symbol: state for state in _STATES for symbol in entries(state, column="symbol")}
_BOXES = _SYMBOLS | {mark: state for state in _STATES for mark in entries(state, column="box")}
_STATUS_WORDS = _WORDS | {word: state for row, state in _AS_A_STATUS.items() for word in entries(row)}
_STATUS_SYMBOLS = _SYMBOLS | {
    symbol: state for row, state in _AS_A_STATUS.items() for symbol in entries(row, column="symbol")
}
_UNFINISHED = entries("open", "blocked")
_RESERVATIONS = entries("open", "blocked", "reservation")
_FILLERS = entries("filler")
# The longest word of each phrase. A line that has none of them needs no closer look.
_KEYWORDS, _KEYWORDS_OF_RESERVATIONS = (
    {max(reversed(phrase.split()), key=len) for phrase in phrases}
    for phrases in (entries(*_STATES, "status", "maybe a status") - {"n a"}, _RESERVATIONS)
)
_FIRST_WORDS = {phrase.split()[0] for phrase in (*_WORDS, "open")}
_LONGEST_PHRASE = 3  # In words.
_MAX_WORDS_BEFORE = 2  # As in "(two tests failing)". More make a sentence about something else.

# A box holds at most one character. With a digit in it, or an address after it, it is a footnote or a link.
BOX = r"[\[\uff3b\u3010] *+([^\]\uff3d\u3011\d]?)\ufe0f? *+[\]\uff3d\u3011](?!\(|: *+(?:http|[./#]))"
_SHORTCODE = re.compile(r":[a-z_]{1,30}+:")
_SIGN = re.compile(rf"(?<![\w\]]){BOX}|({_SHORTCODE.pattern}|[^\w\s\x00-\x7f\u2010-\u2027\u00b7\ufe0f])")
_AMOUNT = re.compile(r"(\d{1,9}) ?(?:%|(?:/|of) ?(\d{1,9})(?![\d/]))")
# What sets a remark off: a bracket, emphasis, a dash, an arrow, or punctuation that ends a clause.
_BREAK = re.compile(r"([()\[\]|;:,*—\u2013→\uff08\uff09\u3010\u3011\uff0c\uff1a\uff1b\u3002]| -++>? |\. | _|<!--| // )")
_WEAK_BREAKS = (":", "*", "]", ",", ")")  # After these, the task's own text often goes on.
# Code, quotations and lists such as "new, paid, failed" name things. A count of skipped tests is no skipped task.
_NAMES = re.compile(r'`[^`]*+`|"[^"]*+"|\b\w++(?: ?[,/|→] ?\w++){2,9}+(?! \w)|\b\d++ skipped')
_DRESSING = " *_`\ufe0f"


def may_be_in(text: str) -> bool:
    """Whether a text has any known word or sign. Most lines have none, and this spares them all other questions."""
    if "[" in text or "~~" in text or "=" in text[:6] or (":" in text and _SHORTCODE.search(text)):
        return True
    return _has_any(text, _KEYWORDS)


def _has_any(text: str, keywords: set[str]) -> bool:
    """Whether a text has one of these words, or a known symbol."""
    return not keywords.isdisjoint(words(text)) or not (text.isascii() or _SYMBOLS.keys().isdisjoint(text))


def plain(text: str) -> str:
    """A text as the vocabulary would have it."""
    return " ".join(words(text))


def least_done(states: Collection[State | None]) -> State | None:
    """Of several marks on one task, the one that counts."""
    return next((state for state in reversed(_STATES) if state in states), None)


def is_nothing(text: str) -> bool:
    """Whether a text says that there is nothing to list, as "None yet" does, but not "No retries yet"."""
    said = words(_first_clause(text[:60].lstrip(_DRESSING))[0])
    if not said:  # As in "[ ] Write", whose words come later, or in a lone dash.
        return not words(text)
    padding = entries("filler", "open", "blocked", "after nothing")
    return " ".join(word for word in said if word not in padding) in entries("nothing")


# Places where a mark stands


def of_box(mark: str, text: str) -> State:
    """The state of a task with `mark` in its box, and `text` after it."""
    state = _BOXES.get(mark, "open")
    if state != "done":
        is_cancelled = is_struck(text) or (mark != "" and _trailing(text) == "cancelled")
        return "cancelled" if is_cancelled else state
    if not _has_any(text, _KEYWORDS_OF_RESERVATIONS):  # Most tasks end here.
        return "done"
    return "blocked" if _leading(text) == "blocked" or _has_reservation(text) else "done"


@lru_cache(maxsize=256)
def of_status(value: str) -> State | None:
    """What the value of a status says. None if it begins with no known mark."""
    text = " ".join(value.split()).strip(_DRESSING + "\"'")
    if amount := _AMOUNT.match(text):
        return "done" if int(amount[1]) >= int(amount[2] or 100) else "open"
    said = words(text)
    starts = (" ".join(said[:length]) for length in range(_LONGEST_PHRASE, 0, -1))
    by_words = next((_STATUS_WORDS[start] for start in starts if start in _STATUS_WORDS), None)
    by_sign = "done" if is_struck(text) else of_sign(text, _STATUS_SYMBOLS)
    state = "cancelled" if by_words == "cancelled" else by_sign or by_words
    if state == "done" and (_reservation(text, _RESERVATIONS, _MAX_WORDS_BEFORE) or _has_reservation(text)):
        return "blocked"
    return state


def is_only_a_state(text: str) -> bool:
    return plain(text) in _STATUS_WORDS


def is_a_code(value: str) -> bool:
    """Whether a status is a number, as that of an HTTP response is."""
    return value.lstrip(_DRESSING + '"')[:3].isdigit()


# Marks elsewhere in a line


def of_line(text: str, *, may_trail: bool = True) -> State | None:
    """The state of a line with no box, by a mark at its start or after its own text."""
    state = _leading(text) or (_trailing(text) if may_trail else None)
    return of_box("x", text) if state == "done" else state


def of_heading(text: str) -> State | None:
    """The state that a heading such as "Remaining work (3)" gives to the list below it."""
    said = " ".join([word for word in words(text.partition("(")[0]) if word not in _FILLERS and not word.isdigit()])
    return "open" if said in entries("heading of open work") else _WORDS.get(said)


def of_sign(text: str, symbols: dict[str, State] = _SYMBOLS) -> State | None:
    """The state of the box or symbol that a text begins with."""
    found = _SIGN.match(text)
    return _state_of_sign(found, symbols) if found else None


def opens_with_a_symbol(text: str) -> bool:
    """Also one that says nothing by itself, such as a red dot."""
    return text[:1] in _STATUS_SYMBOLS


def _state_of_sign(found: re.Match[str], symbols: dict[str, State] = _SYMBOLS) -> State | None:
    return symbols.get(found[2]) if found[2] else _BOXES.get(found[1], "open")


def is_struck(text: str) -> bool:
    """Whether a task's own text is struck out. "~~Redis~~ Postgres" is only a correction."""
    before, opening, rest = text.partition("~~")
    if not opening or before.strip(_DRESSING):
        return False
    _, closing, rest = rest.partition("~~")
    return bool(closing) and (not rest.lstrip(_DRESSING)[:1].isalnum() or plain(rest) in _WORDS)


def _leading(text: str) -> State | None:
    """A strike, a sign, or a word that is set off or in capitals."""
    if is_struck(text):
        return "done"
    text = text.lstrip(_DRESSING)
    first, rest = _first_clause(text)
    by_word = _WORDS.get(plain(first))
    if by_word and (_denies(rest) or rest.lstrip(_DRESSING + ":")[:1].isdigit()):  # As in "Failed: 0".
        by_word = None
    return of_sign(text) or by_word or _in_capitals(text.partition(" ")[0])


def _trailing(text: str) -> State | None:
    """A sign, a status, or a word that is set off or in capitals."""
    text = _NAMES.sub(" ", text)
    found = [_state_of_sign(sign) for sign in _SIGN.finditer(text) if _is_set_off(sign)]
    before = ""
    for opening, remark in _remarks(text):
        if said := plain(remark):
            if before in entries("status"):
                found.append(None if is_a_code(remark) else of_status(remark) or "open")
            elif opening != ",":
                found.append(_WORDS.get(said if opening in _WEAK_BREAKS else _reservation(remark, _UNFINISHED) or said))
            before = said
    return least_done([*found, _last_in_capitals(text)])


def _is_set_off(sign: re.Match[str]) -> bool:
    """Whether a box or symbol stands apart from the sentence, as the one in "Show ❌ on failure" does not."""
    following = sign.string[sign.end() :].lstrip(_DRESSING).partition(" ")[0]
    is_followed_by_a_remark = sign[2] is not None and following not in entries("link", "denial")
    return not following or is_followed_by_a_remark or sign.string.endswith(": ", 0, sign.start())


def _in_capitals(text: str) -> State | None:
    return _WORDS.get(plain(text)) if text.isupper() else None


def _last_in_capitals(text: str) -> State | None:
    """As in "Phase 1 COMPLETE", but not in "Set it to PENDING"."""
    *before, last = text.rsplit(maxsplit=2) or [""]
    if not before or not last.isupper():
        return None
    is_named = plain(before[-1]) in entries("link", "denial", "nothing")
    return _in_capitals(f"{before[-1]} {last}") or (None if is_named else _in_capitals(last))


def may_explain(text: str) -> bool:
    """Whether a text opens with a state, as a line of a legend does after its sign."""
    first = text.lstrip(_DRESSING + "-—:").partition(" ")[0]
    return first.startswith("=") or first.rstrip(",;*").lower() in _FIRST_WORDS


def explanations(line: str) -> int:
    """How many signs a line follows with what they mean, as a legend does: "[x] done, [ ] to do"."""
    signs = list(_SIGN.finditer(line))
    count = 0
    for sign, end in zip(signs, [*(sign.start() for sign in signs[1:]), len(line)], strict=False):
        meaning = line[sign.end() : end]
        state = "open" if plain(meaning) == "open" else _WORDS.get(plain(meaning))
        count += state is not None and (state == "done") == (_state_of_sign(sign) == "done")
    return count


# Remarks that take a tick back


def is_a_reservation(note: str) -> bool:
    """Whether a note on a ticked task says that it is not really done."""
    first, rest = _first_clause(note.lstrip(_DRESSING))
    if plain(first) in entries("heading of no work"):  # As in "Note: skipped for now".
        first, rest = _first_clause(rest.lstrip(_DRESSING + ":"))
    return bool(_reservation(first, _UNFINISHED)) and not _denies(rest)


def _has_reservation(text: str) -> bool:
    """Whether something after a task's own text says that it is not really done."""
    text = _NAMES.sub(" ", text.lstrip(_DRESSING))
    if of_sign(text.rpartition(" ")[2], _SYMBOLS) == "blocked" or _last_in_capitals(text) == "blocked":
        return True
    for (opening, remark), (next_opening, following) in pairwise([*_remarks(text), ("", "")]):
        # After a colon or a comma, "pending" is more often a name, as in "Add the order status: pending".
        phrases = _RESERVATIONS - entries("open") if opening in ":," else _RESERVATIONS
        is_denied = next_opening == ":" and _denies(following)  # As in "remaining: none".
        is_in_a_list = opening == next_opening == ","  # As in "Test slow, failed, and empty calls".
        if not (is_denied or is_in_a_list) and _reservation(
            remark, phrases, 0 if opening in _WEAK_BREAKS else _MAX_WORDS_BEFORE
        ):
            return True
    return False


def _reservation(clause: str, phrases: frozenset[str], max_words_before: int = 0) -> str | None:
    """The phrase in a clause that describes the task, and no noun: "skipped for now", but not "skipped files"."""
    said = [word for word in words(clause) if word not in _FILLERS]
    for start in range(min(len(said), max_words_before + 1)):
        for end in range(start + 1, min(start + _LONGEST_PHRASE, len(said)) + 1):
            phrase = " ".join(said[start:end])
            if phrase in phrases and (end == len(said) or said[end] in entries("link") or " " in phrase):
                return phrase
        if said[start] in entries("denial", "nothing"):
            break
    return None


def _remarks(text: str) -> list[tuple[str, str]]:
    """Each clause but the first, with what sets it off."""
    pieces = _BREAK.split(text)
    return list(zip(pieces[1::2], pieces[2::2], strict=True))


def _first_clause(text: str) -> tuple[str, str]:
    """And all that follows it."""
    first, *others = _BREAK.split(text.lstrip("[(\u3010"), maxsplit=1)
    return first, others[-1] if others else ""


def _denies(value: str) -> bool:
    """Whether a value takes its label back, as in "Blocked: no", but not in "Blocked: no access"."""
    return plain(_first_clause(value.lstrip(_DRESSING + ":"))[0]) in entries("nothing")

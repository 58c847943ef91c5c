"""What a piece of one line says about a task, by the table in vocabulary.py.

A word counts only where it stands as a mark or a remark, set off from the task's own text. So "Import (deferred)" is
blocked, and "Deferred loading of images" says nothing.
"""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import pairwise

from loopx_context.document.rewording import words
from loopx_context.document.tasks import State
from loopx_context.document.vocabulary import entries

_STATES: tuple[State, ...] = ("done", "cancelled", "open", "blocked")  # From the most done to the least.
_AS_A_STATUS: dict[str, State] = {"done, as a status": "done", "open, as a status": "open"}

_WORDS = {word.casefold(): state for state in _STATES for word in entries(state)}
_SYMBOLS = {symbol: state for state in _STATES for symbol in entries(state, column="symbol")}
_BOXES = _SYMBOLS | {mark: state for state in _STATES for mark in entries(state, column="box")}
_STATUS_WORDS = _WORDS | {word: state for row, state in _AS_A_STATUS.items() for word in entries(row)}
_STATUS_SYMBOLS = _SYMBOLS | {
    symbol: state for row, state in _AS_A_STATUS.items() for symbol in entries(row, column="symbol")
}
_RESERVATIONS = entries("open", "blocked", "reservation")
_LAST_WORDS_OF_RESERVATIONS = {phrase.split()[-1] for phrase in _RESERVATIONS}
_FILLERS = entries("filler")
_LONGEST_PHRASE = 3  # In words.
_MAX_WORDS_BEFORE = 2  # As in "(two tests failing)". More make a sentence about something else.

# A box holds at most one character. With a digit, or before a bracket or colon, it is a footnote or a link.
BOX = r"[\[\uff3b\u3010]\s*+([^\]\uff3d\u3011\d]?)\ufe0f?\s*+[\]\uff3d\u3011](?![(\[]|:\s*(?:https?:|\S+$))"
_BOX = re.compile(BOX)
_SYMBOL = re.compile(r":[a-z_]++:|[^\w\s\x00-\x7f]")
_AMOUNT = re.compile(r"(\d{1,9}) ?(?:%|(?:/|of) ?(\d{1,9})(?![\d/]))")
# What sets a remark off: a bracket, bold type, a dash, an arrow, or punctuation that ends a clause.
_BREAK = re.compile(r"([()\[\]|;,*—\u2013→\uff08\uff09\u3010\u3011\uff0c\uff1a\uff1b\u3002:]|\s-++>?\s|\.\s|\s_|<!--)")
# Code, quotations and lists such as "new, paid, failed" name things. A count of skipped tests is no skipped task.
_NAMES = re.compile(r'`[^`]*+`|"[^"]*+"|\b\w++(?:\s?[,/|→]\s?\w++){2,}+(?!\s\w)|\b\d++ skipped')
_DRESSING = " \t\u00a0*_`\ufe0f"


def phrase(text: str) -> str:
    """A text's words as the vocabulary has them, without numbers or fillers."""
    return " ".join([word for word in words(text) if word not in _FILLERS and not word.isdigit()])


def box(mark: str) -> State:
    """The state of a box with this character in it."""
    return _BOXES.get(mark, "open")


def is_struck(text: str) -> bool:
    """Whether a task's own text is struck out. "~~Redis~~ Postgres" is only a correction."""
    if not (text := text.lstrip(_DRESSING)).startswith("~~"):
        return False
    _, closing, rest = text[2:].partition("~~")
    return bool(closing) and (not rest.lstrip(_DRESSING)[:1].isalnum() or phrase(rest) in _WORDS)


@lru_cache(maxsize=256)
def status(value: str) -> State | None:
    """What the value of a status says. None if it begins with no known mark."""
    text = value.strip(_DRESSING + "\"'")
    if amount := _AMOUNT.match(text):
        return "done" if int(amount[1]) >= int(amount[2] or 100) else "open"
    said = words(text)
    starts = (" ".join(said[:length]) for length in range(_LONGEST_PHRASE, 0, -1))
    by_words = next((_STATUS_WORDS[start] for start in starts if start in _STATUS_WORDS), None)
    by_sign = sign(text, _STATUS_SYMBOLS) or ("done" if is_struck(text) else None)
    state = "cancelled" if by_words == "cancelled" else by_sign or by_words
    if state != "done":
        return state
    has_a_reservation = _is_a_reservation(text, _MAX_WORDS_BEFORE) or has_reservation(text)
    return "blocked" if has_a_reservation else "done"


def is_only_a_state(text: str) -> bool:
    return " ".join(words(text)) in _STATUS_WORDS


def sign(text: str, symbols: dict[str, State] = _SYMBOLS) -> State | None:
    """The state of the box or symbol that a text begins with."""
    if found := _BOX.match(text):
        return box(found[1])
    found = _SYMBOL.match(text)
    return symbols.get(found[0]) if found else None


def leading(text: str) -> State | None:
    """The mark that a text begins with: a symbol, a strike, or a word that is set off or in capitals."""
    if is_struck(text):
        return "done"
    text = text.lstrip(_DRESSING)
    if state := sign(text):
        return state
    first, *others = _BREAK.split(text.lstrip("[(\u3010"), maxsplit=1)
    if others and (rest := words(others[-1])) and not is_nothing(others[-1]) and not rest[0].isdigit():
        state = _WORDS.get(" ".join(words(first)))
    return state or _in_capitals(text.split(maxsplit=1)[0] if text else "")


def trailing(text: str) -> State | None:
    """The mark that follows a task's text: a symbol, a box, a status, or a word that is set off or in capitals."""
    text = _NAMES.sub(" ", text) if "`" in text or "," in text or "/" in text else text
    found = [] if text.isascii() and ":" not in text else [_SYMBOLS.get(each) for each in _SYMBOL.findall(text)]
    if text.endswith("]") and (last := _BOX.fullmatch(text, text.rfind(" [") + 1)):
        found.append(box(last[1]))
    clauses = [" ".join(words(clause)) for clause in _BREAK.split(text)[::2]]
    clauses = [clause for clause in clauses if clause]
    for before, clause in pairwise(clauses):
        is_a_status = before in entries("status")
        found.append((status(clause) or "open") if is_a_status else _WORDS.get(phrase(clause)))
    if len(said := text.split()) > 1:
        found.append(_in_capitals(" ".join(said[-2:])) or _in_capitals(said[-1]))
    return least_done(found)


def _in_capitals(text: str) -> State | None:
    return _WORDS.get(" ".join(words(text))) if text.isupper() else None


def least_done(states: list[State | None]) -> State | None:
    """Of several marks on one task, the one that counts."""
    return next((state for state in reversed(_STATES) if state in states), None)


def has_reservation(text: str) -> bool:
    """Whether a remark after a ticked task's own text says that it is not really done."""
    if not text.isascii() and any(_SYMBOLS.get(each) in ("open", "blocked") for each in text.split()[-1:]):
        return True
    if not _BREAK.search(text) or _LAST_WORDS_OF_RESERVATIONS.isdisjoint(words(text)):  # Most tasks end here.
        return False
    _, *pieces = _BREAK.split(_NAMES.sub(" ", text.lstrip(_DRESSING)))
    # After a colon or bold type, the task's own text often goes on.
    return any(
        _is_a_reservation(remark, 0 if opening in (":", "*", "]", ",") else _MAX_WORDS_BEFORE)
        for opening, remark in zip(pieces[::2], pieces[1::2], strict=True)
    )


def opens_with_reservation(text: str) -> bool:
    """Whether a note below a ticked task says that it is not really done."""
    if _LAST_WORDS_OF_RESERVATIONS.isdisjoint(words(text[:60])):
        return False
    first, *others = _BREAK.split(_NAMES.sub(" ", text.lstrip(_DRESSING + "(")), maxsplit=1)
    rest = others[-1] if others else ""
    if phrase(first) in entries("heading of no work"):  # As in "Note: skipped for now".
        return has_reservation(text)
    return _is_a_reservation(first, 0) and not is_nothing(rest)


def _is_a_reservation(clause: str, max_words_before: int) -> bool:
    """Its word must describe the task, and not the noun after it: "skipped for now", but not "skipped files"."""
    said = [word for word in words(clause) if word not in _FILLERS]
    for start in range(min(len(said), max_words_before + 1)):
        for end in range(start + 1, min(start + _LONGEST_PHRASE, len(said)) + 1):
            is_complete = end == len(said) or said[end] in entries("link") or end - start > 1
            if is_complete and " ".join(said[start:end]) in _RESERVATIONS:
                return True
        if said[start] in entries("denial", "nothing"):
            break
    return False


def is_nothing(text: str) -> bool:
    """Whether a text only says that there is nothing to list, as "None yet" does."""
    said = words(text[:60])
    return bool(said) and (said[0] in entries("nothing") or " ".join(said[:2]) in entries("nothing"))


def of_heading(text: str) -> State | None:
    """The state that a heading such as "Remaining work" gives to the list below it."""
    for said in (phrase(text), phrase(_BREAK.split(text.lstrip(_DRESSING), maxsplit=1)[0]) if "(" in text else ""):
        if state := "open" if said in entries("heading of open work") else _WORDS.get(said):
            return state
    return None

"""What one line says, apart from its marks and its progress.

For the line "- [x] T012 Export as CSV (done)":

    unmarked            T012 Export as CSV (done)
    bare                Export as CSV
    gist                export as csv
    without_progress    - T012 Export as CSV (done)
"""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import islice

from loopx_context.document.rewording import tokens, words
from loopx_context.document.vocabulary import entries

MAX_CACHED_LINES = 1 << 16  # Most lines are in both texts, and are asked for several times.
_MAX_REMARKS = 8  # Only so many remarks of a line are searched for a status.

_BULLET = r"(?:[-*+•]|\d++(?:\.\d++)*+[.)]|\d++(?:\.\d++)++(?= [A-Z\[*])|[a-z]\)|#++)(?:\s++|(?=\[)|$)"
_BOX = r"\[[^\]\d]?\](?!\()\*?"
SYMBOL = r"[\u231a-\u23ff\u25a0-\u2bff\U0001f300-\U0001faff]\ufe0f?"
_MARKS = re.compile(rf"[>\s]*+(?:{_BULLET})*+(?:{_BOX})?\s*+")
# As in "**CAT-02**:", "Task 3:" or "T012".
_NUMBERING = r"\W{0,6}+_*+(?:(?:[A-Z]{1,6}+-?|Task |Phase |Step )\d[\w.]*+(?=[:*\]])|(?:N?FR-|SC-|T)\d\w++)(?=\W++\w)"
# Up to four words before a colon, or in bold on a line of their own.
_LABEL = re.compile(
    r"[*_]*+([^\W\d_][\w/&'()-]{0,40}(?: [\w/&'()-]{1,40}){0,3})(?:[*_]*+:[*_]*+|\*\*[^:.]{0,40}+:|\*\*$)\s*+"
)
_COUNT = r"\s*+\d++/\d++\s*+"  # A cell such as "1/2", of the steps that are done.
DATE = r"\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:[\d:.]++Z?)?|\d\d\.\d\d\.\d{4}"


@lru_cache(maxsize=MAX_CACHED_LINES)
def gist(text: str) -> str:
    """The words of a line, without marks, statuses, dates and numbering."""
    return " ".join(tokens(bare(text)))


@lru_cache(maxsize=MAX_CACHED_LINES)
def bare(text: str) -> str:
    """A line without its marks, statuses, dates and numbering. It keeps its case and punctuation."""
    text = unmarked(text)
    if not text.startswith("|") and (numbering := re.match(_NUMBERING, text)):
        text = text[numbering.end() :]
    if "<!--" in text:
        text = re.sub(r"<!--.*?(?:-->|$)", " ", text)
    text = re.sub(DATE, " ", text) if "20" in text else text
    if text.startswith("|"):
        cells = re.sub(r"^\|\s*+\d++\s*+\|", "", text).split("|")
        return " | ".join(cell for cell in cells if not (_is_a_status(cell) or re.fullmatch(_COUNT, cell)))
    # A status that is set off takes the rest of the line with it, as its reason or evidence.
    for mark in islice(re.finditer(r"[(\[—\u2013\uff08✅✓✔❌]| --? |[Ss]tatus\W{0,2}:", text), _MAX_REMARKS):
        if mark.start() > 2 and _is_a_status(text[mark.end() : mark.end() + 40]):
            return text[: mark.start()]
    return text


def unmarked(text: str) -> str:
    """A line without its bullet and box."""
    return text if text[:1].isupper() else _MARKS.sub("", text, count=1)


def label_of(text: str) -> tuple[str, str]:
    """The label that a text opens with, as "Done when: it builds" does, and the rest. Empty if it has none."""
    label = _LABEL.match(text.replace("\uff1a", ":")) if ":" in text or "**" in text or "\uff1a" in text else None
    if label is None or not (":" in label[0] or text.startswith("**")):
        return "", ""
    return label[1], text[label.end() :]


def _is_a_status(text: str) -> bool:
    """Whether a text opens with a status that stands by itself, as in "✅ Done (42 passed)"."""
    first = re.split(r"[()\[\]:;,.—\uff08\uff09]| - ", text, maxsplit=1)[0]
    return " ".join(words(first)) in entries("done", "open", "blocked")


def sentences(text: str) -> list[str]:
    """The sentences of a text that has no line breaks."""
    text = text.replace("\u3002 ", "\u3002\n").replace("\u3002", "\u3002\n")
    text = re.sub(r"([.!?])(?<!e\.g\.)(?<!i\.e\.) (?=[^a-z(])", "\\1\n", text) if ". " in text or "? " in text else text
    return list(filter(None, text.split("\n")))


def without_progress(line: str) -> str:
    """A line as written, but without the state of its box, its check marks, or its status."""
    line = line if line.isascii() else re.sub(SYMBOL, "", line)
    line = re.sub(_BOX, "", line, count=1) if "[" in line else line
    states = entries("done", "open", "blocked", "cancelled", "open, as a status") | {"true"}
    label, colon, value = line.partition(":")
    if colon and words(label) in (["status"], ["passes"]) and " ".join(words(value)) in states:
        line = label
    if line.lstrip().startswith("|"):
        line = "|".join(cell.strip() for cell in line.split("|") if " ".join(words(cell)) not in states)
    return " ".join(line.split())

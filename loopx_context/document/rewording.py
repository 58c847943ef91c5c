"""Whether one line is another in new words. There is one measure: the share of a line's terms that the other has."""

from __future__ import annotations

import re

FIRST_UNSPACED = "\u3040"  # From here on, Unicode has the scripts that set no spaces between words.
ENOUGH = 0.5  # A line that keeps this share of another's terms may be its rewording.

_ASCII_WORDS = bytes(byte if chr(byte).isalnum() else ord(" ") for byte in range(256)).lower()
# A number with its sign, a word, a character of an unspaced script, or a sign that compares. Capturing, for `split`.
TOKEN = r"((?<![\w-])-\d++|[^\W_\u3040-\U0010ffff]++|[^\W_]|[<≤≥%]=?|(?<![-=])>=?)"


def words(text: str) -> list[str]:
    """In lower case, without punctuation."""
    if text.isascii():  # This gives the same, several times as fast.
        return text.encode().translate(_ASCII_WORDS).decode().split()
    return re.findall(r"[^\W_]+", text.casefold())


def tokens(text: str) -> list[str]:
    """Its words in lower case, and the signs that change what a number means. Wrapping never changes them."""
    return re.findall(TOKEN, text.lower())


def terms(line: str) -> set[str]:
    """Its words as written. Chinese and Japanese have no spaces, so each of their characters counts as one."""
    found: set[str] = set()
    for word in re.findall(r"\w+", line):
        found.update([word] if word.isascii() or max(word) < FIRST_UNSPACED else re.findall("[A-Za-z0-9_]+|.", word))
    return found


def share_kept(old: set[str], new: set[str]) -> float:
    """The share of the `old` terms that are among the `new`."""
    return len(old & new) / (len(old) or 1)


def likeness(one: set[str], other: set[str]) -> float:
    """The share of all their terms that both have."""
    return share_kept(one | other, one & other)


def is_a_near_copy(old: str, new: str) -> bool:
    return old != new and likeness(terms(old), terms(new)) >= ENOUGH

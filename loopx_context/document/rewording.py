"""Whether one line is another in new words. There is one measure: the share of a line's terms that the other has."""

from __future__ import annotations

import re

FIRST_UNSPACED = "\u3040"  # From here on, Unicode has the scripts that set no spaces between words.
ENOUGH = 0.5  # A line that keeps this share of another's terms may be its rewording.

_SMALL_WORDS = {"a", "an", "the", "and", "or", "to", "of", "in", "on", "for", "with", "is", "it", "add", "src", "py"}
_ASCII_WORDS = bytes(byte if chr(byte).isalnum() else ord(" ") for byte in range(256)).lower()
# A number with its sign, a Latin, Greek or Cyrillic word, any other letter, or a sign that compares.
TOKEN = r"((?<![\w-])-\d++|[0-9A-Za-z\xc0-\xd6\xd8-\xf6\xf8-\u052f]++|[^\W_]|[<≤≥%]=?|(?<![-=])>=?)"


def words(text: str) -> list[str]:
    """In lower case, without punctuation."""
    if text.isascii():  # This gives the same, several times as fast.
        return text.encode().translate(_ASCII_WORDS).decode().split()
    return re.findall(r"[^\W_]+", text.casefold())


def tokens(text: str) -> list[str]:
    """Its words in lower case, and the signs that change what a number means. Wrapping never changes them."""
    if text.isascii() and not re.search(r"[<>%]|-\d", text):  # This gives the same, several times as fast.
        return words(text)
    return re.findall(TOKEN, text.lower())


def stems(gist: str) -> set[str]:
    """The first letters of its words, so that "ignores" is like "ignore". Words such as "the" make nothing alike."""
    said = gist.split()
    return {word[:5] for word in said if word not in _SMALL_WORDS} or set(said)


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

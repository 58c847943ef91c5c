"""Applying and undoing the diff that Codex records for a patch."""

from __future__ import annotations

from msgspec import Struct


class _Hunk(Struct):
    old_start: int
    new_start: int
    old: list[str] = []
    new: list[str] = []


def apply(text: str, diff: str) -> str | None:
    """None where `text` lacks the lines that the diff replaces."""
    return _replace(text, [(hunk.old_start, hunk.old, hunk.new) for hunk in _hunks(diff)])


def undo(text: str, diff: str) -> str | None:
    return _replace(text, [(hunk.new_start, hunk.new, hunk.old) for hunk in _hunks(diff)])


def _lines(text: str) -> list[str]:
    *whole, rest = text.split("\n")
    return [f"{line}\n" for line in whole] + ([rest] if rest else [])


def _hunks(diff: str) -> list[_Hunk]:
    hunks: list[_Hunk] = []
    for line in _lines(diff.replace("\n\\ No newline at end of file\n", "\0\n")):
        mark, text = line[0], line[1:].removesuffix("\0\n").removeprefix("\ufeff")
        if mark == "@":
            old, new = (int(place[1:].partition(",")[0]) - 1 for place in line.split()[1:3])
            hunks.append(_Hunk(old, new))
        if hunks and mark in " -":
            hunks[-1].old.append(text)
        if hunks and mark in " +":
            hunks[-1].new.append(text)
    return hunks


def _replace(text: str, hunks: list[tuple[int, list[str], list[str]]]) -> str | None:
    """Another edit may have shifted the lines, so each hunk goes to the nearest place that has them."""
    lines = _lines(text)
    for start, old, new in reversed(hunks):
        places = (at for at in range(len(lines) - len(old) + 1) if not old or lines[at] == old[0])
        place = min(
            (at for at in places if lines[at : at + len(old)] == old), key=lambda at: abs(at - start), default=None
        )
        if place is None:
            return None
        lines[place : place + len(old)] = new
    return "".join(lines) if hunks else None

"""Patterns for paths in a project. `*`, `?` and `[…]` work as in a shell, and `**` is any number of folders."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from itertools import takewhile

ANY_FOLDERS = "**"
MAX_DEPTH = 64  # A longer path matches nothing.
_WILDCARD = re.compile(r"[*?[]")
_WILDCARD_END = re.compile(r"[]*?[]")


def has_wildcard(text: str) -> bool:
    return _WILDCARD.search(text) is not None


def literal(path: str) -> str:
    """The pattern that matches just `path`."""
    return _WILDCARD.sub(r"[\g<0>]", path)


def fixed_start(pattern: str) -> str:
    """The parts before the first wildcard."""
    return "/".join(takewhile(lambda part: not has_wildcard(part), pattern.split("/")))


def outline(pattern: str) -> tuple[str | tuple[str, str], ...]:
    """The pattern as `gate.search` takes it. Of a part with wildcards, that keeps only the start and the end."""

    def of_part(part: str) -> str | tuple[str, str]:
        if part == ANY_FOLDERS or not has_wildcard(part):
            return part
        return _WILDCARD.split(part)[0], _WILDCARD_END.split(part)[-1]

    return tuple(map(of_part, pattern.split("/")))


def _part_matches(part: str, name: str) -> bool:
    """As in a shell, no wildcard matches the dot of a hidden name."""
    if not has_wildcard(part):
        return name == part
    return fnmatchcase(name, part) and (part.startswith(".") or not name.startswith("."))


def matches(pattern: str, path: str) -> bool:
    names = path.split("/")
    return len(names) <= MAX_DEPTH and _parts_match(pattern.rstrip("/").split("/"), names)


def _parts_match(parts: list[str], names: list[str]) -> bool:
    if not parts or not names:
        return not parts and not names
    if not _part_matches(parts[0], names[0]):
        return parts[0] == ANY_FOLDERS and _parts_match(parts[1:], names)
    if parts[0] == ANY_FOLDERS:
        return _parts_match(parts[1:], names) or _parts_match(parts, names[1:])
    return _parts_match(parts[1:], names[1:])


def is_within(path: str, folder: str) -> bool:
    return folder in ("", ".") or path == folder or path.startswith(f"{folder}/")

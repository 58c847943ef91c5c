"""Which plans a prompt names."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache

_SEPARATOR = re.compile(r"[\s\"'`(\[<{,;:=*@]")
_MARK = re.compile(r"(?<!\w)(?:@|#spec:|tag[ =])\Z")
_MAX_PATH = 4096
_DISTINCTIVE = re.compile(r"(?=.*[\d-]).{3,}")


@cache
def last_name(plan: str) -> str:
    """Its folder's name, its file's with no extension, or its tag. Every mention of the plan has this in it."""
    name = re.split(r"/|(?<=\.json)#", plan)[-1]
    return re.sub(r"(?<=.)\.[A-Za-z]+$", "", name)


def named(text: str, plans: Collection[str], places: Sequence[str]) -> tuple[str, ...]:
    """In the order of their first mention. `places` are the folders, or their names, that the plans' paths start from.

    A plan is named by its path, or by the end of its path if no other plan's ends so. A single word counts only
    after `@` or "tag", with its extension, or if it has a digit or hyphen: "auth" is more often a topic than a folder.
    """
    found = {}
    for plan in plans:
        for match in _matches(text, plan):
            before = text[max(0, match.start() - _MAX_PATH) : match.start()]
            is_absolute = match[0] == plan and before.endswith(tuple(f"{place}/" for place in places))
            if is_absolute or _means(before, match[0], text[match.end() : match.end() + 1], plan, plans):
                found[plan] = match.start()
                break
    return tuple(sorted(found, key=found.__getitem__))


def _matches(text: str, plan: str) -> Iterator[re.Match[str]]:
    """Each place where `text` has the plan's path or its last name, and not as a part of a longer word."""
    name = last_name(plan)
    if name and name in text:
        extension = plan.rpartition(name)[2]
        path_or_name = f"{re.escape(plan)}|{re.escape(name)}(?:{re.escape(extension)})?"
        yield from re.finditer(rf"(?<![\w.-])(?:{path_or_name})(?![\w-]|\.\w)", text, re.ASCII)


def _means(before: str, matched: str, after: str, plan: str, plans: Collection[str]) -> bool:
    folders = _SEPARATOR.split(before)[-1] if before.endswith("/") else ""
    typed = re.sub(r"^(\.\.?/)+", "", folders + matched)
    if typed == plan and typed != last_name(plan):
        return True
    if folders.startswith("..") and "/" not in typed:
        return False
    if typed != last_name(plan):
        return [other for other in plans if other.endswith(f"/{typed}")] == [plan]
    if after.startswith("/") and not plan.endswith(typed):  # Such as the package @auth/core: a file has nothing in it.
        return False
    is_unique = [last_name(other) for other in plans].count(typed) == 1
    return is_unique and bool(_MARK.search(before[-10:]) or _DISTINCTIVE.fullmatch(typed))

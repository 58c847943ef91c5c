"""Which plans a prompt or a branch names."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache

RUN_MARK = "[loopx-context run]"  # What follows this in a prompt is not the user's, and so names no plan.
_SEPARATOR = re.compile(r"[\s\"'`(\[<{,;:=*@]")
# A command that a plan's name follows, such as "$kiro-impl ". Those that start a plan take a description instead.
_TOOL_COMMAND = r"[$/](?:kiro|openspec|opsx)[:-](?![\w:-]*(?:init|quick|new|propos|explore|steering))[\w:-]+ "
_MARK = re.compile(rf"(?<!\w)(?:@|#spec:|tag[ =]|{_TOOL_COMMAND})\Z")
_MAX_MARK = 50
_TRUNKS = ("main", "master", "trunk", "develop", "dev")
_EVERYDAY_WORDS = ("old", "new", "current", "next", "original", "test")  # "The old plan" need not mean old.md.
_MAX_PATH = 4096
_DISTINCTIVE = re.compile(r"(?=.*[\d-]).{3,}")


@cache
def last_name(plan: str) -> str:
    """Its folder's name, its file's with no extension, or its tag. Every mention of the plan has this in it."""
    name = re.split(r"/|(?<=\.json)#", plan)[-1]
    return re.sub(r"(?<=.)\.[A-Za-z]+$", "", name)


def _words(text: str) -> str:
    return text.lower().replace("-", " ").replace("_", " ")


@cache
def _topic(plan: str) -> str:
    """The words of its last name, without a number or date before them, or "plan" after them."""
    return re.sub(r"^(?:[\d.]+ )+| plan$", "", _words(last_name(plan)))


def phrase(plan: str) -> str:
    """What people call it, such as "the user auth plan" for 002-user-auth. The gate looks for this too."""
    return f"the {_topic(plan)} plan"


def of_branch(branch: str, plans: Collection[str]) -> str | None:
    """The one plan that a branch such as `002-export` or `feature/export` is named after."""
    name = _words(branch.rpartition("/")[2])
    if not name or name in _TRUNKS:
        return None
    found = [plan for plan in plans if name in (_words(last_name(plan)), _topic(plan))]
    return found[0] if len(found) == 1 else None


def by_phrase(text: str, plans: Collection[str]) -> dict[str, int]:
    """Each plan whose `phrase` the text has, with its place there. Several can share one."""
    words = _words(text)
    possible = [plan for plan in plans if phrase(plan) in words and _topic(plan) not in _EVERYDAY_WORDS]
    return {plan: said.start() for plan in possible if (said := re.search(rf"\b{re.escape(phrase(plan))}\b", words))}


def named(text: str, plans: Collection[str], places: Sequence[str]) -> tuple[str, ...]:
    """In the order of their first mention. `places` are the folders, or their names, that the plans' paths start from.

    A plan is named by its path, or by the end of its path if no other plan's ends so. A single word counts only
    after `@`, "tag" or a planning tool's command, with its extension, as in "the auth plan", or if it has a digit or
    hyphen: "auth" is more often a topic than a folder.
    """
    said = by_phrase(text, plans)
    found = {plan: start for plan, start in said.items() if list(said.values()).count(start) == 1}
    for plan in plans:
        for match in _matches(text, plan):
            before = text[max(0, match.start() - _MAX_PATH) : match.start()]
            is_absolute = match[0] == plan and any(_ends_with_folder(before, place) for place in places)
            if is_absolute or _means(before, match[0], text[match.end() : match.end() + 1], plan, plans):
                found[plan] = match.start()
                break
    return tuple(sorted(found, key=found.__getitem__))


def _ends_with_folder(text: str, folder: str) -> bool:
    """As `/srv/app/` does with `app`, and `/srv/webapp/` does not."""
    return text.endswith(f"{folder}/") and not re.search(r"[\w.-]\Z", text[: -len(folder) - 1], re.ASCII)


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
    return is_unique and bool(_MARK.search(before[-_MAX_MARK:]) or _DISTINCTIVE.fullmatch(typed))

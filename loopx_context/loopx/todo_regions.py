"""The view of a LoopX Goal file: its prose verbatim, its Todos as short lists, and its history as counts."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct

from loopx_context.loopx import todo_rows
from loopx_context.loopx.todo_rows import POINTER, RECEIPT, Damaged, is_note

PREFIX = "<!-- loopx:todo-region-v0 "
_FILE_LABEL = "(LoopX's display of these Todos. It can lag LoopX's store.)\n"
_STORE_LABEL = "(From LoopX's store, which outranks the file's display.)\n"
_HEADINGS = {"user": "## User Todo\n", "agent": "## Agent Todo\n"}
_RECEIPTS = "monitor-receipts"
_ROLES = {
    "user todo": "user",
    "user todo / owner review reading queue": "user",
    "owner review reading queue": "user",
    "owner reading queue": "user",
    "agent todo": "agent",
    "codex todo": "agent",
    "project agent todo": "agent",
    "completed work archive": "archive",
}


class Region(Struct, frozen=True):
    """Lines `start` to `end` of the file, counted from 1. Those of Todos have the heading and the end marker."""

    role: str
    start: int
    end: int
    source: str


class _Cut(Struct):
    """Lines `start` up to `end`, counted from 0, and what stands in their place."""

    role: str
    start: int
    end: int
    shown: str = ""


def view(
    text: str, *, todos: bool = True, stored: Sequence[Mapping[str, object]] | None = None
) -> tuple[str, list[Region]]:
    """The text to deliver, and the regions that it leaves out. `stored` Todos take the place of the file's."""
    raw = text.splitlines(keepends=True)  # LoopX also ends lines at form feeds and U+2028.
    cuts = _cuts(raw)
    parts, copied = [], 0
    for cut in cuts:
        if stored is not None and cut.role in _HEADINGS:
            cut.shown = raw[cut.start] + _from_store(stored, cut.role)
        parts += [*raw[copied : cut.start], cut.shown if todos else ""]
        copied = cut.end
    regions = [Region(cut.role, cut.start + 1, cut.end, "".join(raw[cut.start : cut.end])) for cut in cuts]
    missing_roles = [role for role in _HEADINGS if all(cut.role != role for cut in cuts)]
    return "".join([*parts, *raw[copied:], stored_sections(stored or (), missing_roles)]), regions


def stored_sections(stored: Sequence[Mapping[str, object]], roles: Sequence[str] = tuple(_HEADINGS)) -> str:
    """To follow a file that has no region for them."""
    present = [role for role in roles if todo_rows.in_store(stored, role)]
    return "".join(f"\n{_HEADINGS[role]}{_from_store(stored, role)}" for role in present)


def _from_store(stored: Sequence[Mapping[str, object]], role: str) -> str:
    return _STORE_LABEL + todo_rows.listing(todo_rows.in_store(stored, role))


def _cuts(raw: list[str]) -> list[_Cut]:
    """Where only some lists of live Todos have markers, all of those lists stay as they are."""
    lines = [line.rstrip("\r\n") for line in raw]
    cuts: list[_Cut] = []
    is_mixed = False
    for index in _visible(lines):
        line = lines[index]
        if cuts and index < cuts[-1].end:
            continue
        if PREFIX in line:
            raise Damaged(f"line {index + 1} has a stray or malformed region marker")
        role = _ROLES.get(line[3:].strip().lower()) if line.startswith("## ") else None
        if role and lines[index + 1 : index + 2] == [f"{PREFIX}role={role} begin -->"]:
            end = _region_end(lines, index, role, cuts)
            cuts.append(_Cut(role, index, end + 1, raw[index] + _summary(role, lines, index + 2, end)))
        elif role == "archive" and (after := _unmarked_archive_end(lines, index)):
            cuts.append(_Cut(role, index, after, raw[index] + _summary(role, lines, index + 1, after)))
        elif role:
            is_mixed = True
        elif is_note(line.strip(), RECEIPT):
            _add_receipt(cuts, lines, index)
    has_no_region = all(cut.role == _RECEIPTS for cut in cuts)
    if has_no_region and any(line.startswith(PREFIX) for line in lines) and _ends_hidden(lines):
        raise Damaged("an unclosed fence or comment hides its regions")
    if receipts := [cut for cut in cuts if cut.role == _RECEIPTS]:
        count = sum(RECEIPT in line for cut in receipts for line in lines[cut.start : cut.end])
        receipts[0].shown = f"(Monitor receipts left out: {count}. They are this file's `loopx:monitor-batch` lines.)\n"
    return [cut for cut in cuts if not (is_mixed and cut.role in _HEADINGS)]


def _add_receipt(cuts: list[_Cut], lines: list[str], index: int) -> None:
    last = cuts[-1] if cuts else None
    if last and last.role == _RECEIPTS and not any(line.strip() for line in lines[last.end : index]):
        last.end = index + 1
    else:
        cuts.append(_Cut(_RECEIPTS, index, index + 1))


def _unmarked_archive_end(lines: list[str], start: int) -> int | None:
    """None unless the section has nothing but Todos that LoopX has written."""
    end = next((i for i in range(start + 1, len(lines)) if lines[i].startswith(("#", RECEIPT))), len(lines))
    try:
        todos = todo_rows.in_lines(lines, start + 1, end)
    except Damaged:
        return None
    return end if todos and all("todo_id" in todo.fields for todo in todos) else None


def _summary(role: str, lines: list[str], start: int, end: int) -> str:
    todos = todo_rows.in_lines(lines, start, end)
    if role != "archive":
        return _FILE_LABEL + todo_rows.listing(todos)
    summary = f"(Archived Todos left out: {len(todos)}. They are in this section of the file.)\n"
    pointer = next((line for line in lines[start:end] if line.lstrip().startswith(POINTER)), None)
    if pointer is None:
        return summary
    query = re.search(r'query="([^"]*)"', pointer)
    way = f": {query[1]}" if query else ""
    return f"{summary if todos else ''}(LoopX keeps archived Todos outside this file{way})\n"


def _region_end(lines: list[str], start: int, role: str, earlier: list[_Cut]) -> int:
    if any(cut.role == role for cut in earlier):
        raise Damaged(f"line {start + 1} opens a second {role} region")
    try:
        return lines.index(f"{PREFIX}role={role} end -->", start)
    except ValueError:
        raise Damaged(f"the region at line {start + 1} has no end marker") from None


def _ends_hidden(lines: list[str]) -> bool:
    return _visible([*lines, ""])[-1:] != [len(lines)]


def _visible(lines: list[str]) -> list[int]:
    """The lines outside front matter, fences and multi-line comments."""
    first = 0
    if lines and lines[0].strip() == "---":
        first = next((i + 1 for i in range(1, len(lines)) if lines[i].strip() in ("---", "...")), 0)
        if not first:
            raise Damaged("its front matter is not closed")
    visible = []
    fence, in_comment = "", False
    for index in range(first, len(lines)):
        line = lines[index]
        bare = line.lstrip(" ")
        run = ""
        if bare.startswith(("```", "~~~")) and len(line) - len(bare) <= 3:
            run = bare[: len(bare) - len(bare.lstrip(bare[0]))]
        if fence:
            if run.startswith(fence) and bare.rstrip(" \t") == run:
                fence = ""
        elif in_comment or (not run and line.lstrip().startswith("<!--") and "-->" not in line):
            in_comment = "-->" not in line
        elif run:
            fence = run
        else:
            visible.append(index)
    return visible

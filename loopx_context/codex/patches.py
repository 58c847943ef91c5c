"""The patches that a model writes, and what it can know of their effect. Pure.

Codex matches loosely: it ignores indentation and the style of dashes, and takes the first of several places. It never
shows the model the result. So a model knows the new text only if its patch fits exactly, and in one place.
"""

from __future__ import annotations

import re

from msgspec import Struct

from loopx_context.codex import unified_diff

UPDATE = "*** Update File: "
# In JavaScript: a string that is a whole patch, with its quotation mark.
_LITERAL = re.compile(r"""(["'`])((?:\s|\\n)*+\*\*\* Begin Patch(?:\\.|(?!\1)[^\\])*+)\1""", re.DOTALL)
_STRING = re.compile(r"""(["'`])(?:\\.|(?!\1)[^\\])*+\1""", re.DOTALL)
_BRANCH = re.compile(r"\b(?:if|switch|catch|allSettled)\b|\?(?![.?])|&&|\|\|")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_FILE_UPDATE = re.compile(
    r"^\*\*\* Update File: (.+)\n((?:(?:[-+ @].*|\*\*\* End of File)?\n)+)(?=\*\*\* )", re.MULTILINE
)


class Update(Struct, frozen=True):
    """The part of a patch that changes one file in its place."""

    file_name: str  # Without its folder.
    hunks: str


def updates_in_call(tool: str, text: str) -> list[Update]:
    """The updates that stand literally in a call of `apply_patch`, or in a cell of code."""
    if tool != "apply_patch" and (UPDATE not in text or _BRANCH.search(_STRING.sub("", text))):
        return []  # The model is not told which branch has run.
    patches = [text] if tool == "apply_patch" else [_value(literal) for _, literal in _LITERAL.findall(text)]
    found = [update for patch in patches for update in _FILE_UPDATE.findall(patch)]
    return [Update(re.split(r"[/\\]", path.strip())[-1], hunks) for path, hunks in found]


def _value(literal: str) -> str:
    """JavaScript's strings are UTF-16, so two escapes can make one character."""
    return _ESCAPE.sub(_unescaped, literal).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, code)


def known_result(text: str, hunks: str, recorded_diff: str) -> str | None:
    """What Codex's diff makes of `text`, if that is just what the model's `hunks` say. Line ends may differ."""
    meant = apply_exactly(_lines(text), hunks)
    made = unified_diff.apply(text, recorded_diff) if meant is not None else None
    return made if made is not None and _lines(made) == meant else None


def _lines(text: str) -> list[str]:
    return re.split(r"\r?\n", text.removesuffix("\n").removesuffix("\r"))


def apply_exactly(lines: list[str], hunks: str) -> list[str] | None:
    """None unless each hunk's old lines stand in just one place; below its `@@` line, if that names one."""
    result: list[str] = []
    done = 0  # The number of `lines` that are dealt with.
    for hunk in filter(None, re.split(r"(?m)^(?=@@)", hunks)):
        body = [line or " " for line in _lines(hunk) if not line.startswith("***")]
        anchor = body.pop(0)[3:] if body and body[0].startswith("@@") else ""
        old, new = ([line[1:] for line in body if line[0] in marks] for marks in (" -", " +"))
        start = _only_place(lines, [anchor], 0) if anchor else -1
        place = None if start is None else _only_place(lines, old, start + 1)
        if place is None or place < done:
            return None
        result += lines[done:place] + new
        done = place + len(old)
    return result + lines[done:]


def _only_place(lines: list[str], wanted: list[str], start: int) -> int | None:
    firsts = (at for at in range(start, len(lines)) if wanted and lines[at] == wanted[0])
    places = [at for at in firsts if lines[at : at + len(wanted)] == wanted]
    return places[0] if len(places) == 1 else None

"""What lies inside what in a Markdown, YAML or JSON text, line by line.

This goes by headings and indentation, and parses nothing, so it also reads a file that is only half edited. A wrong
guess makes a hunk's label less helpful. It never changes the text that a delta gives.
"""

from __future__ import annotations

import re
from typing import Literal

from msgspec import Struct

from loopx_context.codec.outline import BELOW_ALL, Outline, front_matter_end, outside_fences

Kind = Literal[
    "heading",
    "front matter",  # Its opening line.
    "table",  # Its header row.
    "item",  # Of a Markdown list.
    "key",  # In YAML or JSON, with its value on the lines below.
    "record",  # The first line of an object in a YAML or JSON list, such as a task.
    "text",  # It holds no other line.
    "aside",  # A blank line or a YAML comment. It does not end a block either.
]

_YAML_KEY = r"""(?:[\w$][\w./$ -]{0,120}|"[^"]*"|'[^']*'):(?:\s|$)"""
_YAML_FIELD = re.compile(_YAML_KEY)
_YAML_OPEN_KEY = re.compile(_YAML_KEY + r"\s*(?:[|>&]\S*\s*)?(?:#.*)?$")
_YAML_RECORD = re.compile(rf"-(?:$|\s+{_YAML_KEY})")
_JSON_START = re.compile(r'\{\s*(?:"|$)|\[\s*(?:\{|$)')
_LIST_ITEM = re.compile(r"(?:[-*+]|\d+[.)])\s")
_TABLE_RULE = re.compile(r"[\s:|-]+")


class Line(Struct, frozen=True):
    """A line holds those after it, up to the next one that is no deeper. A heading's depth is its level."""

    text: str
    depth: int
    kind: Kind


class Text:
    """One revision's lines in three forms: their exact bytes, their words, and with their depths."""

    def __init__(self, data: bytes) -> None:
        self.raw = data.splitlines(keepends=True)
        self.texts = [line.decode().rstrip() for line in self.raw]
        self.lines = read(self.texts)

    def filled(self, start: int, end: int) -> list[int]:
        return [index for index in range(start, end) if self.texts[index]]

    def first_filled(self, start: int, end: int) -> Line | None:
        return next((self.lines[index] for index in range(start, end) if self.texts[index]), None)


def read(lines: list[str]) -> list[Line]:
    """`lines` have no line ends, and no spaces at their ends."""
    if _is_json(lines):
        root = next(index for index, text in enumerate(lines) if text)  # It holds everything, so it tells nothing.
        return [_json_line(text, is_root=index == root) for index, text in enumerate(lines)]
    if _is_yaml(lines):
        return [_yaml_line(text) for text in lines]
    return _markdown(lines)


def is_data(lines: list[str]) -> bool:
    return _is_json(lines) or _is_yaml(lines)


def _depth(text: str) -> int:
    """Below every heading. Each step of indentation counts two, which leaves room for what lies between."""
    return BELOW_ALL + 1 + 2 * (len(text) - len(text.lstrip()))


def _is_json(lines: list[str]) -> bool:
    return _JSON_START.match(next(filter(None, lines), "").lstrip()) is not None


def _json_line(text: str, *, is_root: bool) -> Line:
    content = text.lstrip()
    if not content:
        return Line(text, _depth(text), "aside")
    if is_root and content in ("{", "["):
        return Line(text, _depth(text), "text")
    if content.startswith('"') and content.endswith((" {", ":{", "[")):
        return Line(text, _depth(text), "key")
    if content.endswith("{") or (content.startswith("{") and not content.endswith(("}", "},"))):
        return Line(text, _depth(text), "record")
    closes_a_block = content.startswith(("}", "]"))
    return Line(text, _depth(text) + 1 if closes_a_block else _depth(text), "text")


def _is_yaml(lines: list[str]) -> bool:
    """Whether the lines that are not indented are YAML's. Markdown's prose, lists and repeated labels are not."""
    keys: set[str] = set()
    list_may_follow = has_structure = False
    for text, following in zip(lines, [*lines[1:], ""], strict=False):
        if not text or text[0] in "# \t":
            continue
        if text in ("---", "..."):
            keys, list_may_follow = set(), False
        elif text[0] == "-":
            opens_a_list_of_records = not keys and _YAML_RECORD.match(text) and _YAML_FIELD.match(following.lstrip())
            list_may_follow = list_may_follow or bool(opens_a_list_of_records)
            if not list_may_follow or text.startswith(("- [ ]", "- [x]")):
                return False
            has_structure = True
        elif (key := _YAML_FIELD.match(text)) and key[0] not in keys:
            keys.add(key[0])
            list_may_follow = _YAML_OPEN_KEY.match(text) is not None
            has_structure = True
        else:
            return False
    return has_structure


def _yaml_line(text: str) -> Line:
    content = text.lstrip()
    if not content or content.startswith("#"):
        return Line(text, _depth(text), "aside")
    if content == "-" or content.startswith("- "):  # A list may be indented no further than its key.
        return Line(text, _depth(text) + 1, "record" if _YAML_RECORD.match(content) else "text")
    return Line(text, _depth(text), "key" if _YAML_OPEN_KEY.match(content) else "text")


def _markdown(lines: list[str]) -> list[Line]:
    found = [Line(text, _depth(text), "text" if text else "aside") for text in lines]
    body_start = front_matter_end(lines)
    if body_start:
        found[0] = Line(lines[0], BELOW_ALL, "front matter")
        found[1 : body_start - 1] = map(_yaml_line, lines[1 : body_start - 1])
        found[body_start - 1] = Line(lines[body_start - 1], BELOW_ALL, "text")
    table: Line | None = None
    for index, text in outside_fences(lines):
        if index < body_start:
            continue
        if table and "|" in text:
            found[index] = Line(text, table.depth + 1, "text")
            continue
        if table and not text:
            found[index] = Line(text, table.depth, "text")  # This blank line does end a block.
        table = None
        if "|" in text and index + 1 < len(lines) and _is_table_rule(lines[index + 1]):
            found[index] = table = Line(text, _depth(text), "table")
        elif _LIST_ITEM.match(text.lstrip()):
            found[index] = Line(text, _depth(text), "item")
    for index, level in Outline(lines).levels.items():
        found[index] = Line(lines[index], level, "heading")
    return found


def _is_table_rule(text: str) -> bool:
    return "|" in text and "-" in text and _TABLE_RULE.fullmatch(text) is not None


def parents(lines: list[Line], index: int, depth: int) -> list[int]:
    """The lines that hold a line of `depth` at `index`, the outermost first."""
    found: list[int] = []
    for above in range(index - 1, -1, -1):
        line = lines[above]
        if line.depth < depth and line.kind != "aside":
            depth = line.depth
            if line.kind != "text":
                found.insert(0, above)
    return found


def block(lines: list[Line], index: int) -> range:
    """The line at `index`, and those that it holds."""
    depth = lines[index].depth
    for below in range(index + 1, len(lines)):
        if lines[below].depth <= depth and lines[below].kind != "aside":
            return range(index, below)
    return range(index, len(lines))

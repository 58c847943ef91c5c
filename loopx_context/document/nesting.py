"""What lies inside what in a Markdown, YAML or JSON text, line by line.

This goes by headings and indentation, and parses nothing, so it also reads a file that is only half edited. A wrong
guess makes a hunk's label less helpful. It never changes the text that a delta gives.
"""

from __future__ import annotations

import re
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from loopx_context.document import fields, formats
from loopx_context.document.outline import BELOW_ALL, Outline, front_matter_end, outside_fences

Kind = Literal[
    "heading",
    "front matter",  # Its opening line.
    "table",  # Its header row.
    "item",  # Of a Markdown list.
    "key",  # In YAML or JSON, with its value on the lines below.
    "record",  # The first line of an object in a YAML or JSON list, such as a task.
    "text",  # It holds no other line.
    "aside",  # A blank line or a comment. It does not end a block either.
]

# A line can lie inside another without being indented further: a closing bracket, a table's row, or a YAML list entry.
_HALF_STEP = 1
_STEP = 2  # For each character of indentation.
_LIST_ITEM = re.compile(r"(?:[-*+]|\d+[.)])\s")
_ID_CELL = re.compile(r"\s*(?:#|[A-Z]+-?)\d[\w.-]*\s*")
_TABLE_RULE = re.compile(r"[\s:|-]+")


class Line(Struct, frozen=True):
    """A line holds those after it, up to the next one that is no deeper. A heading's depth is its level."""

    text: str
    depth: int
    kind: Kind
    name_end: int = 0  # In a table's row: where the cell with its id or title ends.


def read(lines: list[str]) -> list[Line]:
    """`lines` have no line ends, and no spaces at their ends."""
    return read_data(lines) or _markdown(lines)


def read_data(lines: list[str]) -> list[Line] | None:
    """None unless the lines are JSON or YAML."""
    if formats.is_json(lines):
        return _json(lines)
    return list(map(_yaml_line, lines)) if formats.is_yaml(lines) else None


def _depth(text: str) -> int:
    """Deeper than every heading."""
    return BELOW_ALL + _STEP * (1 + len(text) - len(text.lstrip()))


def _json(lines: list[str]) -> list[Line]:
    found = list(map(_json_line, lines))
    first = next(index for index, line in enumerate(found) if line.kind != "aside")
    # The outermost bracket is left out of labels, unless its line also opens the first record.
    if not lines[first].replace(" ", "").endswith("[{"):
        found[first] = Line(lines[first], found[first].depth, "text")
    return found


def _json_line(text: str) -> Line:
    content = text.lstrip()
    if not content or content.startswith("//"):
        return Line(text, _depth(text), "aside")
    if content.startswith('"') and content.endswith((" {", ":{", "[")):
        return Line(text, _depth(text), "key")
    if content.endswith("{") or (content.startswith("{") and not content.endswith(("}", "},"))):
        return Line(text, _depth(text), "record")
    closes_a_block = content.startswith(("}", "]"))
    return Line(text, _depth(text) + _HALF_STEP if closes_a_block else _depth(text), "text")


def _yaml_line(text: str) -> Line:
    content = text.lstrip()
    if not content or content.startswith("#"):
        return Line(text, _depth(text), "aside")
    if content == "-" or content.startswith("- "):
        return Line(text, _depth(text) + _HALF_STEP, "record" if formats.YAML_RECORD.match(content) else "text")
    return Line(text, _depth(text), "key" if formats.YAML_OPEN_KEY.match(content) else "text")


def _markdown(lines: list[str]) -> list[Line]:
    found = [Line(text, _depth(text), "text" if text else "aside") for text in lines]
    if body_start := front_matter_end(lines):
        found[0] = Line(lines[0], BELOW_ALL, "front matter")
        found[1 : body_start - 1] = map(_yaml_line, lines[1 : body_start - 1])
        found[body_start - 1] = Line(lines[body_start - 1], BELOW_ALL, "text")
    prose = [index for index, _ in outside_fences(lines) if index >= body_start]
    for index in prose:
        if _LIST_ITEM.match(lines[index].lstrip()):
            found[index] = Line(lines[index], _depth(lines[index]), "item")
    table_end = 0
    for index in prose:
        if index > table_end and _is_table_rule(lines[index]) and "|" in lines[index - 1]:
            table = _table(lines, index - 1)
            table_end = index - 1 + len(table)
            found[index - 1 : table_end] = table
    for before, after in pairwise([body_start - 1, *prose, len(lines)]):
        code = slice(before + 2, after - 1)  # Between the two lines of a fence.
        if code.start < code.stop and (data := read_data(lines[code])):
            found[code] = data
    for index, level in Outline(lines).levels.items():
        found[index] = Line(lines[index], level, "heading")
    return found


def _is_table_rule(text: str) -> bool:
    return "|" in text and "-" in text and _TABLE_RULE.fullmatch(text) is not None


def _table(lines: list[str], start: int) -> list[Line]:
    """The table whose header row is at `start`, and the blank line that ends it."""
    header = lines[start]
    end = next((index for index in range(start + 1, len(lines)) if "|" not in lines[index]), len(lines))
    rows = lines[start + 1 : end]
    naming_column = _naming_column(header, rows[1:])
    found = [Line(header, _depth(header), "table")]
    for row in rows:
        name_end = len("|".join(row.split("|")[: naming_column + 1]))
        found.append(Line(row, _depth(header) + _HALF_STEP, "text", name_end))
    if lines[end : end + 1] == [""]:
        found.append(Line("", _depth(header), "text"))
    return found


def _naming_column(header: str, rows: list[str]) -> int:
    """The column that is headed as an id or a title, or else the first whose cells all look like `OPS-12`."""
    headings = [cell.strip(" *`").lower() for cell in header.split("|")]
    by_heading = [headings.index(name) for name in fields.IDS + fields.TITLES if name in headings]
    columns = enumerate(zip(*(row.split("|") for row in rows), strict=False))
    by_cells = (number for number, cells in columns if all(map(_ID_CELL.fullmatch, cells)))
    return by_heading[0] if by_heading else next(by_cells, 0)

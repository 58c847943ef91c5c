"""What lies inside what in a Markdown, YAML or JSON text, line by line, and which lines are `name: value` fields.

This goes by headings and indentation, so it also reads a file that is only half edited. A wrong guess makes a hunk's
label less helpful. It never changes the text that a delta gives.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from loopx_context.document.outline import BELOW_ALL, Outline

if TYPE_CHECKING:
    from loopx_context.document.doc import Format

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

# The names of fields, in lower case, and the best first.
IDS = ("id", "key", "number", "#")
TITLES = ("title", "name", "task", "summary", "subject", "step")
DESCRIPTIONS = ("content", "description")  # These stand in for a missing title.
_SHORT_VALUE_WORDS = 3

# These are left to `re` to compile when they are first used, since most texts need few of them.
_FIELD = r"""([\s{*+-]{0,200}["']?(\w[\w .-]{0,60})["'*]{0,2})(?:[:\uff1a]| =)[*_]*\s*(.*)"""
_OTHER_ID = r"(?i:\w+[_-]id)|\w+Id"
_STATUS = r"(?i)(?:.*[ _-])?(?:status|state|progress)|状态"
_ID_CELL = r"\s*(?:#|[A-Z]+-?)\d[\w.-]*\s*"
YAML_KEY = r"""(?:[^\s#>|*`"'\[{-][^:#]{0,120}|"[^"]*"|'[^']*'):(?:\s|$)"""
_YAML_OPEN_KEY = YAML_KEY + r"\s*+(?:[|>&\[{]\S*+\s*+)?(?:#.*)?$"  # Its value is on the lines below.
_YAML_RECORD = rf"-(?:$|\s+{YAML_KEY})"  # A list entry that has keys.
_PROGRAM_KEY = r"[a-z0-9_.][\w.-]*:"  # Such as `due_date:`, where prose would have `Due date:`.


class Line(Struct, frozen=True):
    """A line holds those after it, up to the next one that is no deeper. A heading's depth is its level."""

    text: str
    depth: int
    kind: Kind
    name_end: int = 0  # In a table's row: where the cell with its id or title ends.


class Field(Struct, frozen=True):
    start: str  # All before the colon or equals sign, with its indentation.
    name: str  # Without quotes or stars.
    value: str

    @property
    def is_id(self) -> bool:
        return self.name.lower() in IDS or re.fullmatch(_OTHER_ID, self.name) is not None

    @property
    def is_title(self) -> bool:
        return self.name.lower() in TITLES

    @property
    def is_like_a_status(self) -> bool:
        """It says nothing without its task, being a status or very short. `Task 3: write docs` names itself."""
        if re.fullmatch(_STATUS, self.name):
            return True
        names_a_task = self.is_id or self.is_title or any(map(str.isdigit, self.name))
        return not names_a_task and len(self.value.split(maxsplit=_SHORT_VALUE_WORDS)) <= _SHORT_VALUE_WORDS


@lru_cache(maxsize=4096)
def field_of(text: str) -> Field | None:
    found = re.match(_FIELD, text) if ":" in text or "\uff1a" in text or " =" in text else None
    return Field(found[1], found[2], found[3]) if found else None


# Telling the format from the text


def format_of(lines: list[str]) -> Format:
    first = next((line for line in lines if line and not line.startswith("//")), "")
    opening = "".join(first.split())[:2]
    if opening in ("{", '{"', "[", "[{"):
        return "json"
    return "yaml" if _is_yaml(lines) else "markdown"


def _is_yaml(lines: list[str]) -> bool:
    """Markdown with no prose can be valid YAML, with its headings for comments. In doubt, a text is Markdown."""
    if not _has_only_yaml_at_its_margin(lines, heading_mark="## "):
        return False
    # Those at the margin. A text that is one list has only indented keys.
    keys = list(filter(_yaml_key, lines)) or list(filter(_yaml_key, map(str.lstrip, lines)))
    if all(re.match(_PROGRAM_KEY, key) for key in keys):
        return bool(keys)
    # Keys that read like prose leave a doubt. Then "## Scope" is a heading, and so is "# Done" above a plain list.
    has_subheadings = any(line.startswith("## ") for line in lines)
    return not has_subheadings and _has_only_yaml_at_its_margin(lines, heading_mark="#")


def _has_only_yaml_at_its_margin(lines: list[str], heading_mark: str) -> bool:
    """Each line that is not indented must be a new key, or an entry of a list that may stand there."""
    keys: set[str] = set()
    may_be_a_list = True  # At the start, or below a key that has no value.
    follows_a_heading = False
    for line in filter(None, lines):
        if is_a_yaml_boundary(line):
            keys, may_be_a_list = set(), True
        elif line.startswith("-"):
            needs_keys = follows_a_heading or not keys  # A plain list there is Markdown's.
            if not may_be_a_list or line[2:3] == "[" or (needs_keys and not _is_a_yaml_record(line)):
                return False
        elif key := _yaml_key(line):
            if key[0] in keys or _is_a_list_item(line):
                return False
            keys.add(key[0])
            may_be_a_list = re.match(_YAML_OPEN_KEY, line) is not None
        elif line[0] not in "# \t]}":
            return False
        follows_a_heading = line.startswith(heading_mark)
    return True


def is_a_yaml_boundary(line: str) -> bool:
    """Whether a line starts or ends one of the documents in a YAML file."""
    return line[:4].rstrip() in ("---", "...") or line.startswith("%YAML")


def _yaml_key(text: str) -> re.Match[str] | None:
    return re.match(YAML_KEY, text) if ":" in text else None


def _is_a_yaml_record(text: str) -> bool:
    return text == "-" or (":" in text and re.match(_YAML_RECORD, text) is not None)


def _is_a_list_item(text: str) -> bool:
    if text[:1].isdigit():
        text = text.lstrip("0123456789")
        return text[1:2].isspace() and text[0] in ".)"
    return text[1:2].isspace() and text[0] in "-*+"


# The depth and kind of each line


def of_data(lines: list[str], format: Format) -> list[Line]:
    return _json(lines) if format == "json" else list(map(_yaml_line, lines))


def of_markdown(outline: Outline) -> list[Line]:
    lines = outline.lines
    items = {index for index in outline.prose if _is_a_list_item(lines[index].lstrip())}
    found = [
        Line(text, _depth(text), "item" if index in items else "text" if text else "aside")
        for index, text in enumerate(lines)
    ]
    if body_start := outline.body_start:
        found[0] = Line(lines[0], BELOW_ALL, "front matter")
        found[1 : body_start - 1] = map(_yaml_line, lines[1 : body_start - 1])
        found[body_start - 1] = Line(lines[body_start - 1], BELOW_ALL, "text")
    for table in outline.tables:
        rows = _table(lines, table)
        found[table.start : table.start + len(rows)] = rows
    for fence in outline.fences:
        code = slice(fence.start + 1, fence.stop - 1)
        if (format := format_of(lines[code])) != "markdown":
            found[code] = of_data(lines[code], format)
    for index, level in outline.levels.items():
        found[index] = Line(lines[index], level, "heading")
    return found


def depth_at(column: int) -> int:
    """The depth of what starts in a column. It is deeper than every heading."""
    return BELOW_ALL + _STEP * (1 + column)


def _depth(text: str) -> int:
    return depth_at(len(text) - len(text.lstrip()))


def _json(lines: list[str]) -> list[Line]:
    found = list(map(_json_line, lines))
    first = next((index for index, line in enumerate(found) if line.kind != "aside"), None)
    # The outermost bracket is left out of labels, unless its line also opens the first record.
    if first is not None and not lines[first].replace(" ", "").endswith("[{"):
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
    if content[:2].rstrip() == "-":
        return Line(text, _depth(text) + _HALF_STEP, "record" if _is_a_yaml_record(content) else "text")
    return Line(text, _depth(text), "key" if re.match(_YAML_OPEN_KEY, content) else "text")


def _table(lines: list[str], table: range) -> list[Line]:
    """A table's lines, and the blank one that ends it."""
    header, *rows = lines[table.start : table.stop]
    naming_column = _naming_column(header, rows[1:])
    found = [Line(header, _depth(header), "table")]
    for row in rows:
        name_end = len("|".join(row.split("|")[: naming_column + 1]))
        found.append(Line(row, _depth(header) + _HALF_STEP, "text", name_end))
    if lines[table.stop : table.stop + 1] == [""]:
        found.append(Line("", _depth(header), "text"))
    return found


def _naming_column(header: str, rows: list[str]) -> int:
    """The column that is headed as an id or a title, or else the first whose cells all look like `OPS-12`."""
    headings = [cell.strip(" *`").lower() for cell in header.split("|")]
    by_heading = [headings.index(name) for name in IDS + TITLES if name in headings]
    columns = enumerate(zip(*(row.split("|") for row in rows), strict=False))
    by_cells = (number for number, cells in columns if all(re.fullmatch(_ID_CELL, cell) for cell in cells))
    return by_heading[0] if by_heading else next(by_cells, 0)


# Finding one's way among the lines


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


def naming_lines(lines: list[Line], record: int) -> list[int]:
    """The lines with a record's id and its title. Where it has neither, the longest of its first three fields."""
    if found := id_and_title(lines, record):
        return found
    first_three = list(_own_fields(lines, record))[:3]
    return sorted(first_three, key=lambda index: len(lines[index].text))[-1:]


def id_and_title(lines: list[Line], record: int) -> list[int]:
    own = _own_fields(lines, record)
    by_name = {field.name.lower(): index for index, field in reversed(own.items())}

    def called(names: tuple[str, ...]) -> list[int]:
        return [by_name[name] for name in names if name in by_name]

    ids = called(IDS) or [index for index, field in own.items() if field.is_id]
    return ids[:1] + called(TITLES + DESCRIPTIONS)[:1]


def _own_fields(lines: list[Line], record: int) -> dict[int, Field]:
    """Those that have their value on their own line, and are not of a subtask."""
    found = {index: field for index in block(lines, record) if (field := field_of(lines[index].text))}
    own_depth = min((lines[index].depth for index in found if index != record), default=0)
    return {
        index: field
        for index, field in found.items()
        if (index == record or lines[index].depth == own_depth) and field.value[:1] not in ("", "{", "[", "|", ">")
    }

"""Finding one's way in a text whose lines have their depths."""

from __future__ import annotations

from loopx_context.document import fields
from loopx_context.document.fields import Field
from loopx_context.document.nesting import Line

_DESCRIPTIONS = ("content", "description")  # These stand in for a missing title.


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

    ids = called(fields.IDS) or [index for index, field in own.items() if field.is_id]
    return ids[:1] + called(fields.TITLES + _DESCRIPTIONS)[:1]


def _own_fields(lines: list[Line], record: int) -> dict[int, Field]:
    """Those that have their value on their own line, and are not of a subtask."""
    found = {index: field for index in block(lines, record) if (field := fields.parse(lines[index].text))}
    own_depth = min((lines[index].depth for index in found if index != record), default=0)
    return {
        index: field
        for index, field in found.items()
        if (index == record or lines[index].depth == own_depth) and field.value[:1] not in ("", "{", "[", "|", ">")
    }

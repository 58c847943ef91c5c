"""Lines of the form `name: value`. Some name a task, and some, such as its status, look alike in every task."""

from __future__ import annotations

import re
from collections import Counter

from loopx_context.codec.nesting import Line, block

_FIELD = re.compile(r"""[\s{-]*["']?([\w -]{1,40})["']?:\s*[^\s{\[|>]""")
_ID = re.compile(r"(?i:id|key|number|\w+[_-]id)|\w+Id")
_TITLES = ("title", "name", "summary", "subject", "task", "step", "content", "description")  # The best first.
_SHORT_FIELD = re.compile(r"[^:\uff1a\[]{1,60}[:\uff1a][*_]*\s*\S+(?:\s+\S+){0,2}")


def _name(text: str) -> str:
    field = _FIELD.match(text)
    return field[1] if field else ""


def key(text: str) -> str:
    """The name on a line that has no value of its own, without its quotes."""
    content = text.strip()
    return content[1:].partition(content[0])[0] if content[0] in "\"'" else content.partition(":")[0]


def is_id_or_title(text: str) -> bool:
    name = _name(text)
    return name.lower() in ("title", "name") or _ID.fullmatch(name) is not None


def start(text: str) -> str:
    """All before a line's first colon."""
    return text.partition(":")[0].partition("\uff1a")[0]


def is_short(text: str) -> bool:
    """Whether a line is like `- **Status:** in progress`: no id or title, and with a value of up to three words."""
    return len(text) < 160 and _SHORT_FIELD.fullmatch(text) is not None and not is_id_or_title(text)


def is_common(text: str, starts: Counter[str]) -> bool:
    """Whether a line is a short field that other tasks have too. `starts` counts the `start` of each line."""
    return starts[start(text)] > 1 and is_short(text)


def naming_lines(lines: list[Line], record: int) -> list[int]:
    """The lines with a record's id and its title. Where it has neither, the longest of its first three fields."""
    inner = [index for index in block(lines, record)[1:] if _name(lines[index].text)]
    own_depth = min((lines[index].depth for index in inner), default=0)
    own = [index for index in inner if lines[index].depth == own_depth]
    if _name(lines[record].text):
        own.insert(0, record)
    names = {index: _name(lines[index].text) for index in own}
    ids = [index for index in own if _ID.fullmatch(names[index])]
    titles = [index for title in _TITLES for index in own if names[index].lower() == title]
    return ids[:1] + titles[:1] or sorted(own[:3], key=lambda index: -len(lines[index].text))[:1]

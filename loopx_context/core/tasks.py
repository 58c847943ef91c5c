"""A plan's tasks, and the other marks by which it shows how far it is."""

from __future__ import annotations

import json
import re

from msgspec import Struct

from loopx_context.codec.outline import outside_fences

_BOX = re.compile(r"[\s>]*(?:[-*+]|\d+[.)])\s+\[([ xX~/-])\](?!\()")
_STATUS_LINE = re.compile(r"\s*(?:[-*]\s+)?(?:\*\*Status:\*\*|status:)\s*[\"']?([\w-]+)")
_DONE = {"done", "complete", "completed", "cancelled"}
_OPEN = {"pending", "in_progress", "in-progress", "todo", "backlog", "blocked", "review"}
_FRONT_MATTER = re.compile(r"---\r?\n(.*?)\n---[ \t]*(?:\r?\n|$)", re.DOTALL)


class Tasks(Struct, frozen=True):
    done: int = 0
    open: int = 0

    def __add__(self, other: Tasks) -> Tasks:
        return Tasks(self.done + other.done, self.open + other.open)

    @property
    def all_done(self) -> bool:
        return self.done > 0 and self.open == 0


def count(path: str, text: str) -> Tasks:
    """Boxes in lists, and `status` lines; in JSON, the items with a `status` or `passes`."""
    states = _json_states(text) if path.endswith(".json") else _line_states(text)
    return Tasks(states.count(True), states.count(False))


def is_marked_done(text: str) -> bool | None:
    """What the `status` in its front matter says. None where it has none."""
    status = front_matter(text, "status")
    return status.lower() in _DONE if status else None


def _line_states(text: str) -> list[bool]:
    states = []
    header = _FRONT_MATTER.match(text)
    for _, line in outside_fences(text[header.end() if header else 0 :].splitlines()):
        if box := _BOX.match(line):
            states.append(box[1] in "xX")
        elif (status := _STATUS_LINE.match(line)) and status[1].lower() in _DONE | _OPEN:
            states.append(status[1].lower() in _DONE)
    return states


def _json_states(text: str) -> list[bool]:
    states = []

    def note(item: dict[str, object]) -> None:
        if "passes" in item:
            states.append(item["passes"] is True)
        elif "status" in item and "id" in item:
            states.append(str(item["status"]).lower() in _DONE)

    try:
        json.loads(text, object_hook=note)
    except (ValueError, RecursionError):
        return []
    return states


def front_matter(text: str, key: str) -> str | None:
    """A plain value at the top level of a Markdown file's front matter."""
    header = _FRONT_MATTER.match(text)
    found = header and re.search(rf"^{re.escape(key)}:[ \t]*[\"']?([^\"'#\r\n]*)", header[1], re.MULTILINE)
    return found[1].strip() if found else None

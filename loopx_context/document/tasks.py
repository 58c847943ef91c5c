"""A plan's tasks, and the other marks by which it shows how far it is."""

from __future__ import annotations

import json
import re

from msgspec import Struct

from loopx_context.document.outline import outside_fences

_BOX = re.compile(r"[\s>]*(?:[-*+]|\d+[.)])\s+\[([ xX~/-])\](?!\()")
_STATUS_LINE = re.compile(r"\s*(?:[-*]\s+)?(?:\*\*Status:\*\*|status:)\s*[\"']?([\w-]+)")
_DONE = {"done", "complete", "completed", "cancelled"}
_OPEN = {
    "pending",
    "in_progress",
    "in-progress",
    "todo",
    "backlog",
    "blocked",
    "review",
    "ready-for-dev",
    "drafted",
    "open",
}
STATUS_WORDS = _DONE | _OPEN
_ITEM_STARTS = ("#", "- id:", "- title:", "- name:")
_FRONT_MATTER = re.compile(r"---\r?\n(.*?)\n---[ \t]*(?:\r?\n|$)", re.DOTALL)


class Tasks(Struct, frozen=True):
    done: int = 0
    open: int = 0

    def __add__(self, other: Tasks) -> Tasks:
        return Tasks(self.done + other.done, self.open + other.open)

    @property
    def total(self) -> int:
        return self.done + self.open

    @property
    def all_done(self) -> bool:
        return self.done > 0 and self.open == 0


class Task(Struct, frozen=True):
    text: str  # A box's line; or the heading, id or title of the item that has a status.
    is_done: bool
    line: int | None = None  # Its index. JSON's tasks have none.
    is_cancelled: bool = False  # It counts as done too.


def listed(path: str, text: str) -> list[Task]:
    """Boxes and `status` lines; in JSON, the items with a `status` or `passes`; in YAML, also `NAME: STATUS`."""
    if path.endswith(".json"):
        return _in_json(text)
    return _in_yaml(text) if path.endswith((".yaml", ".yml")) else _in_lines(text)


def count(path: str, text: str) -> Tasks:
    states = [task.is_done for task in listed(path, text)]
    return Tasks(states.count(True), states.count(False))


def is_marked_done(text: str) -> bool | None:
    """What the `status` in its front matter says. None where it has none."""
    status = front_matter(text, "status")
    return status.lower() in _DONE if status else None


def _in_lines(text: str) -> list[Task]:
    found = []
    header = _FRONT_MATTER.match(text)
    body_start = len(header[0].splitlines()) if header else 0
    item = ""
    for index, line in outside_fences(text.splitlines()):
        if index < body_start:
            continue
        if box := _BOX.match(line):
            found.append(Task(line.strip(), box[1] in "xX", index))
        elif (status := _STATUS_LINE.match(line)) and status[1].lower() in STATUS_WORDS:
            found.append(_with_status(item or line.strip(), status[1], index))
        elif line.lstrip().startswith(_ITEM_STARTS):
            item = line.strip()
    return found


def _with_status(text: str, status: str, line: int | None = None) -> Task:
    return Task(text, status.lower() in _DONE, line, is_cancelled=status.lower() == "cancelled")


def _in_yaml(text: str) -> list[Task]:
    found = []
    item = ""
    for index, line in enumerate(text.splitlines()):
        key, _, value = (part.strip(" \"'") for part in line.partition(" #")[0].lstrip("- ").partition(": "))
        if key.startswith("#"):
            continue
        if line.lstrip().startswith(_ITEM_STARTS):
            item = line.strip()
        elif key in ("passes", "done") and value.lower() in ("true", "false"):
            found.append(Task(item or key, value.lower() == "true", index))
        elif key == "status" and value:
            found.append(_with_status(item or key, value, index))
        elif value in STATUS_WORDS and not key.isalpha():  # A story such as 1-2-login, and not `phase: review`.
            found.append(_with_status(key, value, index))
    return found


def _in_json(text: str) -> list[Task]:
    found = []
    for item in json_objects(text):
        if "passes" in item:
            found.append(Task(json_label(item), item["passes"] is True))
        elif "status" in item and "id" in item:
            found.append(_with_status(json_label(item), str(item["status"])))
    return found


def json_objects(text: str) -> list[dict[str, object]]:
    """Every object at any depth. A text that is not JSON has none."""
    found = []

    def note(item: dict[str, object]) -> dict[str, object]:
        found.append(item)
        return item

    try:
        json.loads(text, object_hook=note)
    except (ValueError, RecursionError):
        return []
    return found


def json_label(item: dict[str, object]) -> str:
    title = item.get("title") or item.get("description")
    return " ".join(str(part) for part in (item.get("id"), title) if isinstance(part, str | int))


def front_matter(text: str, key: str) -> str | None:
    """A plain value at the top level of a Markdown file's front matter."""
    header = _FRONT_MATTER.match(text)
    found = header and re.search(rf"^{re.escape(key)}:[ \t]*[\"']?([^\"'#\r\n]*)", header[1], re.MULTILINE)
    return found[1].strip() if found else None

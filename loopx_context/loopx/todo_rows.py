"""LoopX's Todos as a short list, from the rows of its Goal file or the records of its store."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from urllib.parse import unquote

from msgspec import Struct

RECEIPT = "<!-- loopx:monitor-batch:"
POINTER = "<!-- loopx:todo-archive-pointer "
_STAMP = "<!-- loopx:todo-section-projection-v0 "
_METADATA = "<!-- loopx:todo "
_BOXES = {"[ ]": "open", "[x]": "done", "[X]": "done", "[-]": "deferred"}
_IDENTITY = {"todo_id": "id", "claimed_by": "claimed by", "bound_agent": "only for agent"}
# Every other key is shown, so a key that LoopX adds later is not hidden.
_BOOKKEEPING = {
    "completed_at",
    "completion_continuation",
    "completion_receipt_id",
    "completion_turn_key",
    "last_actor_agent_id",
    "role",
    "task_class",
    "updated_at",
}
# The store has these too. They repeat a row's text, status or place.
_ONLY_IN_THE_STORE = {
    "archive_state",
    "created_by",
    "done",
    "index",
    "priority",
    "schema_version",
    "source_section",
    "text",
    "title",
}


class Damaged(Exception):
    """The markers, or a line between them, are not as LoopX writes them."""


class Todo(Struct):
    status: str
    text: str
    fields: dict[str, str]


def is_note(line: str, opening: str) -> bool:
    """Whether the line is one whole comment with this opening."""
    return line.startswith(opening) and line.find("-->") == len(line) - 3


def in_lines(lines: list[str], start: int, end: int) -> list[Todo]:
    todos: list[Todo] = []
    for index in range(start, end):
        line = lines[index].strip()
        row = line[1:].lstrip()
        fields = _fields(line, _METADATA)
        if line.startswith(("- ", "* ")) and row[:3] in _BOXES and row[3:4] == " ":
            todos.append(Todo(_BOXES[row[:3]], row[4:], {}))
        elif fields and todos and not fields.keys() & todos[-1].fields.keys():
            todos[-1].fields.update(fields)
        elif line and not (_fields(line, _STAMP) or is_note(line, POINTER) or is_note(line, RECEIPT)):
            raise Damaged(f"line {index + 1}, inside a Todo region, is not one that LoopX generates")
    return todos


def in_store(records: Sequence[Mapping[str, object]], role: str) -> list[Todo]:
    """Those that are not archived, in the order in which LoopX displays them."""

    def place(record: Mapping[str, object]) -> tuple[float, str]:
        index = record.get("index")
        return index if isinstance(index, int) else float("inf"), str(record.get("todo_id"))

    active = [each for each in records if each.get("role") == role and each.get("archive_state", "active") == "active"]
    return [
        Todo(
            "open",
            _as_text(record.get("text")),
            {name: _as_text(value) for name, value in record.items() if _is_shown(name, value)},
        )
        for record in sorted(active, key=place)
    ]


def _is_shown(name: str, value: object) -> bool:
    return name not in _ONLY_IN_THE_STORE and value not in (None, "", [], {})


def _as_text(value: object) -> str:
    return " ".join((value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).split())


def listing(todos: list[Todo]) -> str:
    return "".join(line for todo in todos for line in _shown(todo))


def _shown(todo: Todo) -> list[str]:
    fields = dict(todo.fields)
    lines = [f"- [{fields.pop('status', todo.status)}] {todo.text}\n"]
    identity = [f"{label} {fields.pop(name)}" for name, label in _IDENTITY.items() if name in fields]
    if identity:
        lines.append(f"  {', '.join(identity)}\n")
    return lines + [f"  {name}: {value}\n" for name, value in fields.items() if name not in _BOOKKEEPING]


def _fields(line: str, opening: str) -> dict[str, str] | None:
    """The pairs in a comment that holds nothing but distinct `key=value` pairs."""
    if not is_note(line, opening):
        return None
    pairs = [token.partition("=") for token in line[len(opening) : -3].split()]
    fields = {name: _unquote(value) for name, _, value in pairs if name.isidentifier() and value}
    return fields if len(fields) == len(pairs) else None


def _unquote(value: str) -> str:
    """The value decoded, and kept on one line."""
    return " ".join(unquote(value, errors="backslashreplace").split())

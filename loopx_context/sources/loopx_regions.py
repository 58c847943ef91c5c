"""The view of a LoopX Goal file: its prose verbatim, and each generated Todo region as a short list."""

from __future__ import annotations

from urllib.parse import unquote

from msgspec import Struct

PREFIX = "<!-- loopx:todo-region-v0 "
_STAMP = "<!-- loopx:todo-section-projection-v0 "
_METADATA = "<!-- loopx:todo "
_LABEL = "(LoopX's display of these Todos. It can lag LoopX's store.)\n"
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
_BOXES = {"[ ]": "open", "[x]": "done", "[X]": "done", "[-]": "deferred"}
_IDENTITY = {"todo_id": "id", "claimed_by": "claimed by"}
# Every other key is shown, so a key that LoopX adds later is not hidden.
_BOOKKEEPING = {
    "bound_agent",
    "completed_at",
    "completion_continuation",
    "completion_receipt_id",
    "completion_turn_key",
    "last_actor_agent_id",
    "role",
    "task_class",
    "updated_at",
}


class Damaged(Exception):
    """The markers, or a line between them, are not as LoopX writes them."""


class _Todo(Struct):
    status: str
    text: str
    fields: dict[str, str]


class Region(Struct, frozen=True):
    """Lines `start` to `end` of the file, counted from 1, with the heading and the end marker."""

    role: str
    start: int
    end: int
    source: str


def view(text: str, *, todos: bool = True) -> tuple[str, list[Region]]:
    """The text to deliver, and the regions that it leaves out. An unmarked or mixed file stays whole."""
    if PREFIX not in text:
        return text, []
    raw = text.splitlines(keepends=True)  # LoopX also ends lines at form feeds and U+2028.
    lines = [line.rstrip("\r\n") for line in raw]
    regions: list[Region] = []
    parts: list[str] = []
    copied, mixed = 0, False
    for index in _visible(lines):
        if index < copied:
            continue
        if PREFIX in lines[index]:
            raise Damaged(f"line {index + 1} has a stray or malformed region marker")
        role = _ROLES.get(lines[index][3:].strip().lower()) if lines[index].startswith("## ") else None
        if role and lines[index + 1 : index + 2] != [f"{PREFIX}role={role} begin -->"]:
            mixed = True
        elif role:
            end = _region_end(lines, index, role, regions)
            listing = _listing(lines, index + 2, end)
            parts += raw[copied:index] + ([raw[index], _LABEL, *listing] if todos else [])
            copied = end + 1
            regions.append(Region(role, index + 1, copied, "".join(raw[index:copied])))
    if not regions and any(line.startswith(PREFIX) for line in lines) and _ends_hidden(lines):
        raise Damaged("an unclosed fence or comment hides its regions")
    return (text, []) if mixed else ("".join(parts + raw[copied:]), regions)


def _region_end(lines: list[str], start: int, role: str, earlier: list[Region]) -> int:
    if any(region.role == role for region in earlier):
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


def _listing(lines: list[str], start: int, end: int) -> list[str]:
    todos: list[_Todo] = []
    for index in range(start, end):
        line = lines[index].strip()
        row = line[1:].lstrip()
        fields = _fields(line, _METADATA)
        if line.startswith(("- ", "* ")) and row[:3] in _BOXES and row[3:4] == " ":
            todos.append(_Todo(_BOXES[row[:3]], row[4:], {}))
        elif fields and todos and not fields.keys() & todos[-1].fields.keys():
            todos[-1].fields.update(fields)
        elif line and not _fields(line, _STAMP):
            raise Damaged(f"line {index + 1}, inside a Todo region, is not one that LoopX generates")
    return [line for todo in todos for line in _shown(todo)]


def _shown(todo: _Todo) -> list[str]:
    fields = dict(todo.fields)
    lines = [f"- [{fields.pop('status', todo.status)}] {todo.text}\n"]
    identity = [f"{label} {fields.pop(name)}" for name, label in _IDENTITY.items() if name in fields]
    if identity:
        lines.append(f"  {', '.join(identity)}\n")
    return lines + [f"  {name}: {value}\n" for name, value in fields.items() if name not in _BOOKKEEPING]


def _fields(line: str, opening: str) -> dict[str, str] | None:
    """The pairs in a comment that holds nothing but distinct `key=value` pairs."""
    if not (line.startswith(opening) and line.find("-->") == len(line) - 3):
        return None
    pairs = [token.partition("=") for token in line[len(opening) : -3].split()]
    fields = {name: _unquote(value) for name, _, value in pairs if name.isidentifier() and value}
    return fields if len(fields) == len(pairs) else None


def _unquote(value: str) -> str:
    """The value decoded, and kept on one line."""
    return " ".join(unquote(value, errors="backslashreplace").split())

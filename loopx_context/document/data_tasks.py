"""Where in JSON, YAML or front matter a value makes a task.

1. An object with a `status`, or a flag such as `passes` or `done`, is a task. Its neighbours that have none are open.
2. So is each entry of a mapping from names to states, such as `1-2-login: done`.
3. So is a string that opens with a box, and whatever is listed under a key such as `todo`.
4. All the parts of a cancelled task are cancelled.
5. A task's `subtasks` are not counted. Task Master closes a task and leaves them pending.
"""

from __future__ import annotations

from msgspec.structs import replace

from loopx_context.document import marks
from loopx_context.document.tasks import State, Task
from loopx_context.document.values import Scalar, label
from loopx_context.document.vocabulary import entries

_FLAGS = {"true": True, "yes": True, "false": False, "no": False}
_FLAG_NAMES = entries("done") | {"passes", "passed"}


def find(root: object) -> list[Task]:
    found: list[Task] = []
    subtasks: set[int] = set()  # The id() of each.
    # Each value with its key, its state if it names none, whether it is in a cancelled task, and the task it is in.
    waiting: list[tuple[object, str, State | None, bool, tuple[int, ...]]] = [(root, "", None, False, ())]
    while waiting:
        value, key, default, is_cancelled, outer = waiting.pop()
        own = []
        if isinstance(value, str) and (state := marks.of_sign(value) or default) and not marks.is_nothing(value):
            own = [Task(str(value), state, _line_of(value), is_inferred=not marks.of_sign(value))]
        elif isinstance(value, dict):
            # The plan's own status is often a word such as "active", which says nothing of its tasks.
            is_the_plans_own = value is root and not marks.of_status(str(value.get("status", "open")))
            task = None if is_the_plans_own else _of_object(value, key, default)
            own = [task] if task else _of_named_states(value)
            is_cancelled = is_cancelled or (task is not None and task.state == "cancelled")
            if task and not task.is_inferred and value is not root and isinstance(value.get("subtasks"), list):
                subtasks.update(map(id, value["subtasks"]))
            if id(value) in subtasks:
                own = [replace(each, is_subtask=True) for each in own]
            inner = (*outer, len(found)) if task else outer
            parts = {name: each for name, each in value.items() if isinstance(each, dict | list)}
            has_tasks = _has_statuses(list(parts.values()))
            for name, each in reversed(parts.items()):
                is_a_neighbour = has_tasks and isinstance(each, dict) and "status" in each
                waiting.append((each, name, "open" if is_a_neighbour else None, is_cancelled, inner))
        elif isinstance(value, list):
            default = marks.of_heading(key) or ("open" if _has_statuses(value) else None)
            waiting += [(each, "", default, is_cancelled, outer) for each in reversed(value)]
        own = [Task(task.text, "cancelled", task.line) for task in own] if is_cancelled else own
        found += [replace(task, place=(*outer, number)) for number, task in enumerate(own, len(found))]
    return found


def _has_statuses(values: list[object]) -> bool:
    return any(isinstance(value, dict) and _of_object(value, "", None) for value in values)


def _of_object(item: dict[str, object], key: str, default: State | None) -> Task | None:
    lines = {_of_field(name, value, item): _line_of(value) for name, value in item.items()}  # By state.
    state = marks.least_done(lines)
    if state is None:
        return Task(label(item) or key, default, is_inferred=True) if default else None
    is_taken_back = state == "done" and marks.is_a_reservation(str(item.get("notes", "")))
    return Task(label(item) or key or "status", "blocked" if is_taken_back else state, lines[state])


def _of_field(key: str, value: object, item: dict[str, object]) -> State | None:
    if isinstance(value, dict | list):
        return None
    name, text = key.lower().removeprefix("is").strip("_"), str(value)
    if name in entries("status") and not marks.is_a_code(text):
        return marks.of_status(text) or ("open" if label(item) else None)
    if name == "state":
        return marks.of_status(text)
    if name == "passes" or (name in _FLAG_NAMES and text.lower() in _FLAGS):
        return "done" if _FLAGS.get(text.lower()) else "open"
    return "blocked" if name in entries("blocked") and _FLAGS.get(text.lower()) and label(item) else None


def _of_named_states(item: dict[str, object]) -> list[Task]:
    """A mapping lists states if half of its values are. Otherwise a name needs a number, unlike `phase: review`."""
    texts = {name: value for name, value in item.items() if isinstance(value, str) and value != "optional"}
    known = {name for name, text in texts.items() if marks.is_only_a_state(text) and text.lower() not in _FLAGS}
    has_a_tick = any(marks.of_status(texts[name]) == "done" for name in known)
    lists_states = (has_a_tick or len(known) > 1) and 2 * len(known) >= len(texts)
    return [
        Task(name, marks.of_status(text) or "open", _line_of(text))
        for name, text in texts.items()
        if lists_states or (name in known and any(map(str.isdigit, name)))
    ]


def _line_of(value: object) -> int | None:
    return value.line if isinstance(value, Scalar) else None

"""The kinds of document, and their names."""

from __future__ import annotations

import re
from typing import Literal

from loopx_context.codec.replay import Holdings
from loopx_context.codex.transcript.records import is_answer
from loopx_context.errors import CaptureError, ContextError

Role = Literal["goal", "one-of-several", "plan", "spec", "design", "tasks", "supporting", "standing", "log"]

AGENDA = "agenda"
APPROVED_PLAN = "loopx:approved-plan"
ASSIGNMENTS = "loopx:assignments"  # An agent's requirements and delegations, from LoopX's store.
# These two name notices that are about no single document.
INDEX = "loopx:plans"
LEFT_OUT = "loopx:left-out"

_ROLE_WORDS: dict[Role, set[str]] = {
    "standing": {"constitution", "conventions", "principles"},
    "tasks": {"tasks", "todo", "todos"},
    "spec": {"spec", "specification", "requirements", "proposal", "prd"},
    "design": {"design", "architecture"},
    "plan": {"plan"},
}
_LOG_NAMES = {"log", "worklog", "progress", "journal", "findings"}


def role_by_name(path: str) -> Role | None:
    name = path.rpartition("/")[2].lower()
    if name.partition(".")[0] in _LOG_NAMES:
        return "log"
    words = re.split(r"[\W_]+", name)
    return next((role for role, telling in _ROLE_WORDS.items() if telling.intersection(words)), None)


def role_of_other_file(path: str) -> Role:
    """For a file that a tool's layout does not know. A test plan or a checklist does not show how far the work is."""
    name = path.rpartition("/")[2].lower()
    if re.match(r"(tasks?|todos?)(?![a-z])(?!.*(checklist|log|report|review|summary))", name):
        return "tasks"
    role = role_by_name(path)
    return role if role in ("spec", "design", "log") else "supporting"


def goal_name(path: str) -> str:
    """What captures call the Goal at `path`. Bytes of a path that are not UTF-8 are written as escapes."""
    return f"./{AGENDA}" if path == AGENDA else path.encode(errors="backslashreplace").decode()


def is_goal(name: str) -> bool:
    return name not in (AGENDA, ASSIGNMENTS) and not is_answer(name)


def choose(names: list[str], wanted: str | None) -> str:
    """`wanted`, or else the only Goal among `names`."""
    if wanted is not None and wanted in names:
        return wanted
    goals = [name for name in names if is_goal(name)] or names
    if wanted is None and len(goals) == 1:
        return goals[0]
    problem = "there are several documents" if wanted is None else f"there is no document {wanted}"
    raise ContextError("unknown_goal", problem, f"choose with --goal among {', '.join(names)}")


def held_text(holdings: Holdings, wanted: str | None, loss: str = "cold") -> tuple[str, bytes]:
    """The name and text of the document that `choose` picks from `holdings`."""
    if not holdings.documents:
        raise CaptureError(f"the input leaves the model with no complete document (reason: {loss})")
    name = choose(list(holdings.documents), wanted)
    return name, holdings.documents[name].text


def unparsable(name: str, problem: str) -> str:
    """What the user is told about a plan that the parser has a `problem` with."""
    return f"{name} cannot count as finished, because {problem}"

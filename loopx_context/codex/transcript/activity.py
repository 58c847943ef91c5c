"""What a thread's user and agent have done since some point of its transcript."""

from __future__ import annotations

from datetime import datetime
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from loopx_context.codex.transcript.lines import Scanner
from loopx_context.codex.transcript.parse import PROMPT_WORDS, Input, typed_text
from loopx_context.core.records import Activity, Command, Patch, Prompt

_WORDS = (*PROMPT_WORDS, b'"thread_goal_updated"', b'"CommandExecution"', b'"FileChange"', b'"patch_apply_end"')
# A longer stretch is one in which the gate found nothing of interest, or one from before the project had a rule.
_MAX_BYTES = 16 << 20


class _Change(Struct):
    type: str
    move_path: str | None = None


class _Goal(Struct):
    objective: str


class _Item(Struct):
    type: str
    content: list[Input] = []
    command: list[str] = []
    cwd: str = ""
    source: str = ""
    changes: dict[str, _Change] = {}


class _Event(Struct):
    type: str
    item: _Item | None = None
    started_at_ms: int | None = None
    message: str = ""
    goal: _Goal | None = None
    changes: dict[str, _Change] = {}


class _Line(Struct):
    timestamp: datetime
    payload: _Event


def since(path: str, start: int, end: int) -> list[Activity]:
    found: list[Activity] = []
    objective = None
    for line in Scanner(path, _WORDS, max(start, end - _MAX_BYTES), end):
        try:
            record = msgspec.json.decode(line, type=_Line)
        except (msgspec.DecodeError, ValueError, RecursionError):
            continue
        event, time = record.payload, record.timestamp.timestamp()
        if event.goal and event.goal.objective != objective:  # A /goal run has no prompt.
            objective = event.goal.objective
            found.append(Prompt(objective, time, is_objective=True))
        elif activity := _activity(event, time):
            found.append(activity)
    return found


def _activity(event: _Event, time: float) -> Activity | None:
    item = event.item or _Item(event.type, changes=event.changes)
    match item.type:
        case "UserMessage":
            mentions = [part.path for part in item.content if part.type == "mention"]
            return Prompt("\n".join([typed_text(item.content), *mentions]), time)
        case "user_message":
            return Prompt(event.message, time)
        case "CommandExecution" if item.command and item.source != "user_shell":
            started = event.started_at_ms / 1000 if event.started_at_ms else time
            return Command(item.command[-1], unquote(item.cwd.removeprefix("file://")), started, time)
        case "FileChange" | "patch_apply_end":
            changes = {change.move_path or path: change for path, change in item.changes.items()}
            written = tuple(path for path, change in changes.items() if change.type != "delete")
            added = tuple(path for path, change in changes.items() if change.type == "add" or change.move_path)
            return Patch(written, added, time)
    return None

"""What a thread's user and agent have done since some point of its transcript."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from loopx_context.codex.transcript.lines import Scanner
from loopx_context.codex.transcript.parse import PROMPT_WORDS, Input, typed_text
from loopx_context.core.records import Activity, Command, Patch, Prompt

_WORDS = (
    *PROMPT_WORDS,
    b'"thread_goal_updated"',
    b'"CommandExecution"',
    b'"FileChange"',
    b'"patch_apply_end"',
    b'_call"',
)
_START_DELAY = 1.0  # Codex notes a command's start only once it has been running for a moment.
# A longer stretch is one in which the gate found nothing of interest, or one from before the project had a rule.
_MAX_BYTES = 16 << 20
_MAX_RUNNING_SECONDS = 600  # An older call with no recorded end was refused or interrupted, or is a server.


class _Change(Struct):
    type: str
    move_path: str | None = None


class _Goal(Struct):
    objective: str


class _Arguments(Struct):
    cmd: str
    workdir: str | None = None


class _Item(Struct):
    type: str
    id: str = ""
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
    call_id: str = ""
    arguments: object = None
    changes: dict[str, _Change] = {}


class _Line(Struct):
    timestamp: datetime
    payload: _Event


def since(path: str, start: int, end: int, now: float) -> list[Activity]:
    """A command that is still running comes last, and counts as ending `now`."""
    found: list[Activity] = []
    running: dict[str, Command] = {}
    call_times: list[float] = []
    for line in Scanner(path, _WORDS, max(start, end - _MAX_BYTES), end):
        with suppress(msgspec.DecodeError, ValueError, RecursionError):
            record = msgspec.json.decode(line, type=_Line)
            event, time = record.payload, record.timestamp.timestamp()
            if event.type.endswith("_call"):
                call_times.append(time)
                asked = msgspec.json.decode(str(event.arguments), type=_Arguments)
                running[event.call_id] = Command(asked.cmd, asked.workdir or "", time, now)
            elif event.goal:  # A /goal run has no prompt.
                found.append(Prompt(event.goal.objective, time, is_objective=True))
            elif activity := _activity(event, time, call_times):
                running.pop(event.item.id if event.item else event.call_id, None)
                found.append(activity)
    return [*found, *(command for command in running.values() if now - command.started < _MAX_RUNNING_SECONDS)]


def _earliest_start(noted: float, call_times: list[float]) -> float:
    """No command starts before the model has asked for it."""
    asked = next((time for time in reversed(call_times) if time <= noted), 0.0)
    return max(asked, noted - _START_DELAY)


def _activity(event: _Event, time: float, call_times: list[float]) -> Activity | None:
    item = event.item or _Item(event.type, changes=event.changes)
    match item.type:
        case "UserMessage":
            mentions = [part.path for part in item.content if part.type == "mention"]
            return Prompt("\n".join([typed_text(item.content), *mentions]), time)
        case "user_message":
            return Prompt(event.message, time)
        case "CommandExecution" if item.command and item.source != "user_shell":
            started = _earliest_start(event.started_at_ms / 1000 if event.started_at_ms else time, call_times)
            return Command(item.command[-1], unquote(item.cwd.removeprefix("file://")), started, time)
        case "FileChange" | "patch_apply_end":
            changes = {change.move_path or path: change for path, change in item.changes.items()}
            written = tuple(path for path, change in changes.items() if change.type != "delete")
            added = tuple(path for path, change in changes.items() if change.type == "add" or change.move_path)
            return Patch(written, added, time)
    return None

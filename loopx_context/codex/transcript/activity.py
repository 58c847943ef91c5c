"""What a thread's user and agent have done since some point of its transcript."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from loopx_context.codex.transcript.lines import Scanner
from loopx_context.codex.transcript.parse import PROMPT_WORDS, Input, typed_text
from loopx_context.codex.transcript.records import Activity, Command, Patch, Prompt, Script

PATCH_WORDS = (b'"FileChange"', b'"patch_apply_end"')
CALL_WORDS = (b'"CommandExecution"', b'_call"', b'_call_output"')
_WORDS = (*PROMPT_WORDS, b'"thread_goal_updated"', *PATCH_WORDS, *CALL_WORDS)
UNATTENDED_PROMPT = "loopx:until-done:"  # Starts the id of a prompt that nobody typed for that turn.
_START_DELAY = 1.0  # Codex notes a command's start only once it has been running for a moment.
# A longer stretch is one in which the gate found nothing of interest, or one from before the project had a rule.
MAX_BYTES = 16 << 20
MAX_RUNNING_SECONDS = 600  # An older call with no recorded end was cut off, or is a server.
_STILL_RUNNING = ("Process running with session ID", "Script running with cell ID")
_NEVER_RAN = "blocked by PreToolUse hook"
_OUTPUT_HEAD = 200  # Codex tells how a call ended before what it printed.
_MALFORMED = (msgspec.DecodeError, ValueError, RecursionError)


class _Change(Struct):
    type: str
    move_path: str | None = None
    unified_diff: str = ""
    content: str = ""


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
    client_id: str | None = None
    changes: dict[str, _Change] = {}
    status: str | None = None


class _Event(Struct):
    type: str
    item: _Item | None = None
    started_at_ms: int | None = None
    message: str = ""
    client_id: str | None = None
    goal: _Goal | None = None
    call_id: str = ""
    arguments: object = None
    input: str | None = None
    output: object = None
    changes: dict[str, _Change] = {}
    status: str | None = None


class _Line(Struct):
    timestamp: datetime
    payload: _Event


def since(path: str, start: int, end: int, now: float) -> list[Activity]:
    """The prompts, commands and patches among `with_scripts`."""
    return [each for each in with_scripts(path, start, end, now) if not isinstance(each, Script)]


def with_scripts(
    path: str, start: int, end: int, now: float, words: tuple[bytes, ...] = _WORDS
) -> list[Activity | Script]:
    """Prompts and tool calls, from the lines that have one of `words`. Running calls come last, and end `now`."""
    found: list[Activity | Script] = []
    running: dict[str, Command | Script] = {}
    call_times: list[float] = []
    for line in Scanner(path, words, max(start, end - MAX_BYTES), end):
        with suppress(*_MALFORMED):
            record = msgspec.json.decode(line, type=_Line)
            event, time = record.payload, record.timestamp.timestamp()
            if event.type.endswith("_call"):
                call_times.append(time)
                running[event.call_id] = _call(event, time, now)
            elif event.type.endswith("_call_output") and event.call_id in running:
                head = str(event.output)[:_OUTPUT_HEAD]
                if not any(sign in head for sign in _STILL_RUNNING):
                    call = replace(running.pop(event.call_id), time=time, is_running=False)
                    found += [] if _NEVER_RAN in head else [call]
            elif event.goal:  # A /goal run has no prompt.
                found.append(Prompt(event.goal.objective, time, is_objective=True))
            elif activity := _activity(event, time, call_times):
                running.pop(event.item.id if event.item else event.call_id, None)
                found.append(activity)
    return [*found, *(call for call in running.values() if now - call.started < MAX_RUNNING_SECONDS)]


def has_run_a_call(path: str, start: int, asked_at: float, end: int) -> bool:
    """Whether a command or patch has ended after the offset `start`, which began no earlier than `asked_at`."""
    for line in Scanner(path, (*PATCH_WORDS, b'"CommandExecution"'), start, end):
        with suppress(*_MALFORMED):
            event = msgspec.json.decode(line, type=_Line).payload
            is_the_agents = event.item is not None and event.item.source != "user_shell"
            if event.type == "patch_apply_end" or (is_the_agents and (event.started_at_ms or 0) / 1000 >= asked_at):
                return True
    return False


def _call(event: _Event, time: float, now: float) -> Command | Script:
    if event.input is not None:
        return Script(event.input, time, now, is_running=True)
    asked = msgspec.json.decode(str(event.arguments), type=_Arguments)
    return Command(asked.cmd, asked.workdir or "", time, now, is_running=True)


def _earliest_start(noted: float, call_times: list[float]) -> float:
    """No command starts before the model has asked for it."""
    asked = next((time for time in reversed(call_times) if time <= noted), 0.0)
    return max(asked, noted - _START_DELAY)


def _activity(event: _Event, time: float, call_times: list[float]) -> Activity | None:
    item = event.item or _Item(event.type, changes=event.changes, status=event.status)
    match item.type:
        case "UserMessage":
            mentions = [part.path for part in item.content if part.type == "mention"]
            is_unattended = (item.client_id or "").startswith(UNATTENDED_PROMPT)
            return Prompt("\n".join([typed_text(item.content), *mentions]), time, is_unattended=is_unattended)
        case "user_message":
            return Prompt(event.message, time, is_unattended=(event.client_id or "").startswith(UNATTENDED_PROMPT))
        case "CommandExecution" if item.command and item.source != "user_shell":
            started = _earliest_start(event.started_at_ms / 1000 if event.started_at_ms else time, call_times)
            return Command(item.command[-1], _folder(item.cwd), started, time)
        case "FileChange" | "patch_apply_end":
            return _patch(item, time)
    return None


def _folder(url: str) -> str:
    if "%" in url:
        from urllib.parse import unquote  # Slow to import.

        url = unquote(url)
    return url.removeprefix("file://")


def _patch(item: _Item, time: float) -> Patch:
    changes = {change.move_path or path: change for path, change in item.changes.items()}
    return Patch(
        written=tuple(path for path, change in changes.items() if change.type != "delete"),
        added=tuple(path for path, change in changes.items() if change.type == "add" or change.move_path),
        time=time,
        diffs={path: change.unified_diff for path, change in changes.items()},
        contents={path: change.content for path, change in changes.items() if change.type == "add" and change.content},
        succeeded=item.status in (None, "completed"),
    )

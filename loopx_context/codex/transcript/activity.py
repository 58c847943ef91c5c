"""What a thread's user and agent have done since some point of its transcript, and finding that point.

Both read only a stretch of the file, and only the lines in it that have certain words.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from loopx_context.codex.transcript import schema
from loopx_context.codex.transcript.lines import Scanner
from loopx_context.codex.transcript.parse import PROMPT_WORDS, TURN_END_WORDS
from loopx_context.codex.transcript.records import Activity, Command, HookRan, Patch, Prompt, Script
from loopx_context.system import ospath

PATCH_WORDS = (b'"FileChange"', b'"patch_apply_end"')
CALL_WORDS = (b'"CommandExecution"', b'_call"', b'_call_output"', b'"task_started"', b'"task_complete"')
_WORDS = (*PROMPT_WORDS, b'"thread_goal_updated"', *PATCH_WORDS, *CALL_WORDS)
UNATTENDED_PROMPT = "loopx:until-done:"  # Starts the id of a prompt that nobody typed for that turn.
_START_DELAY = 1.0  # Codex notes a command's start only once it has been running for a moment.
# A longer stretch is one in which the gate found nothing of interest, or one from before the project had a rule.
MAX_BYTES = 16 << 20
_MAX_RUNNING_SECONDS = 600  # An older call with no recorded end was cut off, or is a server.
_STILL_RUNNING = ("Process running with session ID", "Script running with cell ID", "aborted by user")
_NEVER_RAN = "blocked by PreToolUse hook"
_OUTPUT_HEAD = 200  # Codex tells how a call ended before what it printed.
_NEAR_ENOUGH = 64 << 10
_MAX_LOOK_BACK = 64 << 20


def since(path: str, start: int, end: int, now: float) -> list[Activity]:
    """The prompts, commands and patches among `with_scripts`."""
    return [
        each
        for each in with_scripts(path, start, end, now)
        if not isinstance(each, Script | HookRan)
        if not (isinstance(each, Command) and each.is_running and now - each.started > _MAX_RUNNING_SECONDS)
    ]


def with_scripts(
    path: str, start: int, end: int, now: float, words: tuple[bytes, ...] = _WORDS
) -> list[Activity | Script | HookRan]:
    """Prompts, calls and hooks, from the lines that have one of `words`. Running calls come last, and end `now`."""
    found: list[Activity | Script | HookRan] = []
    running: dict[str, Command | Script] = {}  # By the call's id.
    commands: list[Command] = []
    call_times: list[float] = []
    ended_cells: list[Script] = []
    for text in Scanner(path, words, max(start, end - MAX_BYTES), end):
        with suppress(*schema.MALFORMED):
            line = schema.decode(text)
            time = line.time
            if line.kind.endswith("_call"):
                call_times.append(time)
                item = line.read(schema.ResponseItem)
                running[str(item.call_id)] = _call(item, time, now)
            elif line.kind.endswith("_call_output"):
                item = line.read(schema.ResponseItem)
                call_id, head = str(item.call_id), str(msgspec.json.decode(item.output))[:_OUTPUT_HEAD]
                if not any(sign in head for sign in _STILL_RUNNING):
                    found.append(HookRan(time))
                    if (call := running.pop(call_id, None)) and _NEVER_RAN not in head:
                        call = replace(call, time=time, is_running=False)
                        ended_cells += [call] if isinstance(call, Script) else []
                        found += [call] if isinstance(call, Command) else []
            elif line.kind in ("task_started", "task_complete"):
                found.append(HookRan(time))
            elif line.kind == "thread_goal_updated":  # A /goal run has no prompt.
                found.append(Prompt(line.read(schema.GoalUpdated).goal.objective, time, is_objective=True))
            elif line.kind in schema.PROMPT_KINDS:
                found.append(_prompt(line.read(schema.UserMessage), time))
            elif line.kind in schema.PATCH_KINDS:
                change = line.read(schema.FileChange)
                found.append(_patch(change, time))
                running.pop(change.id or change.call_id, None)
            elif line.kind == "CommandExecution":
                ran = line.read(schema.CommandExecution)
                if ran.command and ran.source != "user_shell":
                    started = _earliest_start(line.started or time, call_times)
                    commands.append(
                        Command(ospath.with_slashes(ran.command[-1]), ospath.of_url(ran.cwd), started, time)
                    )
                    found.append(commands[-1])
                    running.pop(ran.id, None)
    return [*found, *(_with_its_commands(cell, commands, now) for cell in ended_cells), *running.values()]


def _with_its_commands(cell: Script, commands: list[Command], now: float) -> Script:
    """The cell, still running if a command that it started may be. Codex records such a command only at its end."""
    recorded = sum(cell.started <= command.started <= cell.time for command in commands)
    return replace(cell, time=now, is_running=True) if recorded < cell.text.count("exec_command(") else cell


def has_run_a_call(path: str, start: int, asked_at: float, end: int) -> bool:
    """Whether a command or patch has ended after the offset `start`, which began no earlier than `asked_at`."""
    for text in Scanner(path, (*PATCH_WORDS, b'"CommandExecution"'), start, end):
        with suppress(*schema.MALFORMED):
            line = schema.decode(text)
            is_the_agents = line.kind == "FileChange" or (
                line.kind == "CommandExecution" and line.read(schema.CommandExecution).source != "user_shell"
            )
            if line.kind == "patch_apply_end" or (is_the_agents and (line.started or 0) >= asked_at):
                return True
    return False


def objective(path: str, end: int) -> str:
    """The latest objective that the user gave with /goal, or ""."""
    found = ""
    for text in Scanner(path, (b'"thread_goal_updated"',), 0, end):
        with suppress(*schema.MALFORMED):
            line = schema.decode(text)
            if line.kind == "thread_goal_updated":
                found = line.read(schema.GoalUpdated).goal.objective
    return found


def _call(item: schema.ResponseItem, time: float, now: float) -> Command | Script:
    if isinstance(item.input, str):
        return Script(item.input, time, now, is_running=True)
    if str(item.name).startswith("mcp__") or str(item.namespace).startswith("mcp__"):
        return Script(str(item.arguments), time, now, is_running=True)
    asked = msgspec.json.decode(str(item.arguments), type=schema.ShellArguments)
    return Command(ospath.with_slashes(asked.cmd), ospath.spelled(asked.workdir or ""), time, now, is_running=True)


def _earliest_start(noted: float, call_times: list[float]) -> float:
    """No command starts before the model has asked for it."""
    asked = next((time for time in reversed(call_times) if time <= noted), 0.0)
    return max(asked, noted - _START_DELAY)


def _prompt(message: schema.UserMessage, time: float) -> Prompt:
    mentions = [str(part.path or "") for part in message.content if part.type == "mention"]
    is_unattended = str(message.client_id).startswith(UNATTENDED_PROMPT)
    return Prompt("\n".join([message.text, *mentions]), time, is_unattended=is_unattended)


def _patch(item: schema.FileChange, time: float) -> Patch:
    changes = {ospath.spelled(change.move_path or path): change for path, change in item.changes.items()}
    return Patch(
        written=tuple(path for path, change in changes.items() if change.type != "delete"),
        added=tuple(path for path, change in changes.items() if change.type == "add" or change.move_path),
        time=time,
        diffs={path: change.unified_diff for path, change in changes.items()},
        contents={path: change.content for path, change in changes.items() if change.type == "add" and change.content},
        succeeded=item.status in (None, "completed"),
    )


# Finding the point to start from.


class Position(Struct, frozen=True):
    """Where and when a transcript has a record of some kind."""

    offset: int
    time: float
    kind: str


def _positions(path: str, words: tuple[bytes, ...], start: int, end: int) -> Iterator[Position]:
    """A start within a line does no harm: the rest of that line is no record."""
    scanner = Scanner(path, words, start, end)
    for text in scanner:
        with suppress(*schema.MALFORMED):
            line = schema.decode(text)
            yield Position(scanner.line_start, line.time, line.kind)


def offset_before(path: str, time: float, end: int) -> int:
    """An offset from which all records of `time` and later follow."""
    low, high = 0, end
    while high - low > _NEAR_ENOUGH:
        middle = (low + high) // 2
        position = next(_positions(path, (b"",), middle, high), None)
        low, high = (middle, high) if position and position.time < time else (low, middle)
    return low


def _backwards(path: str, words: tuple[bytes, ...], end: int) -> Iterator[Position]:
    """The records before `end` that have one of `words`, the latest first."""
    length, start = _NEAR_ENOUGH, end
    while start > 0 and length <= _MAX_LOOK_BACK:
        start = max(0, end - length)
        found = list(_positions(path, words, start, end))
        yield from reversed(found)
        end = found[0].offset if found else end
        length *= 4


def turn_start(path: str, time: float, end: int) -> Position | None:
    """Where the turn began that was running at `time`, if one was."""
    edges = _backwards(path, (b'"task_started"', *TURN_END_WORDS), end)
    kinds = ("task_started", "task_complete", "turn_aborted")
    latest = next((edge for edge in edges if edge.kind in kinds and edge.time <= time), None)
    return latest if latest and latest.kind == "task_started" else None


def first_call_of_latest_response(path: str, end: int) -> Position | None:
    """Codex records all calls of a response before any of their outputs."""
    first = None
    for position in _backwards(path, (b'_call"', b'_call_output"', b'"task_started"', b'"compacted"'), end):
        if position.kind.endswith("_call"):
            first = position
        elif position.kind in ("task_started", "compacted") or (first and position.kind.endswith("_call_output")):
            break
    return first

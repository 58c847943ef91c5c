"""What a transcript tells a person about its thread: its title, how its turns ended, and what they cost."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct

from loopx_context.codex.transcript import parse
from loopx_context.codex.transcript.lines import Scanner
from loopx_context.codex.transcript.records import Prompt
from loopx_context.system.files import read_file

_WORDS = (parse.COMPACTION_WORD, b'"task_started"', *parse.TURN_END_WORDS, b'"token_usage_record"')
_MALFORMED = (msgspec.DecodeError, ValueError, RecursionError)

Ending = Literal["completed", "failed", "interrupted", "unfinished"]


class TurnEnd(Struct, frozen=True):
    time: float
    ending: Ending  # An unfinished turn is still running, or Codex was killed.
    error: str | None = None


class Summary(Struct):
    first_prompt: str | None = None
    compactions: int = 0
    turns: list[TurnEnd] = []
    last_turn_began: float = 0.0
    last_work_began: float = 0.0  # The start of the latest turn that the model finished with an answer.
    input_tokens: int = 0  # As the provider counted them, with the cached ones.
    cached_input_tokens: int = 0


class _Error(Struct):
    message: str


class _Usage(Struct):
    input_tokens: int = 0
    cached_input_tokens: int = 0


class _Payload(Struct):
    type: str = ""
    error: _Error | None = None
    last_agent_message: str | None = None
    usage: _Usage | None = None


class _Line(Struct):
    timestamp: datetime
    type: str
    payload: _Payload


def of(path: str) -> Summary:
    summary = Summary()
    scanner = Scanner(path, (*_WORDS, *parse.PROMPT_WORDS))
    with suppress(OSError):
        for text in scanner:
            if summary.first_prompt is None:
                summary.first_prompt = next((r.text for r in parse.records_in(text) if isinstance(r, Prompt)), None)
                scanner.words = scanner.words if summary.first_prompt is None else _WORDS
            with suppress(*_MALFORMED):
                _take(summary, msgspec.json.decode(text, type=_Line))
    return summary


def _take(summary: Summary, line: _Line) -> None:
    time, payload = line.timestamp.timestamp(), line.payload
    if line.type == "compacted":
        summary.compactions += 1
    elif line.type == "token_usage_record" and payload.usage:
        summary.input_tokens += payload.usage.input_tokens
        summary.cached_input_tokens += payload.usage.cached_input_tokens
    elif payload.type == "task_started":
        summary.turns.append(TurnEnd(time, "unfinished"))
        summary.last_turn_began = time
    elif payload.type == "turn_aborted":
        summary.turns[-1:] = [TurnEnd(time, "interrupted")]
    elif payload.type == "task_complete":
        if payload.last_agent_message:
            summary.last_work_began = summary.last_turn_began
        summary.turns[-1:] = [
            TurnEnd(time, "failed", payload.error.message) if payload.error else TurnEnd(time, "completed")
        ]


class _Named(Struct):
    id: str
    thread_name: str


def names(codex_home: str) -> dict[str, str]:
    """By thread: the name that it was given."""
    found = {}
    with suppress(OSError):
        for line in read_file(f"{codex_home}/session_index.jsonl").splitlines():
            with suppress(*_MALFORMED):
                named = msgspec.json.decode(line, type=_Named)
                found[named.id] = named.thread_name
    return found

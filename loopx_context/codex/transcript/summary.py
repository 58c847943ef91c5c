"""What a transcript tells a person about its thread: its title, how its turns ended, and what they cost."""

from __future__ import annotations

from contextlib import suppress
from typing import Literal

import msgspec
from msgspec import Struct

from loopx_context.codex.transcript import parse, schema
from loopx_context.codex.transcript.lines import Scanner
from loopx_context.system.files import read_file

_WORDS = (parse.COMPACTION_WORD, b'"task_started"', *parse.TURN_END_WORDS, b'"token_usage_record"')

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


def of(path: str) -> Summary:
    summary = Summary()
    scanner = Scanner(path, (*_WORDS, *parse.PROMPT_WORDS))
    with suppress(OSError):
        for text in scanner:
            with suppress(*schema.MALFORMED):
                _take(summary, schema.decode(text))
            if summary.first_prompt is not None:
                scanner.words = _WORDS
    return summary


def _take(summary: Summary, line: schema.Line) -> None:
    if line.kind in schema.PROMPT_KINDS and summary.first_prompt is None:
        summary.first_prompt = line.read(schema.UserMessage).text
    elif line.kind == "compacted":
        summary.compactions += 1
    elif line.kind == "token_usage_record" and (usage := line.read(schema.TokenUsage).usage):
        summary.input_tokens += usage.input_tokens
        summary.cached_input_tokens += msgspec.convert(usage.cached_input_tokens, int)
    elif line.kind == "task_started":
        summary.turns.append(TurnEnd(line.time, "unfinished"))
        summary.last_turn_began = line.time
    elif line.kind == "turn_aborted":
        summary.turns[-1:] = [TurnEnd(line.time, "interrupted")]
    elif line.kind == "task_complete":
        end = line.read(schema.TaskComplete)
        summary.turns[-1:] = [
            TurnEnd(line.time, "failed", end.error.message) if end.error else TurnEnd(line.time, "completed")
        ]
        if end.last_agent_message:
            summary.last_work_began = summary.last_turn_began


class _Named(Struct):
    id: str
    thread_name: str


def names(codex_home: str) -> dict[str, str]:
    """By thread: the name that it was given."""
    found = {}
    with suppress(OSError):
        for line in read_file(f"{codex_home}/session_index.jsonl").splitlines():
            with suppress(*schema.MALFORMED):
                named = msgspec.json.decode(line, type=_Named)
                found[named.id] = named.thread_name
    return found

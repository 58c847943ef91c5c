"""From a line of a transcript to typed records, and the words that mark the lines worth parsing."""

from __future__ import annotations

from typing import TypeVar

import msgspec
from msgspec import Raw, Struct

from loopx_context.codec.frame import MARKER
from loopx_context.codex.hooks.protocol import NEW_CONTEXT_TOOL, PLAIN_CLOSING, PLAIN_OPENING
from loopx_context.core import records
from loopx_context.core.documents import ANSWER_PREFIX
from loopx_context.core.history import History

T = TypeVar("T")

COMPACTION_WORD = b'"compacted"'
TEXT_CHANGE_WORDS = (MARKER.encode(), COMPACTION_WORD, b'"thread_rolled_back"')
CHANGE_WORDS = (*TEXT_CHANGE_WORDS, ANSWER_PREFIX.encode())
TURN_END_WORDS = (b'"task_complete"', b'"turn_aborted"')
_TURN_START_WORDS = (b'"task_started"', b'"turn_context"')
_REVIEW_WORDS = (b'"EnteredReviewMode"', b'"entered_review_mode"')
_MODEL_OUTPUT_WORDS = (b'_call"', b'"assistant"', b'"AgentMessage"', b'"agent_message"')
# Only the second kind of record has a remote compaction's request.
_USAGE_WORDS = (b'"token_count"', b'"token_usage_record"', f'"{NEW_CONTEXT_TOOL}"'.encode())

_CUT_BY_CODEX = "Warning: truncated output"  # How Codex opens a hook's output after cutting out its middle.
_MALFORMED = (msgspec.DecodeError, ValueError, RecursionError)
_NULL = Raw(b"null")


def words_of_interest(history: History) -> tuple[bytes, ...]:
    """A line with none of these cannot change `history`."""
    words: tuple[bytes, ...] = CHANGE_WORDS + _TURN_START_WORDS
    if history.awaits_model_output:
        words += _MODEL_OUTPUT_WORDS + _REVIEW_WORDS + TURN_END_WORDS
    if history.awaits_usage:
        words += _USAGE_WORDS
    return words


class HistoryBase(Struct, frozen=True):
    """A fork or a revert continues another transcript from this offset, and holds no copy of it."""

    thread_id: str
    end_byte_offset: int


class SessionMeta(Struct, frozen=True):
    id: str
    session_id: str | None = None  # In a subagent or reviewer, the thread that it works for.
    forked_from_id: str | None = None
    history_base: HistoryBase | None = None


class _Line(Struct):
    type: str
    payload: Raw = _NULL


class _Item(Struct):
    type: str = ""
    role: str | None = None
    id: str | None = None
    name: str | None = None
    content: Raw = _NULL


class _Part(Struct):
    text: str | None = None


class _Compaction(Struct):
    replacement_history: list[_Item] | None = None


class _Typed(Struct):
    type: str


class _Completed(Struct):
    item: _Typed


class _TurnStart(Struct):
    turn_id: str = ""
    model_context_window: int | None = None


class _TurnContext(Struct):
    cwd: str


class _Tokens(Struct):
    input_tokens: int


class _Usage(Struct):
    usage: _Tokens | None = None
    last_token_usage: _Tokens | None = None


class _TokenCount(Struct):
    info: _Usage | None = None


def _as(shape: type[T], data: bytes | Raw) -> T:
    return msgspec.json.decode(data, type=shape)


def session_meta(first_line: bytes) -> SessionMeta | None:
    try:
        line = _as(_Line, first_line)
        return _as(SessionMeta, line.payload) if line.type == "session_meta" else None
    except _MALFORMED:
        return None


def records_in(line: bytes) -> list[records.Record]:
    try:
        return list(_records(_as(_Line, line)))
    except _MALFORMED:
        return [records.Damaged()] if any(word in line for word in CHANGE_WORDS) else []


def _records(line: _Line) -> list[records.Record]:
    match line.type:
        case "response_item":
            return _item(_as(_Item, line.payload))
        case "compacted":
            items = _as(_Compaction, line.payload).replacement_history or []
            found = [record for item in items for record in _item(item)]
            return [
                records.Compacted(tuple(r for r in found if isinstance(r, records.OurMessage | records.ReviewAnswer)))
            ]
        case "event_msg":
            return _event(line.payload)
        case "turn_context":
            return [records.TurnFolder(_as(_TurnContext, line.payload).cwd)]
        case "token_usage_record":
            usage = _as(_Usage, line.payload).usage
            return [records.Usage(usage.input_tokens)] if usage else []
    return []


def _item(item: _Item) -> list[records.Record]:
    if item.role == "developer":
        parts = msgspec.json.decode(item.content, type=list[_Part] | None) or []
        return [record for part in parts for record in developer_text(part.text or "")]
    if item.id and item.id.startswith(ANSWER_PREFIX):
        return [records.ReviewAnswer(item.id)]
    if item.role == "assistant":
        return [records.AssistantText()]
    if item.type.endswith("_call"):
        return [records.ModelWorked(asks_for_new_context=item.name == NEW_CONTEXT_TOOL)]
    return []


def developer_text(text: str) -> list[records.Record]:
    """What a developer message is to us. A quotation of a capture is nothing."""
    if text.startswith(MARKER):
        return [records.OurMessage(text)]
    if MARKER not in text:
        return []
    if text.startswith(_CUT_BY_CODEX):
        return [records.OurMessage(text, cut=True)]
    before, opening, rest = f"\n{text}".partition(f"\n{PLAIN_OPENING}{MARKER}")
    if opening:
        ours, _, after = rest.rpartition(f"\n{PLAIN_CLOSING}")
        return [records.ShellOutput(present=bool((before + after).strip())), records.OurMessage(MARKER + ours)]
    is_our_json_as_text = '{"hookSpecificOutput"' in text
    return [records.ShellOutput(present=True)] if is_our_json_as_text else []


def _event(payload: Raw) -> list[records.Record]:
    kind = _as(_Typed, payload).type
    if kind == "item_completed":
        kind = _as(_Completed, payload).item.type
    match kind:
        case "task_started":
            start = _as(_TurnStart, payload)
            return [records.TurnStarted(start.turn_id, start.model_context_window)]
        case "task_complete" | "turn_aborted":
            return [records.TurnEnded()]
        case "thread_rolled_back":
            return [records.RolledBack()]
        case "EnteredReviewMode" | "entered_review_mode":
            return [records.ReviewStarted()]
        case "AgentMessage" | "agent_message":
            return [records.ModelWorked()]
        case "token_count":
            info = _as(_TokenCount, payload).info
            return [records.Usage(info.last_token_usage.input_tokens)] if info and info.last_token_usage else []
    return []

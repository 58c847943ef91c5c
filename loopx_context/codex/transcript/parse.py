"""From a line of a transcript to typed records, and the words that mark the lines worth parsing."""

from datetime import datetime
from typing import TypeVar

import msgspec
from msgspec import Raw, Struct

from loopx_context.codec.frame import MARKER
from loopx_context.codex.hooks.protocol import NEW_CONTEXT_TOOL, PLAIN_CLOSING, PLAIN_OPENING
from loopx_context.codex.transcript import plan_mode, records
from loopx_context.codex.transcript.history import History
from loopx_context.codex.transcript.records import ANSWER_PREFIX

T = TypeVar("T")

COMPACTION_WORD = b'"compacted"'
TEXT_CHANGE_WORDS = (MARKER.encode(), COMPACTION_WORD, b'"thread_rolled_back"')
CHANGE_WORDS = (*TEXT_CHANGE_WORDS, ANSWER_PREFIX.encode())
TURN_END_WORDS = (b'"task_complete"', b'"turn_aborted"')
PROMPT_WORDS = (b'"UserMessage"', b'"user_message"')
# Each word costs a pass over the file. The first ends both "Plan" and "proposed_plan". The prompt that approves a
# proposal needs none, since every prompt is read while there is one.
_PLAN_MODE_WORDS = (b'lan"', plan_mode.ATTACHED.encode(), plan_mode.QUOTED.encode())
_TURN_START_WORDS = (b'"task_started"', b'"turn_context"')
_REVIEW_WORDS = (b'"EnteredReviewMode"', b'"entered_review_mode"')
MODEL_OUTPUT_WORDS = (b'_call"', b'"assistant"', b'"AgentMessage"', b'"agent_message"')
# Only the second kind of record has a remote compaction's request.
USAGE_WORDS = (b'"token_count"', b'"token_usage_record"', f'"{NEW_CONTEXT_TOOL}"'.encode())

_CUT_BY_CODEX = "Warning: truncated output"  # How Codex opens a hook's output after cutting out its middle.
_MALFORMED = (msgspec.DecodeError, ValueError, RecursionError)
_NULL = Raw(b"null")


def words_of_interest(history: History) -> tuple[bytes, ...]:
    """A line with none of these cannot change `history`."""
    words: tuple[bytes, ...] = CHANGE_WORDS + _TURN_START_WORDS + _PLAN_MODE_WORDS
    if history.plan_mode.proposal:
        words += PROMPT_WORDS
    if history.awaits_model_output:
        words += MODEL_OUTPUT_WORDS + _REVIEW_WORDS + TURN_END_WORDS
    if history.awaits_usage:
        words += USAGE_WORDS
    return words


class HistoryBase(Struct, frozen=True):
    """A fork or a revert continues another transcript from this offset, and holds no copy of it."""

    thread_id: str
    end_byte_offset: int


class SessionMeta(Struct, frozen=True):
    id: str
    session_id: str | None = None  # In a subagent or reviewer, the thread that it works for.
    timestamp: datetime | None = None
    cwd: str | None = None
    history_mode: str | None = None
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
    output: Raw = _NULL


class Input(Struct):
    """A part of a prompt."""

    type: str = ""
    text: str = ""
    path: str = ""


class _UserMessage(Struct):
    content: list[Input] = []
    message: str = ""  # In a legacy transcript.


class _Part(Struct):
    text: str | None = None


class _Compaction(Struct):
    replacement_history: list[_Item] | None = None


class _Typed(Struct):
    type: str


class _Completed(Struct):
    item: Raw


class _TurnStart(Struct):
    turn_id: str = ""
    model_context_window: int | None = None
    collaboration_mode_kind: str | None = None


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


def records_in(line: bytes, offset: int = 0) -> list[records.Record]:
    """`offset` is where the line starts in its transcript."""
    try:
        found = _records(_as(_Line, line))
        return [records.Usage(each.input_tokens, offset) if isinstance(each, records.Usage) else each for each in found]
    except _MALFORMED:
        return [records.Damaged()] if any(word in line for word in CHANGE_WORDS) else []


def _records(line: _Line) -> list[records.Record]:
    match line.type:
        case "response_item":
            return _item(_as(_Item, line.payload))
        case "compacted":
            return [_compaction(_as(_Compaction, line.payload).replacement_history or [])]
        case "event_msg":
            return _event(line.payload)
        case "turn_context":
            return [records.TurnFolder(_as(_TurnContext, line.payload).cwd)]
        case "token_usage_record":
            usage = _as(_Usage, line.payload).usage
            return [records.Usage(usage.input_tokens)] if usage else []
    return []


def _compaction(items: list[_Item]) -> records.Compacted:
    found = [record for item in items for record in _item(item)]
    ours = tuple(record for record in found if isinstance(record, records.OurMessage | records.ReviewAnswer))
    prompts = [text for item in items if item.role == "user" for text in _texts(item.content)]
    return records.Compacted(ours, tuple(prompt for prompt in prompts if prompt.startswith(plan_mode.QUOTED)))


def _texts(content: Raw) -> list[str]:
    parts = msgspec.json.decode(content, type=list[_Part] | str | None) or []
    return [parts] if isinstance(parts, str) else [part.text or "" for part in parts]


def typed_text(parts: list[Input]) -> str:
    return "".join(part.text for part in parts)


def _item(item: _Item) -> list[records.Record]:
    if item.role == "developer":
        return [record for text in _texts(item.content) for record in developer_text(text)]
    if item.type == "function_call_output" and item.name == "proposed_plan":  # Codex itself put it in a new thread.
        return [records.PlanProposed("".join(_texts(item.output)))]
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
        payload = _as(_Completed, payload).item
        kind = _as(_Typed, payload).type
    match kind:
        case "task_started":
            start = _as(_TurnStart, payload)
            return [
                records.TurnStarted(start.turn_id, start.model_context_window, start.collaboration_mode_kind == "plan")
            ]
        case "UserMessage" | "user_message":
            prompt = _as(_UserMessage, payload)
            return [records.Prompt(prompt.message or typed_text(prompt.content))]
        case "Plan":
            return [records.PlanProposed(_as(_Part, payload).text or "")]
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

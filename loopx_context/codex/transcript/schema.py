"""The form of a line in Codex's transcripts, as far as we read it.

`decode` gives any line's kind and time. Its body is checked only when a reader asks for it, by the class below that
names this kind. So a surprise in one kind of record, or in a field that is not listed, disturbs no other reader.
For the same reason a field is `Raw` or `object` where it has several forms, or only some readers of its kind need it.
"""

from datetime import datetime
from typing import TypeVar

import msgspec
from msgspec import Raw, Struct

T = TypeVar("T")

MALFORMED = (msgspec.DecodeError, ValueError, RecursionError)  # What reading a line, or any part of one, can raise.
_NULL = Raw(b"null")


class Line(Struct, frozen=True):
    outer_type: str  # Such as "response_item", "event_msg" or "compacted".
    kind: str  # The type of the innermost record, such as "function_call", "task_started" or "compacted".
    body: Raw  # That record.
    timestamp: Raw
    started_at_ms: Raw = _NULL

    def read(self, shape: type[T]) -> T:
        return msgspec.json.decode(self.body, type=shape)

    @property
    def time(self) -> float:
        return msgspec.json.decode(self.timestamp, type=datetime).timestamp()

    @property
    def started(self) -> float | None:
        """When a completed item began."""
        milliseconds = msgspec.json.decode(self.started_at_ms, type=int | None)
        return milliseconds / 1000 if milliseconds else None


class _Layer(Struct):
    """A line holds a payload, and the payload of an "item_completed" event holds an item."""

    type: str = ""
    timestamp: Raw = _NULL
    payload: Raw = _NULL
    item: Raw = _NULL
    started_at_ms: Raw = _NULL


_LAYER = msgspec.json.Decoder(_Layer)


def decode(text: bytes) -> Line:
    outer = _LAYER.decode(text)
    kind, body, started_at_ms = outer.type, outer.payload, _NULL
    if outer.type in ("response_item", "event_msg"):
        payload = _LAYER.decode(body)
        kind = payload.type
        if kind == "item_completed":
            body, started_at_ms = payload.item, payload.started_at_ms
            kind = _LAYER.decode(body).type
    if not kind and outer.type != "response_item":  # A message is also known by its role.
        raise ValueError("the record has no type")
    return Line(outer.type, kind, body, outer.timestamp, started_at_ms)


# The thread and its turns. The settings that these records state have their form in server/recorded.py, since no hook
# needs them.


class HistoryBase(Struct, frozen=True):
    """A fork or a revert continues another transcript from this offset, and holds no copy of it."""

    thread_id: str
    end_byte_offset: int


class SessionMeta(Struct, frozen=True):
    """`session_meta`, the first line."""

    id: str
    session_id: str | None = None  # In a subagent or reviewer, the thread that it works for.
    timestamp: datetime | None = None
    cwd: str | None = None
    source: object = None  # What started it, such as "cli" or "exec".
    history_mode: str | None = None
    forked_from_id: str | None = None
    history_base: HistoryBase | None = None


class TurnContext(Struct):
    """`turn_context`"""

    cwd: str


class TaskStarted(Struct):
    """`task_started`"""

    turn_id: str = ""
    model_context_window: int | None = None
    collaboration_mode_kind: str | None = None


class _Error(Struct):
    message: str


class TaskComplete(Struct):
    """`task_complete`"""

    error: _Error | None = None
    last_agent_message: str | None = None


# What the model is given, and what it says.


class Part(Struct):
    """A part of a message; or the item `Plan`, which Plan mode proposes."""

    type: object = None
    text: str | None = None
    path: object = None  # Of a mention.


_CONTENT = msgspec.json.Decoder(list[Part] | str | None)


def texts(content: Raw) -> list[str]:
    """Those of a message's content or a call's output, which is one text or a list of parts."""
    parts = _CONTENT.decode(content) or []
    return [parts] if isinstance(parts, str) else [part.text or "" for part in parts]


class ResponseItem(Struct):
    """Any `response_item`: a message, a tool call or a call's output."""

    type: str = ""
    id: object = None
    role: str | None = None
    content: Raw = _NULL
    name: object = None
    namespace: object = None
    call_id: object = None
    arguments: object = None  # A function's, as JSON in a string.
    input: object = None  # The text that any other tool is given.
    output: Raw = _NULL


class ShellArguments(Struct):
    """The `arguments` of a call that runs a command."""

    cmd: str
    workdir: str | None = None


class Compacted(Struct):
    """`compacted`"""

    replacement_history: list[ResponseItem] | None = None


# What the user and the agent did. Each has a second name and form in a legacy transcript, except for commands.

PROMPT_KINDS = ("UserMessage", "user_message")
PATCH_KINDS = ("FileChange", "patch_apply_end")


class UserMessage(Struct):
    """Either of `PROMPT_KINDS`."""

    content: list[Part] = []
    message: str = ""  # In a legacy transcript.
    client_id: object = None

    @property
    def text(self) -> str:
        return self.message or "".join(part.text or "" for part in self.content)


class _Goal(Struct):
    objective: str


class GoalUpdated(Struct):
    """`thread_goal_updated`, of Codex's own /goal."""

    goal: _Goal


class CommandExecution(Struct):
    """`CommandExecution`"""

    id: str = ""
    command: list[str] = []
    cwd: str = ""
    source: str = ""


class _Change(Struct):
    type: str
    move_path: str | None = None
    unified_diff: str = ""
    content: str = ""


class FileChange(Struct):
    """Either of `PATCH_KINDS`."""

    id: str = ""
    call_id: str = ""  # In a legacy transcript.
    changes: dict[str, _Change] = {}
    status: str | None = None


# The provider's counts.


class _Tokens(Struct):
    input_tokens: int = 0
    cached_input_tokens: object = 0


class TokenUsage(Struct):
    """`token_usage_record`"""

    usage: _Tokens | None = None


class _TokenInfo(Struct):
    last_token_usage: _Tokens | None = None


class TokenCount(Struct):
    """`token_count`"""

    info: _TokenInfo | None = None

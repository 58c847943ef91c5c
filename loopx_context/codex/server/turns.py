"""Running one turn to its end, and reading a turn's answer."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

import msgspec

from loopx_context.codex.server import events
from loopx_context.codex.server.approvals import Approver
from loopx_context.codex.server.rpc import Client, Message
from loopx_context.errors import ContextError
from loopx_context.system.deadline import Deadline

OWNER_PATIENCE = 300.0
_INTERRUPT_PATIENCE = 10.0
_TOOLS = ("commandExecution", "fileChange", "mcpToolCall", "dynamicToolCall")

Outlook = Literal["rate-limit", "transient", "permanent"]

_RATE_LIMITS = {"rateLimitExceeded", "usageLimitExceeded"}
_TRANSIENT = {"serverOverloaded", "internalServerError", "flexUnavailable", "policyCapacityUnavailable"}
_OF_THE_CONNECTION = {
    "httpConnectionFailed",
    "responseStreamConnectionFailed",
    "responseStreamDisconnected",
    "responseTooManyFailedAttempts",
}
_BROKEN_STREAM = "stream disconnected before completion"


class Turn(msgspec.Struct):
    id: str
    status: str
    items: list[events.Item] = []
    error: events.Error | None = None

    @property
    def messages(self) -> list[events.Item]:
        return [item for item in self.items if item.type == "agentMessage" and item.delivery is None]

    @property
    def answers(self) -> list[str]:
        """There is one more for each time that a Stop hook made the agent go on."""
        parts: list[list[events.Item]] = [[]]
        for item in self.items:
            if item.type == "hookPrompt":
                parts.append([])
            elif item.type in _TOOLS or (item.type == "agentMessage" and item.delivery is None):
                parts[-1].append(item)
        found = (_answer_in(part, is_whole=part is not parts[-1] or self.status == "completed") for part in parts)
        return list(filter(None, found))

    @property
    def answer(self) -> str:
        return "\n\n".join(self.answers)

    @property
    def question(self) -> str:
        contents = [item.content for item in self.items if item.type == "userMessage"]
        parts = [part for content in contents if isinstance(content, list) for part in content]
        return "\n".join(part["text"] for part in parts if isinstance(part, dict) and part.get("text"))


def _answer_in(items: list[events.Item], *, is_whole: bool) -> str:
    """The partial and final answers. Where the provider gives no phase, that is the last message."""
    messages = [item for item in items if item.type == "agentMessage"]
    answers = [item for item in messages if item.phase in ("partial_answer", "final_answer")]
    if messages and messages[-1].phase is None and not any(item.phase == "final_answer" for item in answers):
        is_a_remark_before_a_call = not is_whole and items[-1] is not messages[-1]
        if not is_a_remark_before_a_call:
            answers.append(messages[-1])
    return "\n\n".join(item.text for item in answers)


class _Started(msgspec.Struct):
    turn: Turn


class _Page(msgspec.Struct):
    data: list[Turn]


def _ignore(*_: object) -> None:
    pass


class TokenCounter:
    """Tells `add` the tokens of each request once. Codex can report a thread's usage again with nothing new."""

    def __init__(self, add: Callable[[int], None]) -> None:
        self._add = add
        self._totals: dict[str, int] = {}  # By thread.

    def take(self, used: events.TokensUsed) -> None:
        if self._totals.get(used.thread_id) != used.token_usage.total.total_tokens:
            self._totals[used.thread_id] = used.token_usage.total.total_tokens
            self._add(used.token_usage.last.total_tokens)


class Listener(msgspec.Struct, frozen=True):
    """Whoever waits for a turn. Without `approve`, every approval is declined."""

    text: Callable[[str], None] = _ignore
    note: Callable[[str], None] = _ignore
    approve: Callable[[str], bool] | None = None
    on_progress: Callable[[Turn], None] = _ignore  # Is given the turn so far, before any new text is shown.
    after_tool: Callable[[], None] = _ignore  # If it raises, the turn is interrupted.
    after_compaction: Callable[[], None] = _ignore
    tokens: TokenCounter | None = None


def recorded(client: Client, thread: str) -> list[Turn]:
    """A thread's latest turns, oldest first."""
    return client.call("thread/turns/list", _Page, threadId=thread, itemsView="full").data[::-1]


def run(client: Client, thread: str, prompt: str, listener: Listener, deadline: Deadline, **params: object) -> Turn:
    """Run a turn and return it completed, or raise Codex's reason. Any exception, such as Ctrl-C's, interrupts it."""
    parts = [{"type": "text", "text": prompt}]
    turn = client.call("turn/start", _Started, threadId=thread, input=parts, **params).turn
    follower = _Follower(client, thread, turn, listener)
    try:
        follower.follow(deadline)
        if turn.status == "inProgress":
            raise ContextError(
                "timeout", "the time ran out, so the turn was interrupted", "give a longer --timeout", thread=thread
            )
    except BaseException:
        with suppress(ContextError):  # The turn ended by itself, or the server did.
            client.call("turn/interrupt", object, threadId=thread, turnId=turn.id)
            quiet = Listener(note=listener.note, tokens=listener.tokens)
            _Follower(client, thread, turn, quiet).follow(Deadline(_INTERRUPT_PATIENCE))
        raise
    if turn.status != "completed":
        reason = f" ({turn.error.message})" if turn.error else ""
        outcome = "failed" if turn.status == "failed" else f"was {turn.status}"
        outlook = _outlook(turn.error) if turn.error else "permanent"
        needs_fixing = turn.error is not None and outlook == "permanent"
        fix = "fix what Codex reports, and run the command again" if needs_fixing else "run the command again"
        raise ContextError("turn_failed", f"the turn {outcome}{reason}", fix, thread=thread, outlook=outlook)
    return turn


class _Follower:
    """Fills in `turn` from the server's events, and passes them on to the listener."""

    def __init__(self, client: Client, thread: str, turn: Turn, listener: Listener) -> None:
        self._client, self._thread, self._turn, self._listener = client, thread, turn, listener
        address = events.Address(thread, turn.id)
        self._approvals = Approver(client, address, listener.approve, listener.note, OWNER_PATIENCE)
        self._open_items: dict[str, events.Item] = {}

    def follow(self, deadline: Deadline) -> None:
        while self._turn.status == "inProgress" and not deadline.passed:
            if message := self._client.next_event(min(1.0, deadline.left)):
                self._take(message)
            self._approvals.decline_overdue()

    def _take(self, message: Message) -> None:
        if message.id is None:
            self._observe(events.notification(message, self._thread, self._turn.id))
        else:
            self._approvals.take(message)

    def _item(self, id: str, type: str) -> events.Item:
        if id not in self._open_items:
            self._open_items[id] = events.Item(type, id)
            self._turn.items.append(self._open_items[id])
        return self._open_items[id]

    def _observe(self, notification: events.Notification | None) -> None:
        match notification:
            case events.ItemStarted(item):
                known = self._item(item.id, item.type)
                known.phase, known.delivery = item.phase, item.delivery
            case events.TextStreamed(item_id, delta):
                self._item(item_id, "agentMessage").text += delta
                self._show(delta)
            case events.ItemCompleted(item):
                self._complete(item)
            case events.FileChangeStarted(change):
                self._item(change.id, "fileChange")
                self._approvals.changed_files[change.id] = ", ".join(each.path for each in change.changes)
            case events.HookCompleted(warnings=warnings):
                for warning in warnings:
                    self._listener.note(warning)
            case events.RequestFailed(error, will_retry=True):
                self._listener.note(f"Codex is trying again: {error.message}")
                self._turn.items = [item for item in self._turn.items if item.id not in self._open_items]
                self._open_items.clear()
            case events.TurnCompleted(outcome) if outcome.id == self._turn.id:
                self._turn.status = outcome.status
                self._turn.error = outcome.error
            case events.TokensUsed(thread) if self._listener.tokens:
                if thread == self._thread or not self._client.shared:  # The user's server has other threads too.
                    self._listener.tokens.take(notification)
            case events.RequestResolved(request_id):
                self._approvals.resolved(request_id)

    def _complete(self, item: events.Item) -> None:
        known = self._item(item.id, item.type)
        del self._open_items[item.id]
        streamed, known.text, known.phase, known.delivery = known.text, item.text, item.phase, item.delivery
        if item.delivery:
            self._listener.note(f"the agent says, while it works: {item.text}")
        elif item.type == "agentMessage":
            self._show(f"{item.text.removeprefix(streamed) if item.text.startswith(streamed) else ''}\n")
        elif item.type == "contextCompaction":
            self._listener.after_compaction()
        elif item.type in _TOOLS:
            self._listener.on_progress(self._turn)  # A remark before a tool call was no answer after all.
            self._listener.after_tool()

    def _show(self, text: str) -> None:
        self._listener.on_progress(self._turn)
        self._listener.text(text)


def _outlook(error: events.Error) -> Outlook:
    """Whether a failed turn is worth another try, by Codex's own type for its error."""
    info = error.codex_error_info or "other"
    kind, details = next(iter(info.items()), ("other", None)) if isinstance(info, dict) else (info, None)
    status = details.get("httpStatusCode") if isinstance(details, dict) else None
    if kind == "other":  # Codex 0.154.0 has no type for these two.
        named = re.match(r"unexpected status (\d{3})", error.message)
        status = int(named[1]) if named else None
        kind = "httpConnectionFailed" if named or error.message.startswith(_BROKEN_STREAM) else kind
    if kind in _RATE_LIMITS or status == 429:
        return "rate-limit"
    is_the_servers_fault = status is None or status == 408 or status >= 500
    return "transient" if kind in _TRANSIENT or (kind in _OF_THE_CONNECTION and is_the_servers_fault) else "permanent"

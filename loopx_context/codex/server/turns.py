"""Running one turn to its end, and reading a turn's final answer."""

from __future__ import annotations

import time
from collections.abc import Callable

import msgspec

from loopx_context.codex.server import events
from loopx_context.codex.server.rpc import Client, Message
from loopx_context.errors import ContextError

# A shared server also puts its requests to the window where the thread is open, and they are that user's to answer.
# If nobody does, the turn would hang, so we decline after this many seconds.
OWNER_PATIENCE = 300.0
_INTERRUPT_PATIENCE = 10.0

_DECLINED: dict[str, dict[str, object]] = {
    "item/commandExecution/requestApproval": {"decision": "decline"},
    "item/fileChange/requestApproval": {"decision": "decline"},
    "item/permissions/requestApproval": {"permissions": {}},
    "mcpServer/elicitation/request": {"action": "decline"},
}


class Turn(msgspec.Struct):
    id: str
    status: str
    items: list[events.Item] = []
    error: events.Error | None = None

    @property
    def answer(self) -> str:
        """The final answers. Where the provider gives no phase, that is the turn's last message."""
        messages = [item for item in self.items if item.type == "agentMessage"]
        finals = [item for item in messages if item.phase == "final_answer"]
        if finals:
            return "\n\n".join(item.text for item in finals)
        return messages[-1].text if messages and messages[-1].phase is None else ""


class _Started(msgspec.Struct):
    turn: Turn


class _Page(msgspec.Struct):
    data: list[Turn]


def _ignore(_: str) -> None:
    pass


class Listener(msgspec.Struct, frozen=True):
    """Whoever waits for a turn. Without `approve`, every approval is declined."""

    text: Callable[[str], None] = _ignore
    note: Callable[[str], None] = _ignore
    approve: Callable[[str], bool] | None = None


def recorded(client: Client, thread: str) -> list[Turn]:
    """A thread's latest turns, oldest first."""
    return client.call("thread/turns/list", _Page, threadId=thread, itemsView="full").data[::-1]


def run(client: Client, thread: str, prompt: str, listener: Listener) -> Turn:
    """Run a turn and return it completed, or raise Codex's reason. Ctrl-C interrupts it and is raised again."""
    turn = client.call("turn/start", _Started, threadId=thread, input=[{"type": "text", "text": prompt}]).turn
    follower = _Follower(client, thread, turn, listener)
    try:
        follower.follow()
    except KeyboardInterrupt:
        try:
            client.call("turn/interrupt", object, threadId=thread, turnId=turn.id)
            follower.follow(time.monotonic() + _INTERRUPT_PATIENCE)
        except ContextError:
            pass  # The turn ended by itself, or the server did.
        raise
    if turn.status != "completed":
        reason = f" ({turn.error.message})" if turn.error else ""
        outcome = "failed" if turn.status == "failed" else f"was {turn.status}"
        raise ContextError("turn_failed", f"the turn {outcome}{reason}", "run the command again", thread=thread)
    return turn


class _LeftToOwner(msgspec.Struct, frozen=True):
    request: Message
    deadline: float


class _Follower:
    """Fills in `turn` from the server's events, passes them on to the listener, and answers the server's requests."""

    def __init__(self, client: Client, thread: str, turn: Turn, listener: Listener) -> None:
        self._client = client
        self._thread = thread
        self._turn = turn
        self._listener = listener
        self._streamed: dict[str, str] = {}  # By item: the text that the listener has had.
        self._changed_files: dict[str, str] = {}  # By item: the files that it would change.
        self._left_to_owner: dict[int | str, _LeftToOwner] = {}  # By request.

    def follow(self, deadline: float = float("inf")) -> None:
        while self._turn.status == "inProgress" and time.monotonic() < deadline:
            if message := self._client.next_event(1.0):
                self._take(message)
            self._decline_overdue()

    def _take(self, message: Message) -> None:
        if message.id is None:
            self._observe(events.notification(message, self._thread, self._turn.id))
        elif self._client.shared:
            self._left_to_owner[message.id] = _LeftToOwner(message, time.monotonic() + OWNER_PATIENCE)
            self._listener.note("Codex is waiting for an answer in the window where this thread is open")
        else:
            self._answer(message)

    def _observe(self, notification: events.Notification | None) -> None:
        match notification:
            case events.TextStreamed(item_id, delta):
                self._streamed[item_id] = self._streamed.get(item_id, "") + delta
                self._listener.text(delta)
            case events.MessageCompleted(item):
                self._turn.items.append(item)
                streamed = self._streamed.pop(item.id, "")
                rest = item.text.removeprefix(streamed) if item.text.startswith(streamed) else ""
                self._listener.text(f"{rest}\n")
            case events.FileChangeStarted(file_change):
                self._changed_files[file_change.id] = ", ".join(change.path for change in file_change.changes)
            case events.HookCompleted(warnings=warnings):
                for warning in warnings:
                    self._listener.note(warning)
            case events.RequestFailed(error, will_retry=True):
                self._listener.note(f"Codex is trying again: {error.message}")
            case events.TurnCompleted(outcome) if outcome.id == self._turn.id:
                self._turn.status = outcome.status
                self._turn.error = outcome.error
            case events.RequestResolved(request_id):
                self._left_to_owner.pop(request_id, None)

    def _answer(self, request: Message) -> None:
        approval = events.approval(request)
        if approval is None:
            self._decline(request)
            return
        question = self._question(approval)
        if self._listener.approve is None or not self._listener.approve(question):
            self._decline(request, question)
        elif isinstance(approval, events.PermissionsApproval):
            self._client.answer(request, {"permissions": approval.permissions})
        else:
            self._client.answer(request, {"decision": "accept"})

    def _question(self, approval: events.Approval) -> str:
        match approval:
            case events.CommandApproval(command, network_context):
                action = f"run {command or network_context}"
            case events.FileChangeApproval(item_id):
                action = f"change {self._changed_files.get(item_id, 'files')}"
            case events.PermissionsApproval(permissions):
                action = f"get the permissions {msgspec.json.encode(permissions).decode()}"
        return f"{action} ({approval.reason})" if approval.reason else action

    def _decline_overdue(self) -> None:
        for request_id, left in list(self._left_to_owner.items()):
            if time.monotonic() > left.deadline:
                self._decline(left.request)
                del self._left_to_owner[request_id]

    def _decline(self, request: Message, question: str | None = None) -> None:
        self._client.answer(request, _DECLINED.get(request.method or ""))
        self._listener.note(f"declined Codex's request to {question}" if question else f"declined {request.method}")

"""Running one turn to its end, and reading a turn's final answer."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import msgspec

from loopx_context.codex.server.rpc import Client, Message, typed
from loopx_context.errors import ContextError

# In a shared server the thread's owner answers requests. If nobody does, the turn must not hang.
OWNER_PATIENCE = 300.0
_INTERRUPT_PATIENCE = 10.0

_DECLINED: dict[str, dict[str, Any]] = {
    "item/commandExecution/requestApproval": {"decision": "decline"},
    "item/fileChange/requestApproval": {"decision": "decline"},
    "item/permissions/requestApproval": {"permissions": {}},
    "mcpServer/elicitation/request": {"action": "decline"},
}


class Item(msgspec.Struct):
    type: str
    id: str = ""
    text: str = ""
    phase: str | None = None


class _Error(msgspec.Struct):
    message: str


class Turn(msgspec.Struct):
    id: str
    status: str
    items: list[Item] = []
    error: _Error | None = None

    @property
    def answer(self) -> str:
        """The final answers. Where the provider gives no phase, that is the turn's last message."""
        messages = [item for item in self.items if item.type == "agentMessage"]
        finals = [item for item in messages if item.phase == "final_answer"]
        return "\n\n".join(item.text for item in finals or [item for item in messages[-1:] if item.phase is None])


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
        reason = f": {turn.error.message}" if turn.error else ""
        outcome = "failed" if turn.status == "failed" else f"was {turn.status}"
        raise ContextError("turn_failed", f"the turn {outcome}{reason}", thread=thread)
    return turn


class _Follower:
    def __init__(self, client: Client, thread: str, turn: Turn, listener: Listener) -> None:
        self._client, self._thread, self._turn, self._listener = client, thread, turn, listener
        self._streamed: dict[str, str] = {}
        self._changes: dict[str, str] = {}  # By item: the files that it would change.
        self._left_to_owner: dict[object, tuple[float, Message]] = {}

    def follow(self, deadline: float = float("inf")) -> None:
        while self._turn.status == "inProgress" and time.monotonic() < deadline:
            message = self._client.next_event(1.0)
            params = message.params if message and isinstance(message.params, dict) else {}
            if message and message.id is not None:
                self._request(message, params)
            elif message and message.method == "serverRequest/resolved":
                self._left_to_owner.pop(params.get("requestId"), None)
            elif message and params.get("threadId") == self._thread:
                self._notification(message.method, params)
            for key, (since, request) in list(self._left_to_owner.items()):
                if time.monotonic() - since > OWNER_PATIENCE:
                    self._decline(request)
                    del self._left_to_owner[key]

    def _notification(self, method: str | None, params: dict[str, Any]) -> None:
        if params.get("turnId") not in (None, self._turn.id):
            return
        if method == "item/agentMessage/delta":
            self._streamed[params["itemId"]] = self._streamed.get(params["itemId"], "") + params["delta"]
            self._listener.text(params["delta"])
        elif method == "item/started" and params["item"].get("type") == "fileChange":
            self._changes[params["item"]["id"]] = ", ".join(change["path"] for change in params["item"]["changes"])
        elif method == "item/completed" and params["item"].get("type") == "agentMessage":
            item = typed(params["item"], Item, "message")
            self._turn.items.append(item)
            streamed = self._streamed.pop(item.id, "")
            self._listener.text((item.text[len(streamed) :] if item.text.startswith(streamed) else "") + "\n")
        elif method == "hook/completed":
            for entry in params["run"].get("entries", []):
                if entry.get("kind") == "warning":
                    self._listener.note(entry["text"])
        elif method == "error" and params.get("willRetry"):
            self._listener.note(f"Codex is trying again: {params['error'].get('message')}")
        elif method == "turn/completed" and params["turn"]["id"] == self._turn.id:
            ended = typed({**params["turn"], "items": []}, Turn, "turn")
            self._turn.status, self._turn.error = ended.status, ended.error

    def _request(self, request: Message, params: dict[str, Any]) -> None:
        if self._client.shared:
            self._left_to_owner[request.id] = (time.monotonic(), request)
            self._listener.note("Codex is waiting for an answer in the window where this thread is open")
            return
        question = self._question(request.method, params)
        if question and self._listener.approve and self._listener.approve(question):
            granted = {"permissions": params["permissions"]} if "permissions" in params else {"decision": "accept"}
            self._client.answer(request, granted)
        else:
            self._decline(request, question)

    def _question(self, method: str | None, params: dict[str, Any]) -> str | None:
        reason = f" ({params['reason']})" if params.get("reason") else ""
        if method == "item/commandExecution/requestApproval":
            return f"run {params.get('command') or params.get('networkApprovalContext')}{reason}"
        if method == "item/fileChange/requestApproval":
            return f"change {self._changes.get(params['itemId'], 'files')}{reason}"
        if method == "item/permissions/requestApproval":
            return f"get the permissions {msgspec.json.encode(params['permissions']).decode()}{reason}"
        return None

    def _decline(self, request: Message, question: str | None = None) -> None:
        self._client.answer(request, _DECLINED.get(request.method or ""))
        self._listener.note(f"declined Codex's request to {question}" if question else f"declined {request.method}")

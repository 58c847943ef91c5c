"""The notifications and requests that the app-server sends during a turn, as far as we use them."""

from __future__ import annotations

import msgspec

from loopx_context.codex.server.rpc import Message, typed


class Item(msgspec.Struct):
    type: str
    id: str = ""
    text: str = ""
    phase: str | None = None
    delivery: str | None = None  # "async" in a note or question that the agent sends while it goes on.
    content: object = None  # A user's message has its text in these parts.


class Error(msgspec.Struct, rename="camel"):
    message: str
    codex_error_info: str | dict[str, object] | None = None  # A type; or {TYPE: {"httpStatusCode": N}}.


class Address(msgspec.Struct, rename="camel"):
    """What a notification is about. A shared server also sends those of other threads and turns."""

    thread_id: str | None = None
    turn_id: str | None = None


class TextStreamed(msgspec.Struct, rename="camel"):
    item_id: str
    delta: str


class ItemStarted(msgspec.Struct):
    item: Item


class ItemCompleted(msgspec.Struct):
    item: Item


class _Change(msgspec.Struct):
    path: str


class _FileChange(msgspec.Struct):
    id: str
    changes: list[_Change]


class FileChangeStarted(msgspec.Struct):
    item: _FileChange


class _HookOutput(msgspec.Struct):
    kind: str
    text: str


class _HookRun(msgspec.Struct):
    entries: list[_HookOutput] = []


class HookCompleted(msgspec.Struct):
    run: _HookRun

    @property
    def warnings(self) -> list[str]:
        return [entry.text for entry in self.run.entries if entry.kind == "warning"]


class RequestFailed(msgspec.Struct, rename="camel"):
    """A request to the model."""

    error: Error
    will_retry: bool = False


class _Outcome(msgspec.Struct):
    id: str
    status: str
    error: Error | None = None


class TurnCompleted(msgspec.Struct):
    turn: _Outcome


class _Tokens(msgspec.Struct, rename="camel"):
    total_tokens: int


class _Usage(msgspec.Struct):
    last: _Tokens  # Of the latest request.
    total: _Tokens  # Of the whole thread.


class TokensUsed(msgspec.Struct, rename="camel"):
    thread_id: str
    token_usage: _Usage


class RequestResolved(msgspec.Struct, rename="camel"):
    """Another client has answered one of the server's requests."""

    request_id: int | str


Notification = (
    TextStreamed
    | ItemStarted
    | ItemCompleted
    | FileChangeStarted
    | HookCompleted
    | RequestFailed
    | TurnCompleted
    | RequestResolved
    | TokensUsed
)


class CommandApproval(msgspec.Struct, rename="camel"):
    command: str | None = None
    network_approval_context: object = None
    reason: str | None = None
    cwd: str | None = None
    additional_permissions: object = None


class FileChangeApproval(msgspec.Struct, rename="camel"):
    item_id: str
    reason: str | None = None
    grant_root: str | None = None


class PermissionsApproval(msgspec.Struct):
    permissions: object  # Granted by sending it back as it came.
    reason: str | None = None
    cwd: str | None = None


Approval = CommandApproval | FileChangeApproval | PermissionsApproval

_NOTIFICATIONS: dict[str, type[Notification]] = {
    "item/agentMessage/delta": TextStreamed,
    "item/started": ItemStarted,
    "item/completed": ItemCompleted,
    "hook/completed": HookCompleted,
    "error": RequestFailed,
    "turn/completed": TurnCompleted,
    "serverRequest/resolved": RequestResolved,
    "thread/tokenUsage/updated": TokensUsed,
}
_APPROVALS: dict[str, type[Approval]] = {
    "item/commandExecution/requestApproval": CommandApproval,
    "item/fileChange/requestApproval": FileChangeApproval,
    "item/permissions/requestApproval": PermissionsApproval,
}


def notification(message: Message, thread: str, turn: str) -> Notification | None:
    """None for one that we do not use, or that is about another thread or turn."""
    method = message.method or ""
    what = f"notification {method}"
    shape = _NOTIFICATIONS.get(method)
    if shape is ItemStarted and typed(message.params, ItemStarted, what).item.type == "fileChange":
        shape = FileChangeStarted
    if shape is None:
        return None
    if shape not in (RequestResolved, TokensUsed):  # Subagents use tokens too.
        address = typed(message.params, Address, what)
        if address.thread_id != thread or address.turn_id not in (None, turn):
            return None
    return typed(message.params, shape, what)


def approval(request: Message) -> Approval | None:
    """None for a request of another kind."""
    shape = _APPROVALS.get(request.method or "")
    return typed(request.params, shape, f"request {request.method}") if shape else None

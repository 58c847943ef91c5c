"""Answering what the server asks during our turn, and nothing else."""

from __future__ import annotations

import time
from collections.abc import Callable

import msgspec

from loopx_context.codex.server import events, thread_api
from loopx_context.codex.server.rpc import Client, Message, typed
from loopx_context.errors import ContextError
from loopx_context.system.deadline import Deadline

_DECLINED: dict[str, dict[str, object]] = {
    "item/commandExecution/requestApproval": {"decision": "decline"},
    "item/fileChange/requestApproval": {"decision": "decline"},
    "item/permissions/requestApproval": {"permissions": {}},
    "mcpServer/elicitation/request": {"action": "decline"},
}


class Approver:
    """A shared server also puts its requests to the window where the thread is open, and they are that user's.

    If nobody answers, the turn would hang, so we decline after `patience` seconds.
    """

    def __init__(
        self,
        client: Client,
        address: events.Address,
        approve: Callable[[str], bool] | None,
        note: Callable[[str], None],
        patience: float,
    ) -> None:
        self._client, self._address, self._patience = client, address, patience
        self._approve, self._note = approve, note
        self._started = time.time()
        self._left_to_owner: dict[int | str, tuple[Message, Deadline]] = {}  # By request.
        self.changed_files: dict[str, str] = {}  # By item: the files that it would change.

    def take(self, request: Message) -> None:
        if request.id is None or (self._client.shared and not self._is_of_our_turn(request)):
            return
        if not self._client.has_a_window:
            self._answer(request)
        else:
            self._left_to_owner[request.id] = request, Deadline(self._patience)
            self._note("Codex is waiting for an answer in the window where this thread is open")

    def resolved(self, request_id: int | str) -> None:
        self._left_to_owner.pop(request_id, None)

    def decline_overdue(self) -> None:
        for request_id, (request, deadline) in list(self._left_to_owner.items()):
            if deadline.passed:
                self._decline(request)
                del self._left_to_owner[request_id]

    def _is_of_our_turn(self, request: Message) -> bool:
        """Or of a subagent that our turn has started. A shared server sends us those of every thread's subagents."""
        address = typed(request.params or {}, events.Address, f"request {request.method}")
        if address.thread_id == self._address.thread_id:
            return address.turn_id in (None, self._address.turn_id)
        thread = address.thread_id
        try:
            while thread and thread != self._address.thread_id:
                found = thread_api.read(self._client, thread)
                thread = found.parent_thread_id if found.created_at >= int(self._started) else None
        except ContextError:
            return False
        return thread is not None

    def _answer(self, request: Message) -> None:
        approval = events.approval(request)
        if approval is None:
            self._decline(request)
            return
        question = self._question(approval)
        if self._approve is None or not self._approve(question):
            self._decline(request, question)
        elif isinstance(approval, events.PermissionsApproval):
            self._client.answer(request, {"permissions": approval.permissions})
        else:
            self._client.answer(request, {"decision": "accept"})

    def _question(self, approval: events.Approval) -> str:
        match approval:
            case events.CommandApproval():
                parts = [
                    approval.command and f"run {approval.command}",
                    approval.network_approval_context and f"reaching {_as_text(approval.network_approval_context)}",
                    approval.cwd and f"in {approval.cwd}",
                    approval.additional_permissions
                    and f"with the permissions {_as_text(approval.additional_permissions)}",
                ]
            case events.FileChangeApproval():
                files = self.changed_files.get(approval.item_id, "files")
                parts = [f"change {files}", approval.grant_root and f"and to write anywhere in {approval.grant_root}"]
            case events.PermissionsApproval():
                parts = [f"get the permissions {_as_text(approval.permissions)}", approval.cwd and f"in {approval.cwd}"]
        return " ".join(str(part) for part in [*parts, approval.reason and f"({approval.reason})"] if part)

    def _decline(self, request: Message, question: str | None = None) -> None:
        self._client.answer(request, _DECLINED.get(request.method or ""))
        self._note(f"declined Codex's request to {question}" if question else f"declined {request.method}")


def _as_text(value: object) -> str:
    return msgspec.json.encode(value).decode()

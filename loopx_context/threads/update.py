"""Injecting what a thread lacks, and confirming it in the transcript."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import cast

from msgspec import UNSET

from loopx_context.codec import frame
from loopx_context.codex.server import thread_api
from loopx_context.codex.server.rpc import Refused
from loopx_context.codex.server.thread_api import Injected, Thread
from loopx_context.codex.transcript import evidence
from loopx_context.codex.transcript.evidence import Evidence
from loopx_context.delivery import documents
from loopx_context.delivery.memory import MemoryFile
from loopx_context.delivery.plan import Plan, room
from loopx_context.errors import ContextError
from loopx_context.goals.receipts import receipt
from loopx_context.state import State
from loopx_context.store import journal
from loopx_context.store.binding import Answer
from loopx_context.threads.reports import CaptureKind, SentAnswer, SentCapture, SentNotice
from loopx_context.threads.session import Handle, Session

_CONFIRM_PATIENCE = 5.0


class UnknownOutcome(ContextError):
    def __init__(self, thread: str, reason: str, command: str = "loopx-context deliver") -> None:
        problem = f"whether the injection into thread {thread} arrived is unknown ({reason}), so no turn was run"
        super().__init__("unknown_injection", problem, f"go on with `{command}`", command=command)
        self.reason = reason


def read_evidence(state: State, thread: Thread) -> Evidence:
    try:
        seen = evidence.read(state, thread.transcript, MemoryFile(state, thread.transcript).load().lost_at)
    except FileNotFoundError:
        seen = Evidence()  # Codex creates the file with the first item.
    seen.lineage = seen.lineage or [thread.id]
    return seen


class Update:
    """What a thread lacks, out of the project's documents and `answers`."""

    def __init__(
        self, session: Session, handle: Handle, answers: Sequence[Answer] = (), owners: Sequence[str] = ()
    ) -> None:
        self._session = session
        self._handle = handle
        self._wanted_answers = answers
        self._prepare(owners)
        if self.items and handle.client.shared:
            handle.wait_until_idle()
            self._prepare(owners)  # Both the thread and the Goal may have changed during that turn.

    def _prepare(self, owners: Sequence[str]) -> None:
        session = self._session
        seen = read_evidence(session.state, self._handle.thread)
        seen.owners += owners
        self._sources = documents.gather(session.state, session.project, seen)
        for source in self._sources:
            if source.error:
                raise source.error
        self._space = room(seen.window or session.config_at(self._handle.thread.cwd).model_context_window, seen.ceiling)
        self.plan, self.answers = self._missing(seen)

    def _missing(self, seen: Evidence) -> tuple[Plan, list[Answer]]:
        plan = Plan(self._session.state, self._sources, seen.holdings, self._space, retry_cut=True)
        return plan, [a for a in self._wanted_answers if a.id not in seen.answers_read | seen.answers_unread]

    @property
    def items(self) -> list[Injected]:
        captures = [thread_api.developer_message(frame.join(self.plan.captures))] if self.plan.captures else []
        return captures + [thread_api.final_answer(answer.id, answer.text) for answer in self.answers]

    def send(self) -> None:
        session, thread = self._session, self._handle.thread
        if items := self.items:
            try:
                thread_api.inject(self._handle.client, thread.id, items)
            except Refused:
                raise
            except ContextError as error:
                raise UnknownOutcome(thread.id, error.problem) from None
            self._confirm()
        root = session.project.root
        journal.record(
            session.state, self.plan, root=root, thread=thread.id, transcript=thread.transcript, carrier="deliver"
        )
        for warning in self.plan.warnings:
            session.warn(warning)

    def _confirm(self) -> None:
        deadline = time.monotonic() + _CONFIRM_PATIENCE
        while True:
            plan, answers = self._missing(read_evidence(self._session.state, self._handle.thread))
            if not plan.captures and not answers:
                return
            if time.monotonic() > deadline:
                raise UnknownOutcome(self._handle.thread.id, "its transcript does not show it")
            time.sleep(0.05)

    def sent_captures(self) -> list[SentCapture]:
        receipts = {source.name: receipt(source) for source in self._sources if source.saved}
        return [
            SentCapture(
                goal=step.name,
                kind=cast(CaptureKind, step.kind),
                reason=step.reason,
                revision=step.revision,
                bytes=step.size,
                receipt=receipts.get(step.name, UNSET),
            )
            for step in self.plan.steps
            if step.kind != "notice"
        ]

    def sent_notices(self) -> list[SentNotice]:
        return [SentNotice(step.name, step.reason, step.size) for step in self.plan.steps if step.kind == "notice"]

    def sent_answers(self) -> list[SentAnswer]:
        return [SentAnswer(answer.id, len(answer.text.encode())) for answer in self.answers]

"""`deliver` as a carrier: injecting what a thread lacks, and confirming it in the transcript."""

from __future__ import annotations

import time
from collections.abc import Sequence

from msgspec import UNSET
from msgspec.structs import replace

from loopx_context.codec import frame
from loopx_context.codex import thread_files
from loopx_context.codex.server import thread_api
from loopx_context.codex.server.rpc import Refused
from loopx_context.codex.server.thread_api import Injected, Thread
from loopx_context.codex.server.turns import Turn
from loopx_context.codex.thread_files import MemoryFile
from loopx_context.codex.thread_state import Call, ThreadState
from loopx_context.codex.transcript import stored
from loopx_context.codex.transcript.history import History
from loopx_context.codex.transcript.records import Prompt
from loopx_context.codex.transcript.replay import Transcripts
from loopx_context.delivery import commit
from loopx_context.delivery.decide import decide
from loopx_context.delivery.gather import gather
from loopx_context.errors import ContextError
from loopx_context.plans import projects
from loopx_context.plans.binding import Answer
from loopx_context.plans.thread_plans import binding_file
from loopx_context.store.state import State
from loopx_context.threads.reports import SentAnswer, SentCapture, SentNotice, provenance
from loopx_context.threads.session import Handle, Session

_CONFIRM_PATIENCE = 5.0


class UnknownOutcome(ContextError):
    def __init__(self, thread: str, reason: str, command: str) -> None:
        problem = f"it is not known whether thread {thread} received what was sent to it ({reason}), so no turn was run"
        super().__init__("unknown_injection", problem, f"go on with `{command}`", command=command)
        self.reason = reason


def read_thread(state: State, thread: Thread, transcripts: Transcripts | None = None) -> ThreadState:
    known = ThreadState(
        lineage=(thread.id,), memory=MemoryFile(state, thread.transcript).load(), transcript=thread.transcript
    )
    if not stored.find(thread.transcript):  # Codex creates the file with the first item.
        return replace(known, history=History())
    with stored.unpacked(thread.transcript) as path:
        found = thread_files.with_transcript(
            replace(known, transcript=path), transcripts or thread_files.transcripts(state)
        )
    if found.history is None:
        raise ContextError("system", f"the transcript {thread.transcript} cannot be read", "check its permissions")
    return replace(found, transcript=thread.transcript)


class Update:
    """What a thread lacks, out of the project's documents and `answers`."""

    def __init__(
        self,
        session: Session,
        handle: Handle,
        answers: Sequence[Answer] = (),
        owners: Sequence[str] = (),
        prompt: str | None = None,
        *,
        in_our_turn: bool = False,
    ) -> None:
        """`owners` is the lineage of the thread that a reviewer works for. `prompt` is that of the turn to come."""
        activity = None if prompt is None else Prompt(prompt, time.time())
        binding = binding_file(session.project.root, session.plan)
        self._call = Call("deliver", activity=activity, plan=session.plan, binding=binding)
        self._transcripts = thread_files.transcripts(session.state)
        self._session = session
        self._handle = handle
        self._wanted_answers = answers
        self._in_our_turn = in_our_turn
        self._prepare(owners)
        if self.items and handle.client.shared and not in_our_turn:
            handle.wait_until_idle()
            self._prepare(owners)  # Both the thread and the Goal may have changed during that turn.

    def _prepare(self, owners: Sequence[str]) -> None:
        session, cwd = self._session, self._handle.thread.cwd
        thread = read_thread(session.state, self._handle.thread, self._transcripts)
        thread = replace(thread, owners=(*thread.owners, *owners))
        # The server knows the config with all its layers.
        window = None if thread.known_history.window else session.config_at(cwd).model_context_window
        folder = session.directory(cwd)
        project = projects.find(session.state, folder)  # It may be another worktree's.
        call = replace(self._call, window=window)
        self._situation = gather(session.state, project, call, thread, folder, transcripts=self._transcripts)
        if not self._in_our_turn:
            self._situation.require_goals(but_not=session.terms.put_away)
        self._decision = decide(self._situation)
        self._answers = self._answers_missing(thread.known_history)

    def _answers_missing(self, history: History) -> list[Answer]:
        arrived = history.answers_read | history.answers_unread
        return [answer for answer in self._wanted_answers if answer.id not in arrived]

    @property
    def plans(self) -> list[str]:
        return list(self._situation.plans.choice.plans)

    @property
    def items(self) -> list[Injected]:
        captures = (
            [thread_api.developer_message(frame.join(self._decision.captures))] if self._decision.captures else []
        )
        return captures + [thread_api.final_answer(answer.id, answer.text) for answer in self._answers]

    def send(self) -> None:
        session, thread = self._session, self._handle.thread
        if not commit.apply(session.state, self._decision.writes_before).is_complete and self.plans:
            problem = f"the plan of thread {thread.id} cannot be stored in {session.state.home}"
            raise ContextError("system", problem, "make that folder writable, and run this again")
        if items := self.items:
            try:
                thread_api.inject(self._handle.client, thread.id, items)
            except Refused:
                raise
            except ContextError as error:
                raise UnknownOutcome(thread.id, error.problem, session.deliver_command()) from None
            if not self._in_our_turn:  # Codex then stores it only before its next request.
                self._confirm()
        news = commit.after_sending(session.state, self._situation, self._decision)
        for warning in (*self._decision.warnings, *news):
            session.warn(warning)

    def _confirm(self) -> None:
        deadline = time.monotonic() + _CONFIRM_PATIENCE
        while True:
            thread = read_thread(self._session.state, self._handle.thread, self._transcripts)
            still_needed = decide(
                replace(self._situation, thread=replace(thread, memory=self._situation.thread.memory))
            ).captures
            if not still_needed and not self._answers_missing(thread.known_history):
                return
            if time.monotonic() > deadline:
                raise UnknownOutcome(
                    self._handle.thread.id, "its transcript does not show it", self._session.deliver_command()
                )
            time.sleep(0.05)

    def sent_captures(self) -> list[SentCapture]:
        receipts = {
            entry.name: provenance(entry)
            for entry in self._situation.entries
            if entry.file and entry.saved and not entry.file.tag
        }
        return [
            SentCapture(
                goal=step.name,
                kind=step.kind,
                reason=step.reason,
                revision=step.revision,
                bytes=step.size,
                receipt=receipts.get(step.name, UNSET),
            )
            for step in self._decision.steps
            if step.kind != "notice"
        ]

    def sent_notices(self) -> list[SentNotice]:
        return [SentNotice(step.name, step.reason, step.size) for step in self._decision.steps if step.kind == "notice"]

    def sent_answers(self) -> list[SentAnswer]:
        return [SentAnswer(answer.id, len(answer.text.encode())) for answer in self._answers]


def run_turn(session: Session, handle: Handle, prompt: str, owners: Sequence[str] = (), **options: object) -> Turn:
    """As `Session.run_turn`. Where no hook can restore the Goal after a compaction, this does."""

    def restore() -> None:
        answers = [answer for answer in session.binding.answers if answer.injected_into == handle.thread.id]
        if session.lacks_hooks:
            Update(session, handle, answers, owners, in_our_turn=True).send()

    return session.run_turn(handle, prompt, after_compaction=restore, **options)

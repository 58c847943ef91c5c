"""The hook as a carrier: one call that the gate could not answer."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from msgspec.structs import replace

from loopx_context import gate
from loopx_context.codec import frame
from loopx_context.codex.hooks import protocol, shell
from loopx_context.codex.hooks.protocol import Event
from loopx_context.codex.memory import Memory
from loopx_context.codex.transcript.replay import Scan
from loopx_context.delivery import commit, receipts, strangers, wording
from loopx_context.delivery.decide import after_failure, decide, trusted_transcript
from loopx_context.delivery.situation import Decision, Situation, Unread
from loopx_context.delivery.subject import Subject
from loopx_context.delivery.survey import Survey, Surveyor
from loopx_context.errors import ContextError, printable
from loopx_context.plans import invitations, projects
from loopx_context.plans.audience import Thread
from loopx_context.plans.registry import Project
from loopx_context.store import cache, journal, told
from loopx_context.store import receipts as receipt_files
from loopx_context.store.state import State
from loopx_context.store.thread_memory import MemoryFile
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader

CALL_SECONDS = 17.0  # Codex ends a hook after 20.
_LOCK_PATIENCE = 5.0

Emit = Callable[[bytes], None]


def serve(state: State, stdin: bytes, emit: Emit) -> None:
    """`emit` prints a reply. Nothing is remembered as sent before it returns."""
    if event := protocol.parse(stdin):
        _HookCall(state, event, emit).serve()


class _HookCall:
    def __init__(self, state: State, event: Event, emit: Emit) -> None:
        self._state, self._event, self._emit = state, event, emit
        self._call = replace(event.call, activity=event.activity(time.time()))
        self._deadline = Deadline(CALL_SECONDS)
        self._file = MemoryFile(state, event.transcript_path, event.session_id, event.agent_id)
        self._surveyor = Surveyor(state, self._deadline, on_progress=partial(cache.keep_scan, state))
        self._has_replied = False

    def serve(self) -> None:
        try:
            # A thread that holds a Goal must hear that it is gone, so only a stranger is turned away.
            if not self._file.exists() and self._turns_away_a_stranger():
                return
            with self._taking_turns():
                self._serve_thread(self._file.load(self._surveyor.reader))
        except ImportError:
            raise
        except Exception as error:
            if self._has_replied or self._call.occasion in ("compaction", "guard", "stop"):
                raise
            reason = str(error) if isinstance(error, ContextError) else f"{error!r}: run `loopx-context doctor`"
            memory = self._file.load(Reader())
            self._reply(after_failure(self._call, memory, reason), memory)

    def _stated_folder(self) -> str:
        """In a tool's hook, `cwd` is that one call's folder. The hook itself runs in the thread's."""
        return os.getcwd() if self._call.is_about_a_tool else os.path.abspath(self._event.cwd or ".")

    def _turns_away_a_stranger(self) -> bool:
        state, reader, folder = self._state, Reader(), self._stated_folder()
        project = projects.find(state, folder, reader)
        if project.has_documents or strangers.has_a_claim(state, project, self._event, self._call, self._deadline):
            return False
        if news := self._invitations(project, reader):
            self._reply_with(protocol.reply(self._event.name, "", wording.system_message(news)))
        elif os.path.exists(state.path(gate.REGISTRY)) and self._call.occasion != "compaction":
            receipt_files.save(state, gate.folder_key(folder), receipts.for_unregistered(folder, project), reader)
        return True

    def _invitations(self, project: Project, reader: Reader) -> list[str]:
        """Those that the user has not had yet. They count as told from here on."""
        if self._call.occasion == "compaction":
            return []
        state, origin = self._state, project.origin
        pending = invitations.pending(state, reader, project).items()
        untold = {about: fault for about, fault in pending if not told.was_told(state, reader, origin, about)}
        return [
            printable(str(fault.as_error())) + "." for about, fault in untold.items() if told.note(state, origin, about)
        ]

    @contextmanager
    def _taking_turns(self) -> Iterator[None]:
        """The hooks of parallel tools run at once. But a stuck one, or a lock that fails, is not worth a stuck turn."""
        try:
            lock = self._file.lock()
        except OSError:
            yield
            return
        with lock:
            with suppress(OSError):
                lock.acquire(_LOCK_PATIENCE)
            yield

    def _serve_thread(self, memory: Memory) -> None:
        if self._call.occasion == "compaction":  # Also during a pause, for when delivery resumes.
            self._note_compaction(memory)
            return
        folder = self._thread_folder(memory)
        project = projects.find(self._state, folder, self._surveyor.reader)
        if project.paused or {self._event.session_id, self._event.agent_id}.intersection(project.paused_threads):
            situation = Situation(self._call, time.time(), (), Unread(), memory, folder, paused=True)
            self._remember(decide(situation), memory)
            self._leave_receipt(situation, None)
        else:
            self._deliver(project, folder, memory)

    def _note_compaction(self, memory: Memory) -> None:
        subject = self._subject(memory)
        noted = decide(Situation(self._call, time.time(), (), subject.evidence, memory)).memory
        is_saved = self._file.save(noted)
        if noted.lost_at != memory.lost_at and not is_saved:
            self._reply_with(protocol.reply(self._event.name, "", wording.system_message([wording.LOSS_NOT_NOTED])))
        if subject.scan:
            cache.keep_scan(self._state, subject.scan)

    def _subject(self, memory: Memory) -> Subject:
        event = self._event
        thread = Thread((event.thread,), (event.session_id or "",), self._call.subagent)
        return self._surveyor.subject(thread, event.transcript_path, memory)

    def _thread_folder(self, memory: Memory) -> str:
        stated = self._stated_folder()
        if not self._call.is_about_a_tool:
            return stated
        if memory.folder and self._surveyor.reader.resolve(memory.folder) == stated:
            return memory.folder
        # Either the thread has moved with no prompt, or a start-up file has taken the shell elsewhere.
        scan = self._subject(memory).scan
        return (scan.history.folder if scan else None) or memory.folder or stated

    def _deliver(self, project: Project, folder: str, memory: Memory) -> None:
        survey = self._surveyor.survey(project, self._call, self._subject(memory), folder)
        situation, scan = survey.situation, survey.subject.scan
        if not trusted_transcript(situation) or self._call.occasion == "guard":
            situation = replace(situation, can_remember=self._file.is_writable())
        decision = decide(situation)
        if decision.captures and self._shell_talks(scan):
            situation = replace(situation, shell_talks=True)
            decision = decide(situation)
        reader = self._surveyor.reader
        is_kept = commit.keep_choice(self._state, reader, survey)
        news = [*(survey.plans.news if is_kept else ()), *self._invitations(project, reader)]
        # Nobody is shown a subagent's warnings.
        news += commit.keep_chronicles(
            self._state, survey, can_warn=not survey.subject.thread.is_helper and not self._call.subagent
        )
        self._reply(decision, memory, news, as_plain_text=situation.shell_talks)

        commit.keep_survey(self._state, survey)
        if decision.captures or not memory.served:
            commit.log_delivery(self._state, survey, decision, self._event.transcript_path, self._event.name)
        has_news = (
            news
            or any(each.chronicle != each.stored for each in survey.watched)
            or survey.catalog.has_news
            or survey.plans.is_news
            or decision.memory != memory
        )
        if decision.is_silent and is_kept and not has_news:
            self._leave_receipt(situation, survey)

    def _shell_talks(self, scan: Scan | None) -> bool:
        # The transcript may be out of date. Only a plain reply corrects that, and a tool's hook cannot give one.
        by_transcript = scan is not None and scan.history.shell_talks and not self._call.is_about_a_tool
        return by_transcript or shell.interference(self._deadline.sparing(2)) is not None

    def _reply(
        self, decision: Decision, memory: Memory, news: Sequence[str] = (), *, as_plain_text: bool = False
    ) -> None:
        context, warnings = frame.join(decision.captures), decision.warnings
        starts = self._call.occasion in ("start", "recovery")
        if warnings and not context and not starts and not self._file.is_writable():
            warnings = ()  # Unremembered, they would be repeated at every call.
        if as_plain_text:
            self._reply_with(protocol.plain_reply(context))
            warnings += (wording.SHELL_TALKS,) if context else ()
        else:
            message = wording.system_message([*news, *warnings])
            self._reply_with(protocol.reply(self._event.name, context, message, decision.denial))
        self._remember(decision, memory)
        folder = decision.memory.folder or self._stated_folder()
        for warning in warnings:
            entry = journal.Entry(journal.FORMAT, time.time(), self._event.thread, cwd=folder, problem=warning)
            journal.append(self._state, entry)

    def _reply_with(self, reply: bytes) -> None:
        self._has_replied = True
        self._emit(reply)

    def _remember(self, decision: Decision, earlier: Memory) -> None:
        if decision.memory != earlier:
            self._file.save(decision.memory)

    def _leave_receipt(self, situation: Situation, survey: Survey | None) -> None:
        reader = self._surveyor.reader
        if receipt := receipts.for_thread(self._event, situation, survey, reader):
            receipt_files.save(self._state, self._file.key, receipt, reader)

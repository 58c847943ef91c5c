"""Serving one hook call."""

from __future__ import annotations

import os
import time

from loopx_context.codec import frame
from loopx_context.codec.replay import Holdings
from loopx_context.codex.hooks import protocol
from loopx_context.codex.hooks.protocol import COMPACTED, PROMPT, SESSION_START, TOOL, Event
from loopx_context.codex.transcript import evidence
from loopx_context.codex.transcript.evidence import Evidence
from loopx_context.delivery import documents
from loopx_context.delivery.memory import LEASE_SECONDS, MAX_TRIES_PER_TURN, MemoryFile
from loopx_context.delivery.plan import Plan, room
from loopx_context.state import State
from loopx_context.store.registry import Project

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_LOCK_PATIENCE = 5.0
# A thread that compacts in a loop keeps only documents too small to be the cause.
_LOOPING_WINDOW = 6000


class HookCall:
    """`emit` prints a reply. Nothing is remembered as sent before it returns."""

    def __init__(self, state: State, event: Event, emit: Callable[[bytes], None]) -> None:
        self._state, self._event, self._emit = state, event, emit
        self._file = MemoryFile(state, event.transcript, event.session, event.agent)

    def serve(self, project: Project) -> None:
        try:
            lock = self._state.lock(f"cache/{self._file.name}.lock")
        except OSError:
            self._serve(project)
            return
        with lock:
            lock.acquire(_LOCK_PATIENCE)  # Parallel tools take turns. A stuck one is not worth a stuck turn.
            self._serve(project)

    def _serve(self, project: Project) -> None:
        event = self._event
        self._memory = self._file.load()
        seen, trusted = self._read_transcript()
        if event.name == COMPACTED:
            self._memory.note_compaction(may_loop=not trusted and not event.manual)
            if not (seen.fresh and seen.compacted_at == seen.changes):
                self._distrust_transcript()
            self._file.save(self._memory)
            return
        seen.lineage, seen.owners = seen.lineage or [event.thread], seen.owners or [event.session]
        if {event.session, seen.lineage[0]} & set(project.paused_threads):
            return
        plan = self._plan_by_evidence(project, seen) if trusted else self._plan_by_memory(project, seen)
        if plan is None:
            self._file.save(self._memory)
            return
        self.reply(frame.join(plan.captures), plan.warnings)
        if not trusted:
            for capture in plan.captures:
                seen.holdings.accept(capture)
            self._memory.sent = seen.holdings.to_plain()
        is_new, self._memory.known = not self._memory.known, True
        self._file.save(self._memory)
        if plan.captures or is_new:
            from loopx_context.store import journal

            thread, transcript = seen.lineage[0], event.transcript
            journal.record(
                self._state, plan, root=project.root, thread=thread, transcript=transcript, carrier=event.name
            )

    def _read_transcript(self) -> tuple[Evidence, bool]:
        """The evidence, and whether it can be trusted. Codex carries on when it cannot write its transcript."""
        event, lost_at = self._event, self._memory.lost_at
        try:
            seen = evidence.read(self._state, event.transcript, lost_at) if event.transcript else None
        except OSError:
            seen = None
        if seen is None:
            return Evidence(), False
        if (event.turn and event.turn not in seen.turns) or (event.after_compaction and not seen.fresh):
            self._distrust_transcript()
            return seen, False
        return seen, not lost_at or seen.offset > lost_at

    def _distrust_transcript(self) -> None:
        if os.path.isfile(self._event.transcript):
            self._memory.lost_at = os.path.getsize(self._event.transcript)

    def _plan_by_evidence(self, project: Project, seen: Evidence) -> Plan | None:
        event, memory = self._event, self._memory
        memory.sent = None
        sources = documents.gather(self._state, project, seen, subagent=bool(event.agent))
        sources += documents.lost_answers(self._state, project, seen)

        def plan(holdings: Holdings, *, deltas: bool = True) -> Plan:
            # A new session may have repaired hooks; after a compaction they are the same ones.
            retry = event.name == SESSION_START and not event.after_compaction
            space = room(seen.window, seen.ceiling)
            return Plan(self._state, sources, holdings, space, deltas=deltas, retry_cut=retry, withdraw=not event.agent)

        wanted = plan(seen.holdings)
        if event.name != TOOL or not wanted.captures:
            return wanted
        scope, text = f"{event.turn} {seen.changes}", " ".join(capture.seal for capture in wanted.captures)
        in_flight, tries = memory.in_flight(scope, event.transcript), memory.tries(scope, text)
        if in_flight == text or tries >= MAX_TRIES_PER_TURN:
            return None
        memory.lease = (scope, text, time.time(), seen.offset, tries + 1)
        # Another delta is on its way to the same base, so ours would arrive without one.
        return plan(seen.holdings, deltas=False) if in_flight else wanted

    def _plan_by_memory(self, project: Project, seen: Evidence) -> Plan | None:
        event, memory = self._event, self._memory
        memory.prompts += event.name == PROMPT
        # Memory that cannot be written now may have missed a compaction.
        writable = self._file.save(memory, force=True)
        if not writable and event.name == TOOL:
            return None
        # Start hooks queue up, and then follow each other with no request between them.
        follows_start = event.after_compaction and abs(time.time() - memory.started_at) < LEASE_SECONDS
        if writable and memory.sent and (follows_start or not event.starts):
            seen.holdings = Holdings.from_plain(memory.sent)
        else:
            seen.holdings = Holdings()
            seen.holdings.lose("compacted" if event.after_compaction or memory.compactions else "cold")
        memory.started_at = time.time() if event.starts else 0.0
        sources = documents.gather(self._state, project, seen, subagent=bool(event.agent))
        if event.transcript and sources:
            problem = "This thread's transcript is unreadable or behind, so delivery cannot be confirmed."
            sources[0].report("unconfirmed", f"{problem} If in doubt, run: {self._state.command('read')}")
        space = room(seen.window or protocol.configured_window(), _LOOPING_WINDOW if memory.looping else None)
        return Plan(self._state, sources, seen.holdings, space, deltas=False, withdraw=not event.agent)

    def fail(self, problem: str) -> None:
        self._memory = self._file.load()
        if self._event.name != COMPACTED:
            self.reply("", [problem])
            self._file.save(self._memory)

    def reply(self, context: str, warnings: list[str]) -> None:
        """Print `context`, and each warning that is new to this thread."""
        new = [warning for warning in warnings if warning not in self._memory.warned]
        self._memory.warned = set(warnings)
        if new and not (context or self._event.starts or self._file.save(self._memory)):
            new = []  # Unremembered, it would be repeated at every call.
        self._emit(protocol.reply(self._event.name, context, f"loopx-context: {' '.join(new)}" if new else ""))
        if new:
            from loopx_context.store import journal

            for problem in new:
                journal.append(self._state, thread=self._event.thread, cwd=self._event.cwd, problem=problem)

"""Everything that the decision needs, read for hooks, `deliver`, `status` and `doctor` alike. It writes nothing."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.codex.home import configured_window
from loopx_context.codex.transcript.replay import OutOfTime, Scan, Transcripts, Watcher, model_was_asked_since
from loopx_context.core import audience
from loopx_context.core.audience import Offer, Thread
from loopx_context.core.decide import trusted_transcript
from loopx_context.core.history import History
from loopx_context.core.memory import Memory
from loopx_context.core.situation import Call, Ephemeral, Evidence, Replayed, Situation, Unread
from loopx_context.core.sources import Fault, LastGood, Source, Unreadable
from loopx_context.deadline import Deadline
from loopx_context.inputs import Reader
from loopx_context.sources import agenda, catalog, reviews
from loopx_context.sources.catalog import Catalog
from loopx_context.state import State
from loopx_context.store import cache, snapshots
from loopx_context.store.registry import Project

if TYPE_CHECKING:
    from loopx_context.work.agenda import Contents

_SECONDS_FOR_SOURCES = 6.0  # A long transcript must leave this much of the deadline.


class Subject(Struct, frozen=True):
    """A thread as we find it."""

    thread: Thread
    evidence: Evidence
    memory: Memory = Memory()
    scan: Scan | None = None

    @property
    def history(self) -> History:
        """An empty one where no transcript was read."""
        return self.evidence.history if isinstance(self.evidence, Replayed) else History()


class Survey(Struct, frozen=True):
    situation: Situation
    project: Project
    subject: Subject
    catalog: Catalog
    offers: list[Offer]  # Those that are for this thread.

    def require_goals(self) -> None:
        """Raise if a Goal that the user registered cannot be read. A command does that where a hook only warns."""
        for offer in self.offers:
            if offer.blocker:
                raise offer.blocker.as_error()


class Surveyor:
    """Reads each project once, for however many threads."""

    def __init__(
        self, state: State, deadline: Deadline | None = None, on_progress: Callable[[Scan], None] | None = None
    ) -> None:
        self.reader = Reader()
        self._state = state
        self._deadline = deadline or Deadline()
        self._transcripts = Transcripts(
            self._deadline.sparing(_SECONDS_FOR_SOURCES), partial(cache.scan, state), on_progress
        )
        self._catalogs: dict[Project, Catalog] = {}
        self._ledgers: dict[Project, Contents | Fault | None] = {}

    def subject(
        self, thread: Thread, transcript: str | None, memory: Memory, watcher: Watcher | None = None
    ) -> Subject:
        """`thread` is what the caller knows of it. Its transcript may tell more."""
        if not transcript:
            return Subject(thread, Ephemeral(), memory)
        size = 0
        try:
            size = os.path.getsize(transcript) if os.path.isfile(transcript) else 0
            scan = self._transcripts.replay(transcript, memory.lost_at, watcher)
            lease = memory.lease
            is_leased = lease is not None and lease.is_live(time.time())
            was_asked = bool(lease and is_leased and model_was_asked_since(transcript, lease.offset))
        except (OSError, OutOfTime):
            return Subject(thread, Unread(size), memory)
        thread = replace(thread, lineage=scan.lineage or thread.lineage, owners=scan.owners or thread.owners)
        return Subject(
            thread, Replayed(scan.latest_history, scan.offset, max(size, scan.offset), was_asked), memory, scan
        )

    def catalog(self, project: Project) -> Catalog:
        if project not in self._catalogs:
            self._catalogs[project] = catalog.read(self._state, self.reader, project, self._deadline)
        return self._catalogs[project]

    def ledger(self, project: Project) -> Contents | Fault | None:
        if project not in self._ledgers:
            self._ledgers[project] = agenda.read(self.reader, project, self._deadline)
        return self._ledgers[project]

    def survey(self, project: Project, call: Call, subject: Subject, folder: str | None = None) -> Survey:
        project_catalog = self.catalog(project)
        thread, program = subject.thread, self._state.command()
        binding = reviews.read(self._state, self.reader, project.root)
        if binding:
            thread = replace(thread, owners=thread.owners + reviews.reviewed_lineage(binding, thread))
        offers = audience.offers_for(thread, project_catalog.offers, project_catalog.loopx_choice)
        sources = list(audience.sources_of(offers))
        if ledger := self.ledger(project):
            sources.append(agenda.source(ledger, program, thread.lineage))

        if isinstance(subject.evidence, Replayed):
            sources = [self._no_older_than_held(source, subject.history) for source in sources]

        situation = Situation(
            call, time.time(), tuple(sources), subject.evidence, subject.memory, folder, program=program
        )
        if thread.subagent:
            kept_back = frozenset(offer.source.name for offer in project_catalog.offers if not offer.for_subagents)
            situation = replace(situation, not_for_subagents=kept_back)
        trusted = trusted_transcript(situation)
        if trusted and binding and call.occasion not in ("deliver", "inspection"):  # `deliver` injects answers itself.
            situation = replace(situation, sources=(*sources, *reviews.lost_answers(binding, thread, trusted.history)))
        if not (trusted and trusted.history.window):
            situation = replace(situation, configured_window=configured_window(self.reader))
        return Survey(situation, project, subject, project_catalog, offers)

    def survey_new_thread(self, project: Project, thread: Thread | None = None) -> Survey:
        """What a thread that holds nothing would get."""
        return self.survey(project, Call("inspection"), Subject(thread or Thread(), Replayed(History())))

    def _no_older_than_held(self, source: Source, history: History) -> Source:
        """A text that the thread got while we could keep no copy may be newer than the last good one."""
        held = history.holdings.documents.get(source.name)
        if not isinstance(source, LastGood) or held is None or held.text == source.document.text:
            return source
        if snapshots.exists(self._state, self.reader, held.revision):
            return source
        return Unreadable(source.name, source.fault, may_be_stopped=source.may_be_stopped)

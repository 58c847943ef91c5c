"""Everything that the decision needs, read for hooks, `deliver`, `status` and `doctor` alike. It writes nothing."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.changes import watches
from loopx_context.changes.chronicle import Watch
from loopx_context.changes.watches import Watched
from loopx_context.codex.home import configured_window, has_our_hook, has_our_mcp_server
from loopx_context.codex.hooks.protocol import STOP
from loopx_context.codex.memory import Memory
from loopx_context.codex.transcript.history import History
from loopx_context.codex.transcript.replay import OutOfTime, Scan, Transcripts, Watcher, model_was_asked_since
from loopx_context.delivery import agenda, reviews, wording
from loopx_context.delivery.decide import trusted_transcript
from loopx_context.delivery.situation import Call, Ephemeral, Planning, Replayed, Response, Situation, Unread
from loopx_context.delivery.subject import Subject
from loopx_context.plans import approved, audience, catalog, thread_plans
from loopx_context.plans.audience import Offer, Thread
from loopx_context.plans.catalog import Catalog
from loopx_context.plans.registry import Project
from loopx_context.plans.selection import Selection
from loopx_context.plans.sources import Fault, LastGood, Source, Unreadable
from loopx_context.plans.thread_plans import ThreadPlans
from loopx_context.store import cache, snapshots
from loopx_context.store.state import State
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader

if TYPE_CHECKING:
    from loopx_context.store.binding import Binding
    from loopx_context.work.agenda import Contents

_SECONDS_FOR_SOURCES = 6.0  # A long transcript must leave this much of the deadline.


class Survey(Struct, frozen=True):
    situation: Situation
    project: Project
    subject: Subject
    catalog: Catalog
    offers: list[Offer]  # Those that are for this thread.
    plans: ThreadPlans
    binding: Binding | None
    watched: list[Watched]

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
        self._catalogs: dict[tuple[Project, Selection], Catalog] = {}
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
        evidence = Replayed(scan.latest_history, scan.offset, max(size, scan.offset), was_asked)
        read_owner = partial(self._transcripts.of_owner, scan) if thread.is_helper and scan.owners else None
        return Subject(thread, evidence, memory, scan, read_owner=read_owner)

    def _catalog(self, project: Project, selection: Selection) -> Catalog:
        key = project, Selection(selection.parts, selection.copies)
        if key not in self._catalogs:
            self._catalogs[key] = catalog.read(self._state, self.reader, project, self._deadline, selection)
        return self._catalogs[key]

    def ledger(self, project: Project) -> Contents | Fault | None:
        if project not in self._ledgers:
            self._ledgers[project] = agenda.read(self.reader, project, self._deadline)
        return self._ledgers[project]

    def survey(self, project: Project, call: Call, subject: Subject, folder: str | None = None) -> Survey:
        """With no `folder`, the thread is in every scope. With no thread either, it gets every Goal that was added."""
        plans = thread_plans.find(self._state, self.reader, project, call, subject, folder, self._deadline)
        wanted = plans.project
        if folder or subject.thread.lineage:
            goals = tuple(goal for goal in wanted.goals if goal.when == "always" or goal.path in plans.choice.plans)
            wanted = replace(wanted, goals=goals)
        project_catalog = self._catalog(wanted, plans.selection)
        thread, program = subject.thread, self._state.command()
        binding = reviews.read(self._state, self.reader, project.root, plans.choice)
        if binding:
            thread = replace(thread, owners=thread.owners + reviews.reviewed_lineage(binding, thread))
        offers = audience.offers_for(thread, project_catalog.offers, project_catalog.loopx_choice)
        sources = [self._for_subject(source, subject) for source in audience.sources_of(offers)]
        if plans.choice.approved and not plans.approved_in_context:
            sources.append(approved.source(self.reader, plans.choice.approved))
        if ledger := self.ledger(project):
            with_tools = project.mcp and has_our_mcp_server(self.reader)
            sources.append(agenda.source(ledger, program, thread.lineage, with_tools=with_tools))

        watchman = watches.Watchman(self._state, self.reader, project, subject, call.activity, self._deadline)
        watched = watchman.watch(project_catalog.readings)
        situation = Situation(
            call=replace(call, activity=None),
            now=time.time(),
            sources=tuple(sources),
            evidence=subject.evidence,
            memory=subject.memory,
            folder=folder,
            program=program,
            planning=_planning(plans.selection, sources),
            watches=_by_document(watched, plans.selection),
            thread=next(iter(thread.lineage), ""),
            has_stop_hook=isinstance(subject.evidence, Ephemeral) and has_our_hook(self.reader, STOP),
        )
        if thread.subagent:
            kept_back = frozenset(offer.source.name for offer in project_catalog.offers if not offer.for_subagents)
            situation = replace(situation, not_for_subagents=kept_back)
        trusted = trusted_transcript(situation)
        if trusted and binding and not call.is_command:  # `deliver` injects answers itself.
            situation = replace(situation, sources=(*sources, *reviews.lost_answers(binding, thread, trusted.history)))
        if trusted and subject.scan and call.occasion == "guard":
            situation = replace(situation, response=_latest_response(subject.scan))
        if not (trusted and trusted.history.window):
            situation = replace(situation, configured_window=configured_window(self.reader))
        return Survey(situation, project, subject, project_catalog, offers, plans, binding, watched)

    def overview(
        self, project: Project, thread: str | None = None, *, plan: str | None = None, folder: str | None = None
    ) -> Survey:
        """What a thread would get if it held nothing; but with the last good text of a Goal that cannot be read."""
        subject = Subject(Thread((thread,) if thread else ()), Replayed(History()), is_overview=True)
        return self.survey(project, Call("inspection", plan=plan), subject, folder)

    def _for_subject(self, source: Source, subject: Subject) -> Source:
        """A last good text serves only a thread that has held that Goal, and no newer text of it."""
        if not isinstance(source, LastGood) or subject.is_overview:
            return source
        held = subject.history.holdings.documents.get(source.name)
        # A text that the thread got while we could keep no copy may be newer than the last good one.
        differs = held is not None and held.text != source.document.text
        may_be_newer = held is not None and differs and not snapshots.exists(self._state, self.reader, held.revision)
        if source.name in subject.ever_held and not may_be_newer:
            return source
        return Unreadable(source.name, source.fault, may_be_stopped=source.may_be_stopped)


def _by_document(watched: list[Watched], selection: Selection) -> dict[str, Watch]:
    """Where one file has several plans, each is a document of its own."""
    by_path = {each.file.path: each.watch for each in watched}
    tagged = {part.name: by_path[part.file.path] for part in selection.parts if part.tag and part.file.path in by_path}
    return {each.name: each.watch for each in watched} | tagged


def _latest_response(scan: Scan) -> Response | None:
    from loopx_context.codex.transcript import activity  # Slow to import.

    first = activity.first_call_of_latest_response(scan.path, scan.offset)
    if first is None:
        return None
    return Response(first.offset, activity.has_run_a_call(scan.path, first.offset, first.time, scan.offset))


def _planning(selection: Selection, sources: list[Source]) -> Planning:
    """A plan that seemed gone is retired only if it is still gone after the wait for saves that were under way."""
    present = {source.name for source in sources}
    retired = [wording.retired(plan) for plan, names in selection.gone if not present.intersection(names)]
    return replace(selection.planning, problems=(*selection.planning.problems, *retired))

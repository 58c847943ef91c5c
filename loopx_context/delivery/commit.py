"""The writes that follow a survey and a delivery. None of them can fail the delivery."""

from __future__ import annotations

from contextlib import suppress

from loopx_context.changes.chronicle import Chronicle
from loopx_context.changes.watches import Watched
from loopx_context.delivery.situation import Decision
from loopx_context.delivery.survey import Survey
from loopx_context.plans.catalog import Catalog
from loopx_context.plans.documents import AGENDA
from loopx_context.plans.registry import Project
from loopx_context.plans.sources import document_of
from loopx_context.store import (
    accepted,
    cache,
    choices,
    chronicles,
    journal,
    last_good,
    loopx_goals,
    prune,
    roster,
    snapshots,
)
from loopx_context.store.state import State
from loopx_context.system.reader import Reader

_LEDGER_COPY_SECONDS = 1.0


def keep_sources(state: State, project: Project, catalog: Catalog) -> None:
    """Store what the project's files have said."""
    for reading in catalog.readings:
        if reading.new_good_text is not None:
            last_good.save(state, reading.file.root, reading.file.path, reading.new_good_text)
            if document := document_of(reading.source):
                snapshots.save(state, document.text)
        if reading.lost_text:
            snapshots.save(state, reading.lost_text)
    for goal, listing in catalog.loopx_listings.items():
        if goal.loopx and listing.is_news:
            loopx_goals.save(state, goal.loopx, listing.goals)
    for goal, paths in catalog.first_accepted.items():
        with suppress(OSError):
            accepted.save(state, project, goal, paths)
    if catalog.unreadable_is_news:
        cache.keep_unreadable_goals(state, project.root, catalog.unreadable)


def keep_choice(state: State, reader: Reader, survey: Survey) -> bool:
    """Tells whether the thread's choice is stored now, as far as it needs to be."""
    plans = survey.plans
    if not plans.is_news and (plans.record == plans.stored or not plans.record.offset):
        return True
    return choices.replace(state, reader, survey.subject.thread.lineage[0], plans.stored, plans.record)


def keep_chronicles(state: State, survey: Survey, *, can_warn: bool) -> list[str]:
    """Gives the warnings that are now this caller's to show. Each comes once, whichever thread is first."""
    warnings = []
    for watched in survey.watched:
        chronicle = watched.chronicle
        untold = [change for change in chronicle.unapproved if not change.is_told]
        due = list(chronicle.untold_accidents) if can_warn else []
        if can_warn and (untold or due):
            from loopx_context.changes import (
                approval,
                change_wording,  # Few calls need these.
            )

            due += [change_wording.warning(watched.name, untold)] if untold else []
            chronicle = approval.told(chronicle)
        if keep_chronicle(state, watched, chronicle):
            warnings += due
    return warnings


def keep_chronicle(state: State, watched: Watched, chronicle: Chronicle) -> bool:
    """Tells whether `chronicle` is stored now, in place of the one that the survey found."""
    if chronicle == watched.stored:
        return True
    for text in watched.texts.values():
        snapshots.save(state, text)
    approved_text = None
    if not watched.stored or watched.stored.approved != chronicle.approved:
        approved_text = watched.texts.get(chronicle.approved) or snapshots.find(state, chronicle.approved)
    return chronicles.replace(state, watched.file.root, watched.stored, chronicle, approved_text)


def keep_survey(state: State, survey: Survey) -> None:
    keep_sources(state, survey.project, survey.catalog)
    if any(source.name == AGENDA and document_of(source) for source in survey.situation.sources):
        from loopx_context.work import copies  # Slow to import, and most projects have no ledger.

        copies.refresh(state, survey.project.root, _LEDGER_COPY_SECONDS)
    if survey.subject.scan:
        roster.add(state, survey.project.origin, survey.subject.scan.path, survey.subject.thread.lineage[0])
        cache.keep_scan(state, survey.subject.scan)


def log_delivery(state: State, survey: Survey, decision: Decision, transcript: str | None, carrier: str) -> None:
    """Log what was sent, and keep for `read` each text that it names."""
    sent = tuple(
        journal.Sent(step.name, step.kind, step.reason, step.revision, step.size, step.capture.seal)
        for step in decision.steps
        if step.capture
    )
    thread, now = survey.subject.thread.lineage[0], survey.situation.now
    entry = journal.Entry(journal.FORMAT, now, thread, survey.project.root, transcript or "", carrier, sent)
    journal.append(state, entry)
    mentioned = {capture.name for capture in decision.captures}
    for source in survey.situation.sources:
        if source.name in mentioned and (document := document_of(source)):
            snapshots.save(state, document.text)
    prune.now_and_then(state)

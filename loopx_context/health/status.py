"""`status`: a project's Goals, and how its recent threads stand with them."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from loopx_context.core.decide import decide
from loopx_context.core.situation import Call, Replayed, Standing
from loopx_context.delivery.subject import Subject
from loopx_context.delivery.survey import Surveyor
from loopx_context.goals import changes, reports
from loopx_context.goals.reports import DocumentReport, RuleReport
from loopx_context.health.audit import audit
from loopx_context.sources import projects
from loopx_context.state import State
from loopx_context.store import journal
from loopx_context.store.journal import Entry
from loopx_context.store.registry import Project


class HeldReport(Struct, frozen=True):
    goal: str
    holds: Literal["current", "last-good", "stale", "none", "unknown"]
    revision: str | None
    reason: str  # Why the text is withheld; else that of its last delivery, or of its loss.
    withheld: bool = False


class ThreadReport(Struct, frozen=True):
    thread: str
    time: float
    paused: bool
    working: bool
    goals: list[HeldReport]
    deliveries: int
    bytes_sent: int
    bytes_saved: int
    checkout: str
    plans: list[str]
    approved_plan: bool  # It has one from Plan mode.


class StatusReport(Struct, frozen=True):
    project: str
    paused: bool
    goals: list[DocumentReport]
    threads: list[ThreadReport]
    rules: list[RuleReport]


def status(state: State, project: Project, limit: int) -> StatusReport:
    by_thread: dict[str, list[Entry]] = {}  # The most recently served comes last.
    for entry in journal.of_checkouts(state, projects.roots(project)):
        by_thread[entry.thread] = by_thread.pop(entry.thread, [])
        by_thread[entry.thread].append(entry)
    surveyor = Surveyor(state)
    overview = surveyor.overview(project)
    goals = reports.of_survey(state, overview)
    for watched in changes.with_unapproved(state, project, overview):
        if watched not in overview.watched:
            goals.append(reports.of_watched(watched, changes.label(project, watched)))
    threads = [_thread(state, surveyor, project, entries) for entries in list(by_thread.values())[::-1][:limit]]
    return StatusReport(
        project.root, project.paused, goals, threads, [reports.of_rule(project, rule) for rule in project.rules]
    )


def _thread(state: State, surveyor: Surveyor, project: Project, entries: list[Entry]) -> ThreadReport:
    thread = entries[-1].thread
    # A revert moves a thread to a new file. All its files cost bytes, and the last one tells what it holds.
    audits = [audit(state, surveyor, thread, path) for path in dict.fromkeys(entry.transcript for entry in entries)]
    subject = audits[-1].subject
    if entries[-1].root != project.root:
        project = projects.find(state, entries[-1].root)
    survey = surveyor.survey(project, Call("inspection"), subject, subject.history.folder or subject.memory.folder)
    decision, binding = decide(survey.situation), survey.binding
    reasons = {sent.goal: sent.reason for entry in entries for sent in entry.sent if sent.kind != "notice"}
    arrived = [capture for each in audits for capture in each.arrived]
    bytes_sent = sum(len(capture.wire) for capture in arrived)
    return ThreadReport(
        thread=thread,
        time=entries[-1].time,
        paused=thread in project.paused_threads,
        working=binding is not None and binding.working == thread,
        goals=[_held(standing, subject, reasons.get(standing.name, "unchanged")) for standing in decision.standings],
        deliveries=len(arrived),
        bytes_sent=bytes_sent,
        bytes_saved=max(0, sum(each.resent_bytes for each in audits) - bytes_sent),
        checkout=project.root,
        plans=list(survey.plans.choice.plans),
        approved_plan=survey.plans.choice.approved is not None,
    )


def _held(standing: Standing, subject: Subject, last_delivery: str) -> HeldReport:
    if not isinstance(subject.evidence, Replayed):
        return HeldReport(standing.name, "unknown", None, "cold")
    if standing.withheld:
        return HeldReport(standing.name, standing.holds, standing.revision, standing.withheld, withheld=True)
    if standing.revision:
        return HeldReport(standing.name, standing.holds, standing.revision, last_delivery)
    return HeldReport(standing.name, "none", None, subject.evidence.history.loss)

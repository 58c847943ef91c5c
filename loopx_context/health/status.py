"""`status`: a project's Goals, and how its recent threads stand with them."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain, dropwhile, islice
from typing import Literal

from msgspec import Struct

from loopx_context.changes.chronicle import Watch
from loopx_context.codex.home import codex_home
from loopx_context.codex.hooks import barriers
from loopx_context.codex.transcript import summary
from loopx_context.codex.transcript.summary import TurnEnd
from loopx_context.delivery import changes
from loopx_context.delivery.decide import decide
from loopx_context.delivery.situation import Call, Replayed, Standing
from loopx_context.delivery.subject import Subject
from loopx_context.delivery.survey import Survey, Surveyor
from loopx_context.health import known_threads, reports
from loopx_context.health.audit import Audit, audit
from loopx_context.health.known_threads import KnownThread
from loopx_context.health.reports import DocumentReport, RuleReport
from loopx_context.plans import progress, projects
from loopx_context.plans.documents import APPROVED_PLAN, is_goal
from loopx_context.plans.registry import Project
from loopx_context.plans.sources import Stopped
from loopx_context.store import binding, runs
from loopx_context.store.binding import Binding, Verdict
from loopx_context.store.state import State
from loopx_context.work import agenda, returns

Role = Literal["working", "parked", "earlier", "reviewer", "subagent", "thread"]
_TITLE_LENGTH = 200
_MAX_OTHER_PLANS = 10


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
    title: str | None
    role: Role
    compactions: int
    last_turn: TurnEnd | None
    input_tokens: int  # As the provider counted them, with the cached ones.
    cached_input_tokens: int
    lacked: list[str]  # The Goals without which the model worked in its latest turn.


class Progress(Struct, frozen=True):
    plan: str
    tasks_done: int
    tasks_open: int


class InboxReport(Struct, frozen=True):
    unread: list[str]  # The ids of requests from a terminal that have results to read.
    held: list[str]  # Those of requests whose results do not go to their asker.
    unknown: int | None  # How many records cannot be read. None where the whole ledger cannot.


class StatusReport(Struct, frozen=True):
    project: str
    paused: bool
    goals: list[DocumentReport]
    threads: list[ThreadReport]
    rules: list[RuleReport]
    progress: list[Progress]  # Of each Goal, and each plan that is in use or unfinished, if it has tasks.
    last_review: Verdict | None
    last_run: runs.Ended | None  # Of `deliver --until-done`.
    problems: list[str]  # What keeps the hooks from delivering.
    check_failure: str | None  # Why `--check` fails.
    inbox: InboxReport | None  # None where no ledger is delivered.


def status(state: State, project: Project, limit: int) -> StatusReport:
    surveyor = Surveyor(state)
    overview = surveyor.overview(project)
    goals = reports.of_survey(state, overview)
    for watched in changes.with_unapproved(state, project, overview):
        if watched not in overview.watched:
            goals.append(reports.of_watched(watched, changes.label(project, watched)))
    bindings = binding.of_project(state, projects.roots(project))
    reporter = _ThreadReporter(state, surveyor, project, bindings)
    all_threads = map(reporter.report, known_threads.of_project(state, project))
    threads = list(islice(all_threads, limit))
    by_plan = {
        name: tasks
        for survey in (*reporter.surveys[::-1], overview)
        for name, tasks in progress.by_plan(survey).items()
    }
    rules = [reports.of_rule(project, rule) for rule in project.rules]
    unfinished = [each.plan for rule in rules for each in rule.plans if not each.finished]
    for plan in [plan for plan in unfinished[-_MAX_OTHER_PLANS:] if plan not in by_plan]:
        by_plan |= progress.by_plan(surveyor.overview(project, plan=plan))
    daemon = barriers.in_the_daemon()
    return StatusReport(
        project=project.root,
        paused=project.paused,
        goals=goals,
        threads=threads,
        rules=rules,
        progress=[Progress(name, tasks.done, tasks.open) for name, tasks in by_plan.items() if tasks.total],
        last_review=max(
            (each for found in bindings for each in found.verdicts), key=lambda each: each.time, default=None
        ),
        last_run=runs.last(state, project.root),
        problems=[str(daemon)] if daemon else [],
        check_failure=_check(chain(threads, all_threads)),
        inbox=_inbox(surveyor.ledger(project)) if project.work else None,
    )


def _inbox(ledger: object) -> InboxReport:
    if not isinstance(ledger, agenda.Contents):
        return InboxReport([], [], None)
    return InboxReport(
        unread=[each.id for each in ledger.requests if each.sender is None and returns.unread(each, [each.asker])],
        held=[each.id for each in ledger.requests if returns.why_held(each)],
        unknown=len(ledger.damaged),
    )


def _check(threads: Iterable[ThreadReport]) -> str | None:
    latest = next((thread for thread in threads if thread.role not in ("subagent", "reviewer")), None)
    if latest is None:
        return "no thread has run in this project"
    return f"thread {latest.thread} worked without {', '.join(latest.lacked)}" if latest.lacked else None


class _ThreadReporter:
    def __init__(self, state: State, surveyor: Surveyor, project: Project, bindings: list[Binding]) -> None:
        self._state, self._surveyor, self._project, self._bindings = state, surveyor, project, bindings
        self._names = summary.names(codex_home())
        self.surveys: list[Survey] = []

    def report(self, known: KnownThread) -> ThreadReport:
        # All its files have cost bytes, and the last one tells what it holds.
        audits = [audit(self._state, self._surveyor, known.id, path) for path in known.transcripts]
        subject, summaries = audits[-1].subject, [each.summary for each in audits]
        project = self._project if known.root == self._project.root else projects.find(self._state, known.root)
        folder = subject.history.folder or subject.memory.folder
        survey = self._surveyor.survey(project, Call("inspection"), subject, folder)
        self.surveys.append(survey)
        standings = decide(survey.situation).standings
        reasons = {sent.goal: sent.reason for entry in known.entries for sent in entry.sent if sent.kind != "notice"}
        arrived = [capture for each in audits for capture in each.arrived]
        bytes_sent = sum(len(capture.wire) for capture in arrived)
        title = self._names.get(known.id) or next(filter(None, (each.first_prompt for each in summaries)), "")
        role = self._role(known.id, subject)
        return ThreadReport(
            thread=known.id,
            time=known.time,
            paused=known.id in project.paused_threads,
            working=role in ("working", "parked"),
            goals=[_held(standing, subject, reasons.get(standing.name, "unchanged")) for standing in standings],
            deliveries=len(arrived),
            bytes_sent=bytes_sent,
            bytes_saved=max(0, sum(each.resent_bytes for each in audits) - bytes_sent),
            checkout=project.root,
            plans=list(survey.plans.choice.plans),
            approved_plan=survey.plans.choice.approved is not None,
            title=" ".join(title.split())[:_TITLE_LENGTH] or None,
            role=role,
            compactions=sum(each.compactions for each in summaries),
            last_turn=next((turn for each in summaries[::-1] for turn in each.turns[::-1]), None),
            input_tokens=sum(each.input_tokens for each in summaries),
            cached_input_tokens=sum(each.cached_input_tokens for each in summaries),
            lacked=_lacked(audits[-1], survey),
        )

    def _role(self, thread: str, subject: Subject) -> Role:
        for each in self._bindings:
            if each.working == thread:
                return "parked" if each.parked else "working"
            if thread in (*each.reviews, *(verdict.thread for verdict in each.verdicts)):
                return "reviewer"
            if any(link.thread == thread for link in each.lineage):
                return "earlier"  # It was the working thread once.
        return "subagent" if subject.thread.is_helper or subject.thread.subagent else "thread"


def _lacked(audited: Audit, survey: Survey) -> list[str]:
    """An edit since that turn is no fault of the thread's, and nor is a plan that it took in the middle of the turn."""
    found = []
    for source in survey.situation.sources if audited.worked_with else ():
        if not is_goal(source.name) or isinstance(source, Stopped):
            continue
        held = [revisions.get(source.name) for revisions in audited.worked_with]
        from_first_held = list(dropwhile(lambda revision: revision is None, held))
        came_later = source.name not in {goal.path for goal in survey.project.goals}
        if source.name == APPROVED_PLAN and not from_first_held:
            continue  # The model had it from its own words, and a compaction has only come since.
        if came_later and from_first_held:
            held = from_first_held
        was_missing = None in held
        if was_missing or _was_outdated(held[-1], survey.situation.watches.get(source.name), audited):
            found.append(source.name)
    return found


def _was_outdated(revision: str | None, watch: Watch | None, audited: Audit) -> bool:
    """Whether the file had moved on from `revision` before the thread's latest turn began."""
    places = {each.revision: index for index, each in enumerate(watch.chronicle.revisions)} if watch else {}
    if not watch or revision not in places:
        return False
    later = watch.chronicle.revisions[places[revision] + 1 :]
    return any(each.time < audited.summary.last_work_began for each in later)


def _held(standing: Standing, subject: Subject, last_delivery: str) -> HeldReport:
    if not isinstance(subject.evidence, Replayed):
        return HeldReport(standing.name, "unknown", None, "cold")
    if standing.withheld:
        return HeldReport(standing.name, standing.holds, standing.revision, standing.withheld, withheld=True)
    if standing.revision:
        return HeldReport(standing.name, standing.holds, standing.revision, last_delivery)
    return HeldReport(standing.name, "none", None, subject.evidence.history.loss)

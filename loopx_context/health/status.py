"""`status`: a project's Goals, and how its recent threads stand with them."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain, dropwhile, islice
from typing import Literal

from msgspec import Struct

from loopx_context.codex import home, thread_files
from loopx_context.codex.home import codex_home
from loopx_context.codex.hooks import barriers
from loopx_context.codex.thread_state import Call, ThreadState
from loopx_context.codex.transcript import summary
from loopx_context.codex.transcript.summary import TurnEnd
from loopx_context.delivery import changes, other_entries, progress
from loopx_context.delivery.decide import decide
from loopx_context.delivery.gather import gather, overview
from loopx_context.delivery.situation import Holding, Situation
from loopx_context.document.tasks import Counts, Task
from loopx_context.health import known_threads, reports
from loopx_context.health.audit import Audit, audit
from loopx_context.health.known_threads import KnownThread
from loopx_context.health.reports import DocumentReport, RuleReport
from loopx_context.plans import binding, projects
from loopx_context.plans.binding import Binding, Verdict
from loopx_context.plans.documents import APPROVED_PLAN, is_goal
from loopx_context.plans.entry import Entry
from loopx_context.plans.registry import Project
from loopx_context.store.state import State
from loopx_context.system.reader import Reader
from loopx_context.threads.runs import records as runs
from loopx_context.work import agenda, returns

Role = Literal["working", "parked", "earlier", "reviewer", "subagent", "thread"]
_TITLE_LENGTH = 200
_MAX_OTHER_PLANS = 10
_NO_HOOKS = "No hooks are installed, so nothing is delivered but by `deliver` and `run`: run `loopx-context install`"
NO_THREAD = "no thread has run in this project"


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
    tasks_blocked: int  # These are among the open ones.
    blocked: list[str]  # The text of each of those.
    next_task: str | None  # That of the first other open one.

    @classmethod
    def of(cls, plan: str, tasks: list[Task]) -> Progress:
        counts, blocked = Counts.of(tasks), [task.text for task in tasks if task.state == "blocked"]
        next_task = next((task.text for task in tasks if task.state == "open"), None)
        return cls(plan, counts.done, counts.open, counts.blocked, blocked, next_task)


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
    last_run: runs.Report | None
    problems: list[str]  # What keeps the hooks from delivering.
    check_failure: str | None  # Why `--check` fails.
    inbox: InboxReport | None  # None where no ledger is delivered.


def status(state: State, project: Project, limit: int) -> StatusReport:
    reader = Reader()
    situation = overview(state, project, reader=reader)
    goals = reports.of_situation(situation)
    for entry in changes.with_unapproved(state, project, situation):
        if entry not in situation.tracked:
            goals.append(reports.of_tracked(entry, changes.label(project, entry)))
    bindings = binding.of_project(state, projects.roots(project))
    reporter = _ThreadReporter(state, reader, project, bindings)
    all_threads = map(reporter.report, known_threads.of_project(state, project))
    threads = list(islice(all_threads, limit))
    by_plan = {
        name: tasks
        for each in (*reporter.situations[::-1], situation)
        for name, tasks in progress.by_plan(each).items()
    }
    rules = [reports.of_rule(state, project, rule, reader) for rule in project.rules]
    unfinished = [each.plan for rule in rules for each in rule.plans if not each.finished]
    for plan in [plan for plan in unfinished[-_MAX_OTHER_PLANS:] if plan not in by_plan]:
        by_plan |= progress.by_plan(overview(state, project, plan=plan, reader=reader))
    daemon = barriers.in_the_daemon()
    return StatusReport(
        project=project.root,
        paused=project.paused,
        goals=goals,
        threads=threads,
        rules=rules,
        progress=[Progress.of(name, tasks) for name, tasks in by_plan.items() if tasks],
        last_review=max(
            (each for found in bindings for each in found.verdicts), key=lambda each: each.time, default=None
        ),
        last_run=runs.latest_report(state, project.root),
        problems=[*([] if home.has_any_of_our_hooks() else [_NO_HOOKS]), *([str(daemon)] if daemon else [])],
        check_failure=_check(chain(threads, all_threads)),
        inbox=_inbox(other_entries.ledger(reader, project)) if project.work else None,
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
        return NO_THREAD
    return f"thread {latest.thread} worked without {', '.join(latest.lacked)}" if latest.lacked else None


class _ThreadReporter:
    def __init__(self, state: State, reader: Reader, project: Project, bindings: list[Binding]) -> None:
        self._state, self._reader, self._project, self._bindings = state, reader, project, bindings
        self._names = summary.names(codex_home())
        self._transcripts = thread_files.transcripts(state)
        self.situations: list[Situation] = []

    def report(self, known: KnownThread) -> ThreadReport:
        # All its files have cost bytes, and the last one tells what it holds.
        audits = [audit(self._state, self._transcripts, known.id, path) for path in known.transcripts]
        thread, summaries = audits[-1].thread, [each.summary for each in audits]
        project = self._project if known.root == self._project.root else projects.find(self._state, known.root)
        folder = thread.known_history.folder or thread.memory.folder
        situation = gather(
            self._state, project, Call("inspection"), thread, folder, reader=self._reader, transcripts=self._transcripts
        )
        self.situations.append(situation)
        holdings = decide(situation).holdings
        reasons = {sent.goal: sent.reason for entry in known.entries for sent in entry.sent if sent.kind != "notice"}
        arrived = [capture for each in audits for capture in each.arrived]
        bytes_sent = sum(len(capture.wire) for capture in arrived)
        title = self._names.get(known.id) or next(filter(None, (each.first_prompt for each in summaries)), "")
        role = self._role(thread)
        return ThreadReport(
            thread=known.id,
            time=known.time,
            paused=known.id in project.paused_threads,
            working=role in ("working", "parked"),
            goals=[_held(holding, thread, reasons.get(holding.name, "unchanged")) for holding in holdings],
            deliveries=len(arrived),
            bytes_sent=bytes_sent,
            bytes_saved=max(0, sum(each.resent_bytes for each in audits) - bytes_sent),
            checkout=project.root,
            plans=list(situation.plans.choice.plans),
            approved_plan=situation.plans.choice.approved is not None,
            title=" ".join(title.split())[:_TITLE_LENGTH] or None,
            role=role,
            compactions=sum(each.compactions for each in summaries),
            last_turn=next((turn for each in summaries[::-1] for turn in each.turns[::-1]), None),
            input_tokens=sum(each.input_tokens for each in summaries),
            cached_input_tokens=sum(each.cached_input_tokens for each in summaries),
            lacked=_lacked(audits[-1], situation),
        )

    def _role(self, thread: ThreadState) -> Role:
        for each in self._bindings:
            if each.working == thread.id:
                return "parked" if each.parked else "working"
            if thread.id in (*each.reviews, *(verdict.thread for verdict in each.verdicts)):
                return "reviewer"
            if any(link.thread == thread.id for link in each.lineage):
                return "earlier"  # It was the working thread once.
        return "subagent" if thread.is_helper or thread.subagent else "thread"


def _lacked(audited: Audit, situation: Situation) -> list[str]:
    """The Goals that its latest turn lacked. A later edit does not count, nor a plan that it took in mid-turn."""
    found = []
    for entry in situation.offered if audited.worked_with else ():
        if not is_goal(entry.name) or entry.condition == "stopped":
            continue
        held = [revisions.get(entry.name) for revisions in audited.worked_with]
        from_first_held = list(dropwhile(lambda revision: revision is None, held))
        came_later = entry.name not in {goal.path for goal in situation.project.goals}
        if entry.name == APPROVED_PLAN and not from_first_held:
            continue  # The model had it from its own words, and a compaction has only come since.
        if came_later and from_first_held:
            held = from_first_held
        was_missing = None in held
        if was_missing or _was_outdated(held[-1], entry, audited):
            found.append(entry.name)
    return found


def _was_outdated(revision: str | None, entry: Entry, audited: Audit) -> bool:
    """Whether the file had moved on from `revision` before the thread's latest turn began."""
    revisions = entry.chronicle.revisions if entry.chronicle else ()
    places = {each.revision: index for index, each in enumerate(revisions)}
    if revision not in places:
        return False
    later = revisions[places[revision] + 1 :]
    return any(each.time < audited.summary.last_work_began for each in later)


def _held(holding: Holding, thread: ThreadState, last_delivery: str) -> HeldReport:
    if thread.history is None:
        return HeldReport(holding.name, "unknown", None, "cold")
    if holding.withheld:
        return HeldReport(holding.name, holding.holds, holding.revision, holding.withheld, withheld=True)
    if holding.revision:
        return HeldReport(holding.name, holding.holds, holding.revision, last_delivery)
    return HeldReport(holding.name, "none", None, thread.history.loss)

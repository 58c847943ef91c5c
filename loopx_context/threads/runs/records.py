"""What a run keeps while it works, so that a kill loses nothing, and what it reports."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.changes.chronicle import Change
from loopx_context.changes.diffs import ChangeReport, HunkReport
from loopx_context.store.state import State
from loopx_context.store.table import Table

Outcome = Literal["done", "blocked", "stalled", "limit", "unapproved", "failed", "error", "running", "killed"]


class TaskWork(Struct):
    """What a run has spent on one task."""

    file: str
    text: str
    occurrence: int = 0  # How many earlier tasks of its file have the same words.
    state: str = "open"  # That of its task, or "gone".
    reason: str = ""  # Why it is blocked.
    passed_over_while: str = ""  # It is blocked for this run, for as long as its file gives it this state.
    turns: int = 0
    turns_without_work: int = 0  # Those that changed nothing outside the plan.
    seconds: float = 0.0
    tokens: int = 0
    files: list[str] = []
    commits: list[str] = []


class Check(Struct, frozen=True):
    """The result of `--verify`."""

    command: str
    status: int | None  # None if its time ran out.
    seconds: float
    output: str  # Only the end.

    @property
    def has_passed(self) -> bool:
        return self.status == 0

    @property
    def result(self) -> str:
        if self.status is None:
            return f"was stopped after {self.seconds:.0f} s"
        return "passed" if self.has_passed else f"failed with exit status {self.status}"


class Verdict(Struct, frozen=True):
    verdict: Literal["pass", "fail", "none"]  # With "none", the summary says what came in place of one.
    summary: str = ""
    findings: list[str] = []


class Judgement(Struct):
    """The check and the review of the work as it was at one time."""

    turns: int
    tree: str  # The working tree's digest.
    plan: str  # The plan's, since git may ignore that.
    check: Check | None = None
    reviewer: str | None = None  # Its thread, noted before it is asked.
    review: Verdict | None = None

    @property
    def failure(self) -> str | None:
        if self.check and not self.check.has_passed:
            return "The check still fails"
        if self.review and self.review.verdict != "pass":
            return "The review still fails" if self.review.verdict == "fail" else "No reviewer gave a verdict"
        return None


class PlanFile(Struct, frozen=True):
    """One of the plan's files, as it last stood in its place."""

    path: str
    text: str
    has_tasks: bool
    protection: tuple[str, ...] | None
    unapproved: list[Change]


class Run(Struct):
    """How far a run has come."""

    command: str  # A digest of what was asked for. Another command starts afresh.
    format: Literal[1] = 1
    thread: str | None = None
    turns: int = 0
    idle_turns: int = 0  # The latest ones, which changed nothing.
    reviewed_at: int = 0  # How many turns it had at the last review of `--review-every`.
    started: float = 0.0
    tokens: int = 0
    threads: list[str] = []  # Its working threads. A review of `--review-every` forks one.
    tasks: list[TaskWork] = []
    judgements: list[Judgement] = []
    failed_rounds: int = 0
    repair: str | None = None  # The prompt about a failed check or review, until a turn has had it.
    asked_to_restore: list[str] = []  # The lost lines for which the agent has had its one turn.
    files: dict[str, PlanFile] = {}  # By name.
    moved: dict[str, str] = {}  # By the name of a file that was put away, as into an archive: its path now.
    deleted: dict[str, list[Change]] = {}  # By the name of a file that is not protected: the open tasks that it lost.


class Report(Struct, frozen=True):
    """How a run ended, or how far it is. Release 0.2.0 stored only the fields up to `format`."""

    time: float
    outcome: Outcome
    reason: str
    turns: int
    thread: str | None
    answer: str  # The agent's last words.
    format: Literal[1] = 1
    resume: str | None = None
    plans: list[str] = []
    started: float = 0.0
    tokens: int = 0
    tasks_done: int = 0
    tasks_open: int = 0  # With those that are blocked.
    tasks: list[TaskWork] = []  # Those that it worked on, and those that are blocked.
    check: Check | None = None  # The latest.
    review: Verdict | None = None  # The latest.
    not_checked: list[str] = []
    unapproved: list[ChangeReport] = []
    plan_changes: list[HunkReport] = []  # Since the run began, other than ticks.
    warnings: list[str] = []
    lock: str = ""  # The file in the state directory that the run's process holds.

    @property
    def blocked(self) -> list[TaskWork]:
        return [task for task in self.tasks if task.state == "blocked"]


RUNS = Table("runs/{}.json", Run)  # By project, plan and thread.
REPORTS = Table("runs/last-{}.json", Report)  # The latest, by project; and also by project and plan.


def latest_report(state: State, root: str, plan: str | None = None) -> Report | None:
    report = state.load(REPORTS.at(root, plan) if plan else REPORTS.at(root))
    if report and report.outcome == "running" and _is_free(state, report.lock):
        return replace(report, outcome="killed", reason="It was cut short. The same command goes on from there.")
    return report


def _is_free(state: State, lock_file: str) -> bool:
    try:
        with state.lock(lock_file) as lock:
            return lock.acquire(0)
    except OSError:  # A model's shell cannot write the state directory, so there the record is taken at its word.
        return False

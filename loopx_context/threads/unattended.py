"""`deliver --until-done`: turns until the plan has no open task."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable
from typing import Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.changes import change_wording
from loopx_context.changes.diffs import ChangeReport
from loopx_context.codex.server.turns import Listener, Turn
from loopx_context.errors import ContextError
from loopx_context.plans import projects
from loopx_context.plans.registry import Project
from loopx_context.store.state import State
from loopx_context.store.table import Write, key
from loopx_context.threads import deliver, review, runs
from loopx_context.threads.deliver import Order
from loopx_context.threads.plan_watch import PlanWatch
from loopx_context.threads.reports import Delivery
from loopx_context.threads.runs import Run
from loopx_context.threads.working_tree import WorkingTree

T = TypeVar("T")
Outcome = Literal["done", "stalled", "limit", "unapproved"]

USUAL_PROMPT = "Do the next open task of the Goal, check your work, and then tick that task in its file."
MAX_IDLE_TURNS = 3
_OUT_OF_TIME = "Its time has run out (--timeout)."
FIRST_WAIT_SECONDS = 2.0  # It doubles at each failure in a row.
_MAX_WAIT_SECONDS = 600.0
_VERDICT_LENGTH = 200
_CRASHES = ("codex_gone", "codex_timeout", "unknown_injection")
_MAX_TRIES = {"rate-limit": 45, "transient": 12}  # About six hours, which outlasts a usage window; and 40 minutes.


class Limits(Struct, frozen=True):
    max_turns: int
    review_every: int | None = None


class Result(Struct, frozen=True):
    outcome: Outcome
    reason: str
    thread: str | None
    resume: str | None
    turns: int
    tasks_done: int
    tasks_open: int
    answer: str  # The agent's last words.
    unapproved: list[ChangeReport]
    warnings: list[str]


class _Ended(Exception):
    def __init__(self, outcome: Outcome, reason: str) -> None:
        self.outcome, self.reason = outcome, reason


class UnattendedRun:
    """Each turn is one `deliver`, with a server of its own, so a crash of Codex costs only that turn."""

    def __init__(
        self,
        state: State,
        project: Project,
        order: Order,
        limits: Limits,
        listener: Listener,
        progress: Callable[[str], None],
    ) -> None:
        self._state, self._project, self._limits, self._progress = state, project, limits, progress
        self._row = runs.RUNS.at(project.root, order.plan or "", order.thread or "")
        command, killed = key(order.prompt or "", str(order.new)), state.load(self._row)
        # The plan may have been mended since, so the turns before the kill do not count towards a stall.
        self._run = replace(killed, idle_turns=0) if killed and killed.command == command else Run(command)
        self._order = replace(
            order,
            prompt=USUAL_PROMPT if order.prompt is None else order.prompt,
            thread=None if self._run.reviewed_at else order.thread,  # A review has made it the working thread.
            new=order.new and self._run.thread is None,
            refork=True,  # To fork the parked thread again is always safe, and nobody is there to ask.
            flags=replace(order.flags, collaboration="default"),  # In Plan mode it would only ever plan.
            terms=replace(order.terms, is_unattended=True),
        )
        self._told = listener.note
        self._listener = replace(
            listener,
            note=self._warn,
            approve=None,
            after_tool=self._stop_if_unapproved,
            on_progress=self._note_last_words,
        )
        self._plan = PlanWatch(state)
        self._tree: WorkingTree | None = None
        self._answer = ""
        self._is_in_a_turn = False  # One that is cut short counts too.
        self._warnings: list[str] = []

    def run(self) -> Result:
        if self._run.turns:
            self._progress(f"Going on after turn {self._run.turns} of a run that was cut short")
        try:
            while True:
                self._take_a_turn()
                self._review_if_due()
        except _Ended as end:
            self._note_end(end.outcome, end.reason)
            return self._result(end)
        except ContextError as error:
            self._note_end("error", str(error))
            tasks = self._plan.tasks
            error.details |= {"turns": self._run.turns, "tasks_done": tasks.done, "tasks_open": tasks.open}
            raise

    def _note_end(self, outcome: str, reason: str) -> None:
        ended = runs.Ended(time.time(), outcome, reason, self._turns, self._run.thread, self._answer[-_VERDICT_LENGTH:])
        self._state.apply(Write(runs.LAST_RUNS.at(self._project.root), ended))
        self._state.remove(self._row)

    @property
    def _turns(self) -> int:
        return self._run.turns + 1 if self._is_in_a_turn else self._run.turns

    def _take_a_turn(self) -> None:
        def turn() -> Delivery:
            project = projects.find(self._state, self._project.root)  # It may have been paused meanwhile.
            return deliver.deliver(self._state, project, self._order, self._listener, self._before_turn)

        try:
            self._answer = self._trying_again(turn).answer or ""
        except ContextError as error:
            if error.code == "turn_failed":  # It may have done its work before it failed.
                self._stop_if_unapproved()
                self._stop_if_done()
            raise
        self._is_in_a_turn = False
        plan_has_changed = self._plan.has_changed_in_this_turn()
        has_changed = (self._tree is not None and self._tree.has_changed()) or plan_has_changed
        self._save(turns=self._run.turns + 1, idle_turns=0 if has_changed else self._run.idle_turns + 1)
        tasks = self._plan.tasks
        self._progress(
            f"Turn {self._run.turns}: {tasks.done} of {tasks.total} tasks done{'' if has_changed else ', no change'}"
        )
        self._stop_if_due()

    def _before_turn(self, delivery: Delivery) -> None:
        self._order = replace(self._order, new=False, accept_changes=False)
        self._save(thread=delivery.thread)
        self._plan.begin_turn(delivery.thread, delivery.folder)
        self._stop_if_due()
        self._is_in_a_turn = True
        if self._tree is None:
            self._tree = WorkingTree(projects.find(self._state, delivery.folder).root)
            self._progress(f"Thread {delivery.thread}: {self._plan.tasks.done} of {self._plan.tasks.total} tasks done")

    def _stop_if_unapproved(self) -> None:
        self._plan.refresh()
        if self._plan.unapproved:
            name, changes = next(iter(self._plan.unapproved.items()))
            raise _Ended("unapproved", change_wording.warning(name, changes))

    def _stop_if_done(self) -> None:
        if self._plan.is_finished:
            raise _Ended("done", "No task is open.")

    def _note_last_words(self, turn: Turn) -> None:
        self._answer = next((item.text for item in reversed(turn.items) if item.type == "agentMessage"), self._answer)

    def _stop_if_due(self) -> None:
        self._stop_if_unapproved()
        self._stop_if_done()
        self._plan.require_tasks()
        if self._run.idle_turns >= MAX_IDLE_TURNS:
            raise _Ended("stalled", f"{MAX_IDLE_TURNS} turns changed neither the plan nor the working tree.")
        if self._run.turns >= self._limits.max_turns:
            raise _Ended("limit", f"It reached the turn limit (--max-turns {self._limits.max_turns}).")
        if self._order.terms.deadline.passed:
            raise _Ended("limit", _OUT_OF_TIME)

    def _review_if_due(self) -> None:
        if not self._limits.review_every or self._run.turns - self._run.reviewed_at < self._limits.review_every:
            return
        order = replace(self._order, prompt=None)
        try:
            answer = self._trying_again(lambda: review.review(self._state, self._project, order, self._listener)).answer
        except ContextError as error:
            if error.code != "turn_failed":
                raise
            self._warn(f"the work goes on without a review, because {error.problem}")
            answer = ""
        self._order = replace(self._order, thread=None)  # The review has made it the working thread.
        self._save(reviewed_at=self._run.turns)
        self._progress(f"Review: {' '.join(answer.split())[:_VERDICT_LENGTH] or 'no answer'}")

    def _trying_again(self, action: Callable[[], T]) -> T:
        deadline = self._order.terms.deadline
        failures: Counter[str] = Counter()
        while True:
            try:
                return action()
            except ContextError as error:
                if error.code == "timeout":
                    self._stop_if_due()
                    raise _Ended("limit", _OUT_OF_TIME) from None
                outlook = "transient" if error.code in _CRASHES else str(error.details.get("outlook", "permanent"))
                failures[outlook] += 1
                if outlook == "permanent" or failures[outlook] >= _MAX_TRIES[outlook]:
                    raise
                self._is_in_a_turn = False
                wait = min(FIRST_WAIT_SECONDS * 2 ** (failures.total() - 1), _MAX_WAIT_SECONDS)
                self._progress(f"Trying again in {wait:g} s: {error.problem}")
                time.sleep(min(wait, deadline.left))
                if deadline.passed:
                    raise _Ended("limit", _OUT_OF_TIME) from None

    def _save(self, **changes: object) -> None:
        self._run = replace(self._run, **changes)
        self._state.save(self._row, self._run)

    def _warn(self, warning: str) -> None:
        if warning not in self._warnings:
            self._warnings.append(warning)
            self._told(warning)

    def _result(self, end: _Ended) -> Result:
        thread, tasks = self._run.thread, self._plan.tasks
        changes = [change for each in self._plan.unapproved.values() for change in each]
        return Result(
            outcome=end.outcome,
            reason=end.reason,
            thread=thread,
            resume=thread and f"codex resume {thread}",
            turns=self._turns,
            tasks_done=tasks.done,
            tasks_open=tasks.open,
            answer=self._answer,
            unapproved=list(map(ChangeReport.of, changes)),
            warnings=self._warnings,
        )

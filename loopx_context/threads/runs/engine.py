"""The loop of a run. Each turn is one `deliver`, with a server of its own, so a crash of Codex costs only that turn."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.changes import change_wording
from loopx_context.changes.chronicle import AGENTS, Change
from loopx_context.changes.diffs import ChangeReport
from loopx_context.codex.server.turns import Listener, TokenCounter, Turn
from loopx_context.errors import ContextError, quoted
from loopx_context.plans import projects
from loopx_context.plans.mentions import RUN_MARK
from loopx_context.plans.registry import Project
from loopx_context.store.state import State
from loopx_context.store.table import Write, key
from loopx_context.system import git
from loopx_context.threads import deliver, review
from loopx_context.threads.deliver import Order
from loopx_context.threads.reports import Delivery
from loopx_context.threads.runs import prompts, tasks
from loopx_context.threads.runs.judge import Judge, not_checked
from loopx_context.threads.runs.plan_watch import PlanWatch
from loopx_context.threads.runs.records import REPORTS, RUNS, Judgement, Outcome, Report, Run, TaskWork
from loopx_context.threads.runs.retries import trying_again
from loopx_context.threads.runs.working_tree import WorkingTree

MAX_IDLE_TURNS = 3
MAX_ROUNDS = 3  # Of mending what the check or the review has found.
_OUT_OF_TIME = "Its time has run out (--timeout)."
_MAX_FILES_OF_A_TASK = 50
_MAX_ANSWER = 20_000  # Characters.


class RunOptions(Struct, frozen=True):
    """When a run stops, and what it checks first."""

    max_turns: int
    max_tokens: int | None = None
    review_every: int | None = None
    verify: str | None = None
    verify_seconds: float = 0.0
    has_final_review: bool = False

    @property
    def checks_in_words(self) -> str:
        """What the work must pass, in words."""
        check = [f"the check `{self.verify}`"] if self.verify else []
        return " and ".join(check + (["an independent review"] if self.has_final_review else []))


class _Assignment(Struct, frozen=True):
    """What one turn is for: a task, putting lost lines back, or else mending what was found."""

    prompt: str
    work: TaskWork | None = None
    restores: tuple[str, ...] = ()


class _Start(Struct, frozen=True):
    """How things stood when a turn began."""

    time: float
    tokens: int
    commit: str | None


class _Ended(Exception):
    def __init__(self, outcome: Outcome, reason: str) -> None:
        self.outcome, self.reason = outcome, reason


class _NoMoreOfThisTurn(Exception):
    """It keeps a turn from starting, or interrupts it."""


class Engine:
    def __init__(
        self,
        state: State,
        project: Project,
        order: Order,
        options: RunOptions,
        listener: Listener,
        say: Callable[[str], None],
    ) -> None:
        """`say` is given a line at each step."""
        self._state, self._project, self._options, self._say = state, project, options, say
        self._row = RUNS.at(project.root, order.plan or "", order.thread or "")
        self._lock_file = f"runs/{key(project.root, order.plan or '', order.thread or '')}.lock"
        command = key(order.prompt or "", str(order.new), *filter(None, [options.verify]))
        killed = state.load(self._row)
        self._run = killed if killed and killed.command == command else Run(command)
        self._run.started = self._run.started or time.time()
        self._run.idle_turns = 0  # The plan may have been mended since the kill.
        self._owners_prompt = order.prompt
        self._order = replace(
            order,
            prompt=order.prompt or RUN_MARK,  # It may name the plan. `_before_turn` gives the rest.
            thread=None if self._run.reviewed_at else order.thread,  # A review has made it the working thread.
            new=order.new and self._run.thread is None,
            refork=True,  # To fork the parked thread again is always safe, and nobody is there to ask.
            flags=replace(order.flags, collaboration="default"),  # In Plan mode it would only ever plan.
            terms=replace(order.terms, is_unattended=True, put_away=self._run.moved),
        )
        self._told = listener.note
        self._listener = replace(listener, note=self._warn, approve=None, tokens=TokenCounter(self._count_tokens))
        self._plan = PlanWatch(state, self._run)
        self._judge = Judge(state, project, self._run, self._plan, self._listener, say, self._save)
        self._has_begun = False  # Until the first delivery, neither thread nor plan is known.
        self._assignment: _Assignment | None = None  # Of the turn that is going on.
        self._turn: Turn | None = None
        self._transcript = ""  # The working thread's.
        self._start = _Start(0.0, 0, None)
        self._answer = ""
        self._warnings: list[str] = []

    def run(self) -> Report:
        with self._state.lock(self._lock_file) as lock:
            if not lock.acquire(2):
                raise ContextError("run_going", "this plan is being run already", "see `loopx-context report`")
            try:
                self._work()
            except _Ended as end:
                return self._end(end.outcome, end.reason)
            except ContextError as error:
                report = self._end("error", str(error))
                error.details |= {name: getattr(report, name) for name in ("turns", "tasks_done", "tasks_open")}
                raise

    def _work(self) -> NoReturn:
        if self._run.turns:
            self._say(f"Going on after turn {self._run.turns} of a run that was cut short")
        while True:
            if self._plan.tree and self._next_assignment() is None:
                self._judge_the_work(self._plan.tree)
            else:
                self._review_if_due()
                self._take_a_turn()

    # What comes next.

    def _next_assignment(self) -> _Assignment | None:
        """None when no task is left to work on. Raises _Ended where the run has to stop."""
        self._plan.refresh()
        if lost := self._lost_by_its_agent():
            restores = tuple(change.before or "" for changes in lost.values() for change in changes)
            if set(restores) & set(self._run.asked_to_restore) or self._limit_reached():
                raise self._unapproved(lost)
            return _Assignment(prompts.to_restore(lost), restores=restores)
        if earlier := self._plan.lost(lambda change: change.author in AGENTS and change.time < self._run.started):
            raise self._unapproved(earlier)
        self._plan.require_tasks()
        if self._run.idle_turns >= MAX_IDLE_TURNS:
            raise _Ended("stalled", f"{MAX_IDLE_TURNS} turns changed neither the plan nor the working tree.")
        chosen = tasks.next_task(self._plan.tasks)
        if (chosen or self._run.repair) and (limit := self._limit_reached()):
            raise _Ended("limit", limit)
        if self._run.repair:
            return _Assignment(self._run.repair)
        return _Assignment(prompts.for_task(chosen), chosen.work) if chosen else None

    def _lost_by_its_agent(self) -> dict[str, list[Change]]:
        """A change by an unknown author may be the owner's, so nobody is asked to undo that."""
        run = self._run
        return self._plan.lost(
            lambda change: change.author in AGENTS and change.thread in run.threads and change.time >= run.started
        )

    def _unapproved(self, lost: dict[str, list[Change]]) -> _Ended:
        return _Ended("unapproved", change_wording.warning(*next(iter(lost.items()))))

    def _limit_reached(self) -> str | None:
        if self._run.turns >= self._options.max_turns:
            return f"It reached the turn limit (--max-turns {self._options.max_turns})."
        return _OUT_OF_TIME if self._order.terms.deadline.passed else self._token_limit_reached()

    def _token_limit_reached(self) -> str | None:
        limit = self._options.max_tokens
        return f"It reached the token limit (--max-tokens {limit})." if limit and self._run.tokens >= limit else None

    # One turn.

    def _take_a_turn(self) -> None:
        listener = replace(self._listener, after_tool=self._after_tool, on_progress=self._note_last_words)

        def turn() -> None:
            if self._assignment and self._turn:  # The last try had begun its work when it failed.
                self._after_turn(self._assignment, None)
            self._assignment = self._turn = None
            project = projects.find(self._state, self._project.root)  # It may have been paused meanwhile.
            deliver.deliver(self._state, project, self._order, listener, self._before_turn)

        failure = None
        try:
            with suppress(_NoMoreOfThisTurn):
                trying_again(turn, self._order.terms.deadline, self._say)
        except ContextError as error:
            if error.code not in ("timeout", "turn_failed"):
                raise
            if error.code == "timeout" and self._assignment is None:
                raise _Ended("limit", _OUT_OF_TIME) from None
            failure = error
        if self._assignment:
            self._after_turn(self._assignment, failure)

    def _before_turn(self, delivery: Delivery, transcript: str) -> str:
        """The turn's prompt. Only now is it known which plan the thread has."""
        self._order = replace(self._order, new=False, accept_changes=False)
        self._run.thread, self._transcript = delivery.thread, transcript
        self._run.threads = list(dict.fromkeys([*self._run.threads, delivery.thread]))
        self._plan.begin_turn(delivery.thread, delivery.folder)
        if not self._has_begun:
            self._plan.require_tasks()
            self._announce()
            self._has_begun = True
        self._save()
        self._assignment = self._next_assignment()
        if self._assignment is None:
            raise _NoMoreOfThisTurn
        self._start = _Start(time.monotonic(), self._run.tokens, git.commit_of(self._plan.root, "HEAD"))
        return "\n\n".join(filter(None, [self._owners_prompt, self._assignment.prompt]))

    def _announce(self) -> None:
        counts, options = self._plan.counts, self._options
        self._say(f"Running {', '.join(self._plan.names)}: {counts.done} of {counts.total} tasks done")
        self._say(f"It takes one task a turn, for at most {options.max_turns} turns, in thread {self._run.thread}")
        self._say(
            f"The work must then pass {options.checks_in_words}"
            if options.checks_in_words
            else "Nothing will check the work"
        )
        self._judge.prepare(self._transcript, needs_sandbox=bool(options.verify))

    def _after_tool(self) -> None:
        self._plan.refresh()
        if self._run.moved or any(self._run.deleted.values()):  # Nothing else has a record of these.
            self._save()
        is_restoring = self._assignment and self._assignment.restores
        if self._token_limit_reached() or (self._lost_by_its_agent() and not is_restoring):
            raise _NoMoreOfThisTurn

    def _note_last_words(self, turn: Turn) -> None:
        self._turn = turn
        self._answer = turn.answer or next((item.text for item in reversed(turn.messages)), self._answer)

    def _count_tokens(self, tokens: int) -> None:
        self._run.tokens += tokens

    def _after_turn(self, assignment: _Assignment, failure: ContextError | None) -> None:
        assert self._plan.tree
        run, work, self._assignment = self._run, assignment.work, None
        files = self._plan.tree.take_changes()
        self._plan.refresh()
        has_changed = self._plan.has_changed_in_this_turn() or bool(files)
        run.turns += 1
        has_failed = failure is not None and failure.code == "turn_failed"
        run.asked_to_restore += () if has_failed else assignment.restores
        if work:
            self._record_turn(work, self._plan.outside_the_plan(files))
            answers = self._turn.answers if self._turn else []
            tasks.note_if_blocked(work, answers)
            has_changed |= any(map(tasks.stated_block, answers))
            run.idle_turns = 0 if has_changed else run.idle_turns + 1
        elif not (assignment.restores or has_failed):
            run.repair = None
        self._save()
        counts = self._plan.counts
        remark = ", cut off at its time limit" if failure and failure.code == "timeout" else ""
        remark += "" if has_changed else ", no change"
        self._say(f"Turn {run.turns}: {counts.done} of {counts.total} tasks done{remark}")
        if work and work.state == "blocked":
            self._say(f"Blocked: {quoted(work.text)} -- {quoted(work.reason)}")
        # A turn may have done its work before it failed.
        if failure and has_failed and self._next_assignment() is not None:
            raise failure

    def _record_turn(self, work: TaskWork, files: list[str]) -> None:
        work.turns += 1
        work.turns_without_work += not files
        work.seconds = round(work.seconds + time.monotonic() - self._start.time, 1)
        work.tokens += self._run.tokens - self._start.tokens
        work.files = list(dict.fromkeys([*work.files, *files]))[:_MAX_FILES_OF_A_TASK]
        work.commits += git.commits_after(self._plan.root, self._start.commit)
        if not any(each is work for each in self._run.tasks):
            self._run.tasks.append(work)
        self._plan.refresh()  # This brings the record's state up to date.

    def _review_if_due(self) -> None:
        """The reviews of `--review-every` only advise."""
        every = self._options.review_every
        if not every or not self._has_begun or self._run.turns - self._run.reviewed_at < every:
            return
        order = replace(self._order, prompt=None)

        def ask() -> str:
            return review.review(self._state, self._project, order, self._listener).answer

        try:
            answer = trying_again(ask, order.terms.deadline, self._say)
        except ContextError as error:
            if error.code not in ("turn_failed", "timeout"):
                raise
            self._warn(f"the work goes on without a review, because {error.problem}")
            answer = ""
        self._order = replace(self._order, thread=None)  # The review has made it the working thread.
        self._run.reviewed_at = self._run.turns
        self._save()
        self._say(f"Review: {quoted(' '.join(answer.split())) or 'no answer'}")

    # The end.

    def _judge_the_work(self, tree: WorkingTree) -> None:
        """Raises _Ended, unless there is more to do."""
        options = self._options
        if self._plan.counts.done:  # Or else there is no claim to judge.
            seconds = min(options.verify_seconds, self._order.terms.deadline.left)
            judgement = self._judge.run_check(tree, self._transcript, options.verify, seconds)
            if options.has_final_review and not judgement.failure and judgement.review is None:
                if limit := self._token_limit_reached():
                    raise _Ended("limit", limit)
                self._judge.review(judgement, self._order)
            if judgement.failure:
                self._begin_another_round(judgement)
                return
            self._plan.refresh()
            if self._plan.digest() != judgement.plan and judgement.review:  # The owner has changed it meanwhile.
                return
            if tree.digest() != judgement.tree:
                self._warn("files changed during the review, and were not checked again")
        if self._next_assignment() is None:
            raise self._ending()

    def _begin_another_round(self, judgement: Judgement) -> None:
        if self._order.terms.deadline.passed:
            raise _Ended("limit", _OUT_OF_TIME)
        if self._run.failed_rounds >= MAX_ROUNDS:
            raise _Ended("failed", f"{judgement.failure} after {MAX_ROUNDS} more tries.")
        self._run.failed_rounds += 1
        if judgement.review and judgement.review.verdict == "none":  # No agent can mend that, so we ask again.
            judgement.review = judgement.reviewer = None
        else:
            self._run.repair = prompts.to_repair(judgement.check, judgement.review)
        self._save()

    def _ending(self) -> _Ended:
        if not self._plan.counts.all_done or any(each.work.state == "blocked" for each in self._plan.tasks):
            return _Ended("blocked", "Only blocked tasks are left.")
        if self._plan.unapproved:
            return self._unapproved(self._plan.unapproved)
        also = f", and the work has passed {self._options.checks_in_words}" if self._options.checks_in_words else ""
        return _Ended("done", f"No task is open{also}.")

    def _end(self, outcome: Outcome, reason: str) -> Report:
        report = replace(self._report(outcome, reason), plan_changes=self._plan.changes())
        if self._has_begun:  # A run that never began does not replace the report of the one before.
            self._publish(report)
            self._state.remove(self._row)
        return report

    def _save(self) -> None:
        self._state.save(self._row, self._run)
        self._publish(self._report("running", "It is still going on."))

    def _publish(self, report: Report) -> None:
        for subject in [(self._project.root,), *((self._project.root, name) for name in report.plans)]:
            self._state.apply(Write(REPORTS.at(*subject), report))

    def _warn(self, warning: str) -> None:
        if warning not in self._warnings:
            self._warnings.append(warning)
            self._told(warning)

    def _report(self, outcome: Outcome, reason: str) -> Report:
        run, counts = self._run, self._plan.counts
        blocked = [each.work for each in self._plan.tasks if each.work.state == "blocked" and not each.work.turns]
        return Report(
            time=time.time(),
            outcome=outcome,
            reason=reason,
            turns=run.turns,
            thread=run.thread,
            answer=self._answer[:_MAX_ANSWER],
            resume=run.thread and f"codex resume {run.thread}",
            plans=self._plan.names,
            started=run.started,
            tokens=run.tokens,
            tasks_done=counts.done,
            tasks_open=counts.open,
            tasks=[*run.tasks, *blocked],
            check=next((each.check for each in reversed(run.judgements) if each.check), None),
            review=next((each.review for each in reversed(run.judgements) if each.review), None),
            not_checked=not_checked(run, has_verify=bool(self._options.verify)),
            unapproved=[ChangeReport.of(change) for each in self._plan.unapproved.values() for change in each],
            warnings=self._warnings,
            lock=self._lock_file,
        )

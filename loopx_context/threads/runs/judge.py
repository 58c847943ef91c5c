"""The check and the review of a run's work. Each result is saved at once, so that a kill loses none."""

from __future__ import annotations

from collections.abc import Callable

from msgspec.structs import replace

from loopx_context.codex.server.turns import Listener
from loopx_context.errors import ContextError, quoted
from loopx_context.plans.registry import Project
from loopx_context.store.state import State
from loopx_context.system import git
from loopx_context.system.reader import Reader
from loopx_context.threads.deliver import Order
from loopx_context.threads.runs import prompts, verdict
from loopx_context.threads.runs.plan_watch import PlanWatch
from loopx_context.threads.runs.records import Judgement, Run, Verdict
from loopx_context.threads.runs.retries import trying_again
from loopx_context.threads.runs.sandbox import ThreadSandbox
from loopx_context.threads.runs.working_tree import WorkingTree
from loopx_context.threads.session import Session


class Judge:
    def __init__(
        self,
        state: State,
        project: Project,
        run: Run,
        plan: PlanWatch,
        listener: Listener,
        say: Callable[[str], None],
        save: Callable[[], None],
    ) -> None:
        self._state, self._project, self._run, self._plan = state, project, run, plan
        self._say, self._save = say, save
        self._listener = replace(listener, text=lambda _: None)  # A verdict is JSON, which is not for reading.

    def prepare(self, transcript: str, *, needs_sandbox: bool) -> None:
        """Warn of what the thread's sandbox forbids. With `needs_sandbox`, raise if that cannot be had."""
        warn = self._listener.note
        try:
            sandbox = ThreadSandbox(transcript)
        except ContextError as error:
            if needs_sandbox:
                raise
            warn(f"it is not known whether the agent can write the plan, because {error.problem}")
            return
        if not all(map(sandbox.can_write, self._plan.task_files)):
            warn("the sandbox cannot write the plan, so no task can be marked as done: add --sandbox workspace-write")
        elif git.is_checkout(self._plan.root) and not sandbox.can_write(git.git_folder(Reader(), self._plan.root)):
            warn("the sandbox cannot write to .git, so the agent cannot commit, and its work stays uncommitted")

    def run_check(self, tree: WorkingTree, transcript: str, command: str | None, seconds: float) -> Judgement:
        """The judgement of the work as it is now, with the result of `command`. One from before a kill may serve."""
        run, plan = self._run, self._plan.digest()
        latest = run.judgements[-1] if run.judgements else None
        if not (latest and (latest.turns, latest.tree, latest.plan) == (run.turns, tree.digest(), plan)):
            check = None
            if command:
                self._say(f"Checking with `{command}`")
                check = ThreadSandbox(transcript).run(command, seconds)
                self._say(f"The check {check.result}")
            tree.take_changes()  # What the check has written is not the work of the next turn.
            run.judgements.append(Judgement(run.turns, tree.digest(), plan, check))
            self._save()
        return run.judgements[-1]

    def review(self, judgement: Judgement, order: Order) -> None:
        def note_reviewer(thread: str) -> None:
            judgement.reviewer = thread
            self._save()

        def ask() -> Verdict:
            terms = replace(order.terms, turn_seconds=float("inf"))  # --turn-timeout is for the agent's turns.
            with Session(self._state, self._project, self._listener, order.plan, terms, runs_turn=True) as session:
                earlier = verdict.recorded(session, judgement.reviewer) if judgement.reviewer else None
                return earlier or verdict.ask(session, self._run.thread or "", order.flags, prompt, note_reviewer)

        plan = self._plan
        blocked = [each.work.text for each in plan.tasks if each.work.state == "blocked"]
        lost = [change for changes in plan.unapproved.values() for change in changes]
        fails = [each.review for each in self._run.judgements if each.review and each.review.verdict == "fail"]
        prompt = prompts.to_review(blocked, lost, plan.added_by_agents(), plan.put_away, fails[-1] if fails else None)
        self._say("Asking a reviewer that has not seen the work")
        try:
            judgement.review = trying_again(ask, order.terms.deadline, self._say)
        except ContextError as error:
            if error.code not in ("turn_failed", "timeout"):
                raise
            judgement.review = Verdict("none", f"The review did not end, because {error.problem}.")
        self._save()
        self._say(f"The verdict: {judgement.review.verdict}. {quoted(judgement.review.summary)}")


def not_checked(run: Run, *, has_verify: bool) -> list[str]:
    """What the report must not leave the owner to assume."""
    latest = next((each for each in reversed(run.judgements) if each.turns == run.turns), Judgement(0, "", ""))
    found = []
    if latest.check is None:
        found.append("The check was not run on the latest work." if has_verify else "No --verify command was given.")
    if latest.review is None or latest.review.verdict == "none":
        found.append("No reviewer has judged the latest work.")
    return found

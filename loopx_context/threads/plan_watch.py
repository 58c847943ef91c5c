"""A thread's plan during an unattended run: its tasks, and what has become of them."""

from __future__ import annotations

import time

from loopx_context.core import approval, protection, sections
from loopx_context.core.chronicle import Change
from loopx_context.core.tasks import Tasks, listed
from loopx_context.delivery import commit
from loopx_context.delivery.survey import Survey, Surveyor
from loopx_context.errors import ContextError
from loopx_context.goals import progress
from loopx_context.sources import projects
from loopx_context.state import State


class PlanWatch:
    def __init__(self, state: State) -> None:
        self._state = state
        self._thread, self._folder = "", ""
        self._texts: dict[str, str] = {}  # By name. A document that has gone, as into an archive, keeps its last text.
        self._at_last_look: dict[str, str] = {}
        self._present: set[str] = set()
        self._revisions: dict[str, float] = {}  # By name: the time of the latest that we have seen.
        self.unapproved: dict[str, list[Change]] = {}
        # No agent is known to have deleted these open tasks, so they raise no warning. But they are not done either.
        self.vanished_tasks: list[Change] = []

    @property
    def tasks(self) -> Tasks:
        return progress.count(self._texts)

    def follow(self, thread: str, folder: str) -> None:
        """To start a run on a plan ends its time as a draft."""
        self._thread, self._folder = thread, folder
        survey = self._survey()
        if progress.count(progress.task_texts(survey)).total:
            for watched in survey.watched:
                if watched.chronicle.is_draft:
                    commit.keep_chronicle(self._state, watched, approval.approved(watched.chronicle, time.time()))
        self.look()

    def _survey(self) -> Survey:
        return Surveyor(self._state).overview(
            projects.find(self._state, self._folder), self._thread, folder=self._folder
        )

    def look(self) -> bool:
        """Tells whether the plan has changed since this was last asked."""
        self.look_for_changes()
        earlier, self._at_last_look = self._at_last_look, dict(self._texts)
        return earlier != self._texts

    def look_for_changes(self) -> None:
        if not self._thread:
            return
        survey = self._survey()
        commit.keep_chronicles(self._state, survey, can_warn=False)
        watches, texts = survey.situation.watches, progress.task_texts(survey)
        self.unapproved = {name: changes for name, watch in watches.items() if (changes := watch.chronicle.unapproved)}
        for name, text in texts.items():
            watch, earlier = watches.get(name), self._texts.get(name, text)
            if not watch:
                continue
            authors = {each.author for each in watch.chronicle.revisions if each.time > self._revisions.get(name, 0)}
            self._revisions[name] = watch.chronicle.latest.time
            if watch.protection and "unknown" in authors:
                edits = protection.task_changes(progress.file_of(name), earlier, text, watch.protection)
                edits += protection.section_changes(progress.file_of(name), earlier, text, watch.protection)
                gone = [
                    edit for edit in edits if edit.before and not edit.after and _was_open(name, earlier, edit.before)
                ]
                self.vanished_tasks += [
                    e for e in gone if sections.gist(e.before or "") not in watch.chronicle.agents_tasks
                ]
        self._present = set(texts)
        self._texts |= texts

    def require_tasks(self) -> None:
        if gone := [name for name in self._texts if name not in self._present and self._open_in(name)]:
            problem = f"{gone[0]} has open tasks, but is no longer this thread's plan"
            raise ContextError("no_plan", problem, "put it back, or choose a plan with --plan")
        if not self._texts:
            raise ContextError(
                "no_plan", f"thread {self._thread} has no plan to work through", "choose one with --plan"
            )
        if not self.tasks.total:
            problem = f"{', '.join(self._texts)} has no tasks, so nothing would show when it is done"
            raise ContextError("no_tasks", problem, "write them as `- [ ] ...`, outside code fences")

    def _open_in(self, name: str) -> int:
        return progress.count({name: self._texts[name]}).open


def _was_open(name: str, text: str, line: str) -> bool:
    return any(task.text == line and not task.is_done for task in listed(progress.file_of(name), text))

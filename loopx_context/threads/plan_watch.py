"""A thread's plan during an unattended run: its tasks, and what has become of them."""

from __future__ import annotations

import time

from msgspec.structs import replace

from loopx_context.changes import approval
from loopx_context.changes.chronicle import TASK, Change, storing
from loopx_context.changes.losses import losses
from loopx_context.delivery import progress
from loopx_context.delivery.gather import overview
from loopx_context.delivery.situation import Situation
from loopx_context.document.doc import Doc
from loopx_context.document.tasks import Counts
from loopx_context.errors import ContextError
from loopx_context.plans import projects
from loopx_context.plans.documents import unparsable
from loopx_context.plans.entry import Entry
from loopx_context.store.state import State


class PlanWatch:
    def __init__(self, state: State) -> None:
        self._state = state
        self._thread, self._folder = "", ""
        self._docs: dict[str, Doc] = {}  # By name. A document that has gone, as into an archive, keeps its last text.
        self._texts_at_last_turn: dict[str, str] = {}
        self._present: set[str] = set()
        self._plans: tuple[str, ...] = ()
        self._seen_up_to: dict[str, float] = {}  # By name: the time of the latest revision that we have seen.
        self._unrecorded: dict[str, list[Change]] = {}  # Deleted tasks of documents that are not protected.
        self.unapproved: dict[str, list[Change]] = {}

    @property
    def tasks(self) -> Counts:
        return progress.count(self._docs.values())

    @property
    def is_finished(self) -> bool:
        return self.tasks.all_done and not any(doc.problem for doc in self._docs.values())

    @property
    def _texts(self) -> dict[str, str]:
        return {name: doc.text for name, doc in self._docs.items()}

    def begin_turn(self, thread: str, folder: str) -> None:
        """To run a plan ends its time as a draft."""
        self._thread, self._folder = thread, folder
        situation = self._situation()
        if progress.count(progress.task_docs(situation).values()).total:
            for entry in situation.tracked:
                if entry.past.is_draft:
                    self._state.apply(storing(entry, approval.approved(entry.past, time.time())))
        self.refresh()
        self._texts_at_last_turn = self._texts

    def has_changed_in_this_turn(self) -> bool:
        self.refresh()
        return self._texts != self._texts_at_last_turn

    def _situation(self) -> Situation:
        return overview(self._state, projects.find(self._state, self._folder), self._thread, folder=self._folder)

    def refresh(self) -> None:
        if not self._thread:
            return
        situation = self._situation()
        docs = progress.task_docs(situation)
        self.unapproved = dict(self._unrecorded)
        for entry in situation.tracked:
            assert entry.file
            chronicle, file = entry.past, entry.file
            for name, doc in docs.items():
                is_unprotected = doc.path == file.path and file.protection is None
                if is_unprotected and (deleted := self._deleted_tasks(entry, name, doc)):
                    self.unapproved[file.name] = self._unrecorded[file.name] = deleted
            if chronicle != entry.stored_chronicle:
                self._state.apply(storing(entry, chronicle))
            if chronicle.unapproved:
                self.unapproved[file.name] = chronicle.unapproved
        self._present = set(docs)
        self._docs |= docs
        # One command may finish a plan and move the pointer on.
        for plan in set(self._plans) - set(situation.plans.choice.plans):
            left = progress.task_docs(overview(self._state, situation.project, plan=plan, folder=self._folder))
            self._docs |= {name: doc for name, doc in left.items() if name in self._docs and doc.is_finished}
        self._plans = situation.plans.choice.plans

    def _deleted_tasks(self, entry: Entry, name: str, doc: Doc) -> list[Change]:
        """The open tasks that an agent has dropped from a file that is not protected. That must not end in "done"."""
        latest, earlier = entry.past.latest, self._docs.get(name, doc)
        new_revisions = [each for each in entry.past.revisions if each.time > self._seen_up_to.get(name, 0)]
        self._seen_up_to[name] = latest.time
        if earlier.text == doc.text or all(each.is_trusted for each in new_revisions):
            return []
        was_open = {task.text for task in earlier.tasks if not task.is_done}
        lost = [
            fate.clause for fate in losses(earlier, doc) if fate.clause.kind == TASK or fate.clause.text in was_open
        ]
        change = Change("", TASK, None, None, latest.revision, latest.time, "probably-agent", self._thread)
        return [replace(change, section=clause.section, before=clause.text) for clause in lost]

    def require_tasks(self) -> None:
        gone = [name for name, doc in self._docs.items() if name not in self._present and doc.counts.open]
        if gone:
            problem = f"{gone[0]} has open tasks, but is no longer this thread's plan"
            raise ContextError("no_plan", problem, "put it back, or choose a plan with --plan")
        if not self._texts:
            raise ContextError(
                "no_plan", f"thread {self._thread} has no plan to work through", "choose one with --plan"
            )
        for name, doc in self._docs.items():
            if doc.problem and not self.tasks.open:
                raise ContextError("no_tasks", unparsable(name, doc.problem), "correct the file")
        if not self.tasks.total:
            problem = f"{', '.join(self._texts)} has no tasks, so nothing would show when it is done"
            raise ContextError("no_tasks", problem, "write them as `- [ ] ...`, outside code fences")

"""A thread's plan during an unattended run: its tasks, and what has become of them."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from loopx_context.changes import approval, diffs
from loopx_context.changes.chronicle import TASK, Change, storing
from loopx_context.changes.diffs import DiffReport, HunkReport
from loopx_context.changes.losses import Fate, judge, losses
from loopx_context.delivery import progress
from loopx_context.delivery.gather import overview
from loopx_context.delivery.situation import Situation
from loopx_context.document.doc import Doc
from loopx_context.document.tasks import Counts
from loopx_context.errors import ContextError
from loopx_context.plans import files, patterns, projects
from loopx_context.plans.documents import unparsable
from loopx_context.plans.entry import Entry, File
from loopx_context.plans.finding import find_plans
from loopx_context.plans.registry import DEFAULT_MAX_BYTES
from loopx_context.store.state import State
from loopx_context.store.table import key
from loopx_context.system.reader import Reader
from loopx_context.threads.runs import tasks
from loopx_context.threads.runs.records import Run
from loopx_context.threads.runs.tasks import PlanTask


class PlanWatch:
    def __init__(self, state: State, run: Run) -> None:
        self._state, self._run = state, run
        self._thread, self._folder = "", ""
        self._docs: dict[str, Doc] = {}  # By name. A document that has gone, as into an archive, keeps its last text.
        self._texts_at_last_turn: dict[str, str] = {}
        self._present: set[str] = set()
        self._plans: tuple[str, ...] = ()
        self._entries: list[Entry] = []
        self._seen_up_to: dict[str, float] = {}  # By name: the time of the latest revision that we have seen.
        self.root = ""  # Of the thread's checkout.
        self.tasks: list[PlanTask] = []
        self.unapproved: dict[str, list[Change]] = {}

    @property
    def names(self) -> list[str]:
        return list(self._plans or [name for name, doc in self._docs.items() if doc.tasks])

    @property
    def counts(self) -> Counts:
        return progress.count(self._docs.values())

    @property
    def task_files(self) -> list[str]:
        paths = {doc.path for doc in self._docs.values() if doc.counts.open}
        return [
            f"{entry.file.root}/{entry.file.path}" for entry in self._entries if entry.file and entry.file.path in paths
        ]

    @property
    def put_away(self) -> dict[str, str]:
        """By path: the text of each file of the plan that is no longer delivered."""
        gone = {name: doc for name, doc in self._docs.items() if name not in self._present}
        return {self._run.moved.get(name, name): doc.text for name, doc in gone.items()}

    @property
    def _texts(self) -> dict[str, str]:
        return {name: doc.text for name, doc in self._docs.items()}

    def digest(self) -> str:
        return key(*self._texts.values())

    def lost(self, is_wanted: Callable[[Change], bool]) -> dict[str, list[Change]]:
        """By file: some of the unapproved changes."""
        found = {name: list(filter(is_wanted, changes)) for name, changes in self.unapproved.items()}
        return {name: changes for name, changes in found.items() if changes}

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
        return self._texts != self._texts_at_last_turn

    def _situation(self) -> Situation:
        return overview(self._state, projects.find(self._state, self._folder), self._thread, folder=self._folder)

    def refresh(self) -> None:
        situation = self._situation()
        self.root, self._entries = situation.project.root, situation.tracked
        docs = progress.task_docs(situation)
        for entry in self._entries:
            assert entry.file
            for name, doc in docs.items():
                if doc.path == entry.file.path and entry.file.protection is None:
                    self._note_deleted_tasks(entry, name, doc)
            if entry.past != entry.stored_chronicle:
                self._state.apply(storing(entry, entry.past))
        self._present = set(docs)
        self._docs |= {name: moved for name, path in self._run.moved.items() if (moved := self._read(path))} | docs
        # One command may finish a plan and move the pointer on.
        for plan in set(self._plans) - set(situation.plans.choice.plans):
            left = progress.task_docs(overview(self._state, situation.project, plan=plan, folder=self._folder))
            self._docs |= {name: doc for name, doc in left.items() if name in self._docs and doc.is_finished}
        self._plans = situation.plans.choice.plans
        self.tasks = tasks.of_plan(self._docs, self._run.tasks)
        self.unapproved = {entry.file.name: entry.past.unapproved for entry in self._entries if entry.file}
        self.unapproved = {name: each for name, each in (self.unapproved | self._still_deleted()).items() if each}

    def follow_moves(self, changed_files: Sequence[str]) -> None:
        """Refresh, and find each file that has gone among those just written, as after a move to `completed/`."""
        self.refresh()
        for name in set(self._docs) - self._present - set(self._run.moved):
            earlier = self._docs[name]
            namesakes = [path for path in changed_files if os.path.basename(path) == os.path.basename(earlier.path)]
            if found := [doc for path in namesakes if path != earlier.path and (doc := self._read(path))]:
                moved = min(found, key=lambda doc: len(losses(earlier, doc)))
                self._run.moved[name] = moved.path
                self._note_losses(name, [self._change(each) for each in losses(earlier, moved)])
                self.refresh()

    def _read(self, path: str) -> Doc | None:
        with suppress(ContextError):
            return Doc(files.read(Reader(), File(self.root, path, None, DEFAULT_MAX_BYTES)).decode(), path)
        return None

    def _note_deleted_tasks(self, entry: Entry, name: str, doc: Doc) -> None:
        """An agent may drop open tasks from a file that is not protected. That must not end in "done"."""
        earlier = self._docs.get(name, doc)
        new_revisions = [each for each in entry.past.revisions if each.time > self._seen_up_to.get(name, 0)]
        self._seen_up_to[name] = entry.past.latest.time
        if earlier.text != doc.text and not all(each.is_trusted for each in new_revisions):
            was_open = {task.text for task in earlier.tasks if not task.is_done}
            lost = [each for each in losses(earlier, doc) if each.clause.kind == TASK or each.clause.text in was_open]
            self._note_losses(name, list(map(self._change, lost)))

    def _change(self, fate: Fate) -> Change:
        clause, now = fate.clause, fate.now.text if fate.now else None
        return Change(clause.section, clause.kind, clause.text, now, "", time.time(), "probably-agent", self._thread)

    def _note_losses(self, name: str, changes: list[Change]) -> None:
        if changes:
            self._run.deleted[name] = [*self._run.deleted.get(name, []), *changes]

    def _still_deleted(self) -> dict[str, list[Change]]:
        """The run's own notes of lost lines, without those that have been put back."""
        for name, changes in self._run.deleted.items():
            if doc := self._docs.get(name):
                fates = judge([change.clause for change in changes], doc, doc)
                self._run.deleted[name] = [each for each, fate in zip(changes, fates, strict=True) if not fate.is_kept]
        return {name: changes for name, changes in self._run.deleted.items() if changes}

    def outside_the_plan(self, paths: Sequence[str]) -> list[str]:
        """Those of `paths` that are neither a Goal nor a part of the thread's plans, such as a log."""
        found = find_plans(self._state, projects.find(self._state, self._folder))
        own = [*self._plans, *self._run.moved.values(), *(entry.file.path for entry in self._entries if entry.file)]
        own += [path for plan in self._plans if (rule := found.rule_of(plan)) for path in rule.paths(plan)]
        return [path for path in paths if not any(patterns.is_within(path, each) for each in own)]

    def changes(self) -> list[HunkReport]:
        """What has changed since the run began, other than ticks."""
        return [hunk for report in self._diffs(self._run.started) for hunk in report.changes]

    def added_by_agents(self) -> list[str]:
        """Since the owner's approval."""
        return [addition.text for report in self._diffs(None) for addition in report.additions]

    def _diffs(self, since: float | None) -> Iterator[DiffReport]:
        for entry in self._entries:
            with suppress(ContextError):  # Its earlier text is no longer kept.
                yield diffs.of(self._state, entry, entry.name, since)

    def require_tasks(self) -> None:
        known = {*self._present, *self._run.moved}
        if gone := [name for name, doc in self._docs.items() if name not in known and doc.counts.open]:
            problem = f"{gone[0]} has open tasks, but is no longer this thread's plan"
            raise ContextError("no_plan", problem, "put it back, or name another plan")
        if not self._docs:
            problem = f"thread {self._thread} has no plan to work through"
            raise ContextError("no_plan", problem, "name one, as in `loopx-context run PLAN`")
        for name, doc in self._docs.items():
            if doc.problem and not self.counts.open:
                raise ContextError("no_tasks", unparsable(name, doc.problem), "correct the file")
        if not self.counts.total:
            problem = f"{', '.join(self._docs)} has no tasks, so nothing would show when it is done"
            raise ContextError("no_tasks", problem, "write them as `- [ ] ...`, outside code fences")

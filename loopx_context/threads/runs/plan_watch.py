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
from loopx_context.threads.runs.records import PlanFile, Run
from loopx_context.threads.runs.tasks import PlanTask
from loopx_context.threads.runs.working_tree import WorkingTree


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
        self.tree: WorkingTree | None = None  # Known from the first turn on.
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
        """By path: each file of the plan that is no longer delivered, with the text that it had in its place."""
        gone = {name: file for name, file in self._run.files.items() if name not in self._present}
        return {self._run.moved.get(name, name): file.text for name, file in gone.items()}

    @property
    def _texts(self) -> dict[str, str]:
        return {name: doc.text for name, doc in self._docs.items()}

    def digest(self) -> str:
        return key(*self._texts.values(), *(file.text for file in self._run.files.values()))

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
        self.tree = self.tree or WorkingTree(self.root)
        self._texts_at_last_turn = self._texts

    def has_changed_in_this_turn(self) -> bool:
        return self._texts != self._texts_at_last_turn

    def _situation(self) -> Situation:
        return overview(self._state, projects.find(self._state, self._folder), self._thread, folder=self._folder)

    def refresh(self) -> None:
        situation = self._situation()
        self.root = situation.project.root
        self._entries = [entry for entry in situation.tracked if not entry.has_failed]
        failed = {entry.name for entry in situation.entries if entry.has_failed}
        docs = {name: doc for name, doc in progress.task_docs(situation).items() if name not in failed}
        self._present = {*docs, *(entry.name for entry in self._entries)}
        for entry in self._entries:
            self._note_file(entry, docs)
        self._docs |= docs
        # One command may finish a plan and move the pointer on.
        for plan in set(self._plans) - set(situation.plans.choice.plans):
            left = progress.task_docs(overview(self._state, situation.project, plan=plan, folder=self._folder))
            self._docs |= {name: doc for name, doc in left.items() if name in self._docs and doc.is_finished}
        self._plans = situation.plans.choice.plans

        lost = {entry.file.name: entry.past.unapproved for entry in self._entries if entry.file}
        lost |= {name: self._follow(name, file) for name, file in self._run.files.items() if name not in self._present}
        for name, changes in self._run.deleted.items():
            self._run.deleted[name] = _still_lost(changes, self._docs.get(name))
            lost[name] = self._run.deleted[name] or lost.get(name, [])
        self.unapproved = {name: changes for name, changes in lost.items() if changes}
        self.tasks = tasks.of_plan(self._docs, self._run.tasks)

    def _note_file(self, entry: Entry, task_docs: dict[str, Doc]) -> None:
        file = entry.file
        assert file
        if entry.past != entry.stored_chronicle:
            self._state.apply(storing(entry, entry.past))
        for name, doc in task_docs.items():
            if doc.path == file.path and file.protection is None:
                self._note_deleted_tasks(entry, name, doc)
        if entry.is_offered and entry.text is not None and file.role != "standing":
            self._run.moved.pop(entry.name, None)
            self._run.files[entry.name] = PlanFile(
                file.path, entry.text.decode(), entry.name in task_docs, file.protection, entry.past.unapproved
            )

    def _follow(self, name: str, file: PlanFile) -> list[Change]:
        """Read a file that has gone at its new place, if it has one. Returns what it has lost, there or before."""
        if name not in self._run.moved and (path := self._new_place(file)):
            self._run.moved[name] = path
        doc = self._read(self._run.moved[name]) if name in self._run.moved else None
        if doc is None:
            return file.unapproved
        if file.has_tasks:
            self._docs[name] = doc
        fates = losses(Doc(file.text, file.path), doc, file.protection or ())
        fates = [fate for fate in fates if file.protection is not None or fate.clause.kind == TASK]
        return [*_still_lost(file.unapproved, doc), *map(self._change, fates)]

    def _new_place(self, file: PlanFile) -> str | None:
        """Of the new files with its name, the one whose path is most like its own."""
        if self.tree is None or os.path.lexists(f"{self.root}/{file.path}"):
            return None
        namesakes = [path for path in self.tree.new_paths() if os.path.basename(path) == os.path.basename(file.path)]
        return max(namesakes, key=lambda path: len(set(path.split("/")) & set(file.path.split("/"))), default=None)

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
            self._run.deleted[name] = [*self._run.deleted.get(name, []), *map(self._change, lost)]

    def _change(self, fate: Fate) -> Change:
        clause, now = fate.clause, fate.now.text if fate.now else None
        return Change(clause.section, clause.kind, clause.text, now, "", time.time(), "probably-agent", self._thread)

    def outside_the_plan(self, paths: Sequence[str]) -> list[str]:
        """Those of `paths` that are neither a Goal nor a part of the thread's plans, such as a log."""
        found = find_plans(self._state, projects.find(self._state, self._folder))
        own = [*self._plans, *self._run.moved.values(), *(file.path for file in self._run.files.values())]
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


def _still_lost(changes: list[Change], doc: Doc | None) -> list[Change]:
    """Those that have not been put back."""
    if doc is None or not changes:
        return changes
    fates = judge([change.clause for change in changes], doc, doc)
    return [change for change, fate in zip(changes, fates, strict=True) if not fate.is_kept]

"""The part of a survey that finds a thread's own plans: what it had, and what it has done since."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.codex.transcript.plan_mode import PlanMode
from loopx_context.codex.transcript.records import Prompt
from loopx_context.delivery import wording
from loopx_context.delivery.situation import Call, Planning
from loopx_context.delivery.subject import Subject
from loopx_context.errors import cause
from loopx_context.plans import projects
from loopx_context.plans.choice import Choice
from loopx_context.plans.registry import Project
from loopx_context.plans.selection import Selection
from loopx_context.store import choices
from loopx_context.store.choices import Record
from loopx_context.store.state import State
from loopx_context.system import git
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader

if TYPE_CHECKING:
    from loopx_context.plans.chooser import Chooser

_MAX_EARLIER = 20


class ThreadPlans(Struct, frozen=True):
    project: Project  # With only the Goals and rules that are in the thread's scope.
    stored: Record | None
    record: Record  # As it is to be stored.
    selection: Selection = Selection()
    news: tuple[str, ...] = ()  # For the user.
    approved_in_context: bool = False

    @property
    def choice(self) -> Choice:
        return self.record.choice

    @property
    def is_news(self) -> bool:
        """Whether there is more to store than how far the transcript has been read."""
        return self.choice != (self.stored.choice if self.stored else Choice().inherited(helper=self.choice.helper))


def find(
    state: State, reader: Reader, project: Project, call: Call, subject: Subject, folder: str | None, deadline: Deadline
) -> ThreadPlans:
    """With no `folder`, the thread is in every scope."""
    thread = subject.thread
    stored = choices.load(state, reader, thread.lineage[0]) if thread.lineage else None
    parent = None if stored else _parent(state, reader, subject)
    record = stored or parent or Record(1, project.origin, Choice())
    if record.origin != project.origin:  # The thread has moved to another project.
        kept = Choice(approved=record.choice.approved).inherited(helper=record.choice.helper)
        record = replace(record, origin=project.origin, choice=kept, earlier=())

    if folder:
        project = projects.in_scope(project, folder, reader, _chosen_by_hand(call, record.choice))
    others = git.others(reader, project.root) if project.goals or project.rules else []
    if not (others or project.rules or call.plan or any(goal.when == "named" for goal in project.goals)):
        return _advanced(project, call, subject, stored, record, None)

    from loopx_context.plans.chooser import Chooser  # Slow to import, and a plain Goal needs no choice.

    try:
        chooser = Chooser(state, reader, project, others, deadline)
        return _advanced(project, call, subject, stored, record, chooser, is_first=not stored and not parent)
    except (OSError, ValueError, RecursionError) as error:  # No file of the project's may take its other Goals down.
        reader.is_repeatable = False
        planning = Planning(problems=(wording.choice_failed(cause(error)),), has_failed=True)
        return ThreadPlans(project, stored, stored or Record(1, project.origin, Choice()), Selection(planning=planning))


def _chosen_by_hand(call: Call, choice: Choice) -> tuple[str, ...]:
    if call.plan:
        return (call.plan,)
    return choice.plans if choice.pinned else ()


def _advanced(
    project: Project,
    call: Call,
    subject: Subject,
    stored: Record | None,
    record: Record,
    chooser: Chooser | None,
    *,
    is_first: bool = False,
) -> ThreadPlans:
    """`record` is the stored one; or for a thread that has none, its parent's."""
    if not stored:
        choice = _inherited(record, subject, chooser)
        # The owner's record is behind if no hook has run there since a revert or a fork. Its transcript is not.
        if project.plan_mode and subject.read_owner and (owner := subject.read_owner()):
            choice = replace(choice, approved=owner.history.plan_mode.approved)
        record = Record(1, project.origin, choice)
    if subject.scan and subject.scan.path != record.transcript:
        record = replace(record, transcript=subject.scan.path, offset=0)
    before = record.choice
    record, in_context = _with_approval(record, project, call, subject)
    if chooser:
        record = chooser.advance(record, call, subject, is_first=is_first)
    record = replace(record, earlier=record.earlier[-_MAX_EARLIER:])
    selection = chooser.select(record.choice, call, subject) if chooser else Selection()
    return ThreadPlans(project, stored, record, selection, _news(before, record.choice, project), in_context)


def _parent(state: State, reader: Reader, subject: Subject) -> Record | None:
    lineage, owners = subject.thread.lineage, subject.thread.owners
    found = (choices.load(state, reader, parent) for parent in (*lineage[1:], *owners))
    return next(filter(None, found), None)


def _inherited(parent: Record, subject: Subject, chooser: Chooser | None) -> Choice:
    """The parent's choice when this thread was made. A fork's first hook can come long after that."""
    is_helper, scan = subject.thread.is_helper, subject.scan
    born = scan.started if scan and scan.started and not is_helper else time.time()
    choice = next((earlier.choice for earlier in parent.earlier if earlier.until > born), None)
    if choice is None:  # No hook follows some tool calls, so the parent's record can be behind.
        choice = chooser.catch_up(parent, until=born).choice if chooser else parent.choice
    return choice.inherited(helper=is_helper)


def _with_approval(record: Record, project: Project, call: Call, subject: Subject) -> tuple[Record, bool]:
    """The record with the plan that Plan mode has approved; and whether the model still has that plan."""
    choice = record.choice
    if not project.plan_mode:
        return replace(record, choice=replace(choice, approved=None)), False
    if subject.scan is None:
        return record, False
    seen: PlanMode = subject.history.plan_mode
    if isinstance(call.activity, Prompt) and not choice.helper:  # The transcript gets it only after this hook.
        seen = seen.after_prompt(call.activity.text)
    approved = choice.approved if choice.helper else seen.approved
    return replace(
        record, choice=replace(choice, approved=approved)
    ), seen.approved_in_context and seen.approved == approved


def _news(before: Choice, after: Choice, project: Project) -> tuple[str, ...]:
    news = []
    if after.plans != before.plans:
        news.append(wording.plans_taken(after.plans))
    for name in sorted({*before.copies, *after.copies}):
        if before.copies.get(name) != after.copies.get(name):
            news.append(wording.copy_taken(name, after.copies.get(name, project.root)))
    if after.approved and after.approved != before.approved:
        news.append(wording.APPROVED_PLAN_TAKEN)
    return tuple(news)

"""Finding a thread's own plans: what it had or has inherited, and what it has done since."""

from __future__ import annotations

import os
import time
from typing import TYPE_CHECKING

from msgspec.structs import replace

from loopx_context.codex.thread_state import Call, ThreadState
from loopx_context.codex.transcript import sessions
from loopx_context.codex.transcript.records import Prompt
from loopx_context.codex.transcript.replay import Transcripts
from loopx_context.errors import cause, printable, quoted
from loopx_context.plans import projects
from loopx_context.plans.entry import Problem
from loopx_context.plans.registry import Project
from loopx_context.plans.thread_plans import CHOICES, Choice, ChoiceRecord, ThreadPlans, binding_file
from loopx_context.store.state import State
from loopx_context.system import git
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader

if TYPE_CHECKING:
    from loopx_context.plans.chooser import Chooser

_MAX_EARLIER = 20


def find(
    state: State,
    reader: Reader,
    project: Project,
    call: Call,
    thread: ThreadState,
    folder: str | None,
    transcripts: Transcripts,
    deadline: Deadline,
) -> tuple[ThreadPlans, Project]:
    """The thread's plans, and the project with only what is in its scope. With no `folder`, all is."""
    stored = state.load(CHOICES.at(thread.id), reader) if thread.id else None
    parent = None if stored else _parent(state, reader, thread)
    record = stored or parent or ChoiceRecord(1, project.origin, Choice())
    if record.origin != project.origin:  # The thread has moved to another project.
        kept = Choice(approved=record.choice.approved).inherited(helper=record.choice.helper)
        record = replace(record, origin=project.origin, choice=kept, earlier=())
    if folder:
        project = projects.in_scope(project, folder, reader, _chosen_by_hand(call, record.choice))

    try:
        chooser = _chooser(state, reader, project, call, deadline)
        if not stored:
            record = ChoiceRecord(1, project.origin, _inherited(record, project, thread, transcripts, chooser))
        if folder and project.root.startswith(f"{reader.resolve(folder).rstrip('/')}/"):
            record = replace(record, choice=replace(record.choice, is_from_above=True))
        plans = _brought_up_to_date(record, project, call, thread, chooser, is_first=not stored and not parent)
    except (OSError, ValueError, RecursionError) as error:  # No file of the project's may take its other Goals down.
        reader.is_repeatable = False
        text = (
            f"This thread's own plan could not be found ({quoted(cause(error))}), so any copy of it may be out of date."
        )
        problem = Problem.of("unreadable", text, "run `loopx-context doctor`")
        plans = ThreadPlans(stored or ChoiceRecord(1, project.origin, Choice()), problems=(problem,), has_failed=True)

    record = plans.record
    if call.binding:  # The thread's hooks look for review answers in the binding that its choice names.
        binding = None if call.binding == binding_file(project.root) else call.binding
        record = replace(record, choice=replace(record.choice, binding=binding), transcript=thread.transcript)
    return replace(plans, record=record, stored=stored), project


def _chooser(state: State, reader: Reader, project: Project, call: Call, deadline: Deadline) -> Chooser | None:
    """None where there is nothing to choose among."""
    others = git.others(reader, project.root) if project.goals or project.rules else []
    if not (others or project.rules or call.plan or any(goal.when == "named" for goal in project.goals)):
        return None
    from loopx_context.plans.chooser import Chooser  # Slow to import.

    return Chooser(state, reader, project, others, deadline)


def _chosen_by_hand(call: Call, choice: Choice) -> tuple[str, ...]:
    if call.plan:
        return (call.plan,)
    return choice.plans if choice.pinned else ()


def _parent(state: State, reader: Reader, thread: ThreadState) -> ChoiceRecord | None:
    found = (state.load(CHOICES.at(parent), reader) for parent in (*thread.lineage[1:], *thread.owners))
    return next(filter(None, found), None)


def _inherited(
    parent: ChoiceRecord, project: Project, thread: ThreadState, transcripts: Transcripts, chooser: Chooser | None
) -> Choice:
    """The parent's choice when this thread was made. A fork's first hook can come long after that."""
    scan = thread.scan
    born = scan.started if scan and scan.started and not thread.is_helper else time.time()
    choice = next((earlier.choice for earlier in parent.earlier if earlier.until > born), None)
    if choice is None:  # No hook follows some tool calls, so the parent's record can be behind.
        choice = chooser.catch_up(parent, until=born).choice if chooser else parent.choice
    # The owner's record is also behind if no hook has run there since a revert or a fork. Its transcript is not.
    if project.plan_mode and thread.is_helper and scan and scan.owners and (owner := transcripts.of_owner(scan)):
        choice = replace(choice, approved=owner.history.plan_mode.approved)
    return choice.inherited(helper=thread.is_helper)


def _brought_up_to_date(
    record: ChoiceRecord, project: Project, call: Call, thread: ThreadState, chooser: Chooser | None, *, is_first: bool
) -> ThreadPlans:
    if thread.scan and thread.scan.path != record.transcript:
        record = replace(record, transcript=thread.scan.path, offset=0)
    before = record.choice
    choice, approved_in_context = _with_approval(before, project, call, thread)
    # With no chooser there is no other checkout, so a copy that the thread had followed is gone.
    record = replace(record, choice=choice if chooser else replace(choice, copies={}))
    if chooser:
        record = chooser.advance(record, call, thread, is_first=is_first)
    record = replace(record, earlier=record.earlier[-_MAX_EARLIER:])
    plans = ThreadPlans(record, news=_news(before, record.choice, project), approved_in_context=approved_in_context)
    return chooser.with_files(plans, call, thread) if chooser else plans


def _with_approval(choice: Choice, project: Project, call: Call, thread: ThreadState) -> tuple[Choice, bool]:
    """The choice with the plan that Plan mode has approved; and whether the model still has that plan."""
    if not project.plan_mode:
        return replace(choice, approved=None), False
    if thread.scan is None:
        return choice, False
    seen = thread.known_history.plan_mode
    if isinstance(call.activity, Prompt) and not choice.helper:  # The transcript gets it only after this hook.
        seen = seen.after_prompt(call.activity.text)
    approved = choice.approved if choice.helper else seen.approved
    return replace(choice, approved=approved), seen.approved_in_context and seen.approved == approved


def _news(before: Choice, after: Choice, project: Project) -> tuple[str, ...]:
    news = []
    if after.plans and after.plans != before.plans:
        news.append(
            f"This thread's {'plan is' if len(after.plans) == 1 else 'plans are'} now {', '.join(after.plans)}."
        )
    elif after.plans != before.plans:
        news.append("This thread has no plan now.")
    for name in sorted({*before.copies, *after.copies}):
        if before.copies.get(name) != after.copies.get(name):
            news.append(f"This thread now follows the copy of {name} in {after.copies.get(name, project.root)}.")
    if after.approved and after.approved != before.approved:
        news.append("The approved plan is now kept for this thread, and comes back after each compaction.")
    return tuple(map(printable, news))


def unpinned(record: ChoiceRecord) -> ChoiceRecord:
    """`record` as before `goal use`. If the thread had no plan then, its next prompt decides as a first one does."""
    choice = record.choice
    decided = bool(choice.before_pin) or choice.helper
    return replace(
        record, choice=replace(choice, plans=choice.before_pin, decided=decided, pinned=False, before_pin=())
    )


def must_be_kept(state: State, name: str) -> bool:
    """Whether the thread of that record can still be resumed, also from Codex's archive."""
    record = state.load(CHOICES.named(name))
    if record is None or record.transcript is None:
        return False
    places = (record.transcript, sessions.archived(record.transcript))
    return any(os.path.exists(place + ending) for place in places for ending in ("", ".zst"))

"""A project's Goals and a selection of its plans' files, as they read now. This writes nothing."""

from __future__ import annotations

import shlex
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.changes.chronicle import Protection
from loopx_context.delivery import wording
from loopx_context.delivery.wording import Role
from loopx_context.errors import ContextError
from loopx_context.loopx import listings
from loopx_context.plans import documents, files
from loopx_context.plans.audience import LoopxChoice, Offer
from loopx_context.plans.files import File
from loopx_context.plans.goal_files import GoalFiles, Reading
from loopx_context.plans.registry import Goal, Project
from loopx_context.plans.selection import Selection
from loopx_context.plans.sources import Fault, Source, Stopped, document_of
from loopx_context.store import accepted, cache
from loopx_context.store.loopx_goals import LoopxGoal
from loopx_context.store.state import State
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader

if TYPE_CHECKING:
    from loopx_context.loopx.assignments import Stored

_LOOPX_SECONDS = 2.0


class Catalog(Struct, frozen=True):
    """`offers` and `loopx_choice` are for the decision. The rest is what a commit is to store."""

    offers: list[Offer]
    loopx_choice: LoopxChoice
    readings: list[Reading]
    loopx_listings: dict[Goal, listings.Listing]
    first_accepted: dict[Goal, list[str]]  # For Goals of an earlier release, which kept no such record.
    unreadable: frozenset[str]  # The names of the documents that are.
    unreadable_is_news: bool

    @property
    def has_news(self) -> bool:
        return (
            any(reading.new_good_text is not None for reading in self.readings)
            or any(listing.is_news for listing in self.loopx_listings.values())
            or bool(self.first_accepted)
        )


class _Wanted(Struct, frozen=True):
    file: File
    goal: Goal
    loopx_goal: LoopxGoal | None = None
    registry_fault: Fault | None = None
    stored: Stored | None = None  # With LoopX's own Goal file: what its store has.


def read(
    state: State, reader: Reader, project: Project, deadline: Deadline, selection: Selection | None = None
) -> Catalog:
    selection = selection or Selection()
    copies = dict(selection.copies)
    wanted: list[_Wanted] = []
    listed = {}
    first_accepted = {}
    choice = LoopxChoice()
    # Plain files come first, so that no registry of LoopX's can use up their time.
    for goal in sorted(project.goals, key=lambda goal: goal.loopx is not None):
        listing = None
        if goal.loopx:
            listing = listings.listing(state, reader, goal.loopx, goal.path, deadline.at_most(_LOOPX_SECONDS))
            listed[goal], choice = listing, listing.choice
        paths = accepted.load(state, reader, project, goal)
        if paths is None:
            paths = frozenset(reachable(reader, project, goal, listing))
            if listing is None or listing.every_path is not None:
                first_accepted[goal] = sorted(paths)
        file = File(project.root, goal.path, goal.encoding, goal.max_bytes, paths | {goal.path})
        file = replace(file, protection=Protection(goal.protect) if goal.protected else None)
        if listing:
            wanted += _loopx_files(reader, goal, file, listing, deadline.at_most(_LOOPX_SECONDS))
        else:
            root = copies.get(goal.path) or _checkout_with(reader, project, goal.path)
            role = _role(goal, project)
            wanted.append(
                _Wanted(replace(file, root=root, link_may_move=True, role=role, elsewhere=root != project.root), goal)
            )

    known_unreadable = cache.unreadable_goals(state, project.root)
    to_read = [each.file for each in wanted] + [part.file for part in selection.parts]
    todos = {each.file: each.stored.head.todos for each in wanted if each.stored and each.stored.head}
    readings = GoalFiles(state, reader, known_unreadable).read(to_read, deadline, todos)
    offers = [_offer(each, reading) for each, reading in zip(wanted, readings, strict=False)]
    offers += [offer for each in wanted for offer in _assignments(each)]
    if selection.parts:
        from loopx_context.plans import parts  # Slow to import, and a plain Goal needs no rule.

        found = map(parts.offer, selection.parts, readings[len(wanted) :])
        offers += filter(None, found)
    unreadable = frozenset(reading.source.name for reading in readings if reading.fault)
    return Catalog(offers, choice, readings, listed, first_accepted, unreadable, unreadable != known_unreadable)


def _checkout_with(reader: Reader, project: Project, path: str) -> str:
    if project.main is None:
        return project.root
    from loopx_context.plans.tree import Tree  # Slow to import, and only a worktree needs it.

    return Tree(reader, project.root, project.main).checkout_with(path)


def _role(goal: Goal, project: Project) -> Role:
    """A Goal that the user added is never a mere log or standing document, which would give way."""
    if len(project.goals) == 1 and not project.rules and goal.when == "always":
        return "goal"
    by_name = documents.role_by_name(goal.path)
    if by_name in ("spec", "design", "tasks"):
        return by_name
    return "plan" if goal.when == "named" else "one-of-several"


def reachable(reader: Reader, project: Project, goal: Goal, listing: listings.Listing | None) -> list[str]:
    """Each path that `goal` names at present, and where each leads."""
    root = goal.loopx.root if goal.loopx else project.root
    named = [goal.path, *(listing.every_path or () if listing else ())]
    found = list(named)
    for path in named:
        with suppress(ContextError, OSError, ValueError):  # Reading it will tell what is wrong.
            found.append(files.target(reader, root, path))
    return list(dict.fromkeys(found))


def _loopx_files(
    reader: Reader, goal: Goal, plain: File, listing: listings.Listing, deadline: Deadline
) -> list[_Wanted]:
    from loopx_context.loopx import assignments  # Slow to import, and most projects do not use LoopX.

    assert goal.loopx
    wanted = []
    for loopx_goal in listing.goals:
        state_file, *goal_documents = loopx_goal.paths
        # A worktree has its own tracked files, but LoopX's state is only in the checkout that LoopX knows.
        file = replace(plain, root=goal.loopx.root, path=state_file, named_by_loopx=True, is_loopx_state=True)
        fault = listing.faults.get(loopx_goal.id)
        stored = None if loopx_goal.stop_reason else assignments.read(reader, loopx_goal, deadline)
        wanted.append(_Wanted(file, goal, loopx_goal, fault, stored))
        for path in goal_documents:
            root = plain.root if reader.exists(f"{plain.root}/{path}") else goal.loopx.root
            wanted.append(_Wanted(replace(file, root=root, path=path, is_loopx_state=False), goal, loopx_goal, fault))
    return wanted


def _offer(wanted: _Wanted, reading: Reading) -> Offer:
    goal, loopx_goal = wanted.goal, wanted.loopx_goal
    source: Source = reading.source
    if loopx_goal and loopx_goal.stop_reason:
        source = Stopped(source.name, loopx_goal.stop_reason, document_of(source))
    if wanted.registry_fault:
        source = replace(source, may_be_stopped=True)
    if wanted.registry_fault and wanted.file.is_loopx_state:
        source = source.with_remark(wording.liveness_unknown(wanted.registry_fault))
    for problem in wanted.stored.problems if wanted.stored else ():
        source = source.with_remark(problem)
    return Offer(source, goal.subagents, loopx_goal.id if loopx_goal else None, _blocker(wanted, reading))


def _assignments(wanted: _Wanted) -> list[Offer]:
    """One for each agent that a thread is bound to, and one for all other threads."""
    if not (wanted.stored and wanted.loopx_goal):
        return []
    from loopx_context.loopx import assignments

    loopx_goal = wanted.loopx_goal
    return [
        Offer(source, wanted.goal.subagents, loopx_goal.id, loopx_agent=agent)
        for agent in dict.fromkeys(["", *(agent for _, agent in loopx_goal.thread_agents)])
        if (source := assignments.source(wanted.stored, loopx_goal, agent))
    ]


def _blocker(wanted: _Wanted, reading: Reading) -> Fault | None:
    """Only a file that the user registered stops `deliver`. LoopX takes a goal document without checking it."""
    if wanted.loopx_goal and not wanted.file.is_loopx_state:
        return None
    fault = reading.fault or wanted.registry_fault
    if fault is None:
        return None
    removal = f"loopx-context goal remove {shlex.quote(wanted.goal.id)}"
    return replace(fault, fix=f"{fault.fix}, or go on without this Goal with `{removal}`")

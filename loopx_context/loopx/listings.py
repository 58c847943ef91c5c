"""Which LoopX Goals a project's threads may need, from LoopX's registry or else from what it last said."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from loopx_context.errors import ContextError, Fault
from loopx_context.loopx import discovery
from loopx_context.loopx.discovery import LoopxGoal
from loopx_context.plans.registry import LoopxLink
from loopx_context.store.state import State
from loopx_context.store.table import Table, Write
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader


class _LastListed(Struct):
    """What LoopX's registry last said, so that a stop and a thread's binding still hold while it is unreadable."""

    format: Literal[1]
    goals: tuple[LoopxGoal, ...]


_LAST_LISTED = Table("loopx/{}.json", _LastListed)


class LoopxListing(Struct, frozen=True):
    goals: tuple[LoopxGoal, ...]  # First the one for unbound threads, then those that threads are bound to.
    faults: dict[str, Fault] = {}  # By Goal: why the registry does not vouch for it.
    every_path: tuple[str, ...] | None = None  # That the registry names for this project, if it can be read.
    writes: tuple[Write, ...] = ()

    def bound_to(self, threads: tuple[str, ...]) -> tuple[LoopxGoal, str]:
        """The Goal and the agent of the first of `threads` that LoopX has bound. An empty name stands for no agent."""
        bound = (
            (goal, dict(goal.thread_agents).get(id, "")) for id in threads for goal in self.goals if id in goal.threads
        )
        return next(bound, (self.goals[0], ""))


def read(state: State, reader: Reader, link: LoopxLink, registered_path: str, deadline: Deadline) -> LoopxListing:
    row = _LAST_LISTED.at(link.root, link.goal)
    stored = last.goals if (last := state.load(row, reader)) else ()
    remembered = stored or (LoopxGoal(link.goal, (registered_path,)),)
    try:
        listed = discovery.discover(reader, link.root, link.registry, deadline)
    except ContextError as error:
        return LoopxListing(remembered, {goal.id: Fault.of(error) for goal in remembered})
    if not listed:
        fault = Fault("loopx_goal_gone", "LoopX's registry is missing, or lists no Goal", "restore it")
        return LoopxListing(remembered, {goal.id: fault for goal in remembered})

    faults = {}
    default = next((goal for goal in listed if goal.id == link.goal), None)
    if default is None and len(listed) == 1 and not link.pinned:
        default = listed[0]  # The user took the only Goal, and this is its successor.
    if default is None:
        default = remembered[0]
        problem = f"LoopX's registry no longer lists the Goal {link.goal}"
        faults[default.id] = Fault("loopx_goal_gone", problem, "run `loopx-context init` to choose another")
    goals = (default, *(goal for goal in listed if goal.threads and goal.id != default.id))
    writes = () if goals == stored else (Write(row, _LastListed(1, goals), is_durable=True),)
    return LoopxListing(goals, faults, tuple(path for goal in listed for path in goal.paths), writes)

"""Which LoopX Goals a project's threads may need, from LoopX's registry or else from what it last said."""

from __future__ import annotations

from msgspec import Struct

from loopx_context.errors import ContextError
from loopx_context.plans.audience import LoopxChoice
from loopx_context.plans.registry import LoopxLink
from loopx_context.plans.sources import Fault
from loopx_context.store import loopx_goals
from loopx_context.store.loopx_goals import LoopxGoal
from loopx_context.store.state import State
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader


class Listing(Struct, frozen=True):
    goals: tuple[LoopxGoal, ...]  # First the one for unbound threads, then those that threads are bound to.
    faults: dict[str, Fault] = {}  # By Goal: why the registry does not vouch for it.
    is_news: bool = False  # It differs from what is stored.
    every_path: tuple[str, ...] | None = None  # That the registry names for this project, if it can be read.

    @property
    def choice(self) -> LoopxChoice:
        bound = {thread: goal.id for goal in reversed(self.goals) for thread in goal.threads}
        agents = {thread: agent for goal in reversed(self.goals) for thread, agent in goal.thread_agents}
        return LoopxChoice(self.goals[0].id, bound, agents)


def listing(state: State, reader: Reader, link: LoopxLink, registered_path: str, deadline: Deadline) -> Listing:
    from loopx_context.loopx import discovery  # Slow to import, and most projects do not use LoopX.

    stored = loopx_goals.load(state, reader, link)
    remembered = stored or (LoopxGoal(link.goal, (registered_path,)),)
    try:
        listed = discovery.discover(reader, link.root, link.registry, deadline)
    except ContextError as error:
        return Listing(remembered, {goal.id: Fault.of(error) for goal in remembered})

    if not listed:
        fault = Fault("loopx_goal_gone", "LoopX's registry is missing, or lists no Goal", "restore it")
        return Listing(remembered, {goal.id: fault for goal in remembered})

    faults = {}
    default = next((goal for goal in listed if goal.id == link.goal), None)
    if default is None and len(listed) == 1 and not link.pinned:
        default = listed[0]  # The user took the only Goal, and this is its successor.
    if default is None:
        default = remembered[0]
        problem = f"LoopX's registry no longer lists the Goal {link.goal}"
        faults[default.id] = Fault("loopx_goal_gone", problem, "run `loopx-context init` to choose another")
    goals = (default, *(goal for goal in listed if goal.threads and goal.id != default.id))
    return Listing(goals, faults, goals != stored, tuple(path for goal in listed for path in goal.paths))

"""Which of a project's documents a thread gets."""

from __future__ import annotations

from msgspec import Struct

from loopx_context.plans.sources import Fault, LastGood, Source, Unreadable


class Thread(Struct, frozen=True):
    lineage: tuple[str, ...] = ()  # Its id, then those that it was forked from.
    owners: tuple[str, ...] = ()  # In a subagent or reviewer: the lineage of the thread that it works for.
    subagent: bool = False

    @property
    def is_helper(self) -> bool:
        return bool(self.owners) and self.owners[:1] != self.lineage[:1]


class Offer(Struct, frozen=True):
    """One document of a registered Goal."""

    source: Source
    for_subagents: bool = True
    loopx_goal: str | None = None  # It is only for the threads that work on this LoopX Goal.
    blocker: Fault | None = None  # Why `deliver` must run no turn.
    loopx_agent: str | None = None  # It is only for the threads that are bound to this agent; if empty, to none.


class LoopxChoice(Struct, frozen=True):
    default: str | None = None
    bound: dict[str, str] = {}  # By thread: the Goal that LoopX has bound it to.
    agents: dict[str, str] = {}  # The same for its agent.

    def agent_of(self, thread: Thread) -> str:
        return next((self.agents.get(id, "") for id in (*thread.lineage, *thread.owners) if id in self.bound), "")

    def goal_of(self, thread: Thread) -> str | None:
        return next((self.bound[id] for id in (*thread.lineage, *thread.owners) if id in self.bound), self.default)


def offers_for(thread: Thread, offers: list[Offer], loopx: LoopxChoice) -> list[Offer]:
    loopx_goal, agent = loopx.goal_of(thread), loopx.agent_of(thread)
    return [
        offer
        for offer in offers
        if offer.loopx_goal in (None, loopx_goal) and offer.loopx_agent in (None, agent)
        if offer.for_subagents or not thread.subagent
    ]


def sources_of(offers: list[Offer]) -> tuple[Source, ...]:
    """One source for each name. A LoopX Goal comes first, so its stop also covers a plain Goal."""
    chosen: dict[str, Source] = {}
    for offer in sorted(offers, key=lambda offer: offer.loopx_goal is None):
        source, earlier = offer.source, chosen.get(offer.source.name)
        if earlier is None or (_failed(earlier) and not _failed(source)):
            chosen[source.name] = source
    return tuple(chosen.values())


def _failed(source: Source) -> bool:
    return isinstance(source, LastGood | Unreadable)

"""What LoopX's registry last said, so that a stop and a thread's binding still hold while it is unreadable."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from loopx_context.plans.registry import LoopxLink
from loopx_context.store import json_files
from loopx_context.store.state import State, key
from loopx_context.system.reader import Reader


class LoopxGoal(Struct, frozen=True):
    id: str
    paths: tuple[str, ...]  # From the project's root: the Goal file, then its goal documents.
    stop_reason: str | None = None
    threads: tuple[str, ...] = ()  # Those that LoopX has bound to it.
    thread_agents: tuple[tuple[str, str], ...] = ()  # Each of those that is bound to an agent, with that agent.
    agents: tuple[str, ...] = ()  # All that are registered.
    runtime: str | None = None  # The folder with LoopX's stores, if the registry names it.
    has_store: bool = False  # It was created with one.


class _File(Struct):
    format: Literal[1]
    goals: tuple[LoopxGoal, ...]


def _name(link: LoopxLink) -> str:
    return f"loopx/{key(link.root, link.goal)}.json"


def load(state: State, reader: Reader, link: LoopxLink) -> tuple[LoopxGoal, ...]:
    """First the Goal for threads that are bound to none."""
    stored = json_files.load(state, reader, _name(link), _File)
    return stored.goals if stored else ()


def save(state: State, link: LoopxLink, goals: tuple[LoopxGoal, ...]) -> None:
    state.try_to_write(_name(link), json_files.encode(_File(1, goals)), durable=True)

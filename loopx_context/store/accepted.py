"""The files that the user has seen a Goal lead to, through links or through LoopX's registry.

Those can be changed by an agent or by `git pull`, so they are followed only as far as the user has accepted.
"""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from loopx_context.gate import ABSENT
from loopx_context.plans.registry import Goal, Project
from loopx_context.store import json_files
from loopx_context.store.state import State, key
from loopx_context.system.reader import Reader


class _File(Struct):
    format: Literal[1]
    paths: list[str]  # From the project's root.


def _name(project: Project, goal: Goal) -> str:
    root = goal.loopx.root if goal.loopx else project.origin
    return f"accepted/{key(root, goal.id)}.json"


def load(state: State, reader: Reader, project: Project, goal: Goal) -> frozenset[str] | None:
    """None for a Goal that was registered before this record was kept. A damaged record accepts nothing."""
    name = _name(project, goal)
    if stored := json_files.load(state, reader, name, _File):
        return frozenset(stored.paths)
    return None if reader.entry(state.path(name)) == ABSENT else frozenset()


def save(state: State, project: Project, goal: Goal, paths: Iterable[str]) -> None:
    state.write(_name(project, goal), json_files.encode(_File(1, sorted(paths))))

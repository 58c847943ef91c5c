"""Adding and removing Goals, and suggesting what to add."""

from __future__ import annotations

import os
import re
from pathlib import Path

from loopx_context.errors import ContextError
from loopx_context.goals.sources import Reader
from loopx_context.sources import files, loopx_registry
from loopx_context.sources.loopx_registry import LoopxGoal
from loopx_context.state import State
from loopx_context.store import registry, snapshots
from loopx_context.store.registry import Goal, LoopxLink, Project

_PLAN_WORDS = ("plan", "plans", "goal", "goals", "spec", "roadmap", "todo", "todos", "tasks", "prd", "requirements")
_PLAN_FOLDERS = (".", "docs", "plans", "specs", ".planning", ".agent")


def likely_plans(root: str) -> list[str]:
    """Markdown files whose names suggest a plan, the likeliest first."""
    ranked = []
    for depth, folder in enumerate(_PLAN_FOLDERS):
        for path in Path(root, folder).glob("*.[mM][dD]"):
            words = re.split(r"[\W_]+", path.stem.lower())
            ranks = [rank for rank, word in enumerate(_PLAN_WORDS) if word in (*words, folder)]
            if ranks and path.is_file():
                ranked.append((depth, ranks[0], len(words), os.path.relpath(path, root)))
    return [path for *_, path in sorted(ranked)]


def _named_registry() -> str | None:
    """Stored with the Goal, because the user's environment does not reach hooks."""
    named = os.environ.get("LOOPX_REGISTRY")
    return os.path.abspath(os.path.expanduser(named)) if named else None


def loopx_goals(root: str) -> list[LoopxGoal]:
    return loopx_registry.discover(root, _named_registry())


def loopx_goal(root: str, row: LoopxGoal, *, pinned: bool) -> Goal:
    return Goal(os.path.relpath(row.paths[0], root), loopx=LoopxLink(root, row.id, pinned, _named_registry()))


def file_goal(root: str, path: str) -> Goal:
    """The Goal for a path as the user typed it. A LoopX Goal file is followed through LoopX's registry."""
    place = _place(path)
    if not files.is_inside(place, root):
        problem = f"{path} is outside the project {root}"
        raise ContextError("outside_project", f"{problem}: move it in, or run this command in its own project")
    try:
        rows = [row for row in loopx_goals(root) if row.paths[0] == place]
    except ContextError:
        rows = []  # A damaged LoopX registry must not stop a plain file from being used.
    return loopx_goal(root, rows[0], pinned=True) if rows else Goal(os.path.relpath(place, root))


def _place(path: str) -> str:
    """An absolute path that still ends in the link, if it names one."""
    folder, name = os.path.split(os.path.abspath(path))
    return os.path.join(os.path.realpath(folder), name)


def _same(one: Goal, other: Goal) -> bool:
    return one.path == other.path or bool(one.loopx and other.loopx)


def with_settings(
    project: Project,
    goal: Goal,
    encoding: str | None = None,
    max_bytes: int | None = None,
    subagents: bool | None = None,
) -> Goal:
    """`goal` with the given settings, and for the others those that it is registered with."""
    old = next((other for other in project.goals if _same(goal, other)), goal)
    subagents = old.subagents if subagents is None else subagents
    return Goal(goal.path, encoding or old.encoding, max_bytes or old.max_bytes, subagents, goal.loopx)


def add(state: State, project: Project, goal: Goal) -> Project:
    """Register `goal`, or replace its entry, once it has proved readable."""
    files.read_text(goal.loopx.root if goal.loopx else project.root, goal.path, goal.encoding, goal.max_bytes)
    Reader(state, project).read([goal])  # Keeps its first good text.

    def change(current: Project) -> None:
        place = next((i for i, other in enumerate(current.goals) if _same(goal, other)), len(current.goals))
        current.goals = [other for other in current.goals if not _same(goal, other)]
        current.goals.insert(place, goal)

    return registry.update(state, project.root, change)


def remove(state: State, project: Project, wanted: str) -> Goal:
    """Unregister the Goal with this id or path."""
    path = os.path.relpath(_place(wanted), project.root)
    matches = [goal for goal in project.goals if goal.id in (wanted, f"loopx:{wanted}")]
    matches += [goal for goal in project.goals if goal.path == path]
    if not matches:
        raise ContextError("unknown_goal", f"{wanted} is not a Goal of {project.root}: see `loopx-context goal list`")

    def change(current: Project) -> None:
        current.goals = [goal for goal in current.goals if goal.id != matches[0].id]

    registry.update(state, project.root, change)
    snapshots.forget_last_good(state, project.root, matches[0].path)
    return matches[0]


def set_paused(state: State, project: Project, thread: str | None, paused: bool) -> Project:
    def change(current: Project) -> None:
        if thread is None:
            current.paused = paused
        else:
            current.paused_threads = [t for t in current.paused_threads if t != thread] + [thread] * paused

    return registry.update(state, project.root, change)

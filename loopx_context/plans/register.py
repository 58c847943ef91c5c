"""Adding and removing Goals, and suggesting what to add."""

from __future__ import annotations

import os
import re
from pathlib import Path

from msgspec.structs import replace

from loopx_context.changes import tracking
from loopx_context.delivery import commit
from loopx_context.delivery.decide import decide
from loopx_context.delivery.gather import overview
from loopx_context.errors import ContextError
from loopx_context.loopx import discovery, listings, views
from loopx_context.loopx.discovery import LoopxGoal
from loopx_context.plans import files, projects, reading, registry
from loopx_context.plans.entry import File
from loopx_context.plans.registry import Goal, LoopxLink, Project
from loopx_context.plans.tree import Tree
from loopx_context.store.state import State
from loopx_context.store.texts import LAST_GOOD
from loopx_context.system import ospath
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader

_PLAN_WORDS = (
    "plan",
    "plans",
    "execplan",
    "goal",
    "goals",
    "spec",
    "roadmap",
    "todo",
    "todos",
    "tasks",
    "prd",
    "requirements",
)
_PLAN_FOLDERS = (".", "docs", "plans", "specs", ".planning", ".agent")


def likely_plans(root: str) -> list[str]:
    """Markdown files whose names suggest a plan, the likeliest first."""
    ranked = []
    for depth, folder in enumerate(_PLAN_FOLDERS):
        for path in Path(root, folder).glob("*.[mM][dD]"):
            words = re.split(r"[\W_]+", path.stem.lower())
            ranks = [rank for rank, word in enumerate(_PLAN_WORDS) if word in (*words, folder)]
            is_a_rule_book = folder == ".agent" and path.name == "PLANS.md"  # ExecPlans keeps its rules there.
            if ranks and path.is_file() and not is_a_rule_book:
                ranked.append((depth, ranks[0], len(words), ospath.relpath(str(path), root)))
    return [path for *_, path in sorted(ranked)]


def _named_registry() -> str | None:
    """The path in $LOOPX_REGISTRY. It is stored with the Goal, since the user's environment does not reach hooks."""
    named = os.environ.get("LOOPX_REGISTRY")
    return ospath.abspath(ospath.expanduser(named)) if named else None


def loopx_goals(root: str) -> list[LoopxGoal]:
    return discovery.discover(Reader(), root, _named_registry())


def loopx_folder(root: str, path: str) -> str:
    """The nearest folder at or above `path` that has a LoopX registry, or else `root`."""
    inside = (folder.as_posix() for folder in (Path(path), *Path(path).parents) if folder.is_relative_to(root))
    return next((folder for folder in inside if os.path.exists(f"{folder}/{projects.LOOPX_REGISTRY}")), root)


def project_for_loopx(state: State, project: Project, place: str = ".") -> Project:
    """A LoopX project in a subfolder becomes a project of its own, since one repository can hold several."""
    folder = loopx_folder(project.root, ospath.realpath(place))
    registered = {loopx_folder(project.root, f"{project.root}/{goal.path}") for goal in project.goals if goal.loopx}
    if folder == project.root or folder in registered:  # Release 0.1.0 registered it for the whole repository.
        return project
    return registry.Registry(state, Reader()).project(folder, folder)


def loopx_goal(root: str, listed: LoopxGoal, *, pinned: bool) -> Goal:
    return Goal(listed.paths[0], loopx=LoopxLink(root, listed.id, pinned, _named_registry()))


def file_goal(root: str, typed: str) -> Goal:
    """The Goal for a path as the user typed it. A LoopX Goal file is followed through LoopX's registry."""
    path = projects.path_in(root, typed)
    if path is None:
        fix = "move it into the project, or run this command in its own project"
        raise ContextError("outside_project", f"{typed} is outside the project {root}", fix)
    try:
        listed = [goal for goal in loopx_goals(root) if goal.paths[0] == path]
    except ContextError:
        listed = []  # A damaged LoopX registry must not stop a plain file from being used.
    return loopx_goal(root, listed[0], pinned=True) if listed else Goal(path)


def _takes_place_of(one: Goal, other: Goal) -> bool:
    """Whether they cannot both be registered: a project has one Goal at most for each path, and one for LoopX."""
    return one.path == other.path or bool(one.loopx and other.loopx)


def as_registered(project: Project, goal: Goal) -> Goal:
    """`goal`, with the settings that it is registered with."""
    old = next((other for other in project.goals if _takes_place_of(goal, other)), goal)
    return replace(old, path=goal.path, loopx=goal.loopx)


def require_readable(project: Project, goal: Goal) -> None:
    root = goal.loopx.root if goal.loopx else Tree(Reader(), project.root, project.main).checkout_with(goal.path)
    if os.path.isdir(f"{root}/{goal.path}"):
        fix = "name its files, or follow the plans in it with `loopx-context goal follow`"
        raise ContextError("not_a_file", f"{goal.path} is a folder, not a regular file", fix)
    file = File(root, goal.path, goal.encoding, goal.max_bytes, is_loopx_state=goal.loopx is not None)
    text = files.read(Reader(), file)
    if goal.loopx and len(views.view(text, is_loopx_file=True).text) > file.limit:
        raise files.too_large(file)


def add(state: State, project: Project, goal: Goal) -> list[str]:
    """Register `goal`, or replace its entry. Returns each path that it leads to now, all of which are accepted."""
    require_readable(project, goal)
    reader = Reader()
    listing = listings.read(state, reader, goal.loopx, goal.path, Deadline()) if goal.loopx else None
    paths = reading.reachable(reader, project, goal, (listing and listing.every_path) or ())
    state.save(reading.accepted_row(project, goal), reading.Accepted(1, sorted(paths)))

    def change(current: Project) -> Project:
        kept = [other for other in current.goals if not _takes_place_of(goal, other)]
        place = next((i for i, other in enumerate(current.goals) if _takes_place_of(goal, other)), len(kept))
        return replace(current, goals=(*kept[:place], goal, *kept[place:]))

    registry.update(state, project, change)
    situation = overview(state, replace(project, goals=(goal,), rules=(), work=False))
    commit.after_sending(state, situation, decide(situation))  # This keeps its first text, which counts as approved.
    return paths


def remove(state: State, project: Project, wanted: str) -> str:
    """Unregister the Goal or rule with this id or path, and tell its id."""
    path = projects.path_in(project.root, wanted)
    ids = [entry.id for entry in project.goals] + [rule.id for rule in project.rules]
    matches = [id for id in (wanted, f"loopx:{wanted}", path or "") if id in ids]
    matches += [goal.id for goal in project.goals if goal.path == path]
    if not matches:
        raise ContextError("unknown_goal", f"{wanted} is not a plan of {project.root}", "see `loopx-context goal list`")
    removed = matches[0]

    def change(current: Project) -> Project:
        goals = tuple(goal for goal in current.goals if goal.id != removed)
        return replace(current, goals=goals, rules=tuple(rule for rule in current.rules if rule.id != removed))

    registry.update(state, project, change)
    for goal in project.goals:
        if goal.id == removed:
            state.remove(LAST_GOOD.at(project.root, goal.path))
            tracking.forget(state, project.root, goal.path)
    return removed

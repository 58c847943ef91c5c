"""Which project a folder belongs to."""

from __future__ import annotations

import os
from contextlib import suppress

from msgspec.structs import replace

from loopx_context.errors import ContextError
from loopx_context.plans.registry import Goal, Project, Registry, Rule
from loopx_context.store.state import State
from loopx_context.system import git, ospath
from loopx_context.system.git import Worktree
from loopx_context.system.ospath import folded
from loopx_context.system.reader import Reader

LOOPX_REGISTRY = ".loopx/registry.json"
_MAX_BELOW = 50


def find(state: State, directory: str, reader: Reader | None = None) -> Project:
    """The project that `directory` lies in. Where none is registered: an empty one, at the root that it would get."""
    reader = reader or Reader()
    registry = Registry(state, reader)
    by_folded_name: dict[str, list[str]] = {}
    for root in registry.entries:
        by_folded_name.setdefault(folded(root), []).append(root)

    def registered(folder: str) -> str | None:
        """The registry's name for `folder`."""
        if folder in registry.entries:
            return folder
        return next(
            (root for root in by_folded_name.get(folded(folder), []) if reader.is_same_place(root, folder)), None
        )

    def in_worktree(worktree: Worktree, visited: list[str]) -> Project:
        """`visited` has the folders from the start up to the worktree's root."""
        root, origin = visited[-1], registered(worktree.origin) or worktree.origin
        if own := registered(root):
            return registry.project(own, origin, is_of_bare_clone=worktree.is_of_bare_clone)
        if not worktree.is_of_bare_clone:
            twins = ((place, registered(origin + place.removeprefix(root))) for place in visited)
            return next(
                (registry.project(place, twin) for place, twin in twins if twin), registry.project(root, origin)
            )
        # Release 0.1.0 registered each of a bare clone's worktrees by itself.
        siblings = [] if origin in registry.entries else git.others(reader, root)
        if sibling := next(filter(registered, siblings), None):
            return registry.project(root, sibling)
        return registry.project(root, origin, is_of_bare_clone=True)

    start = folder = reader.resolve(directory if os.path.isabs(directory) else ospath.join(ospath.getcwd(), directory))
    visited = []
    while True:
        visited.append(folder)
        if worktree := git.as_worktree(reader, folder):
            return in_worktree(worktree, visited)
        if found := registered(folder):
            return registry.project(found, found)
        # Another repository is another project, unless it only keeps the home directory's dotfiles.
        if git.is_repository(reader, folder) and not _is_home(reader, folder):
            return registry.project(folder, folder)
        if ospath.is_root(folder):
            return registry.project(start, start)
        folder = os.path.dirname(folder)


def below(state: State, project: Project, reader: Reader) -> list[Project]:
    """The registered projects in folders below `project`. There are none if it has Goals or rules of its own."""
    if project.has_documents:
        return []
    registry, found = Registry(state, reader), []
    for root in registry.entries:
        if root.startswith(f"{project.root.rstrip('/')}/"):
            with suppress(ContextError):
                found.append(registry.project(root, root))
    return [each for each in found if each.has_documents and not each.paused][:_MAX_BELOW]


def in_scope(project: Project, folder: str, reader: Reader, chosen: tuple[str, ...] = ()) -> Project:
    """The project with only the Goals and rules that reach a thread in `folder`, or have a plan `chosen` for it.

    It also has the rules of packages below `folder`, so that the thread can name their plans.
    """
    if not any(goal.scope for goal in project.goals) and not any(rule.scope for rule in project.rules):
        return project
    from loopx_context.plans import patterns, rules  # Slow to import, and few projects have scopes.

    place = reader.relative(reader.resolve(folder), project.root) or ""

    def reaches(each: Goal | Rule) -> bool:
        if patterns.is_within(place, each.scope or ""):
            return True
        if isinstance(each, Goal):
            return each.path in chosen
        return any(map(rules.RulePaths(each.pattern, each.layout, each.folder).matches, chosen))

    def is_of_a_package_below(rule: Rule) -> bool:
        return patterns.is_within(rule.id, rule.scope or "") and patterns.is_within(rule.scope or "", place)

    own = tuple(filter(reaches, project.rules))
    below = tuple(rule for rule in project.rules if rule not in own and is_of_a_package_below(rule))
    return replace(project, goals=tuple(filter(reaches, project.goals)), rules=own + below, below=below)


def path_in(root: str, typed: str) -> str | None:
    """A path as the user typed it, from the project's root. It still ends in the link, if it names one."""
    folder, name = os.path.split(ospath.abspath(typed))
    path = Reader().relative(ospath.join(ospath.realpath(folder), name), root)
    return path and ospath.as_on_disk(root, path)


def roots(project: Project) -> set[str]:
    """The project's root in each of its checkouts."""
    return {project.root, project.origin, *git.others(Reader(), project.root)}


def require(state: State, directory: str) -> Project:
    project = find(state, directory)
    if not project.has_documents:
        raise not_registered(project)
    return project


def not_registered(project: Project) -> ContextError:
    return ContextError("no_goal", f"no plan is registered for {project.root}", "run `loopx-context init`")


def uses_loopx(project: Project, reader: Reader | None = None) -> bool:
    return any(goal.loopx for goal in project.goals) or (reader or Reader()).exists(f"{project.root}/{LOOPX_REGISTRY}")


def _is_home(reader: Reader, folder: str) -> bool:
    return reader.is_same_place(folder, reader.resolve(ospath.abspath(reader.expand_user("~"))))

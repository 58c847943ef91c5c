"""Which project a folder belongs to."""

from __future__ import annotations

import os

from loopx_context.checkouts import is_repository, main_checkout
from loopx_context.errors import ContextError
from loopx_context.inputs import Reader, folded
from loopx_context.state import State
from loopx_context.store.registry import Project, Registry

LOOPX_REGISTRY = ".loopx/registry.json"


def find(state: State, directory: str, reader: Reader | None = None) -> Project:
    """The project that `directory` lies in. Where none is registered: an empty one, at the root that it would get."""
    reader = reader or Reader()
    registry = Registry(state, reader)
    roots: dict[str, list[str]] = {}
    for root in registry.entries:
        roots.setdefault(folded(root), []).append(root)

    def registered(folder: str) -> str | None:
        """The registry's name for `folder`."""
        if folder in registry.entries:
            return folder
        return next((root for root in roots.get(folded(folder), []) if reader.is_same_place(root, folder)), None)

    start = folder = reader.resolve(directory if os.path.isabs(directory) else os.path.join(os.getcwd(), directory))
    visited = []
    while True:
        main = main_checkout(reader, folder)
        if found := registered(folder):
            return registry.project(found, (registered(main) or main) if main else found)
        visited.append(folder)
        if main:
            for place in visited:
                if twin := registered(main + place.removeprefix(folder)):
                    return registry.project(place, twin)
            return Project(folder, main)
        # Another repository is another project, unless it only keeps the home directory's dotfiles.
        if is_repository(reader, folder) and not _is_home(reader, folder):
            return Project(folder, folder)
        if folder == "/":
            return Project(start, start)
        folder = os.path.dirname(folder)


def require(state: State, directory: str) -> Project:
    project = find(state, directory)
    if not project.has_documents:
        raise ContextError("no_goal", f"no Goal is registered for {project.root}", "run `loopx-context init PLAN.md`")
    return project


def uses_loopx(project: Project, reader: Reader | None = None) -> bool:
    return any(goal.loopx for goal in project.goals) or (reader or Reader()).exists(f"{project.root}/{LOOPX_REGISTRY}")


def _is_home(reader: Reader, folder: str) -> bool:
    return reader.is_same_place(folder, reader.resolve(os.path.abspath(reader.expand_user("~"))))

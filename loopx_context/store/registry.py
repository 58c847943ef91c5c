"""The registry of projects and their Goals. It lives in the state directory, so no repository can add to it."""

from __future__ import annotations

import os

from loopx_context import fastjson
from loopx_context.disk import read_file
from loopx_context.errors import ContextError, cause
from loopx_context.state import State, check_format

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

FORMAT = 1
DEFAULT_MAX_BYTES = 256 * 1024
LOOPX_REGISTRY = ".loopx/registry.json"
_FILE = "registry.json"


class LoopxLink:
    """Where a LoopX Goal is looked up. `pinned` means that the user chose `goal`; else it was the only one."""

    def __init__(self, root: str, goal: str, pinned: bool = False, registry: str | None = None) -> None:
        self.root, self.goal, self.pinned, self.registry = str(root), str(goal), bool(pinned), registry


class Goal:
    """A registered Goal. `path` is relative to the project's root."""

    def __init__(
        self,
        path: str,
        encoding: str | None = None,
        max_bytes: int = DEFAULT_MAX_BYTES,
        subagents: bool = True,
        loopx: LoopxLink | None = None,
    ) -> None:
        self.path, self.max_bytes, self.subagents, self.loopx = str(path), int(max_bytes), bool(subagents), loopx
        self.encoding = str(encoding) if encoding else None

    @property
    def id(self) -> str:
        return f"loopx:{self.loopx.goal}" if self.loopx else self.path

    def record(self) -> dict[str, Any]:
        return {**vars(self), "loopx": self.loopx and vars(self.loopx)}


class Project:
    def __init__(self, root: str, record: dict[str, Any] | None = None) -> None:
        record = {} if record is None else record
        self.root = root
        self.goals = [
            Goal(**{**goal, "loopx": LoopxLink(**goal["loopx"]) if goal.get("loopx") else None})
            for goal in record.get("goals", [])
        ]
        self.paused = bool(record.get("paused"))
        self.paused_threads: list[str] = list(record.get("paused_threads", []))
        self.work = bool(record.get("work"))  # The user ran `work init` here.

    def record(self) -> dict[str, Any]:
        goals = [goal.record() for goal in self.goals]
        return {"goals": goals, "paused": self.paused, "paused_threads": self.paused_threads, "work": self.work}

    def uses_loopx(self) -> bool:
        return any(goal.loopx for goal in self.goals) or os.path.exists(f"{self.root}/{LOOPX_REGISTRY}")

    def __bool__(self) -> bool:
        """Whether there is anything to deliver."""
        return bool(self.goals or self.work)


def _load(state: State) -> dict[str, Any]:
    path = state.path(_FILE)
    try:
        content = fastjson.loads(read_file(path))
        check_format(content["format"], FORMAT, path)
        return {**content["projects"]}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise _damaged(state, error) from None


def _damaged(state: State, error: Exception) -> ContextError:
    problem = f"cannot read the registry {state.path(_FILE)} ({cause(error)})"
    return ContextError("bad_registry", f"{problem}: repair it, or move it away and run `loopx-context init` again")


def _project(state: State, root: str, record: dict[str, Any]) -> Project:
    try:
        return Project(root, record)
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise _damaged(state, error) from None


def projects(state: State) -> list[Project]:
    return [_project(state, root, record) for root, record in _load(state).items()]


def find(state: State, directory: str) -> Project:
    """The project that `directory` lies in. Where none is registered: an empty one, at the root it would get."""
    records = _load(state)
    start = folder = os.path.realpath(directory)
    visited = []
    while True:
        if folder in records:
            return _project(state, folder, records[folder])
        visited.append(folder)
        if main := _main_checkout(folder):
            for root in visited:
                if (twin := main + root[len(folder) :]) in records:
                    return _project(state, root, records[twin])
            return Project(folder)
        # Another repository is another project, unless it only keeps the home directory's dotfiles.
        if _is_repository(folder) and folder != os.path.realpath(os.path.expanduser("~")):
            return Project(folder)
        if folder == "/":
            return Project(start)
        folder = os.path.dirname(folder)


def _is_repository(folder: str) -> bool:
    """An empty `.git` is none: Codex's sandbox makes one in its working directory while a command runs."""
    return os.path.exists(f"{folder}/.git/HEAD")


def is_checkout(folder: str) -> bool:
    return _is_repository(folder) or bool(_main_checkout(folder))


def _main_checkout(folder: str) -> str | None:
    """The checkout that `folder` is a git worktree of. That checkout must agree: a `.git` file can say anything."""
    if not os.path.isfile(f"{folder}/.git"):
        return None
    try:
        private = _follow(folder, ".git")
        if not os.path.isfile(f"{private}/gitdir") or _follow(private, "gitdir") != f"{folder}/.git":
            return None
    except (OSError, ValueError):
        return None
    return os.path.dirname(os.path.dirname(os.path.dirname(private)))


def _follow(folder: str, pointer: str) -> str:
    target = os.fsdecode(read_file(f"{folder}/{pointer}")).removeprefix("gitdir: ").rstrip("\r\n")
    return os.path.realpath(os.path.join(folder, target))


def require(state: State, directory: str) -> Project:
    project = find(state, directory)
    if not project:
        raise ContextError("no_goal", f"no Goal is registered for {project.root}: run `loopx-context init PLAN.md`")
    return project


def update(state: State, root: str, change: Callable[[Project], None]) -> Project:
    """Apply `change` to the project at `root`. A worktree's first change gives it an entry of its own."""
    with state.lock("registry.lock") as lock:
        lock.wait()
        found = find(state, root)
        project = found if found.root == root else Project(root)
        change(project)
        records = {**_load(state), root: project.record()}
        if not project and not _main_checkout(root):
            del records[root]
        state.write(_FILE, fastjson.dumps({"format": FORMAT, "projects": records}, indent=2).encode() + b"\n")
    return project

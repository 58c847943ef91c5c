"""The registry of projects and their Goals. It lives in the state directory, so no repository can add to it."""

from __future__ import annotations

from collections.abc import Callable

import msgspec
from msgspec import Struct

from loopx_context.errors import ContextError, cause
from loopx_context.gate import REGISTRY
from loopx_context.inputs import Reader
from loopx_context.state import State, check_format
from loopx_context.store import json_files

FORMAT = 1
DEFAULT_MAX_BYTES = 256 * 1024


class LoopxLink(Struct, frozen=True, forbid_unknown_fields=True):
    """Where a LoopX Goal is looked up. `pinned` means that the user chose `goal`; else it was the only one."""

    root: str
    goal: str
    pinned: bool = False
    registry: str | None = None


class Goal(Struct, frozen=True, forbid_unknown_fields=True):
    """A registered Goal. `path` is relative to the project's root."""

    path: str
    encoding: str | None = None
    max_bytes: int = DEFAULT_MAX_BYTES
    subagents: bool = True
    loopx: LoopxLink | None = None

    @property
    def id(self) -> str:
        return f"loopx:{self.loopx.goal}" if self.loopx else self.path


class Project(Struct, frozen=True):
    root: str
    origin: str  # The same folder in the main checkout, if this is a git worktree. Otherwise `root`.
    goals: tuple[Goal, ...] = ()
    paused: bool = False
    paused_threads: tuple[str, ...] = ()
    work: bool = False  # The user ran `work init` here.

    @property
    def has_documents(self) -> bool:
        return bool(self.goals or self.work)


class _Entry(Struct):
    goals: tuple[Goal, ...] = ()
    paused: bool = False
    paused_threads: tuple[str, ...] = ()
    work: bool = False


class _File(Struct):
    format: object
    projects: object = None


class Registry:
    """Each entry is checked only when it is used, so a damaged one stops no other project."""

    def __init__(self, state: State, reader: Reader) -> None:
        self._path = state.path(REGISTRY)
        self.entries: dict[str, object] = {}  # By the project's root.
        try:
            content = json_files.decode(reader.read(self._path), _File)
            check_format(content.format, FORMAT, self._path)
            self.entries = msgspec.convert(content.projects, dict[str, object])
        except (FileNotFoundError, NotADirectoryError):
            pass
        except (OSError, *json_files.DAMAGE) as error:
            raise self._damaged(error) from None

    def project(self, root: str, origin: str) -> Project:
        """A worktree has its main checkout's entry, until it gets one of its own."""
        try:
            entry = msgspec.convert(self.entries.get(root, self.entries.get(origin, {})), _Entry)
        except json_files.DAMAGE as error:
            raise self._damaged(error) from None
        return Project(root, origin, entry.goals, entry.paused, entry.paused_threads, entry.work)

    def _damaged(self, error: BaseException) -> ContextError:
        problem = f"cannot read the registry {self._path} ({cause(error)})"
        return ContextError("bad_registry", problem, "repair it, or move it away and run `loopx-context init` again")


def projects(state: State) -> list[Project]:
    registry = Registry(state, Reader())
    return [registry.project(root, root) for root in registry.entries]


def update(state: State, project: Project, change: Callable[[Project], Project]) -> Project:
    """Apply `change` to the project as it is registered by now."""
    with state.lock("registry.lock") as lock:
        lock.wait()
        registry = Registry(state, Reader())
        project = change(registry.project(project.root, project.origin))
        entry = _Entry(project.goals, project.paused, project.paused_threads, project.work)
        entries = {**registry.entries, project.root: entry}
        # A worktree keeps even an empty entry, or it would get the main checkout's Goals again.
        if not project.has_documents and project.root == project.origin:
            del entries[project.root]
        state.write(REGISTRY, json_files.encode(_File(FORMAT, entries), indent=2))
    return project

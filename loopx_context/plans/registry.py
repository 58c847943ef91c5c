"""The registry of projects and their Goals. It lives in the state directory, so no repository can add to it."""

import os
import posixpath
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from loopx_context.errors import ContextError, cause
from loopx_context.gate import FOLDER, REGISTRY
from loopx_context.store.state import State, check_format
from loopx_context.store.table import DAMAGE, FORMAT, OtherFormat, Table
from loopx_context.system.reader import Reader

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
    scope: str | None = None  # It is only for threads in this folder.
    when: Literal["always", "named"] = "always"
    protected: bool = True
    protect: tuple[str, ...] = ()  # Headings, besides the usual ones.

    @property
    def id(self) -> str:
        return f"loopx:{self.loopx.goal}" if self.loopx else self.path


class Rule(Struct, frozen=True, forbid_unknown_fields=True):
    """Yields candidate plans: by a `pattern` from the project's root, or by a `layout` that lies in `folder`."""

    pattern: str | None = None
    layout: str | None = None
    folder: str = ""
    scope: str | None = None
    logs: bool = False
    encoding: str | None = None
    max_bytes: int = DEFAULT_MAX_BYTES
    subagents: bool = True
    protected: bool = True
    protect: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        return self.pattern or posixpath.join(self.folder, self.layout or "")

    @property
    def words(self) -> tuple[str, ...]:
        """What `goal follow` is given to make it."""
        return ("--layout", self.layout) if self.layout else (self.pattern or "",)

    @property
    def mark(self) -> str:
        """A file or folder that a project with this rule is likely to have."""
        from loopx_context.plans import (
            layouts,
            patterns,  # Slow to import, and this is seldom asked.
        )

        layout = layouts.LAYOUTS.get(self.layout or "")
        return posixpath.join(self.folder, patterns.fixed_start(layout.plans[0] if layout else self.id))


class Shared(Struct, frozen=True):
    """The project's shared file as the user accepted it, and the ids of the Goals and rules that came from it."""

    digest: str
    ids: tuple[str, ...] = ()


class Project(Struct, frozen=True):
    root: str
    origin: str  # The same folder in the main checkout, if this is a git worktree. Otherwise `root`.
    goals: tuple[Goal, ...] = ()
    paused: bool = False
    paused_threads: tuple[str, ...] = ()
    work: bool = False  # The user ran `work init` here.
    rules: tuple[Rule, ...] = ()
    shared: Shared | None = None
    is_of_bare_clone: bool = False  # Then `origin` is that clone, whose entry all its worktrees share.
    main: str | None = None  # In a worktree: the checkout that has the project's untracked plans.
    plan_mode: bool = False  # This is one setting for all projects.
    mcp: bool = False  # The user ran `work init --mcp` here.
    awaited: tuple[str, ...] = ()  # The layouts that `init` did not find. Each is followed once its files appear.
    below: tuple[Rule, ...] = ()  # For one thread: those of `rules` that belong to packages below its folder.

    @property
    def has_documents(self) -> bool:
        return bool(self.goals or self.rules or self.work)


class _Registered(Struct, frozen=True):
    goals: tuple[Goal, ...] = ()
    paused: bool = False
    paused_threads: tuple[str, ...] = ()
    work: bool = False
    rules: tuple[Rule, ...] = ()
    shared: Shared | None = None
    checkout: str | None = None  # For a bare clone: the worktree in which it was registered.
    mcp: bool = False
    awaited: tuple[str, ...] = ()
    is_worktree: bool = False


class _File(Struct):
    format: object
    projects: object = None
    plan_mode: object = None
    paused_threads: object = ()  # Those that belong to no registered project.


_REGISTRY = Table(REGISTRY, _File, indent=2).named()


class Registry:
    """Each entry is checked only when it is used, so a damaged one stops no other project."""

    def __init__(self, state: State, reader: Reader) -> None:
        self._path, self._reader = state.path(REGISTRY), reader
        self.entries: dict[str, object] = {}  # By the project's root.
        self.plan_mode: bool | None = None  # None until `install` has chosen.
        self.paused_threads: tuple[str, ...] = ()
        try:
            content = _REGISTRY.table.decode(reader.read(self._path))  # Its stamp would not do: people edit it by hand.
            self.entries = msgspec.convert(content.projects, dict[str, object])
            self.plan_mode = msgspec.convert(content.plan_mode, bool | None)
            self.paused_threads = msgspec.convert(content.paused_threads, tuple[str, ...])
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OtherFormat as error:
            check_format(error.args[0], FORMAT, self._path)
        except (OSError, *DAMAGE) as error:
            raise self._damaged(error) from None

    def entry(self, root: str) -> _Registered:
        try:
            return msgspec.convert(self.entries.get(root, {}), _Registered)
        except DAMAGE as error:
            raise self._damaged(error) from None

    def project(self, root: str, origin: str, *, is_of_bare_clone: bool = False) -> Project:
        """A worktree has its main checkout's entry, until it gets one of its own. A pause there covers it anyway."""
        common = self.entry(origin)
        own = self.entry(root) if root in self.entries else common
        main = own.checkout if is_of_bare_clone else origin
        return Project(
            root=root,
            origin=origin,
            goals=own.goals,
            paused=own.paused or common.paused,
            paused_threads=tuple(dict.fromkeys(own.paused_threads + common.paused_threads + self.paused_threads)),
            work=own.work,
            mcp=own.mcp,
            rules=own.rules,
            awaited=own.awaited if root == origin else (),  # A hook must not give a worktree an entry of its own.
            shared=own.shared,
            is_of_bare_clone=is_of_bare_clone,
            main=main if main and main != root and self._reader.entry(main) == FOLDER else None,
            plan_mode=bool(self.plan_mode),
        )

    def again(self, project: Project) -> Project:
        return self.project(project.root, project.origin, is_of_bare_clone=project.is_of_bare_clone)

    def _damaged(self, error: BaseException) -> ContextError:
        problem = f"cannot read the registry {self._path} ({cause(error)})"
        return ContextError("bad_registry", problem, "repair it, or move it away and run `loopx-context init` again")


@contextmanager
def _changing(state: State) -> Iterator[Registry]:
    with state.lock("registry.lock") as lock:
        lock.wait()
        registry = Registry(state, Reader())
        yield registry
        content = _File(FORMAT, registry.entries, registry.plan_mode, registry.paused_threads)
        state.save(_REGISTRY, content)


def projects(state: State) -> list[Project]:
    registry = Registry(state, Reader())
    return [registry.project(registry.entry(root).checkout or root, root) for root in registry.entries]


def update(state: State, project: Project, change: Callable[[Project], Project]) -> Project:
    """Apply `change` to the project's Goals, rules and ledger as they are registered by now."""
    with _changing(state) as registry:
        new = change(registry.again(project))
        is_shared = project.is_of_bare_clone and project.root not in registry.entries
        root = project.origin if is_shared else project.root
        entry = replace(registry.entry(root), goals=new.goals, rules=new.rules, shared=new.shared)
        entry = replace(entry, work=new.work, mcp=new.mcp, awaited=new.awaited if new.rules or new.goals else ())
        entry = replace(entry, is_worktree=root != project.origin)
        registry.entries[root] = replace(entry, checkout=new.main or project.root) if is_shared else entry
        # A worktree keeps even an empty entry, or it would get the main checkout's Goals again.
        if not new.has_documents and root == project.origin:
            del registry.entries[root]
    return new


def set_paused(state: State, project: Project, thread: str | None, paused: bool) -> Project:
    """For the project with all its worktrees, or for one thread."""

    def without(threads: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(other for other in threads if other != thread)

    with _changing(state) as registry:
        roots = [root for root in dict.fromkeys([project.origin, project.root]) if root in registry.entries]
        added = (thread,) if thread and paused else ()
        registry.paused_threads = without(registry.paused_threads) + (() if roots else added)
        for root in roots[:1] if paused else roots:
            entry = registry.entry(root)
            threads = without(entry.paused_threads) + added
            registry.entries[root] = replace(entry, paused_threads=threads) if thread else replace(entry, paused=paused)
    return registry.again(project)


def set_plan_mode(state: State, on: bool | None) -> None:
    with _changing(state) as registry:
        registry.plan_mode = on


def move(state: State, old: str, new: str) -> None:
    """Give the entry of the project that was at `old` to the one at `new`."""
    with _changing(state) as registry:
        entry = registry.entry(old)
        goals = tuple(
            replace(goal, loopx=replace(goal.loopx, root=new)) if goal.loopx and goal.loopx.root == old else goal
            for goal in entry.goals
        )
        del registry.entries[old]
        registry.entries[new] = replace(entry, goals=goals)


def remove_stale(state: State) -> list[str]:
    """Remove the entries whose folder is gone, and tell which they were."""
    with _changing(state) as registry:
        stale = [root for root in registry.entries if not os.path.lexists(root)]
        registry.entries = {root: entry for root, entry in registry.entries.items() if root not in stale}
    return stale

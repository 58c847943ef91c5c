"""The file in which a team shares its Goals and rules. Anyone can commit one, so it counts only once it is accepted."""

from __future__ import annotations

import os
import posixpath
import re
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from loopx_context.errors import ContextError
from loopx_context.plans import files, follow, invitations, register, registry
from loopx_context.plans.files import to_utf8
from loopx_context.plans.invitations import SHARED_FILE
from loopx_context.plans.layouts import LAYOUTS
from loopx_context.plans.registry import Goal, Project, Rule, Shared
from loopx_context.store.state import State
from loopx_context.system import git, ospath
from loopx_context.system.files import write_file
from loopx_context.system.reader import Reader

_HEADER = b"""\
# This project's plans, for loopx-context. It has no effect until you accept it with `loopx-context init`.
format = 1
"""

Entry = Goal | Rule


class _File(Struct, forbid_unknown_fields=True):
    format: Literal[1] = 1
    goal: list[Goal] = []
    rule: list[Rule] = []


class Proposal(Struct, frozen=True):
    digest: str
    entries: list[Entry]

    def is_accepted_in(self, project: Project) -> bool:
        return project.shared is not None and project.shared.digest == self.digest

    def is_in_force_in(self, project: Project) -> bool:
        return self.is_accepted_in(project) and set(self.entries) <= {*project.goals, *project.rules}


def proposal(project: Project) -> Proposal | None:
    if not os.path.lexists(f"{project.root}/{SHARED_FILE}"):
        return None
    text = invitations.read_shared(Reader(), project.root)
    try:
        content = msgspec.toml.decode(text, type=_File)
        entries: list[Entry] = [*content.goal, *content.rule]
        for entry in entries:
            _check(entry)
    except (msgspec.DecodeError, ValueError, RecursionError, ContextError) as error:
        raise ContextError(
            "bad_shared_file", f"{SHARED_FILE} cannot be used ({error})", "correct the file, or delete it"
        ) from None
    return Proposal(invitations.shared_digest(text), entries)


def _check(entry: Entry) -> None:
    if isinstance(entry, Goal) and entry.loopx:
        raise ValueError("a LoopX Goal cannot be shared")
    if isinstance(entry, Rule) and bool(entry.pattern) == bool(entry.layout):
        raise ValueError("a rule needs either a pattern or a layout")
    if isinstance(entry, Rule) and entry.layout and entry.layout not in LAYOUTS:
        raise ValueError(f"there is no layout {entry.layout}, only {', '.join(LAYOUTS)}")
    if entry.max_bytes < 1:
        raise ValueError("max_bytes must be positive")
    to_utf8(b" " * 4, entry.id, entry.encoding)  # This refuses an unknown encoding.
    paths = [entry.path] if isinstance(entry, Goal) else [entry.pattern, entry.folder]
    for path in filter(None, [*paths, entry.scope]):
        is_plain = posixpath.normpath(path) == path.rstrip("/") and "\0" not in path and path == ospath.spelled(path)
        if not is_plain or ospath.split_root(path)[0] or ".." in path.split("/"):
            raise ValueError(f"{path} is not a plain path within the project, with / between its parts")


def needs_a_person(project: Project, entry: Entry) -> bool:
    """A pattern, or a file that git does not track, could reach a secret of whoever clones the project."""
    if isinstance(entry, Rule):
        return entry.layout is None
    try:
        paths = {entry.path, files.target(Reader(), project.root, entry.path)}
    except (ContextError, OSError):
        return True
    return not all(path in (git.tracked(project.root, path) or ()) for path in paths)


def accept(state: State, project: Project, offered: Proposal, entries: list[Entry]) -> None:
    """Register `entries`, and drop what an earlier version of the file brought and this one lacks."""
    for entry in entries:
        if isinstance(entry, Goal):
            register.require_readable(project, entry)
    for entry in entries:
        if isinstance(entry, Goal):
            register.add(state, project, entry)
        else:
            follow.add(state, project, entry)

    def change(current: Project) -> Project:
        earlier, listed = set(current.shared.ids if current.shared else ()), {entry.id for entry in offered.entries}
        dropped = earlier - listed
        return replace(
            current,
            goals=tuple(goal for goal in current.goals if goal.id not in dropped),
            rules=tuple(rule for rule in current.rules if rule.id not in dropped),
            shared=Shared(offered.digest, tuple(sorted(earlier & listed | {entry.id for entry in entries}))),
        )

    registry.update(state, project, change)


def write(state: State, project: Project) -> str:
    """Write the project's Goals and rules to the file, and tell its path. LoopX's own registry shares a LoopX Goal."""
    goals = [goal for goal in project.goals if not goal.loopx]
    if not goals and not project.rules:
        raise ContextError("no_goal", f"{project.root} has no plain plan and no rule to share", "add one first")
    tables = [(b"goal", _without_defaults(goal, Goal(""))) for goal in goals]
    tables += [(b"rule", _without_defaults(rule, Rule())) for rule in project.rules]
    try:
        text = _HEADER + b"".join(b"\n[[%b]]\n%b" % (name, _as_toml(row)) for name, row in tables)
    except UnicodeError:
        raise ContextError("bad_encoding", "a path that is not UTF-8 cannot be shared", "rename that file") from None
    path = f"{project.root}/{SHARED_FILE}"
    write_file(path, text, mode=0o666)
    entries: list[Entry] = [*goals, *project.rules]
    shared = Shared(invitations.shared_digest(text), tuple(entry.id for entry in entries))
    registry.update(state, project, lambda current: replace(current, shared=shared))
    return path


def _as_toml(row: dict[str, object]) -> bytes:
    import tomlkit  # Slow to import.

    lists = {name: tomlkit.item(list(value)).multiline(True) for name, value in row.items() if isinstance(value, tuple)}
    # tomlkit writes the escape character as TOML 1.1 does, which Python's own reader refuses.
    return re.sub(r"\\.", lambda escape: escape[0].replace("e", "u001b"), tomlkit.dumps(row | lists)).encode()


def settings_of(entry: Entry) -> dict[str, object]:
    """Those that are not the usual ones."""
    return _without_defaults(entry, Goal(entry.path) if isinstance(entry, Goal) else Rule(entry.pattern, entry.layout))


def _without_defaults(entry: Entry, defaults: Entry) -> dict[str, object]:
    return {name: value for name, value in asdict(entry).items() if value != getattr(defaults, name)}

"""What a file has lost since a commit. This needs no registration, no records and no Codex."""

from __future__ import annotations

import os

from msgspec import Struct

from loopx_context.changes.losses import Fate, losses
from loopx_context.document.doc import Doc
from loopx_context.document.requirements import OPEN_TASK
from loopx_context.errors import ContextError
from loopx_context.plans import files, projects, sharing
from loopx_context.plans.entry import File
from loopx_context.plans.registry import Goal, Project, Rule
from loopx_context.plans.rules import RulePaths
from loopx_context.store.state import State
from loopx_context.system import git
from loopx_context.system.reader import Reader

_MAX_BYTES = 32 << 20


class LossReport(Struct, frozen=True):
    section: str
    before: str
    after: str | None  # What took its place.
    is_open_task: bool

    @classmethod
    def of(cls, fate: Fate) -> LossReport:
        clause = fate.clause
        return cls(clause.section, clause.text, fate.now.text if fate.now else None, clause.kind == OPEN_TASK)


class BaseReport(Struct, frozen=True):
    goal: str
    base: str  # The commit.
    protected: bool
    losses: list[LossReport]


def compare(state: State, typed: str, ref: str) -> BaseReport:
    project = projects.find(state, ".")
    root, commit = project.root, git.commit_of(project.root, ref)
    if commit is None:
        if git.commit_of(root, "HEAD") is None:
            raise ContextError("no_repository", f"git finds no commit in {root}", "run this in a git checkout")
        fix = "check its name, and fetch it first if this is a shallow clone"
        raise ContextError("unknown_revision", f"git knows no commit {ref!r}", fix)
    path = projects.path_in(root, typed)
    if path is None:
        raise ContextError("outside_project", f"{typed} is not in the project {root}", "run this in its folder")

    settings = _settings_of(project, path)
    file = File(root, files.target(Reader(), root, path), settings.encoding, _MAX_BYTES)
    earlier = _text_at(commit, file)
    is_deleted = earlier is not None and not os.path.lexists(f"{root}/{file.path}")
    current = "" if is_deleted else files.read(Reader(), file).decode()
    lost = losses(Doc(earlier or "", path), Doc(current, path), settings.protect) if settings.protected else []
    return BaseReport(path, commit, settings.protected, list(map(LossReport.of, lost)))


def _text_at(commit: str, file: File) -> str | None:
    """None if the commit has no such file. One that git cannot give must not pass for a new one."""
    saved = git.file_at(file.root, commit, file.path)
    if saved is None and not git.lacks(file.root, commit, file.path):
        fix = "name a file, and fetch that commit's files first if this is a partial clone"
        raise ContextError("unreadable", f"git cannot give {file.path} as it was in {commit[:12]}", fix)
    return None if saved is None else files.to_utf8(saved, file.path, file.encoding).decode()


def _settings_of(project: Project, path: str) -> Goal | Rule:
    """The Goal or rule that covers the file: the user's own, or else the team's, or else one with the defaults."""

    def covers(entry: Goal | Rule) -> bool:
        if isinstance(entry, Goal):
            return entry.path == path
        return RulePaths(entry.pattern, entry.layout, entry.folder).covers(path)

    own: list[Goal | Rule] = [*project.goals, *project.rules]
    if registered := next(filter(covers, own), None):
        return registered
    shared = sharing.proposal(project)
    return next(filter(covers, shared.entries if shared else []), Goal(path))

"""Getting a text back: from the project, or from a snapshot."""

from __future__ import annotations

import os

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.codec.encode import Document
from loopx_context.delivery import wording
from loopx_context.delivery.survey import Surveyor
from loopx_context.errors import ContextError
from loopx_context.plans import documents, follow, projects, register
from loopx_context.plans.registry import Project
from loopx_context.plans.sources import Source, Unreadable, document_of
from loopx_context.store import choices, journal, snapshots
from loopx_context.store.state import State
from loopx_context.system.reader import Reader

_NO_LIMIT = 1 << 30


class Found(Struct, frozen=True):
    name: str | None  # None for a text that is no longer current.
    text: bytes
    warnings: list[str] = []


def unlimited(state: State, project: Project, thread: str | None, plan: str | None = None) -> tuple[Source, ...]:
    """The project's documents for `thread`, also those that are too large to deliver."""
    goals = tuple(replace(goal, max_bytes=_NO_LIMIT) for goal in project.goals)
    rules = tuple(replace(rule, max_bytes=_NO_LIMIT) for rule in project.rules)
    return Surveyor(state).overview(replace(project, goals=goals, rules=rules), thread, plan=plan).situation.sources


def _latest_with_an_approved_plan(state: State, project: Project) -> str | None:
    threads = dict.fromkeys(entry.thread for entry in reversed(journal.entries(state)) if entry.root == project.root)
    return next((id for id in threads if (found := choices.load(state, Reader(), id)) and found.choice.approved), None)


def _sources(state: State, project: Project, thread: str | None, goal: str | None) -> tuple[Source, ...]:
    """Those of the thread; or else those of the plan that has the document `goal`."""
    sources = unlimited(state, project, thread)
    if goal and all(source.name != goal for source in sources):
        shelf = follow.shelf_of(project)
        if plan := goal if goal in (*shelf.names, *shelf.named_only) else shelf.plan_with(goal):
            sources = unlimited(state, project, None, plan) or sources
    if not sources and thread is None and project.plan_mode:
        sources = unlimited(state, project, _latest_with_an_approved_plan(state, project))
    if not sources and project.rules:
        raise ContextError("no_goal", "there is no plan to read here", "name one with --goal, or give --thread")
    if not sources:
        raise projects.not_registered(project)
    return sources


def readable(sources: tuple[Source, ...]) -> list[Document]:
    return [document for source in sources if (document := document_of(source))]


def by_revision(state: State, current: list[Document], revision: str) -> Found:
    known = {*snapshots.revisions(state), *(document.revision for document in current)} if len(revision) < 16 else ()
    if len(alike := [each for each in known if each.startswith(revision)]) == 1:
        revision = alike[0]
    if len(revision) != 16 or revision.strip("0123456789abcdef"):
        problem = f"{revision} is the start of several revisions" if alike else f"{revision} is not a revision"
        raise ContextError("unknown_revision", problem, "give all 16 hex digits, as `loopx-context status` shows them")
    match = next((document for document in current if document.revision == revision), None)
    try:
        return Found(match.name if match else None, snapshots.load(state, revision))
    except ContextError as error:
        # A read-only state directory has no snapshots, but the file may still be at that revision.
        if match and error.code == "unknown_revision":
            return Found(match.name, match.text)
        raise


def find_text(state: State, directory: str, thread: str | None, goal: str | None, revision: str | None) -> Found:
    if revision:
        return by_revision(state, readable(unlimited(state, projects.find(state, directory), thread)), revision)
    project = projects.find(state, directory)
    if thread is None and goal is None:
        project = replace(project, rules=projects.in_scope(project, os.path.abspath(directory), Reader()).rules)
    names = {source.name for source in unlimited(state, project, thread)} if goal else set()
    if goal and goal not in names:
        paths = {entry.id: entry.path for entry in project.goals}
        typed = register.path_in(project.root, goal) if os.path.lexists(goal) else None
        goal = documents.goal_name(paths.get(goal) or typed or goal)
    sources = {source.name: source for source in _sources(state, project, thread, goal)}
    if goal and goal not in sources and any(name.startswith(f"{goal}/") for name in sources):
        goal = None  # It names a plan's folder.
    if not goal and documents.APPROVED_PLAN in sources:
        sources = {documents.APPROVED_PLAN: sources[documents.APPROVED_PLAN], **sources}
    source = sources[documents.choose(list(sources), goal or next(iter(sources), None))]
    warnings = [wording.warning(problem) for problem in wording.problems_of(source, state.command())]
    document = document_of(source)
    if document is None:
        raise (
            source.fault.as_error()
            if isinstance(source, Unreadable)
            else ContextError("unreadable", " ".join(warnings))
        )
    if not goal and len(sources) > 1:
        warnings.append(f"this is {source.name}; use --goal NAME to read the others: {', '.join(list(sources)[1:])}")
    return Found(source.name, document.text, warnings)

"""Refusing a conclusion that was reached against an older Goal."""

from __future__ import annotations

from msgspec.structs import replace

from loopx_context.codec.delta import render
from loopx_context.errors import ContextError
from loopx_context.goals import lookup
from loopx_context.sources import projects
from loopx_context.state import State


def require_current(state: State, root: str, thread: str | None, revision: str) -> None:
    project = projects.find(state, root)
    sources = lookup.unlimited(state, replace(project, work=False), thread)
    if not sources:
        raise ContextError("no_goal", f"no Goal is registered for {project.root}", "leave out --goal-revision")
    documents = lookup.readable(sources)
    if any(document.revision == revision for document in documents):
        return
    if any(document.revision.startswith(revision) for document in documents):
        raise ContextError("usage", f"{revision} is only the start of a revision", "give all 16 digits")
    current = ", ".join(document.revision for document in documents) or "unreadable"
    changes = f"No text of revision {revision} is kept to compare with.\n"
    if documents and (old := _kept_text(state, revision)) is not None:
        by_revision = {document.revision: _changes(old, document.text) for document in documents}
        current = min(by_revision, key=lambda candidate: len(by_revision[candidate]))  # The Goal that it was.
        changes = by_revision[current]
    problem = (
        f"the result was not recorded, because the Goal has changed and is now at revision {current}, not {revision}"
    )
    fix = "check your work against what changed, then report again"
    raise ContextError("premature", problem, fix, goal_revision=current, changes=changes)


def _kept_text(state: State, revision: str) -> bytes | None:
    try:
        return lookup.by_revision(state, [], revision).text
    except ContextError:
        return None


def _changes(old: bytes, new: bytes) -> str:
    hunks = render(old, new)
    return (new if hunks is None else b"".join(hunks)).decode()

"""Refusing a conclusion that was reached against an older Goal."""

from __future__ import annotations

from loopx_context.codec.decide import Document
from loopx_context.codec.delta import render
from loopx_context.errors import ContextError
from loopx_context.goals import pages
from loopx_context.state import State
from loopx_context.store import registry


def require_current(state: State, root: str, threads: list[str], revision: str) -> None:
    project = registry.find(state, root)
    if not project.goals:
        raise ContextError("no_goal", f"no Goal is registered for {project.root}: leave out --goal-revision")
    sources = pages.unlimited(state, project, threads)
    documents = [source.document for source in sources if source.document]
    if any(document.revision == revision for document in documents):
        return
    if any(document.revision.startswith(revision) for document in documents):
        raise ContextError("usage", f"{revision} is only the start of a revision: give all 16 digits")
    try:
        old = pages.by_revision(state, [], revision)
        current, changes = min((_changes(old, document) for document in documents), key=lambda pair: len(pair[1]))
    except (ContextError, ValueError):
        current = ", ".join(document.revision for document in documents) or "unreadable"
        changes = f"No text of revision {revision} is kept to compare with.\n"
    problem = f"this conclusion is premature: the Goal is now at revision {current}, not {revision}"
    way_out = "check your work against what changed, then report again"
    raise ContextError("premature", f"{problem}: {way_out}", goal_revision=current, changes=changes)


def _changes(old: bytes, document: Document) -> tuple[str, str]:
    hunks = render(old, document.text)
    return document.revision, (document.text if hunks is None else b"".join(hunks)).decode()

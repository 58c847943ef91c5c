"""Finding the Goals that `diff`, `goal approve`, `status` and `doctor` are about, and approving them."""

from __future__ import annotations

import os
import time

from loopx_context.changes import approval
from loopx_context.changes.watches import Watched
from loopx_context.delivery import commit
from loopx_context.delivery.survey import Survey, Surveyor
from loopx_context.errors import ContextError
from loopx_context.plans import documents, follow, projects, register
from loopx_context.plans.registry import Project
from loopx_context.store import chronicles
from loopx_context.store.state import State


def with_unapproved(state: State, project: Project, overview: Survey) -> list[Watched]:
    """The overview's files; and those with unapproved changes in the project's other plans and checkouts."""
    found = {(each.file.root, each.file.path): each for each in overview.watched}
    for root in sorted(filter(os.path.isdir, projects.roots(project))):
        for chronicle in chronicles.of_checkout(state, root):
            if chronicle.changes and (root, chronicle.path) not in found:
                checkout = project if root == project.root else projects.find(state, root)
                others = _with_plan_of(state, checkout, chronicle.path)
                found |= {(each.file.root, each.file.path): each for each in others if each.chronicle.unapproved}
    return list(found.values())


def _with_plan_of(state: State, project: Project, path: str) -> list[Watched]:
    shelf = follow.shelf_of(project)
    tags = (name for name in shelf.names if name.startswith(f"{path}#"))
    plan = path if path in (*shelf.names, *shelf.named_only) else next(tags, None) or shelf.plan_with(path)
    return Surveyor(state).overview(project, plan=plan).watched


def find(state: State, project: Project, typed: str | None) -> list[Watched]:
    """The Goal or plan that is named. Else those of the calling or a new thread, and all that are unapproved."""
    overview = Surveyor(state).overview(project, os.environ.get("CODEX_THREAD_ID"))
    usual = with_unapproved(state, project, overview)
    if typed is None:
        return usual
    by_id = {goal.id: goal.path for goal in project.goals}
    for path in dict.fromkeys(filter(None, [by_id.get(typed), register.path_in(project.root, typed), typed])):
        candidates = {(each.file.root, each.name): each for each in (*_with_plan_of(state, project, path), *usual)}
        if named := [each for each in candidates.values() if _is_called(each, path)]:
            return named
    if any(source.name == typed for source in overview.situation.sources) and documents.is_goal(typed):
        raise ContextError(
            "unreadable",
            f"the text of {typed} is not available, so its changes are not known",
            "run `loopx-context doctor`",
        )
    raise ContextError("unknown_goal", f"{typed} is not a Goal of {project.root}", "see `loopx-context goal list`")


def _is_called(watched: Watched, path: str) -> bool:
    file = watched.file
    return path in (watched.name, file.path, f"{file.root}/{file.path}", file.draft_of)


def label(project: Project, watched: Watched) -> str:
    """A copy in another checkout goes by its whole path."""
    file = watched.file
    is_the_one_read_here = file.root == project.root or file.elsewhere or file.named_by_loopx
    return watched.name if is_the_one_read_here else f"{file.root}/{watched.name}"


def require_the_owner(deed: str) -> None:
    """Codex 0.154.0 marks an agent's shell only with CODEX_CI. The user's `!` shell has just the thread's id."""
    if "CODEX_TOOL_CALL_ID" in os.environ or {"CODEX_CI", "CODEX_THREAD_ID"} <= set(os.environ):
        fix = "ask the user to run this in a terminal, or after `!` in Codex"
        raise ContextError("not_the_owner", f"only the owner can {deed}, and this is an agent's shell", fix)


def approve(state: State, watched: Watched) -> None:
    """Approve just the text that was found, whatever the file says by now."""
    if not commit.keep_chronicle(state, watched, approval.approved(watched.chronicle, time.time())):
        problem = f"the approval of {watched.name} was not stored: it has changed again, or {state.home} is read-only"
        raise ContextError("not_approved", problem, "run this again")

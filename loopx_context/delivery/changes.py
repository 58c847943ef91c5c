"""Finding the Goals that `diff`, `status` and `doctor` are about, and approving or rejecting their changes."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from functools import reduce

from loopx_context.changes import approval, diffs, restoring, tracking
from loopx_context.changes.chronicle import Change, storing
from loopx_context.codec.frame import digest
from loopx_context.delivery.gather import overview
from loopx_context.delivery.situation import Situation
from loopx_context.document.doc import Doc
from loopx_context.errors import ContextError
from loopx_context.plans import documents, files, projects
from loopx_context.plans.entry import Entry, File
from loopx_context.plans.finding import find_plans
from loopx_context.plans.registry import DEFAULT_MAX_BYTES, Project
from loopx_context.store.state import State
from loopx_context.store.texts import snapshot
from loopx_context.system.reader import Reader


def with_unapproved(state: State, project: Project, situation: Situation) -> list[Entry]:
    """The situation's files; and those with unapproved changes in the project's other plans and checkouts."""
    found = _by_file(situation.tracked)
    for root in sorted(filter(os.path.isdir, projects.roots(project))):
        for chronicle in tracking.of_checkout(state, root):
            if chronicle.changes and (root, chronicle.path) not in found:
                checkout = project if root == project.root else projects.find(state, root)
                others = _with_plan_of(state, checkout, chronicle.path)
                found |= _by_file([entry for entry in others if entry.past.unapproved])
    return list(found.values())


def _by_file(entries: list[Entry]) -> dict[tuple[str, str], Entry]:
    return {(entry.file.root, entry.file.path): entry for entry in entries if entry.file}


def _with_plan_of(state: State, project: Project, path: str) -> list[Entry]:
    plans = find_plans(state, project)
    tags = (name for name in plans.names if name.startswith(f"{path}#"))
    plan = path if path in (*plans.names, *plans.named_only) else next(tags, None) or plans.plan_with(path)
    return overview(state, project, plan=plan).tracked


def find(state: State, project: Project, typed: str | None) -> list[Entry]:
    """The Goal or plan that is named. Else those of the calling or a new thread, and all that are unapproved."""
    situation = overview(state, project, os.environ.get("CODEX_THREAD_ID"))
    usual = with_unapproved(state, project, situation)
    if typed is None:
        return usual
    by_id = {goal.id: goal.path for goal in project.goals}
    for path in dict.fromkeys(filter(None, [by_id.get(typed), projects.path_in(project.root, typed), typed])):
        candidates = _by_file([*_with_plan_of(state, project, path), *usual]).values()
        if named := [entry for entry in candidates if entry.file and _is_called(entry.file, path)]:
            return named
    if any(entry.name == typed for entry in situation.offered) and documents.is_goal(typed):
        raise ContextError(
            "unreadable",
            f"the text of {typed} is not available, so its changes are not known",
            "run `loopx-context doctor`",
        )
    raise ContextError("unknown_goal", f"{typed} is not a plan of {project.root}", "see `loopx-context goal list`")


def with_changed(state: State, project: Project, entries: list[Entry]) -> list[Entry]:
    """`entries`, and the files of this checkout's other plans that differ from their approved texts."""
    found = _by_file(entries)
    for chronicle in tracking.of_checkout(state, project.root):
        place = project.root, chronicle.path
        with suppress(ContextError):  # Its file has gone.
            # To look at the bytes first spares gathering each of a project's many old plans.
            if (
                place not in found
                and digest(files.read_bytes(Reader(), *place, DEFAULT_MAX_BYTES)) != chronicle.approved
            ):
                others = _with_plan_of(state, project, chronicle.path)
                found |= _by_file([each for each in others if each.past.latest.revision != each.past.approved])
    return list(found.values())


def _is_called(file: File, path: str) -> bool:
    return path in (file.name, file.path, f"{file.root}/{file.path}", file.plan)


def label(project: Project, entry: Entry) -> str:
    """What the user calls the entry's file. A copy in another checkout goes by its whole path."""
    file = entry.file
    assert file
    is_the_one_read_here = file.root == project.root or file.elsewhere or file.named_by_loopx
    return file.name if is_the_one_read_here else f"{file.root}/{file.name}"


def require_the_owner(action: str) -> None:
    """Codex 0.154.0 marks an agent's shell only with CODEX_CI. The user's `!` shell has just the thread's id."""
    if "CODEX_TOOL_CALL_ID" in os.environ or {"CODEX_CI", "CODEX_THREAD_ID"} <= set(os.environ):
        fix = "ask the user to run this in a terminal, or after `!` in Codex"
        raise ContextError("not_the_owner", f"only the owner can {action}, and this is an agent's shell", fix)


def approve(state: State, entry: Entry, only: list[Change] | None = None) -> None:
    """Approve just the text that was found, whatever the file says by now; or `only` those of its changes."""
    chronicle = (
        approval.approved(entry.past, time.time()) if only is None else reduce(approval.accepted, only, entry.past)
    )
    if not state.apply(storing(entry, chronicle)):
        problem = f"the approval of {entry.name} was not stored: it has changed again, or {state.home} is read-only"
        raise ContextError("not_approved", problem, "run this again")


def text_without(state: State, entry: Entry, rejected: list[Change]) -> str:
    """The text that was found, with the owner's wording back in place of each of those changes."""
    file = entry.file
    assert file
    if entry.file_text is None or entry.own_text is None:
        raise ContextError("not_restored", f"the text of {file.path} is not available", "run `loopx-context doctor`")

    lost = []
    for change in rejected:
        earlier = [diffs.text_of(state, entry, each) for each in (change.stood_in, entry.past.approved) if each]
        lost.append(restoring.Loss(change.clause, change.after, list(filter(None, earlier))))
    return restoring.restored(Doc(entry.file_text.decode(), file.path), lost, file.protection or ())


def rewrite(state: State, entry: Entry, text: str) -> str:
    """Write `text` to the entry's file. Returns the revision of the text that it replaced, which `read` can print."""
    assert entry.file and entry.saved is not None and entry.file_text is not None
    # The chronicle is stored first, or what we write would be taken together with an agent's edit that it lacks.
    if not (state.apply(snapshot(entry.file_text)) and state.apply(storing(entry, entry.past))):
        problem = f"no copy of {entry.name} was kept: it has changed again, or {state.home} is read-only"
        raise ContextError("not_restored", problem, "run this again")
    files.rewrite(entry.file, entry.saved, text)
    return digest(entry.file_text)

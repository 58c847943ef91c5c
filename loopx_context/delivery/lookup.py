"""Getting a text back: from the project, from a snapshot, or from captures."""

from __future__ import annotations

import os
import shutil
import tempfile
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.codec.frame import digest
from loopx_context.codec.replay import replay_strictly
from loopx_context.codex.transcript.replay import Transcripts
from loopx_context.delivery import wording
from loopx_context.delivery.gather import overview
from loopx_context.errors import CaptureError, ContextError
from loopx_context.plans import documents, projects
from loopx_context.plans.documents import held_text
from loopx_context.plans.entry import Entry
from loopx_context.plans.finding import find_plans
from loopx_context.plans.registry import Project
from loopx_context.plans.thread_plans import CHOICES
from loopx_context.store import journal
from loopx_context.store.state import State
from loopx_context.store.texts import SNAPSHOTS, find_snapshot
from loopx_context.system import ospath
from loopx_context.system.reader import Reader

_NO_LIMIT = 1 << 30


class Found(Struct, frozen=True):
    name: str | None  # None for a text that is no longer current.
    text: bytes
    warnings: list[str] = []


def unlimited(state: State, project: Project, thread: str | None, plan: str | None = None) -> list[Entry]:
    """The project's documents for `thread`, also those that are too large to deliver."""
    goals = tuple(replace(goal, max_bytes=_NO_LIMIT) for goal in project.goals)
    rules = tuple(replace(rule, max_bytes=_NO_LIMIT) for rule in project.rules)
    return overview(state, replace(project, goals=goals, rules=rules), thread, plan=plan).offered


def _latest_with_an_approved_plan(state: State, project: Project) -> str | None:
    threads = dict.fromkeys(line.thread for line in reversed(journal.lines(state)) if line.root == project.root)
    return next((id for id in threads if (found := state.load(CHOICES.at(id))) and found.choice.approved), None)


def _entries(state: State, project: Project, thread: str | None, goal: str | None) -> list[Entry]:
    """Those of the thread; or else those of the plan that has the document `goal`."""
    entries = unlimited(state, project, thread)
    if goal and all(entry.name != goal for entry in entries):
        found = find_plans(state, project)
        if plan := goal if goal in (*found.names, *found.named_only) else found.plan_with(goal):
            entries = unlimited(state, project, None, plan) or entries
    if not entries and thread is None and project.plan_mode:
        entries = unlimited(state, project, _latest_with_an_approved_plan(state, project))
    if not entries and project.rules:
        raise ContextError("no_goal", "there is no plan to read here", "name one with --goal, or give --thread")
    if not entries:
        raise projects.not_registered(project)
    return entries


def by_revision(state: State, entries: list[Entry], revision: str) -> Found:
    """The text with this revision, or with the only one that starts so."""
    current = {
        digest(entry.text): Found(entry.name, entry.text) for entry in reversed(entries) if entry.text is not None
    }
    known = {*(row.file.rpartition("/")[2] for row in state.rows(SNAPSHOTS)), *current} if len(revision) < 16 else ()
    if len(alike := [each for each in known if each.startswith(revision)]) == 1:
        revision = alike[0]
    if len(revision) != 16 or revision.strip("0123456789abcdef"):
        problem = f"{revision} is the start of several revisions" if alike else f"{revision} is not a revision"
        raise ContextError("unknown_revision", problem, "give all 16 hex digits, as `loopx-context status` shows them")
    if (text := find_snapshot(state, revision)) is not None:
        return current.get(revision, Found(None, text))
    fix = "`loopx-context read` gives the current text"
    if state.has(SNAPSHOTS.named(revision)):
        raise ContextError("damaged_snapshot", f"the snapshot {revision} is damaged, or of a newer format", fix)
    if revision not in current:  # A read-only state directory has no snapshots, but a file may be at that revision.
        raise ContextError("unknown_revision", f"no saved text has the revision {revision}", fix)
    return current[revision]


def find_text(state: State, directory: str, thread: str | None, goal: str | None, revision: str | None) -> Found:
    if revision:
        return by_revision(state, unlimited(state, projects.find(state, directory), thread), revision)
    project = projects.find(state, directory)
    if thread is None and goal is None:
        here = projects.in_scope(project, ospath.abspath(directory), Reader())
        project = replace(project, rules=here.rules, below=here.below)
    names = {entry.name for entry in unlimited(state, project, thread)} if goal else set()
    if goal and goal not in names:
        paths = {each.id: each.path for each in project.goals}
        typed = projects.path_in(project.root, goal) if os.path.lexists(goal) else None
        goal = documents.goal_name(paths.get(goal) or typed or goal)
    entries = {entry.name: entry for entry in _entries(state, project, thread, goal)}
    if goal and goal not in entries and any(name.startswith(f"{goal}/") for name in entries):
        goal = None  # It names a plan's folder.
    if not goal and documents.APPROVED_PLAN in entries:
        entries = {documents.APPROVED_PLAN: entries[documents.APPROVED_PLAN], **entries}
    entry = entries[documents.choose(list(entries), goal or next(iter(entries), None))]
    warnings = [problem.warning for problem in wording.problems_of(entry, state.command())]
    if entry.text is None:
        raise (
            entry.fault.as_error()
            if entry.fault and entry.has_failed
            else ContextError("unreadable", " ".join(warnings))
        )
    if not goal and len(entries) > 1:
        warnings.append(f"this is {entry.name}; use --goal NAME to read the others: {', '.join(list(entries)[1:])}")
    return Found(entry.name, entry.text, warnings)


def decode_file(path: str | None, stdin: BinaryIO, goal: str | None) -> tuple[str, bytes]:
    """The document's name and text."""
    if path and os.path.isfile(path):
        return _decode(Path(path), goal)
    with tempfile.TemporaryDirectory() as folder:
        with open(path, "rb") if path else stdin as source, open(f"{folder}/input", "wb") as copy:
            shutil.copyfileobj(source, copy)
        return _decode(Path(folder, "input"), goal)


def _decode(path: Path, goal: str | None) -> tuple[str, bytes]:
    with path.open("rb") as file:
        start = file.read(1)
    if start not in (b"{", b"["):
        raise CaptureError(
            "the input does not start with a capture (a [loopx-context/1 ...] message) or a Codex transcript record",
            "give one of those",
        )
    if start == b"{":
        history = Transcripts().replay(str(path.absolute())).latest_history
        return held_text(history.holdings, goal, history.loss)
    try:
        return held_text(replay_strictly([path.read_bytes().decode()]), goal)
    except UnicodeError as error:
        raise CaptureError(f"the captures are cut or altered ({error})") from None

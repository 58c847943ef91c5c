"""From Goals and files to entries. A file that cannot be read gives its last good text.

While an editor saves, a file can briefly be missing, empty, undecodable or cut off at the end. It is then read again
until it has settled, so a real deletion of the last lines arrives after that wait.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.errors import ContextError, Fault
from loopx_context.plans import documents, files
from loopx_context.plans.documents import Role
from loopx_context.plans.entry import Entry, File, Problem
from loopx_context.plans.registry import Goal, Project
from loopx_context.store.state import State
from loopx_context.store.table import CacheTable, Row, Table, Write
from loopx_context.store.texts import LAST_GOOD
from loopx_context.system import ospath, quoting
from loopx_context.system.deadline import Deadline
from loopx_context.system.files import walk
from loopx_context.system.reader import Reader

SETTLE_SECONDS = 0.8
_MAX_FOLDERS_TO_SEARCH = 300
_NOT_SEARCHED = {".git", "node_modules", ".venv", "venv", "target", "__pycache__"}


class Accepted(Struct):
    """The files that the user has seen a Goal lead to, through links or through LoopX's registry.

    An agent or `git pull` can change where those lead, so they are followed only as far as the user has accepted.
    """

    format: Literal[1]
    paths: list[str]  # From the project's root.


_ACCEPTED = Table("accepted/{}.json", Accepted)
# By project: the documents that were unreadable last time, and so are not worth waiting for again.
UNREADABLE = CacheTable("cache/unreadable-{}", frozenset[str])


def accepted_row(project: Project, goal: Goal) -> Row[Accepted]:
    return _ACCEPTED.at(goal.loopx.root if goal.loopx else project.origin, goal.id)


def reachable(reader: Reader, project: Project, goal: Goal, also_named: Iterable[str] = ()) -> list[str]:
    """Each path that `goal` names at present, and where each leads."""
    root = goal.loopx.root if goal.loopx else project.root
    named = [goal.path, *also_named]
    found = list(named)
    for path in named:
        with suppress(ContextError, OSError, ValueError):  # Reading it will tell what is wrong.
            found.append(files.target(reader, root, path))
    return list(dict.fromkeys(found))


def registered_file(
    state: State, reader: Reader, project: Project, goal: Goal, also_named: Iterable[str] = ()
) -> tuple[File, list[Write]]:
    """The Goal's file with its settings, and what is to be kept.

    Release 0.1.0 did not note what the user had accepted. So with no record, that is where the Goal leads now.
    A damaged record accepts nothing.
    """
    row, writes = accepted_row(project, goal), []
    accepted = state.load(row, reader)
    if accepted is None and not state.has(row, reader):
        accepted = Accepted(1, sorted(reachable(reader, project, goal, also_named)))
        writes.append(Write(row, accepted, is_durable=True))
    paths = frozenset([goal.path, *(accepted.paths if accepted else ())])
    file = File(project.root, goal.path, goal.encoding, goal.max_bytes, paths)
    return replace(file, for_subagents=goal.subagents, protection=protection(goal)), writes


def protection(goal: Goal) -> tuple[str, ...] | None:
    return goal.protect if goal.protected else None


def plain_file(
    state: State, reader: Reader, project: Project, goal: Goal, checkout: str | None
) -> tuple[File, list[Write]]:
    """As `registered_file`, for a Goal that is not LoopX's. `checkout` has the copy that the thread works on."""
    file, writes = registered_file(state, reader, project, goal)
    root = checkout or project.root
    if project.main and not checkout:
        from loopx_context.plans.tree import Tree  # Slow to import, and only a worktree needs it.

        root = Tree(reader, project.root, project.main).checkout_with(goal.path)
    file = replace(file, root=root, link_may_move=True, role=_role(goal, project), elsewhere=root != project.root)
    return file, writes


def _role(goal: Goal, project: Project) -> Role:
    """The role of a Goal that the user added. It is never a log or a standing document, which would give way."""
    if len(project.goals) == 1 and not project.rules and goal.when == "always":
        return "goal"
    by_name = documents.role_by_name(goal.path)
    if by_name in ("spec", "design", "tasks"):
        return by_name
    return "plan" if goal.when == "named" else "one-of-several"


def blocker(fault: Fault, goal_id: str) -> Fault:
    """The fault with which `deliver` refuses to run, when a Goal that the user registered cannot be read."""
    removal = f"loopx-context goal remove {quoting.quote(goal_id)}"
    return replace(fault, fix=f"{fault.fix}, or go on without this plan with `{removal}`")


def read_entries(state: State, reader: Reader, root: str, wanted: Sequence[File], deadline: Deadline) -> list[Entry]:
    """An entry for each file of the project at `root`. Saves that are under way share one moment to finish."""
    already_waited_for = state.load(UNREADABLE.at(root)) or frozenset()
    last_good = {file: last_good_text(state, reader, file) for file in wanted}
    entries = {file: _read(reader, file, deadline) for file in wanted}

    def is_being_saved(file: File) -> bool:
        """Whether it looks half saved. Editors rename, or truncate and then write, and may stop within a character."""
        entry, earlier = entries[file], last_good[file]
        if earlier is None or entry.text == earlier:
            return False
        if entry.fault:
            is_new = entry.name not in already_waited_for
            return entry.fault.code in ("missing", "bad_encoding") and is_new and _has_just_changed(file)
        return earlier.startswith(entry.text or b"") and _has_just_changed(file)

    wait, pending = deadline.sparing(1).at_most(2 * SETTLE_SECONDS), list(entries)
    while (pending := list(filter(is_being_saved, pending))) and not wait.passed:
        time.sleep(0.02)
        entries |= {file: _read(reader, file, deadline) for file in pending}
    return [_with_last_good(entries[file], file, last_good[file]) for file in wanted]


def last_good_text(state: State, reader: Reader, file: File) -> bytes | None:
    text = state.load(LAST_GOOD.at(file.root, file.path), reader)
    return text if text is not None and len(text) <= file.whole_limit else None


def _read(reader: Reader, file: File, deadline: Deadline) -> Entry:
    entry = Entry(file.name, file=file, for_subagents=file.for_subagents)
    if deadline.passed:
        reader.is_repeatable = False
        problem = f"there was no time left to read {file.path}"
        return replace(entry, fault=Fault("timeout", problem, "run `loopx-context doctor`"))
    try:
        saved, text = files.read_with_bytes(reader, file)
    except ContextError as error:
        return replace(entry, fault=Fault.of(error))
    return replace(entry, text=text, saved=saved, file_text=text, own_text=text)


def _has_just_changed(file: File) -> bool:
    path = ospath.realpath(ospath.join(file.root, file.path))
    try:
        changed = os.stat(path if os.path.exists(path) else os.path.dirname(path)).st_mtime
    except OSError:
        return False
    return abs(time.time() - changed) < SETTLE_SECONDS


def _with_last_good(entry: Entry, file: File, last_good: bytes | None) -> Entry:
    fault = entry.fault
    if fault is None:
        entry = replace(entry, is_new_text=entry.text != last_good)
    elif last_good is not None and entry.condition != "over-limit":
        if fault.code == "missing" and file.link_may_move and (new := _new_name(file, len(last_good))):
            command = f"loopx-context goal add {quoting.quote(new)}"
            fix = f"{fault.fix}; or, if it is now {new} and you still want it delivered, run `{command}`"
            fault = replace(fault, fix=fix)
        entry = replace(entry, text=last_good, fault=fault)
    if entry.text is None or entry.text.strip():
        return entry
    problem = f"{entry.name} is empty, so there is no plan now."
    return entry.with_remarks(Problem.of("empty", problem, "restore its text, if that was an accident"))


def _new_name(missing: File, size: int) -> str | None:
    """The only file with the same extension and `size`: first beside it, then in the whole project. None is opened."""
    extension = os.path.splitext(missing.path)[1]
    for start in dict.fromkeys([os.path.dirname(f"{missing.root}/{missing.path}"), missing.root]):
        found = []
        for folder, subfolders, names in islice(walk(start), _MAX_FOLDERS_TO_SEARCH):
            subfolders[:] = sorted(set(subfolders) - _NOT_SEARCHED)
            for name in names:
                with suppress(OSError):
                    if name.endswith(extension) and os.lstat(f"{folder}/{name}").st_size == size:
                        found.append(ospath.relpath(f"{folder}/{name}", missing.root))
        if len(found) == 1 and size > 0:
            return found[0]
    return None

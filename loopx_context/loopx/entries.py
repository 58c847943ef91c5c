"""The entries of a LoopX Goal, and what is shown of any file into which LoopX has written."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from loopx_context.codec.frame import digest
from loopx_context.errors import Fault, quoted
from loopx_context.loopx import assignments, listings, views
from loopx_context.loopx.discovery import LoopxGoal
from loopx_context.plans import files, reading
from loopx_context.plans.entry import Entry, File, Problem
from loopx_context.plans.registry import Goal, Project
from loopx_context.store.state import State
from loopx_context.store.table import Write
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader

_SECONDS = 2.0  # For LoopX's registry, and again for its stores.
_LOST_PROSE = b"\n(Not in the file now: its text from before LoopX replaced it, without the Todos.)\n\n"


def read(
    state: State, reader: Reader, project: Project, goal: Goal, threads: tuple[str, ...], deadline: Deadline
) -> tuple[list[Entry], list[Write]]:
    """The entries of each LoopX Goal that the project's threads work on, and what is to be kept.

    Only one Goal's are offered: that of `threads`, which are the calling thread, its ancestors and its owners.
    """
    assert goal.loopx
    listing = listings.read(state, reader, goal.loopx, goal.path, deadline.at_most(_SECONDS))
    registered, first_accepted = reading.registered_file(state, reader, project, goal, listing.every_path or ())
    own_goal, agent = listing.bound_to(threads)
    added_by_name = {each.path: reading.protection(each) for each in project.goals if not each.loopx}
    for_stores = deadline.at_most(_SECONDS)
    stores = [None if each.stop_reason else assignments.read(reader, each, for_stores) for each in listing.goals]
    found: list[Entry] = []
    for listed, stored in zip(listing.goals, stores, strict=True):
        todos = stored.head.todos if stored else None
        wanted = _files(reader, listed, registered, goal.loopx.root)
        # A file has one chronicle. Where the user has also added it by name, those settings decide what is protected.
        wanted = [replace(file, protection=added_by_name.get(file.path, file.protection)) for file in wanted]
        state_file, *documents = reading.read_entries(state, reader, project.root, wanted, deadline)
        state_file, registry_fault = shown(state, reader, state_file, todos), listing.faults.get(listed.id)
        # Only the Goal's own file stops `deliver`. LoopX takes a goal document without checking it.
        if (fault := state_file.fault if state_file.has_failed else registry_fault) and listed == own_goal:
            state_file = replace(state_file, blocker=reading.blocker(fault, goal.id))
        entries = [state_file, *(shown(state, reader, entry) for entry in documents)]
        if listed.stop_reason:
            entries = [replace(entry, stop_reason=listed.stop_reason, remarks=()) for entry in entries]
        if registry_fault:
            entries = [replace(entry, may_be_stopped=True) for entry in entries]
            entries[0] = entries[0].with_remarks(_liveness_unknown(registry_fault))
        if stored:
            entries[0] = entries[0].with_remarks(*stored.problems)
        if stored and listed == own_goal and (assigned := assignments.entry(stored, listed, agent)):
            entries.append(replace(assigned, for_subagents=goal.subagents))
        found += [replace(entry, is_offered=listed == own_goal) for entry in entries]
    return found, [*listing.writes, *(() if listing.every_path is None else first_accepted)]


def _files(reader: Reader, listed: LoopxGoal, registered: File, loopx_root: str) -> list[File]:
    """The Goal's own file, and then its goal documents.

    A worktree has its own tracked files, but LoopX's state is only in the checkout that LoopX knows.
    """
    state_path, *document_paths = listed.paths
    file = replace(registered, root=loopx_root, named_by_loopx=True)
    found = [replace(file, path=state_path, is_loopx_state=True)]
    for path in document_paths:
        root = registered.root if reader.exists(f"{registered.root}/{path}") else loopx_root
        found.append(replace(file, root=root, path=path))
    return found


def shown(state: State, reader: Reader, entry: Entry, todos: Sequence[Mapping[str, object]] | None = None) -> Entry:
    """`entry` with a short list in place of each Todo region. `todos` are those of LoopX's store."""
    file, whole = entry.file, entry.text
    if file is None or whole is None:
        return entry
    view = views.view(whole, is_loopx_file=file.is_loopx_state)
    if view.damage:
        why = f"{entry.name} is delivered whole, with LoopX's generated sections unfiltered, because {view.damage}."
        entry = replace(entry, remarks=(Problem.of("damaged", why),))
    if entry.fault:
        is_too_large = len(view.text) > file.limit and file.is_loopx_state
        return replace(entry, text=None, remarks=()) if is_too_large else replace(entry, text=view.text)

    text = view.text if todos is None else views.view(whole, is_loopx_file=True, stored=todos).text
    if file.is_loopx_state and len(text) > file.limit:
        text = views.view(whole, is_loopx_file=True, todos=False).text  # The owner's words come first.
        if len(text) > file.limit:
            too_large = Fault.of(files.too_large(file))
            return Entry(entry.name, None, too_large, entry.remarks, for_subagents=entry.for_subagents, file=file)
        entry = entry.with_remarks(_todos_left_out(entry.name, file.limit))
    if not views.is_stub(whole):
        return replace(entry, text=text, own_text=view.text)

    lost = reading.last_good_text(state, reader, file) or None
    if lost:
        text += _LOST_PROSE + views.view(lost, todos=False).text
    entry = entry.with_remarks(_stub(entry.name, lost, state.command()))
    return replace(
        entry, text=text, own_text=None, is_new_text=False, lost_text=lost, texts={digest(view.text): view.text}
    )


def _liveness_unknown(fault: Fault) -> Problem:
    text = f"It is not known whether LoopX has stopped this Goal, because {quoted(fault.problem)}."
    return Problem.of("unreadable", text, fault.fix)


def _todos_left_out(name: str, limit: int) -> Problem:
    text = (
        f"The Todos of {name} are left out, since they would make it larger than {limit:,} bytes. "
        "`loopx todo list` has them."
    )
    return Problem.of("damaged", text, "archive finished ones, or raise the limit with `goal add --max-bytes N`")


def _stub(name: str, lost: bytes | None, program: str) -> Problem:
    loss = f"The text of {name} was lost, and LoopX replaced it with a stub that has only the Todos."
    if lost is None:
        return Problem.of("stub", f"{loss} No earlier text was kept: restore it from a backup.")
    command = f"{program} read --all --capture {digest(lost)}"
    return Problem.of("stub", f"{loss} The last good text still applies. Get it back with: {command}")

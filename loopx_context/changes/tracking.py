"""Giving each entry its file's chronicle, brought up to date with who has changed it. This writes nothing."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from loopx_context.changes.chronicle import APPROVED_TEXTS, CHRONICLES, Chronicle, row_of
from loopx_context.codec.frame import digest
from loopx_context.plans.entry import Entry, File
from loopx_context.plans.registry import Project
from loopx_context.store import texts
from loopx_context.store.state import State
from loopx_context.store.table import key
from loopx_context.system import git
from loopx_context.system.reader import Reader

if TYPE_CHECKING:
    from loopx_context.changes.tool_calls import ToolCalls

_SHARE_OF_A_RENAMED_FILE = 0.7  # Of its lines, which a new file must have in common with one that has gone.
_MAX_MISSING = 20


def with_chronicles(
    state: State, reader: Reader, project: Project, entries: list[Entry], tool_calls: Callable[[], ToolCalls]
) -> list[Entry]:
    """`tool_calls` gives what the project's agents have done. It is asked only where a file has changed."""
    tracked: dict[tuple[str, str], Entry] = {}
    found = []
    for entry in entries:
        if file := entry.file:
            if (file.root, file.path) not in tracked:  # One file can give several entries.
                tracked[file.root, file.path] = _tracked(state, reader, project, entry, entries, tool_calls)
            first = tracked[file.root, file.path]
            entry = replace(entry, chronicle=first.chronicle, stored_chronicle=first.stored_chronicle)
            entry = replace(entry, texts=first.texts, has_changed_again=first.has_changed_again)
        found.append(entry)
    return found


def _tracked(
    state: State,
    reader: Reader,
    project: Project,
    entry: Entry,
    entries: list[Entry],
    tool_calls: Callable[[], ToolCalls],
) -> Entry:
    file = entry.file
    assert file
    stored = load(state, file.root, file.path, reader)
    chronicle = stored or _inherited(state, reader, project, file, entry.file_text or b"")
    is_draft = file.plan is not None and (not chronicle or chronicle.is_draft) and not _has_a_tick(file, entries)
    if chronicle and chronicle.is_draft and not is_draft:
        chronicle = replace(chronicle, is_draft=False, approved=chronicle.latest.revision, approved_at=time.time())
    if chronicle and not file.protection:
        chronicle = replace(chronicle, changes=())
    known_texts = {digest(text): text for text in (entry.text, entry.own_text) if text is not None}
    is_newly_approved = chronicle and (not stored or stored.approved != chronicle.approved)
    if chronicle and is_newly_approved and (text := texts.find_snapshot(state, chronicle.approved)) is not None:
        known_texts[chronicle.approved] = text
    entry = replace(entry, chronicle=chronicle, stored_chronicle=stored, texts=entry.texts | known_texts)

    is_new = entry.own_text is not None and (not chronicle or chronicle.latest.revision != digest(entry.own_text))
    if not is_new and not (chronicle and any(revision.awaits_evidence for revision in chronicle.revisions)):
        return entry
    from loopx_context.changes import revisions  # Slow to import, and only an edit needs it.

    reader.is_repeatable = False
    if chronicle:
        chronicle = revisions.corrected(_knowing_other_checkouts(state, chronicle, file), file, tool_calls())
        entry = replace(entry, chronicle=chronicle)
    return revisions.with_current_text(state, entry, tool_calls(), is_draft=is_draft) if is_new else entry


def _inherited(state: State, reader: Reader, project: Project, file: File, text: bytes) -> Chronicle | None:
    """The past that a copy in a new worktree, or a file that was renamed, comes with."""
    found = load(state, project.main, file.path) if project.main and project.main != file.root else None
    if found and found.unapproved:
        return found
    lines = set(text.splitlines())
    for orphan in reader.once(("missing files", file.root), lambda: _of_missing_files(state, file.root)):
        its_lines = set((texts.find_snapshot(state, orphan.latest.revision) or b"").splitlines())
        if not orphan.is_draft and len(lines & its_lines) > _SHARE_OF_A_RENAMED_FILE * len(lines | its_lines):
            return replace(orphan, path=file.path)
    return None


def _of_missing_files(state: State, root: str) -> list[Chronicle]:
    """The chronicles whose files have gone, the latest first."""
    found = [each for each in of_checkout(state, root) if not os.path.lexists(f"{root}/{each.path}")]
    return sorted(found, key=lambda chronicle: chronicle.latest.time, reverse=True)[:_MAX_MISSING]


def _knowing_other_checkouts(state: State, chronicle: Chronicle, file: File) -> Chronicle:
    """`chronicle`, ready for a merge that brings a change which is unapproved in another worktree."""
    others = [load(state, root, file.path) for root in git.others(Reader(), file.root)]
    theirs = [change for other in others if other for change in other.unapproved]
    return replace(chronicle, undone=tuple(dict.fromkeys([*chronicle.undone, *theirs])))


def _has_a_tick(file: File, entries: list[Entry]) -> bool:
    """Whether work on the file's plan has begun."""
    from loopx_context.document.doc import Doc  # A plain Goal does not need it.

    return any(
        Doc(entry.file_text.decode(), entry.file.path).counts.done
        for entry in entries
        if entry.file and entry.file_text and entry.file.plan == file.plan and entry.file.has_tasks_of_a_plan
    )


def load(state: State, root: str, path: str, reader: Reader | None = None) -> Chronicle | None:
    return state.load(row_of(CHRONICLES, root, path), reader)


def of_checkout(state: State, root: str) -> list[Chronicle]:
    found = filter(None, map(state.load, state.rows(CHRONICLES, key(root))))
    return sorted(found, key=lambda chronicle: chronicle.path)


def approved_text(state: State, root: str, chronicle: Chronicle) -> bytes | None:
    text = state.load(row_of(APPROVED_TEXTS, root, chronicle.path))
    return text if text is not None and digest(text) == chronicle.approved else None


def forget(state: State, root: str, path: str) -> None:
    """Remove a file's chronicle. One with unapproved changes stays, or to add the file again would approve them."""
    found = load(state, root, path)
    if not (found and found.unapproved):
        state.remove(row_of(CHRONICLES, root, path))
        state.remove(row_of(APPROVED_TEXTS, root, path))


def move(state: State, old_root: str, new_root: str) -> None:
    state.rename(*(os.path.dirname(row_of(CHRONICLES, root, "").file) for root in (old_root, new_root)))

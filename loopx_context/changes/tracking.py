"""Giving each entry its file's chronicle, brought up to date with who has changed it. This writes nothing."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from loopx_context import gate
from loopx_context.changes.chronicle import APPROVED_TEXTS, CHRONICLES, Chronicle, Revision, row_of
from loopx_context.codec.frame import digest
from loopx_context.plans.entry import Entry, File
from loopx_context.plans.registry import Project
from loopx_context.store import texts
from loopx_context.store.state import State
from loopx_context.store.table import key
from loopx_context.system import git, ospath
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
    """`entry` with its chronicle, brought up to its current text."""
    file = entry.file
    assert file
    stored = load(state, file.root, file.path, reader)
    approved = None if stored else state.load(row_of(APPROVED_TEXTS, file.root, file.path))
    known_texts = {digest(text): text for text in (entry.text, entry.own_text) if text is not None}
    entry = replace(entry, chronicle=stored, stored_chronicle=stored, texts=entry.texts | known_texts)
    if approved is not None and not (file.plan and _ticked_at(entry, entries) is None):  # A draft has nothing to lose.
        entry = _from_approved_text(entry, approved)
    elif stored is None:
        entry = _inherited(state, reader, project, entry)
    if entry.chronicle and file.protection is None:
        entry = replace(entry, chronicle=replace(entry.past, changes=()))
    if entry.chronicle and not entry.past.is_by_lost_words:
        entry = _judged_again(state, entry)

    chronicle = entry.chronicle
    if chronicle and chronicle.is_draft and file.plan is None and chronicle.approved_at == chronicle.revisions[0].time:
        from loopx_context.changes import approval  # A rule had found it, and the user has since added it by name.

        chronicle = approval.approved(chronicle, time.time())
    is_new = entry.own_text is not None and (not chronicle or chronicle.latest.revision != digest(entry.own_text))
    entry = replace(entry, chronicle=chronicle)
    if is_new:
        from loopx_context.changes import revisions  # Slow to import, and only an edit needs it.

        reader.is_repeatable = False
        begins_as_a_draft = chronicle is None and file.plan is not None and _ticked_at(entry, entries) is None
        entry = replace(entry, chronicle=chronicle and _knowing_other_checkouts(state, chronicle, file))
        entry = revisions.with_current_text(state, entry, tool_calls(), is_draft=begins_as_a_draft)
    is_draft = entry.chronicle is not None and entry.past.is_draft and not entry.has_changed_again
    if is_draft and (ticked_at := _ticked_at(entry, entries)) is not None:
        from loopx_context.changes import revisions

        entry = revisions.after_first_tick(state, entry, tool_calls(), ticked_at)
    return entry


def _from_approved_text(entry: Entry, approved: bytes) -> Entry:
    """`entry` with a chronicle in place of a damaged one. Nobody knows who has changed the approved text since."""
    from loopx_context.changes import approval
    from loopx_context.document.doc import Doc

    assert entry.file
    file, now, current = entry.file, time.time(), approved if entry.own_text is None else entry.own_text
    chronicle = approval.begun(file.path, Revision(digest(approved), now, "unknown"), is_draft=False)
    if current != approved:
        old, new = (Doc(text.decode(errors="replace"), file.path) for text in (approved, current))
        chronicle = approval.after_revision(
            chronicle, Revision(digest(current), now, "unknown"), old, new, file.protection
        )
    return replace(entry, chronicle=chronicle, texts=entry.texts | {digest(approved): approved})


def _judged_again(state: State, entry: Entry) -> Entry:
    """`entry` with its chronicle of release 0.2.0 brought under today's rules, once its latest text can be had."""
    from loopx_context.changes import approval
    from loopx_context.document.doc import Doc

    assert entry.file
    file, chronicle = entry.file, entry.past
    latest = entry.texts.get(chronicle.latest.revision) or texts.find_snapshot(state, chronicle.latest.revision)
    latest = latest or state.load(texts.LAST_GOOD.at(file.root, file.path)) or entry.text or b""
    old, new = (
        Doc(text.decode(), file.path) for text in (approved_text(state, file.root, chronicle) or latest, latest)
    )
    return replace(entry, chronicle=approval.judged_again(chronicle, old, new, file.protection or ()))


def _inherited(state: State, reader: Reader, project: Project, entry: Entry) -> Entry:
    """`entry` with the past that a copy in a new worktree, or a file that was renamed, comes with."""
    assert entry.file
    file, lines = entry.file, set((entry.file_text or b"").splitlines())

    def with_past(root: str, chronicle: Chronicle) -> Entry:
        approved = approved_text(state, root, chronicle)
        known = entry.texts if approved is None else entry.texts | {chronicle.approved: approved}
        return replace(entry, chronicle=replace(chronicle, path=file.path), texts=known)

    if project.main and project.main != file.root and (found := load(state, project.main, file.path)) and found.changes:
        return with_past(project.main, found)
    for orphan in reader.once(("missing files", file.root), lambda: _of_missing_files(state, file.root)):
        its_lines = set((texts.find_snapshot(state, orphan.latest.revision) or b"").splitlines())
        if not orphan.is_draft and len(lines & its_lines) > _SHARE_OF_A_RENAMED_FILE * len(lines | its_lines):
            return with_past(file.root, orphan)
    return entry


def _of_missing_files(state: State, root: str) -> list[Chronicle]:
    """The chronicles whose files have gone, the latest first."""
    found = [each for each in of_checkout(state, root) if not os.path.lexists(f"{root}/{each.path}")]
    return sorted(found, key=lambda chronicle: chronicle.latest.time, reverse=True)[:_MAX_MISSING]


def _knowing_other_checkouts(state: State, chronicle: Chronicle, file: File) -> Chronicle:
    """`chronicle`, ready for a merge that brings a change which is unapproved in another worktree."""
    others = [load(state, root, file.path) for root in git.others(Reader(), file.root)]
    theirs = [change for other in others if other for change in other.unapproved]
    return replace(chronicle, undone=tuple(dict.fromkeys([*chronicle.undone, *theirs])))


def _ticked_at(entry: Entry, entries: list[Entry]) -> float | None:
    """When a file with a finished task of the entry's plan last changed. None while work on the plan has not begun."""
    from loopx_context.document.doc import Doc  # A plain Goal seldom needs it.

    def changed_at(file: File, path: str) -> float:
        stamp = gate.stamp(ospath.realpath(f"{file.root}/{path}"))
        return stamp[0] / 1e9 if stamp else time.time()

    if entry.file and entry.file.first_summary:
        return changed_at(entry.file, entry.file.first_summary)
    plan = entry.file and entry.file.plan
    of_plan = [each for each in entries if each.file and each.file.plan == plan and each.file.has_tasks_of_a_plan]
    for each in of_plan if plan else [entry]:
        if each.file and each.file_text and Doc(each.file_text.decode(), each.file.path).has_begun:
            return changed_at(each.file, each.file.path)
    return None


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

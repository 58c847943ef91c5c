"""How each revision moves a chronicle on: which changes come to await the owner, and which are settled."""

from __future__ import annotations

from collections.abc import Callable

from msgspec.structs import replace

from loopx_context.core import protection as protected
from loopx_context.core.chronicle import AGENTS, TASK, Change, Chronicle, Protection, Revision
from loopx_context.core.sections import gist

MAX_REVISIONS = 200
_MAX_UNDONE = 50
_MAX_AGENTS_TASKS = 1000

Asked = Callable[[Change], bool]  # Whether the user's prompt asked for that change.


def begun(path: str, first: Revision, *, is_draft: bool) -> Chronicle:
    return Chronicle(1, path, (first,), first.revision, first.time, is_draft)


def approved(chronicle: Chronicle, now: float) -> Chronicle:
    """All of the latest revision is the owner's from here on."""
    return Chronicle(1, chronicle.path, chronicle.revisions, chronicle.latest.revision, now)


def after_revision(
    chronicle: Chronicle, revision: Revision, old: str, new: str, protection: Protection | None, was_asked: Asked
) -> Chronicle:
    if protection and not chronicle.is_draft:
        edits = protected.section_changes(chronicle.path, old, new, protection)
        revision = replace(revision, changes_protected=bool(edits))
        if revision.author in AGENTS or revision.awaits_evidence or chronicle.undone:
            task_edits = protected.task_changes(chronicle.path, old, new, protection)
            chronicle, deletions = _after_task_edits(chronicle, revision, task_edits)
            edits += deletions
        chronicle = _after_edits(_without_restored_tasks(chronicle, new), revision, edits, was_asked)
    if revision.revision == chronicle.approved:  # By whatever way, all is as it was.
        chronicle = replace(chronicle, changes=(), undone=(*chronicle.undone, *chronicle.changes)[-_MAX_UNDONE:])
    return replace(chronicle, revisions=(*chronicle.revisions, revision)[-MAX_REVISIONS:])


def _after_task_edits(chronicle: Chronicle, revision: Revision, edits: list[Change]) -> tuple[Chronicle, list[Change]]:
    """With the deletions that matter. A task that an agent has added is its own note."""
    own = dict.fromkeys(chronicle.agents_tasks)
    restored = {gist(change.before or "") for change in (*chronicle.changes, *chronicle.undone)}
    deletions = []
    for edit in edits:
        before, after = gist(edit.before or ""), gist(edit.after or "")
        is_own = before in own or (not before and revision.author in AGENTS and after not in restored)
        own.pop(before, None)
        if is_own and after:
            own[after] = None
        elif before and not after and not is_own:
            deletions.append(edit)
    return replace(chronicle, agents_tasks=tuple(own)[-_MAX_AGENTS_TASKS:]), deletions


def _without_restored_tasks(chronicle: Chronicle, text: str) -> Chronicle:
    deleted = [change for change in chronicle.changes if change.kind == TASK]
    if not deleted:
        return chronicle
    is_back = protected.has_tasks(chronicle.path, text, [change.before or "" for change in deleted])
    restored = dict.fromkeys(change for change, back in zip(deleted, is_back, strict=True) if back)
    standing = tuple(change for change in chronicle.changes if change not in restored)
    return replace(chronicle, changes=standing, undone=(*chronicle.undone, *restored)[-_MAX_UNDONE:])


def _after_edits(chronicle: Chronicle, revision: Revision, edits: list[Change], was_asked: Asked) -> Chronicle:
    earlier: dict[int, Change] = dict(enumerate(chronicle.changes))
    by_old_line = {_key(change, change.before): index for index, change in earlier.items() if change.before}
    by_new_line = {_key(change, change.after): index for index, change in earlier.items() if change.after}
    undone = {_both_keys(change): change for change in chronicle.undone if change.author in AGENTS}
    made = []
    for edit in edits:
        is_owners = revision.author == "owner" or (revision.author in AGENTS and was_asked(edit))
        stamped = _by(revision, edit)
        if (index := by_old_line.pop(_key(edit, edit.after), None)) in earlier:  # The earlier wording is back.
            undone[_both_keys(earlier[index])] = earlier[index]
            earlier[index], edit = replace(earlier[index], before=None), replace(edit, after=None)
        if (index := by_new_line.pop(_key(edit, edit.before), None)) in earlier:  # A changed line is changed again.
            change = earlier.pop(index)
            if change.author in AGENTS or revision.author not in AGENTS:
                if not change.before and not edit.after:
                    undone.setdefault(_both_keys(change), change)
                if not is_owners:
                    earlier[index] = replace(change, after=edit.after)
                continue
        if revision.author == "unknown" and _both_keys(edit) in undone:
            made.append(undone.pop(_both_keys(edit)))
        elif not is_owners and (revision.author in AGENTS or revision.awaits_evidence):
            made.append(replace(stamped, after=edit.after))
    changes = tuple(change for change in (*earlier.values(), *made) if change.before or change.after)
    return replace(chronicle, changes=changes, undone=tuple(undone.values())[-_MAX_UNDONE:])


def _by(revision: Revision, change: Change) -> Change:
    return replace(
        change, revision=revision.revision, time=revision.time, author=revision.author, thread=revision.thread
    )


def _key(change: Change, line: str | None) -> tuple[str, str]:
    return change.kind, gist(line or "")


def _both_keys(change: Change) -> tuple[str, str, str]:
    return change.kind, gist(change.before or ""), gist(change.after or "")


def corrected(chronicle: Chronicle, old: Revision, new: Revision, was_asked: Asked) -> Chronicle:
    """With what later evidence says about a revision that was waiting for it."""
    changes = []
    for change in chronicle.changes:
        if (change.revision, change.time, change.author) != (old.revision, old.time, old.author):
            changes.append(change)
        elif new.awaits_evidence or (new.author in AGENTS and not was_asked(change)):
            changes.append(_by(new, change))
    revisions = tuple(new if revision == old else revision for revision in chronicle.revisions)
    return replace(chronicle, revisions=revisions, changes=tuple(changes))


def told(chronicle: Chronicle) -> Chronicle:
    """Once the user has had its warnings."""
    changes = tuple(replace(change, is_told=change.author in AGENTS) for change in chronicle.changes)
    return replace(chronicle, changes=changes, untold_accidents=())

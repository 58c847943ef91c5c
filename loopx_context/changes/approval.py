"""How each revision moves a chronicle on: which changes come to await the owner, and which are settled.

| A protected line is                      | By an agent        | By an unknown author              | By the owner |
|------------------------------------------|--------------------|-----------------------------------|--------------|
| put back as it was                       | settled            | settled                           | settled      |
| changed, and was an agent's              | told again         | told again                        | settled      |
| changed just as an agent once changed it | a new change       | that agent's change again         |              |
| changed in any other way                 | a new change       | kept while evidence may come      |              |

An edit that the user's prompt asked for counts as the owner's.
"""

from __future__ import annotations

from collections.abc import Callable

from msgspec.structs import replace

from loopx_context.changes import protection as protected
from loopx_context.changes.chronicle import AGENTS, TASK, Change, Chronicle, Revision
from loopx_context.document.sections import gist
from loopx_context.plans.entry import Protection

MAX_REVISIONS = 200
_MAX_UNDONE = 50
_MAX_AGENTS_TASKS = 1000

Asked = Callable[[Change], bool]  # Whether the user's prompt asked for that change.


def begun(path: str, first: Revision, *, is_draft: bool) -> Chronicle:
    return Chronicle(
        format=1, path=path, revisions=(first,), approved=first.revision, approved_at=first.time, is_draft=is_draft
    )


def approved(chronicle: Chronicle, now: float) -> Chronicle:
    """All of the latest revision is the owner's from here on."""
    chronicle = replace(chronicle, approved=chronicle.latest.revision, approved_at=now, is_draft=False)
    return replace(chronicle, changes=(), undone=(), agents_tasks=(), untold_accidents=())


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
        standing = _Standing(chronicle, revision)
        for edit in edits:
            standing.take(edit, is_owners=revision.author == "owner" or (revision.author in AGENTS and was_asked(edit)))
        chronicle = _without_settled(standing.chronicle(), revision, edits, new)
    if revision.revision == chronicle.approved:  # By whatever way, all is as it was.
        chronicle = _settling(chronicle, chronicle.changes)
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


class _Standing:
    """A chronicle's changes, while one revision's edits are taken in. The table above is `take`."""

    def __init__(self, chronicle: Chronicle, revision: Revision) -> None:
        self._chronicle, self._revision = chronicle, revision
        self._earlier = dict(enumerate(chronicle.changes))
        self._by_old_line = {_key(each, each.before): index for index, each in self._earlier.items() if each.before}
        self._by_new_line = {_key(each, each.after): index for index, each in self._earlier.items() if each.after}
        self._undone = {_both_keys(change): change for change in chronicle.undone if change.author in AGENTS}
        self._new: list[Change] = []

    def take(self, edit: Change, *, is_owners: bool) -> None:
        if self._puts_back(edit):
            edit = replace(edit, after=None)  # What is left of it is the removal of the line that stood there.
        if self._changes_again(edit, is_owners=is_owners) or is_owners:
            return
        if self._revision.author == "unknown" and _both_keys(edit) in self._undone:
            self._new.append(self._undone.pop(_both_keys(edit)))
        elif self._revision.author in AGENTS or self._revision.awaits_evidence:
            self._new.append(_by(self._revision, edit))

    def _puts_back(self, edit: Change) -> bool:
        index = self._by_old_line.pop(_key(edit, edit.after), -1)
        if change := self._earlier.get(index):
            self._undone[_both_keys(change)] = change
            self._earlier[index] = replace(change, before=None)  # The agent's line may still stand beside it.
        return change is not None

    def _changes_again(self, edit: Change, *, is_owners: bool) -> bool:
        index = self._by_new_line.pop(_key(edit, edit.before), -1)
        change = self._earlier.pop(index, None)
        is_by_an_agent = self._revision.author in AGENTS
        if change is None or (is_by_an_agent and change.author not in AGENTS):  # That line may have been the owner's.
            return False
        if not change.before and not edit.after:
            self._undone.setdefault(_both_keys(change), change)
        if not is_owners:
            # To go on editing a line that an agent has added is no news.
            change = replace(change, after=edit.after, is_told=change.is_told and not change.before)
            self._earlier[index] = _by(self._revision, change) if is_by_an_agent else change
        return True

    def chronicle(self) -> Chronicle:
        changes = tuple(change for change in (*self._earlier.values(), *self._new) if change.before or change.after)
        return replace(self._chronicle, changes=changes, undone=tuple(self._undone.values())[-_MAX_UNDONE:])


def _without_settled(chronicle: Chronicle, revision: Revision, edits: list[Change], text: str) -> Chronicle:
    """Settle what no single line's edit shows: a task that is back, and a line that the owner has written anew."""
    if not chronicle.changes:
        return chronicle
    tasks, all_lines = protected.tasks_in(chronicle.path, text), " ".join(filter(None, map(gist, text.splitlines())))

    def is_settled(change: Change) -> bool:
        if change.kind == TASK:
            return gist(change.before or "") in tasks
        if revision.author != "owner":
            return False
        if change.after:
            return gist(change.after) not in all_lines and not chronicle.path.endswith(".json")
        added = [edit.after for edit in edits if edit.after and not edit.before and edit.kind == change.kind]
        return any(protected.is_rewording(change.before or "", line) for line in added)

    return _settling(chronicle, tuple(filter(is_settled, chronicle.changes)))


def _settling(chronicle: Chronicle, settled: tuple[Change, ...]) -> Chronicle:
    gone = set(settled)
    standing = tuple(change for change in chronicle.changes if change not in gone)
    return replace(chronicle, changes=standing, undone=(*chronicle.undone, *settled)[-_MAX_UNDONE:])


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

"""How each revision moves a chronicle on: which losses come to await the owner, and which are settled.

The owner's text is never stored as such. It is the latest revision, but for three things that the chronicle notes: the
lines that agents have added or added to, the owner's lines that have left their sections, and the lost ones.

| One of the owner's lines is            | By the owner, or by git | By anyone else           |
|----------------------------------------|-------------------------|--------------------------|
| lost                                   | accepted                | flagged                  |
| lost already, and reworded again       | settled                 | still flagged, not anew  |
| put back                               | settled                 | settled                  |
| lost again just as it was once flagged | flagged                 | flagged                  |
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from loopx_context.changes.chronicle import AGENTS, TASK, Change, Chronicle, Revision
from loopx_context.codec.frame import digest
from loopx_context.document import requirements
from loopx_context.document.doc import Doc
from loopx_context.document.line_text import gist, without_progress
from loopx_context.document.requirements import Clause

if TYPE_CHECKING:
    from loopx_context.changes.losses import Fate

MAX_REVISIONS = 200
_MAX_UNDONE = 200
_MAX_AGENTS_LINES = 5000


def begun(path: str, first: Revision, *, is_draft: bool) -> Chronicle:
    return Chronicle(1, path, (first,), first.revision, first.time, is_draft, is_by_lost_words=True)


def approved(chronicle: Chronicle, now: float) -> Chronicle:
    """`chronicle`, once all of its latest revision is the owner's."""
    fresh = begun(chronicle.path, chronicle.latest, is_draft=False)
    return replace(fresh, revisions=chronicle.revisions, approved_at=now)


def accepted(chronicle: Chronicle, change: Change) -> Chronicle:
    """`chronicle`, once the owner has accepted one loss. What took that line's place is the owner's from here on."""
    changes = list(chronicle.changes)
    changes.remove(change)
    undone = tuple(each for each in chronicle.undone if _wordings(each) != _wordings(change))
    return replace(chronicle, changes=tuple(changes), undone=undone)


def told(chronicle: Chronicle, *, is_seen: bool) -> Chronicle:
    """`chronicle`, once its warnings have been given. Those that nobody can have seen are to be given again."""
    changes = tuple(replace(change, is_told=change.is_told or is_seen, is_logged=True) for change in chronicle.changes)
    return replace(chronicle, changes=changes, untold_accidents=() if is_seen else chronicle.untold_accidents)


def after_revision(
    chronicle: Chronicle, revision: Revision, old: Doc, new: Doc, headings: tuple[str, ...] | None
) -> Chronicle:
    """`chronicle` with one more revision. `headings` are the user's further ones, or None if nothing is protected."""
    if headings is not None and not chronicle.is_draft:
        if not revision.is_trusted:
            revision = replace(revision, changes_protected=changes_a_requirement(old, new, headings))
        if not revision.is_trusted or chronicle.changes or chronicle.undone or chronicle.strays:
            chronicle = _judged(chronicle, revision, old, new, headings)
    is_an_agents = revision.author == "agent" or (revision.author in AGENTS and not revision.changes_protected)
    if is_an_agents and not (revision.is_by_git or chronicle.is_draft):
        notes = [*chronicle.agents_notes, *sorted(_notes(new).keys() - _notes(old).keys())]
        chronicle = replace(chronicle, agents_notes=tuple(dict.fromkeys(notes))[-_MAX_AGENTS_LINES:])
    return replace(chronicle, revisions=(*chronicle.revisions, revision)[-MAX_REVISIONS:])


def _notes(doc: Doc) -> dict[str, str]:
    """By digest: the section of each line that is no task."""
    return {_id(clause): clause.section for clause, state in requirements.statements(doc, ()) if state is None}


def sections_with_notes(chronicle: Chronicle, doc: Doc) -> list[str]:
    """The sections of `doc` in which lines still stand that agents have written since the owner's approval."""
    agents = set(chronicle.agents_notes)
    return list(dict.fromkeys(section for line, section in _notes(doc).items() if line in agents))


def changes_a_requirement(old: Doc, new: Doc, headings: tuple[str, ...]) -> bool:
    """Whether one was added, removed or reworded."""
    before, after = (sorted(each.key for each in requirements.required(doc, headings)) for doc in (old, new))
    return before != after


def _judged(chronicle: Chronicle, revision: Revision, old: Doc, new: Doc, headings: tuple[str, ...]) -> Chronicle:
    """`chronicle`, by the table above."""
    from loopx_context.changes.losses import judge  # Slow to import, and most of the owner's edits do not need it.

    def fates_in(doc: Doc, clauses: Sequence[Clause]) -> list[Fate]:
        return judge(clauses, old, doc, headings) if clauses else []

    before, after = (requirements.clauses(doc, headings) for doc in (old, new))
    owners = [*chronicle.strays, *([] if revision.is_trusted else _owners_lines(chronicle, before))]
    fates = fates_in(new, [*owners, *(change.clause for change in chronicle.changes)])
    of_owners = _without_remarks(chronicle, fates[: len(owners)], partial(fates_in, new))
    of_flagged = fates[len(owners) :]

    # What was flagged already stays so, or is settled.
    flagged, settled = [], []
    for change, fate in zip(chronicle.changes, of_flagged, strict=True):
        is_rewritten = not _has(new, change.after) if change.after else fate.now and not _has(old, fate.now.text)
        if fate.is_kept or (revision.is_trusted and is_rewritten):
            settled.append(change)
        else:
            flagged.append(replace(change, after=fate.now.text if fate.now else None) if is_rewritten else change)

    def undone_in(doc: Doc) -> list[Change]:
        """The losses that were once settled, and that `doc` has."""
        pairs = zip(chronicle.undone, fates_in(doc, [change.clause for change in chronicle.undone]), strict=True)
        return [change for change, fate in pairs if not fate.is_kept and _has(doc, change.after)]

    # What this revision loses, for the first time or once again.
    stood = set(undone_in(old))
    back = {_gist_before(change): change for change in undone_in(new) if change not in stood}
    lost = [] if revision.is_trusted else [_change(fate, revision, chronicle) for fate in of_owners if not fate.is_kept]
    if revision.author not in AGENTS:  # As after `git stash pop`: it is the earlier change, and no news.
        lost = [change for change in lost if _gist_before(change) not in back]
    known = set(map(_gist_before, [*flagged, *lost]))
    undone = {_wordings(change): change for change in (*chronicle.undone, *settled)}
    return replace(
        chronicle,
        changes=(*flagged, *lost, *(change for words, change in back.items() if words not in known)),
        undone=tuple(undone.values())[-_MAX_UNDONE:],
        agents_lines=_agents_lines(chronicle, revision, [*of_owners, *of_flagged], before, after),
        strays=tuple(filter(None, map(_stray, [*of_owners, *of_flagged]))),
    )


def _owners_lines(chronicle: Chronicle, clauses: list[Clause]) -> list[Clause]:
    """The latest revision's `clauses`, without those that are all an agent's own."""
    flagged_wordings = {change.after for change in chronicle.changes}
    return [
        each for each in clauses if each.text not in flagged_wordings and chronicle.agents_lines.get(_id(each), each)
    ]


def _without_remarks(
    chronicle: Chronicle, fates: list[Fate], judge: Callable[[list[Clause]], list[Fate]]
) -> list[Fate]:
    """The fates of the owner's parts of those lines. Where a line is lost, only an agent's remark may have changed."""
    parts = [chronicle.agents_lines.get(_id(fate.clause)) for fate in fates]
    again = iter(judge([part for part, fate in zip(parts, fates, strict=True) if part and not fate.is_kept]))
    return [
        fate if part is None else replace(fate, clause=part) if fate.is_kept else next(again)
        for part, fate in zip(parts, fates, strict=True)
    ]


def _agents_lines(
    chronicle: Chronicle, revision: Revision, fates: list[Fate], before: list[Clause], after: list[Clause]
) -> dict[str, Clause | None]:
    lines = dict(chronicle.agents_lines)
    if revision.author == "agent":
        known = {*map(_id, before), *(_id(fate.now) for fate in fates if fate.now)}
        lines |= {_id(clause): None for clause in after if _id(clause) not in known}
    for fate in fates:
        if fate.is_kept and fate.now and fate.now.kind:
            has_a_remark = gist(fate.now.text) != gist(fate.clause.text) and fate.clause.kind != TASK
            lines.pop(_id(fate.now), None)
            if has_a_remark and not revision.is_trusted:
                lines[_id(fate.now)] = _stored(fate.clause)
    return dict(list(lines.items())[-_MAX_AGENTS_LINES:])


def _stray(fate: Fate) -> Clause | None:
    """A requirement that still stands, but where nothing shows that it is one: its heading was renamed, say."""
    if fate.is_kept and fate.now and fate.clause.kind != TASK and fate.now.kind in ("", TASK):
        return Clause(fate.now.text, fate.now.section, fate.clause.kind)
    return None


def _change(fate: Fate, revision: Revision, chronicle: Chronicle) -> Change:
    clause, after = fate.clause, fate.now.text if fate.now else None
    change = Change(clause.section, clause.kind, clause.text, after, revision.revision, revision.time, revision.author)
    moved_to = fate.now.section if fate.now and fate.now.section != clause.section else ""
    return replace(change, thread=revision.thread, stood_in=chronicle.latest.revision, moved_to=moved_to)


def _has(doc: Doc, line: str | None) -> bool:
    """Whether `doc` has a line, however that is ticked or wrapped. It always has the line None."""
    return line is None or without_progress(line) in _flat(doc)


@lru_cache(maxsize=2)
def _flat(doc: Doc) -> str:
    return " ".join(filter(None, map(without_progress, doc.lines)))


def _id(clause: Clause) -> str:
    return digest(clause.key.encode(errors="replace"))


def _stored(clause: Clause) -> Clause:
    return Clause(clause.text, clause.section, clause.kind)


def _gist_before(change: Change) -> str:
    return gist(change.before or "")


def _wordings(change: Change) -> tuple[str, str]:
    return _gist_before(change), without_progress(change.after or "")


def replaces_a_finished_plan(chronicle: Chronicle, old: Doc, new: Doc) -> bool:
    """Whether `new` is the next plan, and not an edit of the last one."""
    if chronicle.changes or not old.is_finished or new.problem:
        return False
    none_remains = {gist(task.text) for task in old.tasks}.isdisjoint(gist(task.text) for task in new.tasks)
    return none_remains and (bool(new.counts.open) or shares_little(old, new))


def shares_little(old: Doc, new: Doc) -> bool:
    old_lines = set(old.lines)
    return 2 * len(old_lines.intersection(new.lines)) < len(old_lines)


def judged_again(chronicle: Chronicle, approved_text: Doc, latest: Doc, headings: tuple[str, ...]) -> Chronicle:
    """A chronicle of release 0.2.0, which flagged any change under certain headings, with only its real losses."""
    from loopx_context.changes.losses import judge

    agents = {*chronicle.agents_tasks, *(gist(change.after or "") for change in chronicle.changes if not change.before)}
    lines = [each for each in requirements.clauses(latest, headings) if gist(each.text) in agents]

    def among_the_owners(changes: Sequence[Change]) -> list[Change]:
        """Those about a line that is protected under the section that it stood in."""
        in_their_sections = (Doc(f"## {change.section}\n\n{change.before or ''}\n") for change in changes)
        return [
            change
            for change, doc in zip(changes, in_their_sections, strict=True)
            if change.before and (change.kind != "standing rules" or requirements.clauses(doc, headings))
        ]

    flagged = among_the_owners(chronicle.changes)
    fates = judge([change.clause for change in flagged], approved_text, latest, headings)
    remarks = {_id(fate.now): fate.clause for fate in fates if fate.is_kept and fate.now}
    return replace(
        chronicle,
        changes=tuple(change for change, fate in zip(flagged, fates, strict=True) if not fate.is_kept),
        undone=tuple(among_the_owners(chronicle.undone)),
        agents_lines=dict.fromkeys(map(_id, lines)) | remarks,
        agents_tasks=(),
        is_by_lost_words=True,
    )

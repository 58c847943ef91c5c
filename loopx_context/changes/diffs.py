"""`diff`: how a Goal has changed, and who changed it."""

from __future__ import annotations

from msgspec import Struct

from loopx_context.changes import comparison, tracking
from loopx_context.changes.chronicle import AGENTS, TASK, Author, Change, Revision
from loopx_context.document import rewording
from loopx_context.document.doc import Doc
from loopx_context.document.line_text import gist, without_progress
from loopx_context.document.requirements import statements
from loopx_context.errors import ContextError
from loopx_context.plans.entry import Entry
from loopx_context.store.state import State
from loopx_context.store.texts import find_snapshot


class ChangeReport(Struct, frozen=True):
    """One unapproved change."""

    section: str
    before: str | None  # None for a line that was added.
    after: str | None  # None for one that was removed.
    is_open_task: bool
    author: Author
    thread: str | None
    time: float
    revision: str

    @classmethod
    def of(cls, change: Change) -> ChangeReport:
        what = change.section, change.before, change.after, change.kind == TASK
        return cls(*what, change.author, change.thread, change.time, change.revision)


class RevisionReport(Struct, frozen=True):
    revision: str
    time: float
    author: Author
    thread: str | None


class HunkReport(Struct, frozen=True):
    section: str
    line: int
    removed: list[str]
    added: list[str]
    authors: list[Author]
    unapproved: bool


class Addition(Struct, frozen=True):
    """A line that an agent has added, in place of no other."""

    section: str
    text: str
    author: Author


class DiffReport(Struct, frozen=True):
    goal: str
    since: str  # The earlier revision.
    since_time: float
    revision: str
    draft: bool
    revisions: list[RevisionReport]  # Those after `since`, oldest first.
    changes: list[HunkReport]
    ticks: list[str]
    unapproved: list[ChangeReport]
    additions: list[Addition]  # They are among the `changes` too.


def start_of(entry: Entry, since: str | float | None) -> int | None:
    """The place in the chronicle of a revision, given by its start; or of the one that stood at a time."""
    revisions = list(enumerate(entry.past.revisions))
    if isinstance(since, float):
        return max((index for index, each in revisions if each.time <= since), default=0)
    if since:
        return max((index for index, each in revisions if each.revision.startswith(since)), default=None)
    approved = [index for index, each in revisions if each.revision == entry.past.approved]
    earlier = [index for index in approved if revisions[index][1].time <= entry.past.approved_at]
    return max(earlier or approved, default=None)


def text_of(state: State, entry: Entry, revision: str) -> str | None:
    """One of the file's texts, if it is still kept."""
    text = entry.texts.get(revision)
    if text is None and revision == entry.past.approved and entry.file:
        text = tracking.approved_text(state, entry.file.root, entry.past)
    text = find_snapshot(state, revision) if text is None else text
    return None if text is None else text.decode()


def of(state: State, entry: Entry, label: str, since: str | float | None) -> DiffReport:
    """With no `since`, from the text that was last approved."""
    chronicle, start = entry.past, start_of(entry, since)
    first = Revision(chronicle.approved, chronicle.approved_at, "owner")
    if since is not None and start is not None:
        first = chronicle.revisions[start]
    later = chronicle.revisions[0 if start is None else start + 1 :]
    old, new = text_of(state, entry, first.revision), text_of(state, entry, chronicle.latest.revision)
    if old is None or new is None:
        problem = (
            f"the revision {first.revision if old is None else chronicle.latest.revision} of {label} is no longer kept"
        )
        raise ContextError("unknown_revision", problem, "give a later --since, or see `loopx-context status`")

    compared = comparison.compare(old, new)
    removers, adders = _blame(old, [(each.author, text_of(state, entry, each.revision)) for each in later])
    lost = _lines_with(entry, old, [change.before for change in chronicle.unapproved])
    gained = _lines_with(entry, new, [change.after for change in chronicle.unapproved])
    everyone = {each.author for each in later}
    mover: Author = everyone.pop() if len(everyone) == 1 else "unknown"  # A moved line has no adder and no remover.
    hunks, additions = [], []
    for hunk in compared.hunks:
        removed, added = list(map(without_progress, hunk.removed)), list(map(without_progress, hunk.added))
        authors = [removers.get(line) for line in removed] + [adders.get(line) for line in added]
        known: list[Author] = list(dict.fromkeys(filter(None, authors))) or [mover]
        is_unapproved = not (lost.isdisjoint(removed) and gained.isdisjoint(added))
        hunks.append(HunkReport(hunk.section, hunk.line, hunk.removed, hunk.added, known, is_unapproved))
        earlier_terms = rewording.terms(" ".join(removed))
        for line, key in zip(hunk.added, added, strict=True):
            is_reworded = key in gained or rewording.share_kept(rewording.terms(key), earlier_terms) >= rewording.ENOUGH
            if adders.get(key) in AGENTS and len(added) > len(removed) and not is_reworded:
                additions.append(Addition(hunk.section, line, adders[key]))
    return DiffReport(
        goal=label,
        since=first.revision,
        since_time=first.time,
        revision=chronicle.latest.revision,
        draft=chronicle.is_draft,
        revisions=[RevisionReport(each.revision, each.time, each.author, each.thread) for each in later],
        changes=hunks,
        ticks=compared.ticks,
        unapproved=[ChangeReport.of(change) for change in chronicle.unapproved],
        additions=additions,
    )


def _lines_with(entry: Entry, text: str, wordings: list[str | None]) -> set[str]:
    """The lines of `text` that hold one of those wordings, or a part of one that is wrapped; without their progress."""
    assert entry.file
    doc, wanted = Doc(text, entry.file.path), {gist(wording) for wording in wordings if wording}
    found = []
    for clause in [each for each, _ in statements(doc) if gist(each.text) in wanted] if wanted else ():
        if clause.first_line is not None and clause.last_line is not None:
            found += doc.lines[clause.first_line : clause.last_line + 1]
        else:  # A task in YAML, and a value in JSON, name no lines. The last words are its title.
            ending = " ".join(clause.text.split()[1:]) or clause.text
            found += [line for line in doc.lines if ending in line]
    return set(map(without_progress, found))


def _blame(first: str, steps: list[tuple[Author, str | None]]) -> tuple[dict[str, Author], dict[str, Author]]:
    """By line: who last removed it, and who last added it. To tick a line is not to write it."""
    removers: dict[str, Author] = {}
    adders: dict[str, Author] = {}
    lines: set[str] = set(first.splitlines())
    authors: set[Author] = set()  # Since the last text that is still kept.
    for author, text in steps:
        authors.add(author)
        if text is None:
            continue
        following = set(text.splitlines())
        gone, came = set(map(without_progress, lines - following)), set(map(without_progress, following - lines))
        who: Author = author if len(authors) == 1 else "unknown"
        removers |= dict.fromkeys(gone - came, who)
        adders |= dict.fromkeys(came - gone, who)
        lines, authors = following, set()
    return removers, adders

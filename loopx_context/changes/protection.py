"""What an edit did to a document's protected sections, and to its open tasks."""

from __future__ import annotations

from collections import Counter

from loopx_context.changes.chronicle import TASK, Change
from loopx_context.document import rewording, sections
from loopx_context.document.doc import Doc
from loopx_context.document.sections import Clause, gist
from loopx_context.plans.entry import Protection

_DONE_MARKS = ("✅", "✔", "✓")
_MAX_COMPARISONS = 40_000  # Past this, lines are no longer matched by their likeness.


def section_changes(path: str, old: str, new: str, protection: Protection) -> list[Change]:
    """Ticks, and lines that were only reordered, renumbered or wrapped anew, are no changes."""
    before, after = sections.clauses(path, old, protection), sections.clauses(path, new, protection)
    gone, came = _lacking(before, after), _lacking(after, before)
    # Where a subheading has come, gone or been renamed, the lines under it have not moved.
    subheadings = {clause.subsection for clause in gone + came if gist(clause.line) == clause.subsection}
    stayed = {_text_of(clause) for clause in gone + came if clause.subsection in subheadings}
    stayed &= set(map(_text_of, gone)) & set(map(_text_of, came))
    gone, came = ([clause for clause in each if _text_of(clause) not in stayed] for each in (gone, came))
    changes = []
    for kind, section in dict.fromkeys((clause.kind, clause.section) for clause in gone + came):
        removed, added = ([c.line for c in each if (c.kind, c.section) == (kind, section)] for each in (gone, came))
        old_gists, new_gists = list(map(gist, removed)), list(map(gist, added))
        is_wrapped_anew = old_gists != new_gists and " ".join(old_gists) == " ".join(new_gists)
        if not is_wrapped_anew:
            changes += [Change(section, kind, *pair) for pair in _paired(removed, added)]
    return changes


def _lacking(these: list[Clause], others: list[Clause]) -> list[Clause]:
    """Those of `these` that `others` does not have."""
    left = Counter((clause.kind, clause.subsection, gist(clause.line)) for clause in others)
    found = []
    for clause in these:
        left[key := (clause.kind, clause.subsection, gist(clause.line))] -= 1
        if left[key] < 0:
            found.append(clause)
    return found


def _text_of(clause: Clause) -> tuple[str, str]:
    return clause.kind, gist(clause.line)


def _paired(removed: list[str], added: list[str]) -> list[tuple[str | None, str | None]]:
    """Each removed line with the one that took its place, if any; and then the new lines."""
    rewordings = _rewordings(removed, added)
    unmatched = [index for index in range(len(removed)) if index not in rewordings]
    new = sorted(set(range(len(added))) - set(rewordings.values()))
    if len(unmatched) == len(new):
        rewordings, new = rewordings | dict(zip(unmatched, new, strict=True)), []
    pairs: list[tuple[str | None, str | None]] = [
        (line, added[rewordings[index]] if index in rewordings else None) for index, line in enumerate(removed)
    ]
    return pairs + [(None, added[index]) for index in new]


def _rewordings(removed: list[str], added: list[str]) -> dict[int, int]:
    """By the index of a removed line: that of the added line which rewords it. The most alike are matched first."""
    if len(removed) * len(added) > _MAX_COMPARISONS:
        return {}
    old_terms, new_terms = list(map(_terms, removed)), list(map(_terms, added))
    likeness = sorted(
        (-rewording.share_kept(old, new), old_index, new_index)
        for old_index, old in enumerate(old_terms)
        for new_index, new in enumerate(new_terms)
    )
    found: dict[int, int] = {}
    for share, old_index, new_index in likeness:
        if -share >= rewording.ENOUGH and old_index not in found and new_index not in found.values():
            found[old_index] = new_index
    return found


def _terms(line: str) -> set[str]:
    """Those of what it says, whatever their case."""
    return rewording.terms(" ".join(rewording.words(gist(line))))


def task_changes(path: str, old: str, new: str, protection: Protection) -> list[Change]:
    """Each open task that was deleted, reworded or added. Those in protected sections are `section_changes`."""
    old_doc = Doc(old, path)
    old_tasks, new_tasks = _task_texts(old_doc), _task_texts(Doc(new, path))
    gone = {gist(text) for text in old_tasks if text not in new_tasks}
    came = {gist(text): text for text in new_tasks if text not in old_tasks}
    if gone == set(came):  # Nothing but ticks.
        return []
    kept = set(map(gist, new_tasks))
    protected = {clause.index for clause in sections.clauses(path, old, protection)} - {None}
    # A list with no boxes, such as "Next steps", is often an agent's notes, which it rewrites as it goes.
    watched = [task for task in old_doc.tasks if not (task.is_done or task.is_inferred or task.line in protected)]
    lost = [task for task in watched if gist(task.text) not in kept]
    fresh = [text for key, text in came.items() if key not in gone]
    successors = _rewordings([task.text for task in lost], fresh)
    by_id = {_id(text): index for index, text in enumerate(fresh) if _id(text)}
    changes = []
    for index, task in enumerate(lost):
        successor = successors.get(index, by_id.get(_id(task.text)))
        section = "" if task.line is None else sections.title(old_doc.outline.section(task.line))
        changes.append(Change(section, TASK, task.text, None if successor is None else fresh[successor]))
    rewordings = {change.after for change in changes}
    return changes + [Change("", TASK, None, text) for text in fresh if text not in rewordings]


def _task_texts(doc: Doc) -> dict[str, None]:
    """Its tasks, in order, and the lines that are marked as done without a box. To cancel a task is to delete it."""
    marked = [line.strip() for line in doc.lines if any(mark in line for mark in _DONE_MARKS)]
    return dict.fromkeys([*(task.text for task in doc.tasks if task.state != "cancelled"), *marked])


def tasks_in(path: str, text: str) -> set[str]:
    """The gist of each, in any state."""
    return set(map(gist, _task_texts(Doc(text, path))))


def is_rewording(old_line: str, new_line: str) -> bool:
    return bool(_rewordings([old_line], [new_line]))


def _id(line: str) -> str | None:
    """A task's first word, if that is an id such as T012 or 3.2."""
    first = gist(line).partition(" ")[0].strip("*:`")
    return first if any(character.isdigit() for character in first) else None

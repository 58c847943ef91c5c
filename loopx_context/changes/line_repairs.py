"""The ways to bring a lost clause back into Markdown or YAML. Each line of the texts here ends in a line feed.

| The clause was                                      | Repair                                              |
|-----------------------------------------------------|-----------------------------------------------------|
| reworded, struck or waived                          | The owner's words, with the present tick and remark |
| lost by another line, such as a status or a heading | That line as it was                                 |
| deleted, commented out or moved                     | It leaves any other place, and returns to its own   |
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise, zip_longest

from loopx_context.changes.comparison import edits
from loopx_context.changes.losses import Fate
from loopx_context.codec.diff import Edit
from loopx_context.document import marks, nesting
from loopx_context.document.doc import Doc
from loopx_context.document.line_text import gist
from loopx_context.document.requirements import OPEN_TASK, Clause, has_words, statements
from loopx_context.document.rewording import ENOUGH, likeness, share_kept, terms, words

_LEAD = r"(?:(?:[-*+]|\d++[.)]|#++) ++)?(?:\[.?\] *+)?"  # A bullet or number, and a box.
_REMARK = r"\s(?:[(\[—\u2013✅✓✔]|--? |<!--)|(?<=[.!?])\s(?=\S)"  # Where one can start.
_SPACE = r" +| *\n[ >]*"  # Between two sentences of a paragraph.
_COMMENTS = {"markdown": r"(?s)<!--.*?-->", "yaml": r"(?m)#.*$"}
_NEARBY = 20  # So many lines are tried.
_SHARE_OF_A_MOVED_LINE = 0.8  # A line with fewer of the clause's words may be a note about it.


def repairs(source: Doc, doc: Doc, fate: Fate) -> Iterator[str]:
    """Texts that may have the clause of `source` back, the least changed first."""
    clause, now = fate.clause, fate.now
    if now and now.section == clause.section:
        stands = _span(doc, now)
        for wording in _wordings(source.text[_span(source, clause)], doc.text[stands]):
            yield doc.text[: stands.start] + wording + doc.text[stands.stop :]
    first_line = _lines_of(source, clause).start
    twin = _twins(source, doc).get(first_line)
    if twin is not None and (now or doc.format == "yaml" or clause.text.startswith("|")):
        yield from _with_a_line_undone(source, doc, first_line, twin)
    if now and share_kept(set(gist(clause.text).split()), set(gist(now.text).split())) >= _SHARE_OF_A_MOVED_LINE:
        doc = Doc(_without(doc.text, _span(doc, now)), doc.path)
    gone, _ = _neighbours(source, doc, clause)
    copies = [source.lines[at] for at in _lines_to_restore(source, clause, gone)]
    doc = _without_commented_copies(source, doc, [*copies, clause.text])
    yield from _in_its_paragraph(source, doc, clause)
    yield _on_its_lines(source, doc, clause)


# Finding things


def _lines_of(doc: Doc, clause: Clause) -> range:
    """A task in YAML names no lines, so it has those of the smallest block with its id and title."""
    if clause.first_line is not None and clause.last_line is not None:
        return range(clause.first_line, clause.last_line + 1)
    wanted = terms(clause.text)
    blocks = [nesting.block(doc.nesting, line) for line, text in enumerate(doc.lines) if terms(text) & wanted]
    holding = [block for block in blocks if wanted <= terms(" ".join(doc.lines[line] for line in block))]
    return min(holding, key=len, default=range(0))


def _span(doc: Doc, clause: Clause) -> slice:
    """Where its text stands; or, if it is not written just so, all of its lines."""
    lines, own = doc.text.split("\n"), _lines_of(doc, clause)
    start, written = sum(len(line) + 1 for line in lines[: own.start]), "\n".join(lines[own.start : own.stop])
    found = re.search(_however_wrapped(clause.text), written)
    return slice(start + found.start(), start + found.end()) if found else slice(start, start + len(written))


def _however_wrapped(text: str) -> str:
    return r"[\s>]+?".join(map(re.escape, text.split()))


def _twins(source: Doc, doc: Doc) -> dict[int, int]:
    """For each line of `source` that still stands in its place, if only ticked or reworded: its index in `doc`."""
    old, new = _written_lines(source), _written_lines(doc)
    old_gists = [gist(source.lines[line]) for line in old]
    changed = _slid_down(edits(old_gists, [gist(doc.lines[line]) for line in new]), old_gists)
    gone, come = {old[at] for edit in changed for at in edit.old}, {new[at] for edit in changed for at in edit.new}
    twins = dict(zip([at for at in old if at not in gone], [at for at in new if at not in come], strict=True))
    for edit in changed:
        waiting = [(old[at], terms(source.lines[old[at]])) for at in edit.old]
        for line in new[edit.new_start : edit.new_end]:
            said = terms(doc.lines[line])
            best = max(waiting[:_NEARBY], key=lambda each: likeness(each[1], said), default=None)
            if best and share_kept(best[1], said) >= ENOUGH:
                twins[best[0]], waiting = line, waiting[waiting.index(best) + 1 :]
    return twins


def _slid_down(changed: list[Edit], old: list[str]) -> list[Edit]:
    """The same edits, each deletion as late as it can be. So a status that is left belongs to the task above it."""
    found = []
    for edit, limit in zip(changed, [*(each.old_start for each in changed[1:]), len(old)], strict=False):
        steps = 0
        while (
            not edit.new and edit.old_end + steps < limit and old[edit.old_start + steps] == old[edit.old_end + steps]
        ):
            steps += 1
        found.append(edit.shifted(steps, steps))
    return found


def _written_lines(doc: Doc) -> list[int]:
    """Those that are neither blank nor a comment."""
    commented = set(doc.outline.prose) - set(doc.outline.visible) if doc.format == "markdown" else set()
    return [at for at, line in enumerate(doc.nesting) if line.text and line.kind != "aside" and at not in commented]


def _neighbours(source: Doc, doc: Doc, clause: Clause) -> tuple[range, range]:
    """The lines between the two nearest around the clause that still stand: in `source`, and in `doc`."""
    own, twins = _lines_of(source, clause), _twins(source, doc)
    above = max((line for line in twins if line < own.start), default=-1)
    below = min((line for line in twins if line >= own.stop), default=len(source.lines))
    return range(above + 1, below), range(twins.get(above, -1) + 1, twins.get(below, len(doc.lines)))


# Rewording


def _wordings(owners: str, now: str) -> list[str]:
    """The owner's words: with the tick and the remark of `now`, with its tick alone, and as they were."""
    if owners.startswith("|") and owners.count("|") == now.count("|"):
        cells = map(_cell_wordings, owners.split("|"), now.split("|"))
        return ["|".join(row) for row in zip(*cells, strict=True)]
    body, new_body = (re.sub(_LEAD, "", each, count=1) for each in (owners, now))
    lead = now.removesuffix(new_body) or owners.removesuffix(body)
    # What is set off in the owner's own text is no remark, and the reason for striking a line goes with the stroke.
    starts = [found.start() for found in re.finditer(_REMARK, new_body)][len(re.findall(_REMARK, body)) :]
    noted = body.rstrip() + new_body[starts[0] :] if starts and "~~" not in now else body
    return [lead + noted, lead + body, owners]


def _cell_wordings(owners: str, now: str) -> list[str]:
    """As `_wordings`. A cell for a number, a status or notes is the agents' to fill."""
    if not gist(f"|{owners}") or marks.is_only_a_state(owners):
        return [now, owners if marks.of_status(now) == "cancelled" else now, owners]
    return _wordings(owners, now)


def _with_a_line_undone(source: Doc, doc: Doc, own: int, near: int) -> Iterator[str]:
    """Texts in which one line that was changed, added or deleted is as it was, the nearest first."""
    old, new = source.text.split("\n"), doc.text.split("\n")
    undoings = []  # Each has a range of the new lines, and what takes its place.
    for edit in edits(old, new):
        for at, was in zip_longest(edit.new, edit.old):
            if was == own and at is None:  # The clause has moved, and would stand twice.
                continue
            place = range(edit.new_end, edit.new_end) if at is None else range(at, at + 1)
            undoings.append((place, [] if was is None else [old[was]]))
    for place, lines in sorted(undoings, key=lambda each: abs(each[0].start - near))[:_NEARBY]:
        yield "\n".join(new[: place.start] + lines + new[place.stop :])


# Taking away


def _without(text: str, span: slice) -> str:
    """`text` without that piece, and without its line if nothing else is said there."""
    head, line_start, before = text[: span.start].rpartition("\n")
    after, line_end, tail = text[span.stop :].partition("\n")
    if not (before + after).strip(" \t>-\"'"):
        return head + line_start + tail
    return head + line_start + (before + after.lstrip(", ") if after.strip() else before.rstrip()) + line_end + tail


def _without_commented_copies(source: Doc, doc: Doc, copies: list[str]) -> Doc:
    """`doc` without those texts in its new comments. A comment that says nothing else goes too."""
    text = doc.text
    patterns = [_LEAD + _however_wrapped(re.sub(_LEAD, "", copy.strip(), count=1)) for copy in copies if words(copy)]
    for comment in reversed(list(re.finditer(_COMMENTS[doc.format], text))):
        rest, (start, end) = comment[0], comment.span()
        for pattern in patterns:
            if copy := re.search(pattern, rest):
                rest = _without(rest, slice(*copy.span()))
        if rest != comment[0] and comment[0] not in source.text:
            text = text[:start] + rest + text[end:] if words(rest) else _without(text, slice(start, end))
    return Doc(text, doc.path)


# Putting back


def _in_its_paragraph(source: Doc, doc: Doc, clause: Clause) -> list[str]:
    """Texts with a sentence right after, or right before, one that was next to it."""
    if not _is_a_sentence(source, clause):
        return []
    own, standing = _span(source, clause), {each.key: each for each, _ in statements(doc)}
    found = []
    for other, _ in statements(source):
        is_near = abs((other.first_line or 0) - (clause.first_line or 0)) < _NEARBY
        if not (is_near and other.key in standing and _is_a_sentence(source, other)):
            continue
        was, stands = _span(source, other), _span(doc, standing[other.key])
        if re.fullmatch(_SPACE, source.text[was.stop : own.start]):
            found.append(doc.text[: stands.stop] + source.text[was.stop : own.stop] + doc.text[stands.stop :])
        elif re.fullmatch(_SPACE, source.text[own.stop : was.start]):
            found.append(doc.text[: stands.start] + source.text[own.start : was.start] + doc.text[stands.start :])
    return sorted(found, key=lambda text: text.count("\n"))  # First beside the one that it shared a line with.


def _is_a_sentence(doc: Doc, clause: Clause) -> bool:
    return doc.format == "markdown" and not re.match(r"[|#<]|[-*+] |\d+[.)] ", clause.text)


def _lines_to_restore(source: Doc, clause: Clause, gone: range) -> list[int]:
    """Of the lines that have `gone`: the clause's own, and the headings, labels, fences and statuses that it needs."""
    own, lines = _lines_of(source, clause), source.nesting
    found = set(own)
    for parent in nesting.parents(lines, own.start, lines[own.start].depth):
        block = nesting.block(lines, parent)
        if parent in gone and block.stop <= gone.stop:
            is_a_task = source.format == "yaml" and (lines[parent].kind == "record" or clause.kind == OPEN_TASK)
            found.update(block if is_a_task else [parent])
    if source.format == "markdown":
        labels = {at for at in gone if lines[at].kind == "text" and has_words(clause.section, lines[at].text)}
        underlines = {at for at in gone if at - 1 in found and not words(lines[at].text)}
        fences = {end for fence in source.outline.fences if own.start in fence for end in (fence[0], fence[-1])}
        texts = {lines[at].text.strip() for at in found}
        statuses = {task.line for task in source.tasks if task.text in texts and task.line is not None}
        found |= labels | underlines | fences | statuses
    return [at for at in gone if at in found and lines[at].text]


def _on_its_lines(source: Doc, doc: Doc, clause: Clause) -> str:
    """The text with the clause between its old neighbours, set off by blank lines where it was."""
    gone, room = _neighbours(source, doc, clause)
    own, old, new = _lines_of(source, clause), source.text.split("\n"), doc.text.split("\n")[:-1]
    restored = {at: old[at] for at in _lines_to_restore(source, clause, gone)}
    if _is_a_sentence(source, clause):  # Others may have shared its lines.
        margin = old[own.start].removesuffix(old[own.start].lstrip(" >"))
        restored = {at: text for at, text in restored.items() if at not in own}
        restored[own.start] = margin + source.text[_span(source, clause)]

    # It goes below what the line above it holds, such as notes; and below its heading, if that has been reworded.
    first = min(restored, default=own.start)
    depth = source.nesting[first].depth
    end = next((at for at in room if doc.lines[at] and doc.nesting[at].depth <= depth), room.stop)
    if any(parent in gone for parent in nesting.parents(source.nesting, first, depth)):
        end = room.stop
    start = max((at + 1 for at in range(end) if doc.lines[at]), default=0)

    above, blanks, below = new[:start], new[start:end], new[end:]
    for previous, at in pairwise([gone.start - 1, *sorted(restored)]):
        if above and "" in source.lines[previous + 1 : at]:
            above.append(blanks.pop() if blanks else "")
        above.append(restored[at])
    if below and not blanks and "" in source.lines[own.stop : gone.stop]:
        blanks = [""]
    return "".join(f"{line}\n" for line in above + blanks + below)

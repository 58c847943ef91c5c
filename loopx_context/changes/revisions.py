"""Adding a file's new text to its chronicle, with the author of each step on the way to it. This writes nothing."""

from __future__ import annotations

import time
from itertools import pairwise

from msgspec.structs import replace

from loopx_context import gate
from loopx_context.changes import accidents, approval, authorship
from loopx_context.changes.authorship import NAMING_COMMAND_SECONDS, AuthoredText, Evidence
from loopx_context.changes.chronicle import AGENTS, Chronicle, Revision
from loopx_context.changes.tool_calls import ToolCalls
from loopx_context.codec.frame import digest
from loopx_context.document.doc import Doc
from loopx_context.errors import MAX_QUOTATION
from loopx_context.plans.entry import LOOPX_MARK, Entry, File
from loopx_context.store.state import State
from loopx_context.store.texts import LAST_GOOD, find_snapshot
from loopx_context.system import ospath

_MAX_EDITS = 50  # Between two hooks. Earlier ones are taken together with the first of these.


def with_current_text(state: State, entry: Entry, tool_calls: ToolCalls, *, is_draft: bool) -> Entry:
    """`entry` with a chronicle that ends in its file's text, and with each text that the chronicle has come to name."""
    file, chronicle, saved = entry.file, entry.chronicle, entry.saved or b""
    assert file
    paths = (f"{file.root}/{file.path}", ospath.realpath(f"{file.root}/{file.path}"))
    current, texts, stamp = (entry.file_text or b"").decode(), dict(entry.texts), gate.stamp(paths[-1])
    if stamp is None or gate.content(paths[-1], len(saved) + 1) != gate.checksum(saved):
        return replace(entry, has_changed_again=True)  # Another thread may have recorded the later text.

    def keep(text: str) -> str:
        """Add `text` to `texts`, and return its digest."""
        followed = _as_followed(file, text.encode(errors="replace"))
        texts[digest(followed)] = followed
        return digest(followed)

    def revision_of(step: AuthoredText) -> Revision:
        author = "unknown" if step.author == "owner" and tool_calls.ran_out_of_time else step.author
        return Revision(
            keep(step.text), step.time, author, step.call.thread if step.call and author in AGENTS else None
        )

    def begun(first: AuthoredText) -> Chronicle:
        """A new chronicle. If no agent wrote `first`, it is the owner's, or unknown where a rule found the file."""
        if first.author not in AGENTS:
            first = replace(first, author="unknown" if file.rule_words else "owner")
        return approval.begun(file.path, revision_of(first), is_draft=is_draft)

    earlier, changed_at = _earlier_text(state, file, chronicle, texts), stamp[0] / 1e9
    if chronicle is None and earlier is not None:  # Release 0.1.0 kept a last good text, but no chronicle.
        saved_stamp = gate.stamp(state.path(LAST_GOOD.at(file.root, file.path).file))
        first = Revision(
            keep(earlier), saved_stamp[0] / 1e9 if saved_stamp else 0.0, "unknown" if file.rule_words else "owner"
        )
        chronicle = approval.begun(file.path, first, is_draft=is_draft)

    since = chronicle.latest.time if chronicle else time.time() - NAMING_COMMAND_SECONDS
    needs_no_evidence = earlier == current or (chronicle is None and changed_at < since)
    evidence = Evidence(paths, since) if needs_no_evidence else tool_calls.evidence(paths, since, changed_at)
    steps = authorship.edits(earlier, current, changed_at, evidence)[-_MAX_EDITS:]
    if chronicle is None:
        chronicle, earlier, steps = begun(steps[0]), steps[0].text, steps[1:]

    for step in steps:
        revision, is_of_a_run = revision_of(step), step.call is not None and step.call.is_of_a_run
        revisions = [revision]
        if revision.author not in ("owner", "agent"):
            from loopx_context.changes import outside_edits  # Only a command's edits need it.

            # A switch of branch is two revisions: someone drops what was not committed, and then git, which is
            # nobody's edit, goes from the old commit to the new one.
            if (committed := outside_edits.switch_of_branch(file, earlier or "", step)) is not None:
                by_git = replace(revision, author="unknown", thread=None, is_by_git=True)
                revisions = [replace(revision, revision=keep(committed)), by_git] if committed else [by_git]
        old = texts[revision.revision if earlier is None else keep(earlier)]
        for each in revisions:
            if each.revision != chronicle.latest.revision:
                chronicle = _with_revision(state, chronicle, file, each, old, texts[each.revision], is_of_a_run)
            old = texts[each.revision]
        earlier = step.text
    return replace(entry, chronicle=_with_prompts(chronicle, tool_calls), texts=texts)


def _with_revision(
    state: State, chronicle: Chronicle, file: File, revision: Revision, old: bytes, new: bytes, is_of_a_run: bool
) -> Chronicle:
    old_doc, new_doc = Doc(old.decode(), file.path), Doc(new.decode(), file.path)
    # Reading all tasks is slow, so an edit by the owner must first look like another plan.
    may_be_a_new_plan = not (is_of_a_run or revision.is_by_git)
    may_be_a_new_plan &= revision.author != "owner" or approval.shares_little(old_doc, new_doc)
    if may_be_a_new_plan and approval.replaces_a_finished_plan(chronicle, old_doc, new_doc):
        revisions = (*chronicle.revisions, revision)[-approval.MAX_REVISIONS :]
        return replace(approval.begun(file.path, revision, is_draft=file.role != "standing"), revisions=revisions)

    owners_doc = old_doc
    if file.amendments and not revision.is_trusted:
        from loopx_context.changes import outside_edits

        owners_doc = outside_edits.without_amended(old_doc, file, chronicle.latest.time)
    chronicle = approval.after_revision(chronicle, revision, owners_doc, new_doc, file.protection)
    if file.role != "log" and not revision.is_by_git and (accident := accidents.in_edit(old_doc.text, new_doc.text)):
        from loopx_context.changes import change_wording  # Few edits need it.

        warning = change_wording.accident(file.name, accident == "conflict", digest(old), state.command())
        chronicle = replace(chronicle, untold_accidents=(*chronicle.untold_accidents, warning)[-2:])
    return chronicle


def after_first_tick(state: State, entry: Entry, tool_calls: ToolCalls, ticked_at: float) -> Entry:
    """`entry`, no longer a draft. Its approved text is the one from the start of the tick's turn.

    So the edits since then are judged now. A text that an agent began in that very turn is approved as it stands.
    """
    file, chronicle, texts = entry.file, entry.past, dict(entry.texts)
    assert file
    turn = tool_calls.turn_at(ticked_at)
    of_the_draft = [each for each in chronicle.revisions if each.time >= chronicle.approved_at] or [chronicle.latest]
    before_the_turn = [each for each in of_the_draft if turn is None or each.time <= turn.started]
    first = before_the_turn[-1] if before_the_turn else of_the_draft[-1 if of_the_draft[0].author in AGENTS else 0]
    start = len(chronicle.revisions) - 1 - chronicle.revisions[::-1].index(first)
    for revision in chronicle.revisions[start:]:
        if (text := texts.get(revision.revision) or find_snapshot(state, revision.revision)) is not None:
            texts[revision.revision] = text
    later = [revision for revision in chronicle.revisions[start:] if revision.revision in texts] or [chronicle.latest]

    ended = approval.approved(replace(chronicle, revisions=(*chronicle.revisions[:start], later[0])), later[0].time)
    for earlier, revision in pairwise(later):
        old, new = (Doc(texts[each.revision].decode(), file.path) for each in (earlier, revision))
        ended = approval.after_revision(ended, revision, old, new, file.protection)
    ended = replace(ended, untold_accidents=chronicle.untold_accidents)
    return replace(entry, chronicle=_with_prompts(ended, tool_calls), texts=texts)


def _with_prompts(chronicle: Chronicle, tool_calls: ToolCalls) -> Chronicle:
    """`chronicle` with what the user typed in the turn of each new patch that lost something."""
    patches = {(each.thread, each.time) for each in chronicle.changes if each.author == "agent" and each.prompt is None}
    typed = {patch: tool_calls.typed_by_the_user(*patch)[:MAX_QUOTATION] for patch in patches}
    changes = (replace(each, prompt=typed.get((each.thread, each.time), each.prompt)) for each in chronicle.changes)
    return replace(chronicle, changes=tuple(changes))


def _earlier_text(state: State, file: File, chronicle: Chronicle | None, texts: dict[str, bytes]) -> str | None:
    text = state.load(LAST_GOOD.at(file.root, file.path))
    if chronicle and (text is None or digest(_as_followed(file, text)) != chronicle.latest.revision):
        latest = chronicle.latest.revision
        text = texts.get(latest) or find_snapshot(state, latest) or text
    return None if text is None else text.decode()


def _as_followed(file: File, text: bytes) -> bytes:
    """What a chronicle follows of a file's text: all but LoopX's own records."""
    if LOOPX_MARK not in text:
        return text
    from loopx_context.loopx import views  # Most Goals are not LoopX's.

    return views.view(text, is_loopx_file=file.is_loopx_state).text

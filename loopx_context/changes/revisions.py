"""Adding a file's new text to its chronicle, with the author of each step on the way to it. This writes nothing."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from functools import cache

from msgspec.structs import replace

from loopx_context import gate
from loopx_context.changes import accidents, approval, authorship
from loopx_context.changes.authorship import AuthoredText, ToolCall, Verdict
from loopx_context.changes.chronicle import Change, Chronicle, Revision
from loopx_context.changes.tool_calls import ToolCalls, typed_prompts
from loopx_context.codec.frame import digest
from loopx_context.codex.transcript.activity import MAX_RUNNING_SECONDS
from loopx_context.plans.entry import LOOPX_MARK, Entry, File
from loopx_context.store.state import State
from loopx_context.store.texts import LAST_GOOD, find_snapshot

_MAX_EDITS = 50  # Between two hooks. Earlier ones are taken together with the first of these.


def corrected(chronicle: Chronicle, file: File, tool_calls: ToolCalls) -> Chronicle:
    """`chronicle` with the evidence that has come in for its earlier revisions."""
    paths = _paths(file)
    for old in [revision for revision in chronicle.revisions if revision.awaits_evidence]:
        calls = tool_calls.around(paths[-1], old.time - authorship.CLOCK_SLACK, old.time)
        since = max((each.time for each in chronicle.revisions if each.time < old.time), default=0.0)
        verdict = authorship.author_at(old.time, since, paths, calls)
        if verdict.call:
            new = replace(old, author=verdict.author, thread=verdict.call.thread, awaits_evidence=False)
        else:
            new = replace(old, awaits_evidence=verdict.awaits_evidence and _is_recent(old.time))
        chronicle = approval.corrected(chronicle, old, new, _was_asked(file, verdict.call))
    return chronicle


def with_current_text(state: State, entry: Entry, tool_calls: ToolCalls, *, is_draft: bool) -> Entry:
    """`entry` with a chronicle that ends in its file's text, and with each text that the chronicle has come to name."""
    file, chronicle, saved = entry.file, entry.chronicle, entry.saved or b""
    assert file
    paths, current, texts = _paths(file), (entry.file_text or b"").decode(), dict(entry.texts)
    stamp = gate.stamp(paths[-1])
    if stamp is None or gate.content(paths[-1], len(saved) + 1) != gate.checksum(saved):
        return replace(entry, has_changed_again=True)  # Another thread may have recorded the later text.

    def kept(text: str) -> str:
        """The revision of `text`, which joins `texts`."""
        followed = _as_followed(file, text.encode(errors="replace"))
        texts[digest(followed)] = followed
        return digest(followed)

    def revision_of(step: AuthoredText) -> Revision:
        verdict = step.verdict
        author = "unknown" if verdict.author == "owner" and tool_calls.ran_out_of_time else verdict.author
        thread = verdict.call.thread if verdict.call else None
        return Revision(kept(step.text), step.time, author, thread, awaits_evidence=verdict.awaits_evidence)

    def begun(first: AuthoredText) -> Chronicle:
        """To register a file is to make it one's own. But nobody saw who wrote one that a rule has found."""
        if not first.verdict.call:
            first = replace(first, verdict=Verdict("unknown" if file.rule_words else "owner"))
        return approval.begun(file.path, revision_of(first), is_draft=is_draft)

    earlier, changed_at = _earlier_text(state, file, chronicle), stamp[0] / 1e9
    if chronicle is None and earlier is not None:  # Release 0.1.0 kept a last good text, but no chronicle.
        saved_stamp = gate.stamp(state.path(LAST_GOOD.at(file.root, file.path).file))
        chronicle = begun(AuthoredText(earlier, saved_stamp[0] / 1e9 if saved_stamp else 0.0, Verdict("unknown")))
        if earlier == current:
            return replace(entry, chronicle=chronicle, texts=texts)

    since = chronicle.latest.time if chronicle else time.time() - MAX_RUNNING_SECONDS
    is_old_news = chronicle is None and not _is_recent(changed_at)
    calls = [] if is_old_news else tool_calls.around(paths[-1], since, changed_at)
    steps = authorship.edits(earlier, since, current, changed_at, paths, calls)[-_MAX_EDITS:]
    if chronicle is None:
        first, *steps = steps
        chronicle, earlier = begun(first), first.text
    for step in steps:
        revision = revision_of(step)
        if revision.revision != chronicle.latest.revision:
            old = texts[revision.revision if earlier is None else kept(earlier)]
            chronicle = _after(state, chronicle, file, revision, old, texts[revision.revision], step.verdict.call)
        earlier = step.text
    return replace(entry, chronicle=chronicle, texts=texts)


def _paths(file: File) -> tuple[str, str]:
    """The file's path as it is registered, and with no link in it."""
    return f"{file.root}/{file.path}", os.path.realpath(f"{file.root}/{file.path}")


def _is_recent(moment: float) -> bool:
    return abs(time.time() - moment) < MAX_RUNNING_SECONDS


def _earlier_text(state: State, file: File, chronicle: Chronicle | None) -> str | None:
    text = state.load(LAST_GOOD.at(file.root, file.path))
    if chronicle and (text is None or digest(_as_followed(file, text)) != chronicle.latest.revision):
        text = find_snapshot(state, chronicle.latest.revision) or text
    return None if text is None else text.decode()


def _as_followed(file: File, text: bytes) -> bytes:
    """What a chronicle follows of a file's text: all but LoopX's own records."""
    if LOOPX_MARK not in text:
        return text
    from loopx_context.loopx import views  # Most Goals are not LoopX's.

    return views.view(text, is_loopx_file=file.is_loopx_state).text


def _after(
    state: State, chronicle: Chronicle, file: File, revision: Revision, old: bytes, new: bytes, call: ToolCall | None
) -> Chronicle:
    old_text, new_text = old.decode(), new.decode()
    chronicle = approval.after_revision(
        chronicle, revision, old_text, new_text, file.protection, _was_asked(file, call)
    )
    if file.role != "log" and (accident := accidents.in_edit(old_text, new_text)):
        from loopx_context.changes import change_wording  # Few edits need it.

        warning = change_wording.accident(file.name, accident == "conflict", digest(old), state.command())
        chronicle = replace(chronicle, untold_accidents=(*chronicle.untold_accidents, warning)[-2:])
    return chronicle


def _was_asked(file: File, call: ToolCall | None) -> Callable[[Change], bool]:
    @cache
    def prompts() -> list[str]:
        return typed_prompts(call) if call else []

    def was_asked(change: Change) -> bool:
        from loopx_context.changes import prompt_approval  # Few edits need it.

        return any(prompt_approval.asks_for(prompt, change, os.path.basename(file.path)) for prompt in prompts())

    return was_asked

"""The part of the decision that says what is to be stored."""

from __future__ import annotations

from msgspec.structs import replace

from loopx_context.changes import chronicle as chronicles
from loopx_context.delivery import wording
from loopx_context.delivery.situation import Decision, Situation
from loopx_context.plans.entry import Entry
from loopx_context.store.journal import JournalLine, Sent
from loopx_context.store.table import FORMAT, Write
from loopx_context.store.texts import LAST_GOOD, snapshot


def added_to(decision: Decision, situation: Situation) -> Decision:
    """`decision` with its writes.

    A write that carries news for the user goes before a hook's reply, which then has the news only if the write
    succeeded. `deliver` needs just the thread's choice by then, and tells its news at the end.
    """
    call, thread, plans = situation.call, situation.thread, situation.plans
    # Nobody is shown a subagent's warnings. One warning for each turn is enough: the next turn brings the rest.
    can_warn = call.occasion == "deliver" or not (call.is_command or call.subagent or thread.is_helper)
    can_warn &= call.turn is None or call.turn != thread.memory.warned_in_turn
    is_seen = call.is_command or (thread.scan is not None and thread.scan.shows_warnings and not situation.shell_talks)
    of_chronicles = [write for entry in situation.tracked for write in _of_chronicle(entry, can_warn, is_seen)]
    if call.turn and any(write.news for write in of_chronicles):
        decision = replace(decision, memory=replace(decision.memory, warned_in_turn=call.turn))
    with_news = [*situation.invitations, *of_chronicles]
    findings = [*situation.findings, *(write for entry in situation.entries for write in _of_new_text(entry))]

    mentioned = {capture.name for capture in decision.captures}
    for_read = [entry.text for entry in situation.offered if entry.name in mentioned]
    snapshots = [snapshot(text) for text in (*for_read, *(e.lost_text for e in situation.entries)) if text is not None]
    later = [*(with_news if call.is_command else ()), *findings, *snapshots, *situation.caches]
    has_news = with_news or findings or plans.is_news or decision.memory != thread.memory
    return replace(
        decision,
        writes_before=(*plans.writes(thread.id), *(() if call.is_command else with_news)),
        writes_after=tuple({write.row: write for write in later}.values()),
        journal=(*problem_lines(decision, situation), *_delivery_line(decision, situation)),
        is_settled=decision.is_silent and not has_news,
    )


def _of_chronicle(entry: Entry, can_warn: bool, is_seen: bool) -> tuple[Write, ...]:
    """What stores an entry's chronicle. Its warnings go with it, so each comes once, whichever thread is first.

    A warning that is not sure to be seen, as in `codex exec`, comes once more in the first thread where it is.
    """
    chronicle, news = entry.chronicle, []
    assert chronicle and entry.file
    untold = [change for change in chronicle.changes if not change.is_told and (is_seen or not change.is_logged)]
    accidents = chronicle.untold_accidents if is_seen else ()
    if can_warn and (untold or accidents):
        from loopx_context.changes import approval, change_wording  # Few calls need these.

        news = [*accidents, *([change_wording.warning(entry.file.name, untold)] if untold else [])]
        chronicle = approval.told(chronicle, is_seen=is_seen)
    if chronicle == entry.stored_chronicle:
        return ()
    return (replace(chronicles.storing(entry, chronicle), news=tuple(news)),)


def _of_new_text(entry: Entry) -> tuple[Write, ...]:
    if not (entry.is_new_text and entry.file):
        return ()
    # On a full disk, a text that was withdrawn must not outlive its successor.
    last_good = Write(LAST_GOOD.at(entry.file.root, entry.file.path), entry.file_text, is_durable=True, or_remove=True)
    return (last_good,) if entry.text is None else (last_good, snapshot(entry.text))


def problem_lines(decision: Decision, situation: Situation) -> tuple[JournalLine, ...]:
    """The journal's lines for a hook's warnings, which `doctor` repeats."""
    if situation.call.is_command:
        return ()
    problems = [*decision.warnings, *([wording.SHELL_TALKS] if situation.shell_talks and decision.captures else [])]
    line = JournalLine(FORMAT, situation.now, situation.thread.id, cwd=situation.folder or "")
    return tuple(replace(line, problem=problem) for problem in problems)


def _delivery_line(decision: Decision, situation: Situation) -> tuple[JournalLine, ...]:
    """The journal's line for what is sent. A thread's first hook gets one anyway, so that `status` knows of it."""
    call, thread = situation.call, situation.thread
    is_first_hook = not call.is_command and not thread.memory.served
    if not (call.occasion == "deliver" or is_first_hook or (decision.captures and not call.is_command)):
        return ()
    sent = tuple(
        Sent(step.name, step.kind, step.reason, step.revision, step.size, step.capture.seal)
        for step in decision.steps
        if step.capture
    )
    root, transcript = situation.project.root, thread.transcript or ""
    return (JournalLine(FORMAT, situation.now, thread.id, root, transcript, call.carrier, sent),)

"""What the gate may take for granted, after a hook call that found nothing to do."""

from __future__ import annotations

import json

from loopx_context import gate
from loopx_context.codex.hooks import protocol
from loopx_context.codex.hooks.protocol import Event
from loopx_context.codex.transcript import parse, plan_mode
from loopx_context.codex.transcript.history import RECENT_TURNS
from loopx_context.delivery.decide import quiet_occasions, trusted_transcript
from loopx_context.delivery.situation import Ephemeral, Situation
from loopx_context.delivery.survey import Survey
from loopx_context.plans.registry import Project
from loopx_context.store.receipts import Bookmark, Receipt
from loopx_context.system.reader import Reader


def _approval_words(project: Project) -> tuple[str, ...]:
    return plan_mode.OPENINGS if project.plan_mode else ()


def for_unregistered(folder: str, project: Project) -> Receipt:
    return Receipt(folder, folder, protocol.EVENTS, trigger_words=_approval_words(project))


def for_thread(event: Event, situation: Situation, survey: Survey | None, reader: Reader) -> Receipt | None:
    """None where the gate could not tell that the next call has nothing to do. A paused thread has no survey."""
    quiet = quiet_occasions(situation)
    events = tuple(name for name, occasion in protocol.OCCASIONS.items() if occasion in quiet)
    caller = (event.session_id, event.agent_id)
    folder = situation.folder or "/"
    real_folder = reader.resolve(folder)
    if survey is None:
        return Receipt(folder, real_folder, events, caller)
    scan, selection = survey.subject.scan, survey.plans.selection
    trigger_words = selection.trigger_words + _approval_words(survey.project)
    rests_on_this_prompt = any(word in (event.prompt or "") for word in trigger_words)
    if selection.awaits_a_prompt or rests_on_this_prompt:
        return None
    if isinstance(situation.evidence, Ephemeral):
        memory, tools = situation.memory, (protocol.NEW_CONTEXT_TOOL,)
        if memory.unconfirmed and not memory.turn:
            return None
        turn = memory.turn if memory.unconfirmed else None
        return Receipt(folder, real_folder, events, caller, tools, trigger_words, rests_on_memory=True, turn=turn)
    if scan is None or not trusted_transcript(situation):
        return None
    for path, (ranges, checksums) in scan.spans_by_file().items():
        reader.note(gate.spans, (path, ranges), checksums)
    history = scan.history
    words: tuple[bytes, ...] = (*parse.CHANGE_WORDS, *map(_as_in_a_transcript, trigger_words))
    if history.loop.ceiling is not None:  # The end of a turn can lift it.
        words += parse.TURN_END_WORDS
    if history.density.awaits_count and history.holdings.notices:  # The count can make room for a withheld text.
        words += parse.USAGE_WORDS
    bookmark = Bookmark(scan.path, scan.offset, scan.anchor, words, history.window, history.turns, RECENT_TURNS)
    return Receipt(folder, real_folder, events, caller, trigger_words=trigger_words, bookmark=bookmark)


def _as_in_a_transcript(text: str) -> bytes:
    return json.dumps(text, ensure_ascii=False)[1:-1].encode(errors="replace")

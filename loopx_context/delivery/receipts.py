"""Leaving a receipt: what the gate may take for granted, after a hook call that found nothing to do."""

from __future__ import annotations

import json
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import asdict, replace

import loopx_context
from loopx_context import gate
from loopx_context.codex.hooks import protocol
from loopx_context.codex.transcript import parse, plan_mode
from loopx_context.codex.transcript.history import RECENT_TURNS
from loopx_context.codex.transcript.records import Prompt
from loopx_context.codex.transcript.replay import Scan
from loopx_context.delivery.decide import quiet_occasions
from loopx_context.delivery.situation import Situation
from loopx_context.plans.registry import Project
from loopx_context.store.state import State
from loopx_context.store.table import TextTable, Write
from loopx_context.system.reader import Reader

_PROMPT_WORDS = (*parse.PROMPT_WORDS, b'"thread_goal_updated"')
_CLOCK_SLACK = 0.05  # A file's clock is coarser than the transcript's.
_RECEIPTS = TextTable(gate.receipt_file("{}"))


class Bookmark(Struct, frozen=True):
    """How far a transcript has been read, and what the gate may find after that."""

    transcript: str
    offset: int
    anchor: bytes  # The bytes just before `offset`.
    words: tuple[bytes, ...]  # None of these may follow.
    prompt_words: tuple[bytes, ...]  # A line with one of these is a prompt.
    window: int | None  # A new turn must have this context window.
    turns: tuple[str, ...]  # The latest. The call's turn must be one of these, or start after `offset`.
    turns_kept: int


class Receipt(Struct, frozen=True):
    """The calls for which there is nothing to do, as long as each of a reader's looks sees the same."""

    folder: str  # The thread's, as Codex names it.
    real_folder: str  # The same with no link in it, as a tool's hook finds it.
    events: tuple[str, ...]
    caller: tuple[str | None, str | None] | None = None  # The session and agent; None for any.
    except_tools: tuple[str, ...] = ()
    phrases: tuple[bytes, ...] = ()  # Such as "the auth plan". A prompt with one of these is not covered.
    trigger_words: tuple[bytes, ...] = ()  # A prompt or a tool call with one of these is not covered.
    # The name, path and places on the disk of each plan that is not the thread's. A prompt with that name is not
    # covered, and nor is a tool call that may have written the plan: one that has its path, or has its name when one of
    # its places has changed since the thread was `born`.
    other_plans: tuple[tuple[bytes, bytes, tuple[str, ...]], ...] = ()
    born: int = 0  # In nanoseconds.
    bookmark: Bookmark | None = None
    rests_on_memory: bool = False
    turn: str | None = None  # The only turn that it covers.


def leave_for_folder(state: State, folder: str, project: Project, reader: Reader, *, is_above_projects: bool) -> None:
    """Leave the receipt for all threads that we have never served, in a folder that has no Goal."""
    receipt = Receipt(folder, folder, protocol.EVENTS, trigger_words=_as_bytes(_approval_words(project)))
    _leave(state, gate.folder_key(folder), _without_prompts(receipt) if is_above_projects else receipt, reader)


def leave_for_thread(state: State, key: str, situation: Situation, reader: Reader, *, is_above_projects: bool) -> None:
    if receipt := _for_thread(situation, reader):
        _leave(state, key, _without_prompts(receipt) if is_above_projects else receipt, reader)


def _without_prompts(receipt: Receipt) -> Receipt:
    """In a folder above registered projects, any prompt may name one of their plans."""
    return replace(receipt, events=tuple(name for name in receipt.events if protocol.OCCASIONS.get(name) != "prompt"))


def _leave(state: State, key: str, receipt: Receipt, reader: Reader) -> None:
    reader.look(gate.stamp, loopx_context.__file__)  # Another release may decide otherwise.
    if reader.is_repeatable:
        bookmark = asdict(receipt.bookmark) if receipt.bookmark else None
        plain = {**asdict(receipt), "bookmark": bookmark, "looks": reader.looks, "gate": gate.__file__}
        state.apply(Write(_RECEIPTS.named(key), gate.seal(plain)))


def _approval_words(project: Project) -> tuple[str, ...]:
    return plan_mode.OPENINGS if project.plan_mode else ()


def _for_thread(situation: Situation, reader: Reader) -> Receipt | None:
    """The thread's receipt, or None where the gate could not tell that the next call has nothing to do."""
    call, thread, folder = situation.call, situation.thread, situation.folder or "/"
    quiet = quiet_occasions(situation)
    events = tuple(name for name, occasion in protocol.OCCASIONS.items() if occasion in quiet)
    receipt = Receipt(folder, reader.resolve(folder), events, call.caller)
    if situation.paused:
        return receipt

    plans, trigger_words = situation.plans, situation.plans.trigger_words + _approval_words(situation.project)
    prompt = call.activity.text if isinstance(call.activity, Prompt) else ""
    if plans.awaits_a_prompt or any(word in prompt for word in (*trigger_words, *(each.name for each in plans.others))):
        return None
    other_plans = tuple(
        (name, _as_bytes([other.path])[0], other.places) for other in plans.others for name in _as_bytes([other.name])
    )
    receipt = replace(receipt, phrases=_as_bytes(other.phrase for other in plans.others))
    started = (thread.scan and thread.scan.started) or 0.0
    born = int((started - _CLOCK_SLACK) * 1e9)
    receipt = replace(receipt, trigger_words=_as_bytes(trigger_words), other_plans=other_plans, born=born)
    if call.turn == thread.memory.warned_in_turn and any(entry.past.has_news for entry in situation.tracked):
        receipt = replace(receipt, turn=call.turn)  # The next turn has a warning to give.
    if plans.choice.first_turn:
        receipt = replace(receipt, turn=call.turn)  # The next turn's hook must note that the first is over.
    if thread.is_ephemeral:
        memory = thread.memory
        if memory.unconfirmed and not memory.turn:
            return None
        turn = memory.turn if memory.unconfirmed else receipt.turn
        return replace(receipt, except_tools=(protocol.NEW_CONTEXT_TOOL,), rests_on_memory=True, turn=turn)
    if thread.scan is None or not thread.trusted_history(call):
        return None
    for path, (ranges, checksums) in thread.scan.spans_by_file().items():
        reader.note(gate.spans, (path, ranges), checksums)
    return replace(receipt, except_tools=(protocol.UPDATE_GOAL_TOOL,), bookmark=_bookmark(thread.scan))


def _bookmark(scan: Scan) -> Bookmark:
    history = scan.history
    words: tuple[bytes, ...] = parse.CHANGE_WORDS + parse.patched_words(history)
    if history.has_patched_in_turn:  # If the turn or a cell is cut short, its patches are repeated.
        words += (*parse.TURN_START_WORDS, parse.CELL_FAILED_WORD)
    if history.loop.ceiling is not None:  # The end of a turn can lift it.
        words += parse.TURN_END_WORDS
    if history.density.awaits_count and history.holdings.notices:  # The count can make room for a withheld text.
        words += parse.USAGE_WORDS
    return Bookmark(
        scan.path, scan.offset, scan.anchor, words, _PROMPT_WORDS, history.window, history.turns, RECENT_TURNS
    )


def _as_bytes(words: Iterable[str]) -> tuple[bytes, ...]:
    """Each word as it is, and also as a transcript has it if JSON escapes a part of it."""
    forms = (form for word in words for form in (word, json.dumps(word, ensure_ascii=False)[1:-1]))
    return tuple(dict.fromkeys(form.encode(errors="replace") for form in forms))

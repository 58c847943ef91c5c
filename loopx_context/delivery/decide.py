"""The decision: what to send a thread now, what to tell its user, and what to store.

Codex's transcript shows what the model holds, so we send the difference and remember next to nothing. But an ephemeral
thread has no transcript, and Codex carries on when it cannot write one. by_memory.py serves those.
table.py decides about each document, guard.py and completion.py whether a tool call is turned back, and writes.py what
is stored.
"""

from __future__ import annotations

from msgspec.structs import replace

from loopx_context.codex.thread_state import Call, Lease, Memory, Occasion, Refusals
from loopx_context.codex.transcript.history import History, doubting_own_patches
from loopx_context.delivery import by_memory, guard, table, wording, writes
from loopx_context.delivery.room import room
from loopx_context.delivery.situation import Decision, Response, Situation

# A text that keeps failing to show in the transcript is tried again at the next prompt, not at every tool call.
MAX_TRIES_PER_TURN = 3
_ANY_NEW_RESPONSE = Response(id=-1)


def decide(situation: Situation) -> Decision:
    decision = _without_writes(situation)
    if situation.paused or situation.call.occasion == "compaction":
        return replace(decision, is_settled=decision.memory == situation.thread.memory)
    return writes.added_to(decision, situation)


def _without_writes(situation: Situation) -> Decision:
    call, thread = situation.call, situation.thread
    memory = replace(thread.memory, lost_at=thread.size) if thread.lags_behind(call) else thread.memory
    if call.occasion == "compaction":
        return Decision(_after_compaction(situation, memory))
    memory = replace(memory, folder=situation.folder, subagent=call.subagent)
    if situation.paused:
        return Decision(memory)

    memory = replace(memory, served=True)
    history = thread.trusted_history(call)
    if call.occasion == "stop":
        return Decision(memory if history else by_memory.after_stop(situation, memory))
    if call.occasion == "guard":
        decision = _guarding(situation, history, memory) if history else Decision(memory)
        if decision.denial or not situation.objective:
            return decision
        from loopx_context.delivery import completion  # Slow to import.

        return completion.decide(situation, decision.memory)
    if history:
        return _by_transcript(situation, history, replace(memory, sent=None))
    return by_memory.decide(situation, memory)


def quiet_occasions(situation: Situation) -> list[Occasion]:
    """The everyday occasions on which there is nothing to send, tell or remember, at whatever time they come."""
    memory = replace(situation.thread.memory, lease=None)  # Silence under a lease does not last.
    later = replace(situation, thread=replace(situation.thread, memory=memory), shell_talks=False, can_remember=True)
    later = replace(later, response=_ANY_NEW_RESPONSE)  # Nor does the guard's within one response.

    def is_quiet(occasion: Occasion) -> bool:
        decision = _without_writes(replace(later, call=Call(occasion, memory.turn, situation.call.subagent)))
        return decision.is_silent and decision.memory == memory

    everyday: tuple[Occasion, ...] = ("start", "prompt", "guard", "tool", "stop")
    return [occasion for occasion in everyday if is_quiet(occasion)]


def after_failure(situation: Situation, reason: str) -> Decision:
    """No text, and a warning that the facts could not be gathered. It comes again after each compaction."""
    occasion, memory, warning = situation.call.occasion, situation.thread.memory, wording.not_delivered(reason)
    is_new = warning not in memory.warned and (situation.can_remember or occasion == "start")
    warnings = (warning,) if is_new or occasion == "recovery" else ()
    decision = Decision(replace(memory, warned=frozenset([warning])), warnings=warnings)
    return replace(decision, journal=writes.problem_lines(decision, situation))


def _after_compaction(situation: Situation, memory: Memory) -> Memory:
    thread = situation.thread
    may_loop = not thread.trusted_history(situation.call) and not situation.call.manual_compaction
    loop = memory.loop.after_compaction(situation.now, may_loop=may_loop)
    memory = replace(memory, sent=None, started_at=None, lease=None, loop=loop)
    memory = replace(memory, turn=None, unconfirmed=frozenset(), doubted=frozenset())
    if thread.is_ephemeral:
        # The recovery hook names no turn, but it belongs to this one unless the user asked for the compaction.
        return memory if situation.call.manual_compaction else replace(memory, turn=situation.call.turn)
    transcript_shows_it = thread.known_history.ends_with_compaction
    return memory if transcript_shows_it else replace(memory, lost_at=max(memory.lost_at, thread.size))


def _by_transcript(situation: Situation, history: History, memory: Memory) -> Decision:
    space = room(history.window or situation.configured_window, history.loop.ceiling, history.density.bytes_per_token)
    outcome = table.look_up(situation, history, space)
    seals = tuple(step.capture.seal for step in outcome.steps if step.capture)
    is_on_its_way = memory.lease and memory.lease.changes == history.changes and memory.lease.is_live(situation.now)
    if is_on_its_way and not seals and (in_doubt := doubting_own_patches(history)) != history:
        # An earlier hook's text lacks the latest patch, and will stand after it in the model's context.
        return _by_transcript(situation, in_doubt, memory)
    if not situation.call.is_about_a_tool or not seals:
        return outcome.as_decision(situation, memory)
    if situation.shell_talks:  # Codex then ignores whatever a tool's hook prints.
        return Decision(memory)

    turn = situation.call.turn or ""
    lease = memory.lease
    if lease and (lease.turn != turn or lease.changes != history.changes):
        lease = None  # Its message has arrived, or its turn is over.
    in_flight = lease is not None and lease.is_live(situation.now) and not situation.thread.model_was_asked_since_lease
    tries = lease.tries if lease and lease.seals == seals else 0
    if in_flight and tries > 0:
        return Decision(memory)
    if tries >= MAX_TRIES_PER_TURN:
        return table.Outcome((), (*outcome.problems, wording.GAVE_UP), ()).as_decision(situation, memory)
    if in_flight:  # Another delta is on its way to the same base, so ours would arrive without one.
        outcome = table.look_up(situation, history, space, deltas=False)
    lease = Lease(turn, history.changes, seals, situation.now, situation.thread.offset, tries + 1)
    return outcome.as_decision(situation, replace(memory, lease=lease))


def _guarding(situation: Situation, history: History, memory: Memory) -> Decision:
    """Turn a tool call back with the text that the model lacked, or let it through with no text."""
    response, earlier = situation.response, memory.refusals
    if response and earlier and earlier.response == response.id:
        return Decision(memory, denial=earlier.reason or None)
    memory = replace(memory, refusals=None)
    if response is None or response.has_begun or not situation.can_remember:
        return Decision(memory)
    # Any hook of an earlier response has ended by now, so no message is on its way.
    unleased = replace(memory, sent=None, lease=memory.lease and replace(memory.lease, since=0.0))
    delivery = _by_transcript(situation, history, unleased)
    missed = guard.missed(situation, history, delivery.steps)
    if not missed:
        return Decision(memory)
    in_a_row = earlier.in_a_row + 1 if earlier else 1
    if in_a_row > guard.MAX_REFUSALS_IN_A_ROW:
        return Decision(replace(memory, refusals=Refusals(response.id, in_a_row=0)))  # It gives up on this one.
    refusals = Refusals(response.id, in_a_row, wording.turned_back(missed))
    return replace(delivery, memory=replace(delivery.memory, refusals=refusals), denial=refusals.reason)

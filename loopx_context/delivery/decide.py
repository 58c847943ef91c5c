"""The decision: what to send a thread now, what to tell its user, and what to remember.

Codex's transcript shows what the model holds, so we send the difference and remember next to nothing. But an ephemeral
thread has no transcript, and Codex carries on when it cannot write one. by_memory.py serves those.
table.py decides about each document, and guard.py whether a tool call is turned back.
"""

from __future__ import annotations

from msgspec.structs import replace

from loopx_context.codex.memory import Lease, Memory, Refusals
from loopx_context.delivery import by_memory, guard, table, wording
from loopx_context.delivery.room import room
from loopx_context.delivery.situation import Call, Decision, Ephemeral, Occasion, Replayed, Response, Situation

# A text that keeps failing to show in the transcript is tried again at the next prompt, not at every tool call.
MAX_TRIES_PER_TURN = 3
_ANY_NEW_RESPONSE = Response(id=-1)


def decide(situation: Situation) -> Decision:
    occasion = situation.call.occasion
    memory = _noting_a_lag(situation)
    if occasion == "compaction":
        return Decision(_after_compaction(situation, memory))
    memory = replace(memory, folder=situation.folder, subagent=situation.call.subagent)
    if situation.paused:
        return Decision(memory)
    memory = replace(memory, served=True)
    evidence = trusted_transcript(situation)
    if occasion == "stop":
        return Decision(memory if evidence else by_memory.after_stop(situation, memory))
    if occasion == "guard":
        return _guarding(situation, evidence, memory) if evidence else Decision(memory)
    if evidence:
        return _by_transcript(situation, evidence, replace(memory, sent=None))
    return by_memory.decide(situation, memory)


def quiet_occasions(situation: Situation) -> list[Occasion]:
    """The everyday occasions on which there is nothing to send, tell or remember, at whatever time they come."""
    memory = replace(situation.memory, lease=None)  # Silence under a lease does not last.
    situation = replace(situation, response=_ANY_NEW_RESPONSE)  # Nor does the guard's within one response.

    def is_quiet(occasion: Occasion) -> bool:
        call = Call(occasion, memory.turn, situation.call.subagent)
        decision = decide(replace(situation, call=call, memory=memory, shell_talks=False, can_remember=True))
        return decision.is_silent and decision.memory == memory

    everyday: tuple[Occasion, ...] = ("start", "prompt", "guard", "tool", "stop")
    return [occasion for occasion in everyday if is_quiet(occasion)]


def after_failure(call: Call, memory: Memory, reason: str) -> Decision:
    """For a call that could not be surveyed: no text, and a warning, again after each compaction."""
    warning = wording.not_delivered(reason)
    is_known = warning in memory.warned and call.occasion != "recovery"
    return Decision(replace(memory, warned=frozenset([warning])), warnings=() if is_known else (warning,))


def trusted_transcript(situation: Situation) -> Replayed | None:
    evidence = situation.evidence
    if not isinstance(evidence, Replayed) or _transcript_lags(situation):
        return None
    lost_at = situation.memory.lost_at
    has_caught_up = not lost_at or evidence.offset > lost_at
    # Commands read back what they inject, so they learn by themselves whether it is written.
    return evidence if has_caught_up or situation.call.is_command else None


def _transcript_lags(situation: Situation) -> bool:
    """Whether the hook's call tells of a turn or a compaction that the transcript does not have."""
    call, evidence = situation.call, situation.evidence
    if not isinstance(evidence, Replayed):
        return False
    missed_turn = call.turn is not None and call.turn not in evidence.history.turns
    missed_compaction = call.occasion == "recovery" and not evidence.history.no_work_since_compaction
    return missed_turn or missed_compaction


def _noting_a_lag(situation: Situation) -> Memory:
    evidence = situation.evidence
    if isinstance(evidence, Replayed) and _transcript_lags(situation):
        return replace(situation.memory, lost_at=evidence.size)
    return situation.memory


def _after_compaction(situation: Situation, memory: Memory) -> Memory:
    evidence = situation.evidence
    may_loop = not trusted_transcript(situation) and not situation.call.manual_compaction
    loop = memory.loop.after_compaction(situation.now, may_loop=may_loop)
    memory = replace(memory, sent=None, started_at=None, lease=None, loop=loop)
    memory = replace(memory, turn=None, unconfirmed=frozenset(), doubted=frozenset())
    if isinstance(evidence, Ephemeral):
        # The recovery hook names no turn, but it belongs to this one unless the user asked for the compaction.
        return memory if situation.call.manual_compaction else replace(memory, turn=situation.call.turn)
    transcript_shows_it = isinstance(evidence, Replayed) and evidence.history.ends_with_compaction
    return memory if transcript_shows_it else replace(memory, lost_at=max(memory.lost_at, evidence.size))


def _by_transcript(situation: Situation, evidence: Replayed, memory: Memory) -> Decision:
    history = evidence.history
    space = room(history.window or situation.configured_window, history.loop.ceiling, history.density.bytes_per_token)
    outcome = table.look_up(situation, history, space)
    seals = tuple(step.capture.seal for step in outcome.steps if step.capture)
    if not situation.call.is_about_a_tool or not seals:
        return outcome.as_decision(situation.call, memory)
    if situation.shell_talks:  # Codex then ignores whatever a tool's hook prints.
        return Decision(memory)

    turn = situation.call.turn or ""
    lease = memory.lease
    if lease and (lease.turn != turn or lease.changes != history.changes):
        lease = None  # Its message has arrived, or its turn is over.
    in_flight = lease is not None and lease.is_live(situation.now) and not evidence.model_was_asked_since_lease
    tries = lease.tries if lease and lease.seals == seals else 0
    if in_flight and tries > 0:
        return Decision(memory)
    if tries >= MAX_TRIES_PER_TURN:
        return table.Outcome((), (*outcome.problems, wording.GAVE_UP), ()).as_decision(situation.call, memory)
    if in_flight:  # Another delta is on its way to the same base, so ours would arrive without one.
        outcome = table.look_up(situation, history, space, deltas=False)
    lease = Lease(turn, history.changes, seals, situation.now, evidence.offset, tries + 1)
    return outcome.as_decision(situation.call, replace(memory, lease=lease))


def _guarding(situation: Situation, evidence: Replayed, memory: Memory) -> Decision:
    """A call that is let through gets no text: the hook after it brings that."""
    response, earlier = situation.response, memory.refusals
    if response and earlier and earlier.response == response.id:
        return Decision(memory, denial=earlier.reason or None)
    memory = replace(memory, refusals=None)
    if response is None or response.has_begun or not situation.can_remember:
        return Decision(memory)
    # Any hook of an earlier response has ended by now, so no message is on its way.
    unleased = replace(memory, sent=None, lease=memory.lease and replace(memory.lease, since=0.0))
    delivery = _by_transcript(situation, evidence, unleased)
    missed = guard.missed(situation, evidence.history, delivery.steps)
    if not missed:
        return Decision(memory)
    in_a_row = earlier.in_a_row + 1 if earlier else 1
    if in_a_row > guard.MAX_REFUSALS_IN_A_ROW:
        return Decision(replace(memory, refusals=Refusals(response.id, in_a_row=0)))  # It gives up on this one.
    refusals = Refusals(response.id, in_a_row, wording.turned_back(missed))
    return replace(delivery, memory=replace(delivery.memory, refusals=refusals), denial=refusals.reason)

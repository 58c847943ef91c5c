"""The decision: what to send a thread now, what to tell its user, and what to remember.

Codex's transcript shows what the model holds, so we send the difference and remember next to nothing. But an ephemeral
thread has no transcript, and Codex carries on when it cannot write one. Such a thread is served from our memory of what
we printed. That may be wrong, so it gets full texts only, which need no base. table.py decides about each document.
"""

from __future__ import annotations

from msgspec.structs import replace

from loopx_context.codec.replay import Holdings
from loopx_context.core import table, wording
from loopx_context.core.history import History
from loopx_context.core.memory import LEASE_SECONDS, Lease, Memory
from loopx_context.core.room import room
from loopx_context.core.situation import Call, Decision, Ephemeral, Occasion, Replayed, Situation

# A text that keeps failing to show in the transcript is tried again at the next prompt, not at every tool call.
MAX_TRIES_PER_TURN = 3


def decide(situation: Situation) -> Decision:
    occasion = situation.call.occasion
    memory = _noting_a_lag(situation)
    if occasion == "compaction":
        return Decision(_after_compaction(situation, memory))
    memory = replace(memory, folder=situation.folder, subagent=situation.call.subagent)
    if situation.paused:
        return Decision(memory)
    memory = replace(memory, served=True)
    if evidence := trusted_transcript(situation):
        return _by_transcript(situation, evidence, replace(memory, sent=None))
    return _by_memory(situation, memory)


def quiet_occasions(situation: Situation) -> list[Occasion]:
    """The everyday occasions on which there is nothing to send, tell or remember, at whatever time they come."""
    memory = replace(situation.memory, lease=None)  # Silence under a lease does not last.

    def is_quiet(occasion: Occasion) -> bool:
        call = Call(occasion, subagent=situation.call.subagent)
        decision = decide(replace(situation, call=call, memory=memory, shell_talks=False, can_remember=True))
        return decision.is_silent and decision.memory == memory

    everyday: tuple[Occasion, ...] = ("start", "prompt", "tool")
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
    if isinstance(evidence, Ephemeral):
        return memory
    transcript_shows_it = isinstance(evidence, Replayed) and evidence.history.ends_with_compaction
    return memory if transcript_shows_it else replace(memory, lost_at=max(memory.lost_at, evidence.size))


def _by_transcript(situation: Situation, evidence: Replayed, memory: Memory) -> Decision:
    history = evidence.history
    space = room(history.window or situation.configured_window, history.loop.ceiling)
    outcome = table.look_up(situation, history, space)
    seals = tuple(step.capture.seal for step in outcome.steps if step.capture)
    if situation.call.occasion != "tool" or not seals:
        return _decision(situation, outcome, memory)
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
        return _decision(situation, table.Outcome((), (*outcome.problems, wording.GAVE_UP), ()), memory)
    if in_flight:  # Another delta is on its way to the same base, so ours would arrive without one.
        outcome = table.look_up(situation, history, space, deltas=False)
    lease = Lease(turn, history.changes, seals, situation.now, evidence.offset, tries + 1)
    return _decision(situation, outcome, replace(memory, lease=lease))


def _by_memory(situation: Situation, memory: Memory) -> Decision:
    call, evidence = situation.call, situation.evidence
    if call.occasion == "prompt":
        memory = replace(memory, loop=memory.loop.after_prompt())
    if call.asks_for_new_context:
        memory = replace(memory, loop=replace(memory.loop, new_context_asked=True))
    if call.occasion == "tool" and (situation.shell_talks or not situation.can_remember):
        return Decision(memory)  # Codex would ignore the text, or we would repeat it at every tool call.

    if situation.sources and not isinstance(evidence, Ephemeral):
        first, *others = situation.sources
        situation = replace(situation, sources=(first.with_remark(wording.unconfirmed(situation.program)), *others))
    was_compacted = call.occasion == "recovery" or memory.loop.compactions
    history = History(_remembered(situation, memory), loss="compacted" if was_compacted else "cold")
    window = evidence.history.window if isinstance(evidence, Replayed) else None
    space = room(window or situation.configured_window, memory.loop.ceiling)
    outcome = table.look_up(situation, history, space, deltas=False)

    sent = history.holdings
    for step in outcome.steps:
        if step.capture:
            sent = sent.accept(step.capture)
    started_at = situation.now if call.occasion in ("start", "recovery") else None
    ever_sent = memory.ever_sent.union(sent.documents)
    return _decision(situation, outcome, replace(memory, sent=sent, ever_sent=ever_sent, started_at=started_at))


def _remembered(situation: Situation, memory: Memory) -> Holdings:
    occasion = situation.call.occasion
    # Memory that cannot be written now may have missed a compaction.
    if memory.sent is None or not situation.can_remember or occasion == "start":
        return Holdings()
    if occasion == "recovery":
        # Start hooks queue up, and then follow each other with no request between them.
        follows_a_start = memory.started_at is not None and abs(situation.now - memory.started_at) < LEASE_SECONDS
        return memory.sent if follows_a_start else Holdings()
    return memory.sent


def _decision(situation: Situation, outcome: table.Outcome, memory: Memory) -> Decision:
    untold = [each for each in outcome.problems if situation.call.is_command or each.text not in memory.warned]
    memory = replace(memory, warned=frozenset(problem.text for problem in outcome.problems))
    warnings = tuple(dict.fromkeys(map(wording.warning, untold)))
    return Decision(memory, outcome.steps, warnings, outcome.standings)

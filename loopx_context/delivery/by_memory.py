"""The decision for a thread whose transcript is absent or not to be trusted.

Such a thread is served from our memory of what we printed. That may be wrong, so it gets full texts only, which need no
base. Where a Stop hook tells that a turn has ended well, what was printed counts only for its own turn until then.

If the memory cannot be written either, PostToolUse sends nothing, and the other hooks send the full text every time.
"""

from __future__ import annotations

from msgspec.structs import replace

from loopx_context.codec.replay import Holdings, Notice
from loopx_context.codex.thread_state import LEASE_SECONDS, Memory
from loopx_context.codex.transcript.history import History
from loopx_context.delivery import table, wording
from loopx_context.delivery.room import room
from loopx_context.delivery.situation import Decision, Situation


def after_stop(situation: Situation, memory: Memory) -> Memory:
    if not situation.thread.is_ephemeral:
        return memory
    memory = _in_this_turn(situation, replace(memory, has_stopped=True))
    return replace(memory, unconfirmed=frozenset(), turn=None)


def _in_this_turn(situation: Situation, memory: Memory) -> Memory:
    """What was sent in another turn, which no Stop hook ended, counts as lost. A recovery hook names no turn."""
    turn = situation.call.turn
    if not memory.unconfirmed or turn in (None, memory.turn):
        return memory
    if memory.turn is None or (situation.call.occasion == "prompt" and _follows_a_start(situation, memory)):
        return replace(memory, turn=turn)
    lost, sent = memory.unconfirmed, memory.sent or Holdings()
    documents = {name: held for name, held in sent.documents.items() if name not in lost}
    # An empty notice equals no other, so it is followed by the current one, or by an all-clear.
    notices = sent.notices | {name: Notice(each.topic, b"") for name, each in sent.notices.items() if name in lost}
    doubted = memory.doubted | lost.intersection(sent.documents)
    return replace(memory, sent=Holdings(documents, notices), doubted=doubted, unconfirmed=frozenset(), turn=None)


def decide(situation: Situation, memory: Memory) -> Decision:
    call, thread = situation.call, situation.thread
    memory = _in_this_turn(situation, memory)
    awaits_stop = (situation.has_stop_hook or memory.has_stopped) and not call.subagent  # A subagent has no Stop.
    if awaits_stop and call.occasion == "start":
        return Decision(replace(memory, sent=None))  # The prompt's hook comes next, and it names its turn.
    if call.occasion == "prompt":
        memory = replace(memory, loop=memory.loop.after_prompt())
    if call.asks_for_new_context:
        memory = replace(memory, loop=replace(memory.loop, new_context_asked=True))
    if call.occasion == "tool" and (situation.shell_talks or not situation.can_remember):
        return Decision(memory)  # Codex would ignore the text, or we would repeat it at every tool call.

    # With a transcript that ought to be there, the model is told that it may lack something.
    remarks = () if thread.is_ephemeral else (wording.unconfirmed(situation.program),)
    was_compacted = call.occasion == "recovery" or memory.loop.compactions
    history = History(_remembered(situation, memory), "compacted" if was_compacted else "cold", memory.doubted)
    space = room(thread.known_history.window or situation.configured_window, memory.loop.ceiling)
    outcome = table.look_up(situation, history, space, deltas=False, remarks=remarks)

    sent = history.holdings
    for step in outcome.steps:
        if step.capture:
            sent = sent.accept(step.capture)
    names = {step.name for step in outcome.steps if step.capture}
    if names and awaits_stop:
        memory = replace(memory, unconfirmed=memory.unconfirmed | names, turn=call.turn or memory.turn)
    started_at = situation.now if call.occasion in ("start", "recovery") else None
    ever_sent = memory.ever_sent.union(sent.documents)
    return outcome.as_decision(situation, replace(memory, sent=sent, ever_sent=ever_sent, started_at=started_at))


def _remembered(situation: Situation, memory: Memory) -> Holdings:
    occasion = situation.call.occasion
    # Memory that cannot be written now may have missed a compaction.
    if memory.sent is None or not situation.can_remember or occasion == "start":
        return Holdings()
    if occasion == "recovery":
        # Start hooks queue up, and then follow each other with no request between them.
        return memory.sent if _follows_a_start(situation, memory) else Holdings()
    return memory.sent


def _follows_a_start(situation: Situation, memory: Memory) -> bool:
    return memory.started_at is not None and abs(situation.now - memory.started_at) < LEASE_SECONDS

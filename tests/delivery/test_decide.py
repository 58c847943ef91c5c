"""What is decided across calls: leases, transcripts that lag, and threads that have none."""

import pytest
from situations import EPHEMERAL, NEW, OLD, UNREAD, arrival, current, full, sent, situation, transcript

from loopx_context.codex.thread_state import LEASE_SECONDS, Call, Memory
from loopx_context.codex.transcript import records
from loopx_context.delivery.decide import after_failure, decide, quiet_occasions


class Calls:
    """A thread's calls in a row. Each gets the memory that the one before has left."""

    def __init__(self, thread):
        self.thread, self.memory = thread, Memory()

    def __call__(self, occasion, text=OLD, **fields):
        self.last = decide(situation([current(text)], self.thread, occasion, self.memory, **fields))
        self.memory = self.last.memory
        return sent(self.last)


def test_parallel_tool_hooks_send_an_edit_once_until_the_lease_ends():
    call = Calls(transcript(full(OLD)))
    assert call("tool", NEW, now=100) == ["delta"]
    assert call("tool", NEW, now=100 + LEASE_SECONDS - 1) == []
    assert call("tool", NEW, now=100 + LEASE_SECONDS) == ["delta"]


def test_a_lease_ends_when_the_model_was_asked_without_the_message():
    call = Calls(transcript(full(OLD)))
    call("tool", NEW)
    call.thread = transcript(full(OLD), model_was_asked_since_lease=True)
    assert [call("tool", NEW) for _ in range(3)] == [["delta"], ["delta"], []]
    assert "next attempt will be at your next prompt" in call.last.warnings[0]
    assert (call("tool", NEW), call.last.warnings) == ([], ())
    assert call("prompt", NEW) == ["delta"]


def test_a_second_edit_under_a_lease_needs_no_base():
    call = Calls(transcript(full(OLD)))
    assert (call("tool", NEW), call("tool", NEW + "More.\n")) == (["delta"], ["full"])


def test_silence_under_a_lease_is_not_promised_to_the_gate():
    call = Calls(transcript(full(OLD)))
    call("tool", NEW)
    assert quiet_occasions(situation([current(NEW)], call.thread, "tool", call.memory)) == ["guard", "stop"]
    arrived = transcript(full(OLD), arrival(call.last))
    quiet = quiet_occasions(situation([current(NEW)], arrived, "tool", call.memory))
    assert quiet == ["start", "prompt", "guard", "tool", "stop"]


def test_a_compaction_that_the_transcript_shows_is_not_noted():
    call = Calls(transcript(full(OLD), records.Compacted()))
    assert (call("compaction"), call.memory.lost_at) == ([], 0)


@pytest.mark.parametrize("sign", ["compaction", "recovery", Call("prompt", turn="unrecorded")])
def test_a_transcript_that_lags_is_not_believed(sign):
    call = Calls(transcript(full(OLD), size=5000))
    assert call(sign) + call("tool") + call("tool") == ["full", "unconfirmed"]
    assert call.memory.lost_at == 5000


def test_a_thread_with_no_transcript_gets_full_texts_only():
    call = Calls(EPHEMERAL)
    assert [call("start"), call("prompt"), call("tool", NEW), call("tool", NEW)] == [["full"], [], ["full"], []]
    assert [call("compaction", NEW), call("recovery", NEW), call("prompt", NEW)] == [[], ["full"], []]


def test_start_hooks_that_queued_up_send_one_text():
    call = Calls(EPHEMERAL)
    assert [call("recovery", now=now) for now in (0, 1, 1 + LEASE_SECONDS)] == [["full"], [], ["full"]]


def test_memory_that_cannot_be_written_is_not_believed_and_tools_do_not_repeat_the_text():
    call = Calls(EPHEMERAL)
    call("prompt")
    assert [call(occasion, can_remember=False) for occasion in ("tool", "prompt")] == [[], ["full"]]


def test_an_unread_transcript_is_named_once():
    call = Calls(UNREAD)
    assert (call("prompt"), len(call.last.warnings)) == (["full", "unconfirmed"], 1)
    assert (call("prompt"), call.last.warnings) == ([], ())


@pytest.mark.parametrize("thread", [transcript(), EPHEMERAL], ids=["saved", "ephemeral"])
def test_under_a_talking_shell_a_text_waits_for_the_prompt(thread):
    call = Calls(thread)
    assert [call(occasion, shell_talks=True) for occasion in ("tool", "prompt")] == [[], ["full"]]


def test_a_compaction_during_a_pause_is_a_loss_afterwards():
    call = Calls(EPHEMERAL)
    assert [call("prompt"), call("compaction", paused=True), call("recovery", paused=True)] == [["full"], [], []]
    assert call("prompt") == ["full"]


def test_a_failure_is_told_once_and_again_after_a_compaction():
    first = after_failure(situation([], UNREAD, "prompt", Memory()), "the registry is damaged")
    assert first.warnings == ("The plan was not delivered: the registry is damaged",)
    assert after_failure(situation([], UNREAD, "prompt", first.memory), "the registry is damaged").is_silent
    assert (
        after_failure(situation([], UNREAD, "recovery", first.memory), "the registry is damaged").warnings
        == first.warnings
    )

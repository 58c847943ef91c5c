"""No command loses a message from `codex queue`."""

import pytest

from loopx_context.codex.server import thread_api
from loopx_context.demo.loopback import say

MESSAGE = "Also update the changelog."


def queue(lab, thread):
    with lab.driver() as codex:
        parts = [{"type": "text", "text": MESSAGE}]
        codex.call("thread/queue/add", object, threadId=thread, input=parts, clientUserMessageId="mine")


def is_queued(lab, thread):
    with lab.driver() as codex:
        return thread_api.has_queued_message(codex, thread)


@pytest.fixture
def working(lab):
    lab.register()
    return lab.ok("deliver", "--prompt", "Start.")["thread"]


def test_a_thread_with_a_queued_message_is_not_resumed(lab, working):
    queue(lab, working)
    for flags in ([], ["--prompt", "Go on."]):
        assert lab.error("deliver", *flags)["error"] == "message_queued"
    assert (is_queued(lab, working), len(lab.model.work)) == (True, 1)


def test_a_review_and_its_fork_leave_the_message_and_say_so(lab, working):
    queue(lab, working)
    lab.ok("review")
    assert f"still waits in thread {working}" in "".join(lab.ok("deliver")["warnings"])
    assert is_queued(lab, working)


def test_a_message_that_is_queued_during_our_turn_is_answered(lab, working):
    lab.model.script.extend([lambda _: queue(lab, working) or say("Ours."), say("The changelog is updated.")])
    assert lab.ok("deliver", "--prompt", "Go on.")["answer"] == "Ours."
    assert MESSAGE in lab.last.texts("user")
    assert "The changelog is updated." in lab.transcript(working).read_text()


def test_a_run_lets_a_queued_message_go_first(lab, working):
    queue(lab, working)
    lab.run("run", "--max-turns", "1")
    assert [request.texts("user")[-1] == MESSAGE for request in lab.model.work] == [False, True, False]

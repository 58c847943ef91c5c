"""The Goal comes back after a compaction."""

import shutil
from pathlib import Path

import pytest
from support import COMPACTS, LARGE, PLAN

from loopx_context.demo.loopback import say, shell


@pytest.mark.parametrize("text", [PLAN, LARGE], ids=["20KB", "120KB"])
@pytest.mark.parametrize("provider", ["loopback", "OpenAI"], ids=["local", "remote"])
def test_every_kind_of_compaction_is_followed_by_one_full_copy(lab, provider, text):
    lab.configure({"model_providers.loopback.name": provider})
    lab.init(text)
    with lab.driver() as codex:
        thread = codex.new_thread()
        codex.turn(thread)
        codex.compact(thread)
        codex.compact(thread)
        lab.model.script.append(say(tokens=COMPACTS))
        codex.turn(thread)
        codex.turn(thread)  # Compacts before the turn.
        lab.model.script.extend(shell("true", tokens=COMPACTS) for _ in range(3))
        codex.turn(thread)
        codex.compact(thread)
    with lab.driver() as codex:
        codex.call("thread/resume", object, threadId=thread)
        codex.turn(thread)
    assert (len(lab.model.work), len(lab.model.requests)) == (8, 8 + 7)
    for request in lab.model.work:
        lab.assert_holds("full", request=request)


def test_a_capture_that_survives_compaction_is_not_sent_again(thread):
    item = {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": thread.hook()}]}
    thread.append("compacted", {"replacement_history": [item]})
    thread.hook("PostCompact")
    assert thread.sent("SessionStart", source="compact") == []


def test_a_compaction_that_the_transcript_missed_is_still_a_loss(thread):
    thread.hook()
    assert thread.hook("PostCompact") == ""
    thread.add_message("The disk has room again.", "user")
    assert (thread.sent("PostToolUse"), thread.sent()) == (["full"], [])


def test_a_missed_compaction_outlives_the_cache(desk, thread):
    thread.hook()
    thread.hook("PostCompact")
    shutil.rmtree(desk.state.path("cache"))
    assert desk.ok("status")["threads"][0]["goals"][0]["holds"] == "none"
    thread.add_message("The disk has room again.", "user")
    assert (thread.sent(), thread.sent()) == (["full"], [])


def test_a_damaged_memory_may_have_noted_a_missed_compaction(desk, thread):
    thread.hook()
    thread.hook("PostCompact")
    [path] = Path(desk.state.path("threads")).iterdir()
    path.write_text("{broken")
    assert desk.ok("status")["threads"][0]["goals"][0]["holds"] == "none"
    assert thread.sent()[0] == "full"
    assert "full" not in thread.sent() + thread.sent()


def test_a_missed_compaction_that_cannot_be_noted_is_told(desk, thread):
    thread.hook()
    shutil.rmtree(desk.state.path("threads"))
    Path(desk.state.path("threads")).touch()
    thread.hook("PostCompact")
    assert "may lack its plan" in thread.warnings[0]

"""What counts as held. Made-up transcripts show the faults that Codex cannot be made to show at will."""

import json
import os
import subprocess
import sys
from pathlib import Path

import oracle
import pytest
from support import COMPACTS, PLAN

from loopx_context import capture
from loopx_context.codex.server.transport import Stdio
from loopx_context.demo.lab import Driver
from loopx_context.demo.loopback import shell


def test_a_quotation_is_not_possession(thread):
    message = thread.hook(land=False)
    for role in ("user", "assistant"):
        thread.add_message(message, role)
    thread.add_message(f"As said before: {message}")
    thread.append("response_item", {"type": "function_call_output", "output": message})
    assert thread.sent() == ["full"]


@pytest.mark.parametrize(
    "loss",
    [
        lambda thread: thread.compact(),
        lambda thread: thread.append("event_msg", {"type": "thread_rolled_back", "num_turns": 1}),
        lambda thread: thread.add_message("[loopx-context/2 something new]"),
        lambda thread: thread.add_message(capture(PLAN + "b\n", capture(PLAN + "a\n", name="PLAN.md"), name="PLAN.md")),
        lambda thread: thread.path.write_bytes(thread.path.read_bytes() + b'{"type":"compacted","payl\n'),
        lambda thread: thread.append("compacted", {"message": "x" * 3_000_000}),
        lambda thread: thread.path.write_bytes(b"".join(thread.path.read_bytes().splitlines(True)[:2])),
    ],
    ids=["compacted", "rolled-back", "newer-version", "baseless-delta", "torn-record", "long-record", "truncated"],
)
def test_a_loss_is_noticed_although_our_state_is_intact(thread, loss):
    assert (thread.sent(), thread.sent()) == (["full"], [])
    loss(thread)
    assert (thread.sent(), thread.sent()) == (["full"], [])


@pytest.mark.parametrize("base_is_there", [True, False])
def test_a_forks_base_counts_only_where_it_can_be_read(desk, thread, base_is_there):
    thread.hook()
    fork = desk.thread()
    reference = {"thread_id": thread.id, "end_byte_offset": thread.path.stat().st_size}
    meta = json.dumps({"type": "session_meta", "payload": {"id": fork.id, "history_base": reference}})
    fork.path.write_text(meta + "\n" + fork.path.read_text().partition("\n")[2])
    thread.compact() if base_is_there else thread.path.rename(f"{thread.path}.zst")
    assert fork.sent() == ([] if base_is_there else ["full"])


@pytest.mark.parametrize("replace", [lambda path: None, Path.mkdir, os.mkfifo], ids=["gone", "folder", "pipe"])
def test_an_unreadable_transcript_gets_the_goal_and_one_warning(thread, replace):
    thread.path.unlink()
    replace(thread.path)
    sent = [thread.sent(event, land=False) for event in ("UserPromptSubmit", "PostToolUse", "UserPromptSubmit")]
    assert (sent, len(thread.warnings)) == ([["full", "unconfirmed"], [], []], 1)


def test_a_capture_altered_in_the_transcript_is_sent_again(lab):
    lab.init()
    with lab.driver() as codex:
        thread = codex.new_thread()
        codex.turn(thread)
        codex.turn(thread)
    path = lab.transcript(thread)
    path.write_bytes(path.read_bytes().replace(b"STOP before", b"WORK before"))
    with lab.driver() as codex:
        codex.call("thread/resume", object, threadId=thread)
        codex.turn(thread)
    assert oracle.holds(lab.last) == {"PLAN.md": PLAN}
    assert lab.ok("log")["deliveries"][-1]["reason"] == "unverified"


def test_a_transcript_that_codex_cannot_write_is_not_believed(lab):
    lab.init()
    limited = (
        "import os, resource, signal, sys; signal.signal(signal.SIGXFSZ, signal.SIG_IGN);"
        "os.execv(sys.argv[1], sys.argv[1:])"
    )
    with Driver(Stdio([sys.executable, "-c", limited, lab.codex, "app-server"], str(lab.project), lab.env)) as codex:
        thread = codex.new_thread()
        codex.turn(thread)
        size = lab.transcript(thread).stat().st_size
        subprocess.run(["prlimit", f"--pid={codex.link.process.pid}", f"--fsize={size}"], check=True)
        lab.model.script.extend([shell("true", tokens=COMPACTS), shell("true"), shell("true")])
        codex.turn(thread)
        assert b'"compacted"' not in lab.transcript(thread).read_bytes()
    for request in lab.model.work[2:]:
        lab.assert_holds("full", "notice", request=request)
    assert len(lab.model.work) == 5

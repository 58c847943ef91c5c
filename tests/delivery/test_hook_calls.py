"""Single hook calls on made-up transcripts, for faults that the real Codex cannot be made to show at will."""

import json
import os
import shutil
import sys
import time
from pathlib import Path

import loopx_samples
import pytest
from support import PLAN

from loopx_context import capture
from loopx_context.codex.hooks import definitions
from loopx_context.store import journal, prune


@pytest.fixture
def thread(desk):
    desk.register()
    return desk.thread()


@pytest.mark.parametrize("source", ["startup", "resume", "clear", "fork", "compact", "unheard-of"])
def test_every_start_source_ends_with_the_goal(thread, source):
    thread.hook("SessionStart", source=source, turn_id=None)
    assert thread.holds == {"PLAN.md": PLAN}


@pytest.mark.parametrize("stdin", [b"", b"[]", b"\xff", b'{"hook_event_name": "Stop"}', b'{"hook_event_name": 5}'])
def test_nonsense_on_stdin_never_fails_a_turn(desk, thread, stdin):
    result = desk.program(*definitions.hook_argv(desk.state), stdin=stdin)
    assert (result.returncode, result.stdout) == (0, b"")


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


@pytest.mark.parametrize("base_is_there", [True, False])
def test_a_forks_base_counts_only_where_it_can_be_read(desk, thread, base_is_there):
    thread.hook()
    fork = desk.thread()
    reference = {"thread_id": thread.id, "end_byte_offset": thread.path.stat().st_size}
    meta = json.dumps({"type": "session_meta", "payload": {"id": fork.id, "history_base": reference}})
    fork.path.write_text(meta + "\n" + fork.path.read_text().partition("\n")[2])
    thread.compact() if base_is_there else thread.path.rename(f"{thread.path}.zst")
    assert fork.sent() == ([] if base_is_there else ["full"])


def test_a_text_that_keeps_being_altered_is_not_sent_for_ever(desk, thread):
    for _ in range(2):
        thread.add_message(thread.hook(land=False).replace("STOP", "GO"))
    assert (thread.sent(), thread.sent()) == (["cut"], [])
    desk.edit()
    assert thread.sent() == ["full", "ok"]


def test_a_text_that_never_shows_in_the_transcript_is_not_sent_at_every_tool_call(thread):
    sent = []
    for _ in range(5):
        sent += thread.sent("PostToolUse", land=False)
        thread.append("response_item", {"type": "function_call_output"})
        thread.append("response_item", {"type": "function_call"})
    assert (sent, thread.sent()) == (["full"] * 3, ["full"])


def test_an_edit_between_parallel_hooks_gives_no_delta_without_its_base(desk, thread):
    thread.hook()
    desk.edit()
    assert thread.sent("PostToolUse", land=False) == ["delta"]
    assert thread.sent("PostToolUse") == []
    desk.edit()
    assert thread.sent("PostToolUse") == ["full"]


@pytest.mark.parametrize("replace", [lambda path: None, Path.mkdir, os.mkfifo], ids=["gone", "folder", "pipe"])
def test_an_unreadable_transcript_gets_the_goal_and_one_warning(thread, replace):
    thread.path.unlink()
    replace(thread.path)
    sent = [thread.sent(event, land=False) for event in ("UserPromptSubmit", "PostToolUse", "UserPromptSubmit")]
    assert (sent, len(thread.warnings)) == ([["full", "unconfirmed"], [], []], 1)


def test_a_damaged_or_deleted_cache_changes_nothing(desk, thread):
    thread.hook()
    thread.hook()
    for path in Path(desk.state.path("cache")).iterdir():
        path.write_bytes(path.read_bytes().replace(b"STOP", b"GOGO")[:-1])
    assert thread.sent() == []
    shutil.rmtree(desk.state.path("cache"))
    desk.edit()
    assert (thread.sent(), thread.holds) == (["delta"], {"PLAN.md": desk.plan})


# File modes do not stop root, so the writes fail where our code asks the system for them.
UNWRITABLE = {
    "read-only": (
        "def guard(event, args):\n"
        "    writes = event == 'open' and args[2] & 3 or event in ('os.mkdir', 'os.rename', 'os.remove', 'os.utime')\n"
        "    if writes or event == 'open' and args[2] & 64: raise OSError(30, 'Read-only file system')\n"
        "sys.addaudithook(guard)"
    ),
    "full-disk": "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))",
}


@pytest.mark.parametrize("fault", UNWRITABLE.values(), ids=UNWRITABLE)
def test_an_unwritable_state_directory_does_not_stop_delivery(desk, thread, monkeypatch, fault):
    ephemeral = {"transcript_path": None, "land": False}
    assert thread.sent(**ephemeral) == ["full"]
    argv = [
        sys.executable,
        "-B",
        "-c",
        f"import sys\n{fault}\nfrom loopx_context.hook import main; main()",
        desk.state.home,
    ]
    monkeypatch.setattr(definitions, "hook_argv", lambda _: argv)
    assert [thread.sent(event, **ephemeral) for event in ("PostToolUse", "UserPromptSubmit")] == [[], ["full"]]
    assert (thread.sent(), thread.sent()) == (["full"], [])
    desk.edit()
    assert (thread.sent("PostToolUse"), thread.warnings) == (["delta"], [])
    read = [sys.executable, "-B", "-c", f"import sys\n{fault}\nfrom loopx_context.cli.main import main; main()"]
    revision = thread.messages[-1].split()[3][-16:]
    assert desk.program(*read, "read", "--all", "--capture", revision).stdout.decode() == desk.plan


def test_status_and_log_count_only_what_arrived(desk, thread):
    thread.hook(land=False)
    thread.hook()
    stale = desk.thread()
    stale.hook()
    desk.edit()
    thread.append("event_msg", {"type": "task_started", "turn_id": "next"})
    thread.hook()
    newest, older = desk.ok("status")["threads"]
    assert (newest["goals"][0]["holds"], older["goals"][0]["holds"]) == ("current", "stale")
    assert (newest["deliveries"], newest["bytes_sent"]) == (2, sum(len(m.encode()) for m in thread.messages))
    assert newest["bytes_saved"] == len(capture(desk.plan, name="PLAN.md").encode()) - len(thread.messages[1].encode())
    rows = desk.ok("log", "--thread", thread.id)["deliveries"]
    assert [(row["reason"], row["confirmed"]) for row in rows] == [("cold", False), ("cold", True), ("changed", True)]
    assert b"\x1b[32m    + - [ ] Late task" in desk.run("log", env={"FORCE_COLOR": "1", "TERM": "xterm"}).stdout
    assert b"\x1b[32m" not in desk.run("log", env={"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": "1"}).stdout
    thread.compact()
    assert "PLAN.md: none (compacted)" in desk.run("status").stdout.decode()


def test_pruning_keeps_its_bounds_and_the_last_good_text(desk, thread, monkeypatch):
    for number in range(5):
        desk.state.write(f"cache/filler-{number}", b"x" * 1000)
    for path in Path(desk.state.home).glob("[sl]*/*"):
        os.utime(path, (0, 0))
    monkeypatch.setattr(prune, "MAX_BYTES", 2500)
    prune.now_and_then(desk.state)
    assert (os.listdir(desk.state.path("snapshots")), len(os.listdir(desk.state.path("cache")))) == ([], 2)
    (desk.project / "PLAN.md").unlink()
    assert desk.ok("read", "--all")["text"] == PLAN
    for _ in range(400):
        journal.append(desk.state, journal.Entry(1, 0.0, problem="x" * 10_000))
    assert journal.MAX_BYTES < sum(path.stat().st_size for path in Path(desk.state.home).glob("journal*")) < 2 * (journal.MAX_BYTES + 11_000)


def test_removing_the_last_goal_is_announced_and_a_later_loss_is_not_missed(desk, thread):
    thread.hook()
    assert thread.sent(transcript_path=None, land=False) == ["full"]
    desk.ok("goal", "remove", "PLAN.md")
    assert (thread.sent(), thread.sent(), desk.thread().sent()) == (["withdrawn"], [], [])
    assert thread.warnings == ["loopx-context: PLAN.md is no longer delivered to this thread."]
    thread.hook("PostCompact", transcript_path=None)
    desk.register()
    assert thread.sent(transcript_path=None) == ["full"]


def test_a_missing_goal_gives_the_last_good_text_but_never_an_older_one(desk, thread):
    thread.hook()
    desk.edit()
    desk.thread().hook()
    newer = desk.plan
    desk.edit()
    ahead, newest = desk.thread(), desk.plan
    ahead.add_message(capture(newest, name="PLAN.md"))  # As if the state directory had been full.
    (desk.project / "PLAN.md").unlink()
    assert (thread.sent(), thread.holds) == (["delta", "unreadable"], {"PLAN.md": newer})
    assert ahead.sent() == ["unreadable"]
    assert desk.ok("status")["threads"][1]["goals"][0]["reason"] == "changed"


def test_a_thread_can_be_paused_by_the_start_of_its_id(desk, thread):
    thread.hook()
    assert desk.ok("goal", "pause", "--thread", "thr")["thread"] == thread.id
    desk.thread().hook()
    assert desk.error("goal", "resume", "--thread", "thr")["error"] == "usage"
    assert b"no thread zzz" in desk.run("goal", "pause", "--thread", "zzz").stderr

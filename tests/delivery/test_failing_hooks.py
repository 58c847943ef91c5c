"""A hook that fails, or whose output is lost, does no harm and is made up for."""

import json
import os
import shlex
import signal
from pathlib import Path

import oracle
import pytest
from support import LARGE, PLAN, editing, eventually, warnings

from loopx_context.codex.hooks import definitions
from loopx_context.codex.thread_files import MemoryFile
from loopx_context.demo.loopback import shell


@pytest.mark.parametrize("event", ["SessionStart", "PostToolUse"])
def test_a_hook_that_timed_out_after_printing_is_repaired_by_the_next(lab, event):
    lab.init()
    flag = shlex.quote(str(lab.root / "hung"))

    def hang_once(name, handler):
        if name == event:
            hang = f"[ -e {flag} ] || {{ touch {flag}; sleep 9; }}"
            handler.update(command=f"{handler['command']}; {hang}", timeout=2)

    lab.change_hooks(hang_once)
    with lab.driver() as codex:
        lab.model.script.extend([editing(lab, shell("true")), shell("true")])
        codex.turn(codex.new_thread())
    assert (lab.root / "hung").exists()
    assert oracle.holds(lab.model.work[0]) == {"PLAN.md": PLAN}
    lab.assert_holds("full", "delta")


def test_text_that_codex_cuts_is_not_believed_and_not_repeated(lab):
    lab.init(LARGE)
    lab.change_hooks(lambda _, handler: handler.pop("additionalContextLimit", None))
    with lab.driver() as codex:
        thread = codex.new_thread()
        lab.model.script.extend([shell("true"), shell("true")])
        events = codex.turn(thread) + codex.turn(thread)
    assert len(oracle.messages(lab.last)) == 2
    [(topic, text)] = oracle.notices(lab.model.work[0])
    assert topic == "cut"
    assert len(warnings(events)) == 1
    assert lab.ok("status")["threads"][0]["goals"][0]["holds"] == "none"
    assert lab.program("bash", "-c", text.partition("Read it with: ")[2] + " --all").stdout.decode() == LARGE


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


@pytest.mark.cold
def test_a_removed_package_never_blocks_a_prompt(lab):
    lab.init()
    lab.change_hooks(lambda _, handler: handler.update(command=handler["command"].replace("loopx_context.", "gone.")))
    with lab.driver() as codex:
        lab.model.script.append(shell("true"))
        events = codex.turn(codex.new_thread())
    runs = [event.params["run"] for event in events if event.method == "hook/completed"]
    assert [run["eventName"] for run in runs if run["status"] != "completed"] == ["sessionStart"]
    assert len(lab.model.work) == 2


@pytest.mark.cold
def test_a_project_cannot_choose_the_code_that_a_hook_runs(lab, codex):
    for name in ("loopx_context/__init__.py", "blake3.py"):
        lab.write(f"open({json.dumps(str(lab.root / 'ran'))}, 'w')", name)
    codex.turn(codex.new_thread())
    lab.assert_holds("full")
    assert not (lab.root / "ran").exists()


@pytest.mark.parametrize("stdin", [b"", b"[]", b"\xff", b'{"hook_event_name": "Stop"}', b'{"hook_event_name": 5}'])
@pytest.mark.cold
def test_nonsense_on_stdin_never_fails_a_turn(desk, thread, stdin):
    result = desk.program(*definitions.hook_argv(desk.state), stdin=stdin)
    assert (result.returncode, result.stdout) == (0, b"")


@pytest.mark.cold
def test_a_hook_that_is_killed_runs_again_before_the_same_request(lab, codex):
    codex.turn(thread := codex.new_thread())
    lab.edit()
    with MemoryFile(lab.state, str(lab.transcript(thread))).lock() as lock:
        lock.wait()  # The hook waits for this, so it can be killed in the middle of its work.
        codex.call("turn/start", object, threadId=thread, input=[{"type": "text", "text": "Go on."}])
        [kept] = eventually(lambda: [path for path in Path(lab.state.home).glob("cache/input-*") if path.read_bytes()])
        its_shell = kept.name.removeprefix("input-")
        [hook] = [pid for pid in lab.servers() if parent_of(pid) == its_shell]
        os.kill(int(hook), signal.SIGKILL)
    codex.until_turn_ends(thread)
    lab.assert_holds("full", "delta")
    assert not kept.exists()


def parent_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1]

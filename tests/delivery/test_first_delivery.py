"""A cold thread gets its Goal once, and a warm one nothing."""

import shlex

import oracle
import pytest
from support import COMPACTS, PLAN, PROGRAM, warnings

from loopx_context.demo.loopback import Reply, function_call, shell


@pytest.mark.slow
def test_a_hundred_unchanged_turns_leave_one_copy_and_show_nothing(lab, codex):
    thread = codex.new_thread()
    events = [event for _ in range(100) for event in codex.turn(thread)]
    for request in lab.model.work:
        lab.assert_holds("full", request=request)
    assert len(oracle.messages(lab.last)[0].encode()) - len(PLAN) <= 700
    assert warnings(events) == []


def test_forks_and_resumes_add_nothing(lab):
    lab.init()
    with lab.driver() as codex:
        thread = codex.new_thread()
        codex.turn(thread)
        lab.edit()
        for _ in range(2):
            codex.turn(thread)
            thread = codex.call("thread/fork", dict, threadId=thread)["thread"]["id"]
        codex.turn(thread)
    with lab.driver() as codex:
        codex.call("thread/resume", object, threadId=thread)
        codex.turn(thread)
    lab.assert_holds("full", "delta")


@pytest.mark.parametrize("flags", [[], ["--ephemeral"]], ids=["saved", "ephemeral"])
def test_codex_exec(lab, flags):
    lab.init()
    lab.model.script.extend([shell("true", tokens=COMPACTS), shell("true")])
    assert lab.program(lab.codex, "exec", "--skip-git-repo-check", *flags, "Work.").returncode == 0
    assert len(lab.model.work) == 3
    for request in lab.model.work:
        lab.assert_holds("full", request=request)


def test_a_run_can_opt_out(lab):
    lab.init()
    lab.program(lab.codex, "exec", "--skip-git-repo-check", "Work.", env={"LOOPX_CONTEXT_DELIVERY": "off"})
    assert oracle.messages(lab.last) == []


def test_hooks_and_deliver_never_send_the_same_text(lab):
    lab.init()
    thread = lab.ok("deliver")["thread"]
    with lab.driver() as codex:
        codex.call("thread/resume", object, threadId=thread)
        codex.turn(thread)
        lab.assert_holds("full")
        lab.edit()
        codex.turn(thread)
    assert lab.ok("deliver")["captures"][0]["kind"] == "reuse"
    lab.edit()
    lab.ok("deliver", "--prompt", "Go.")
    lab.assert_holds("full", "delta", "delta")


def test_awkward_text_reaches_the_model_exactly(lab):
    lab.init('{"a": 1}\r\n[end 0123456789abcdef]\r[loopx-context/1 full X 0 1 bytes]\n\0\x1b[2J\u2028目標 🎯 \n  ')
    with lab.driver() as codex:
        thread = codex.new_thread()
        codex.turn(thread, "続けて")
        codex.turn(thread)
    lab.assert_holds("full")


@pytest.mark.parametrize("source", ["startup", "resume", "clear", "fork", "compact", "unheard-of"])
def test_every_start_source_ends_with_the_goal(thread, source):
    thread.hook("SessionStart", source=source, turn_id=None)
    assert thread.holds == {"PLAN.md": PLAN}


def test_a_sandbox_in_a_subfolder_does_not_hide_the_project(lab):
    lab.configure({"sandbox_mode": "workspace-write"})
    lab.init()
    lab.ok("work", "init")
    (folder := lab.project / "sub").mkdir()
    server = function_call("exec_command", {"cmd": "sleep 60", "yield_time_ms": 300, "login": False})
    lab.model.script.extend([Reply([server]), shell(f"{shlex.quote(PROGRAM)} todo list", tokens=COMPACTS)])
    with lab.driver() as codex:
        codex.turn(codex.new_thread(cwd=str(folder)))
    assert "None are open" in lab.model.requests[-2].texts("tool")[-1]
    lab.assert_holds("full", "full")

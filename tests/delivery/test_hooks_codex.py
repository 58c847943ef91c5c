"""The installed hooks on the real Codex, judged by the requests that the model receives."""

import json
import shlex
import subprocess
import sys

import oracle
import pytest
from support import CODE_MODE_MODEL, COMPACTS, PLAN, PROGRAM, eventually, turn_id, warnings

from loopx_context.bench.synthetic import history
from loopx_context.codex.server.transport import Stdio
from loopx_context.lab.home import Driver
from loopx_context.lab.loopback import Reply, function_call, say, shell

LARGE = history(seed=3, size=120_000, steps=0)[0].decode()


def cell(source, call_id):
    return Reply([{"type": "custom_tool_call", "name": "exec", "input": source, "call_id": call_id}])


def editing(lab, reply):
    def respond(_):
        lab.edit()
        return reply

    return respond


def test_a_hundred_unchanged_turns_leave_one_copy_and_show_nothing(lab, codex):
    thread = codex.new_thread()
    events = [event for _ in range(100) for event in codex.turn(thread)]
    for request in lab.model.work:
        lab.assert_holds("full", request=request)
    assert len(oracle.messages(lab.last)[0].encode()) - len(PLAN) <= 700
    assert warnings(events) == []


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


def test_an_edit_arrives_at_the_next_prompt_in_under_500_bytes(lab, codex):
    thread = codex.new_thread()
    codex.turn(thread)
    lab.write(PLAN.replace("[ ]", "[x]", 1))
    codex.turn(thread)
    lab.assert_holds("full", "delta")
    assert len(oracle.messages(lab.last)[1].encode()) < 500


@pytest.mark.parametrize(
    "commands", [["true"], ["true"] * 5, ["sleep 6", "true", "sleep 1"]], ids=["one", "parallel", "slow"]
)
def test_an_edit_reaches_a_running_turn_once(lab, codex, commands):
    lab.model.script.extend([editing(lab, shell(*commands)), editing(lab, shell(*commands[1:], "true"))])
    codex.turn(codex.new_thread())
    assert oracle.kinds(lab.model.work[1]) == ["full", "delta"]
    lab.assert_holds("full", "delta", "delta")


def test_an_edit_reaches_code_mode_once(lab, codex):
    source = 'await Promise.all([1, 2, 3].map(() => tools.exec_command({cmd: "true"}))); text("ran")'
    lab.model.script.append(editing(lab, cell(source, "cell_1")))
    codex.turn(codex.new_thread(model=CODE_MODE_MODEL))
    assert "ran" in lab.last.texts("tool")
    lab.assert_holds("full", "delta")


def test_an_edit_reaches_a_native_goal_run_once(lab, codex):
    thread = codex.new_thread()
    lab.model.script.extend([say(), editing(lab, shell("true")), shell("true")])
    codex.call("thread/goal/set", object, threadId=thread, objective="Follow the plan.", status="active")
    eventually(lambda: len(lab.model.work) >= 4)
    codex.call("thread/goal/set", object, threadId=thread, status="paused")
    assert oracle.holds(lab.model.work[0]) == {"PLAN.md": PLAN}
    lab.assert_holds("full", "delta", request=lab.model.work[2])
    lab.assert_holds("full", "delta", request=lab.model.work[3])


@pytest.mark.parametrize(("undone", "kinds"), [(0, ["full"]), (1, ["full", "full"])])
def test_a_revert_gets_back_what_it_undid(lab, codex, undone, kinds):
    thread = codex.new_thread()
    first = codex.turn(thread)
    lab.edit()
    turn = turn_id([first, codex.turn(thread)][undone])
    codex.call("thread/revert", object, threadId=thread, beforeTurnId=turn)
    codex.turn(thread)
    lab.assert_holds(*kinds)


def test_a_revert_that_undoes_no_delivery_costs_nothing(lab, codex):
    thread = codex.new_thread()
    codex.turn(thread)
    for _ in range(2):
        codex.turn(thread)
        codex.call("thread/revert", object, threadId=thread, beforeTurnId=turn_id(codex.turn(thread)))
    codex.turn(thread)
    lab.assert_holds("full")


@pytest.mark.parametrize("since", ["nothing", "another revert", "a fork"])
@pytest.mark.parametrize("undone", ["edit", "compaction"])
def test_a_revert_is_safe_even_if_codex_keeps_the_undone_turns(lab, codex, undone, since):
    thread, original = codex.new_thread(), lab.plan
    codex.turn(thread)
    target = turn_id(codex.turn(thread))
    if since == "another revert":
        codex.call("thread/revert", object, threadId=thread, beforeTurnId=turn_id(codex.turn(thread)))
    elif since == "a fork":
        thread = codex.call("thread/fork", dict, threadId=thread, excludeTurns=True)["thread"]["id"]
    if undone == "edit":
        lab.edit()
    codex.turn(thread)
    kept = oracle.messages(lab.last)
    if undone == "compaction":
        codex.compact(thread)
        kept = []
    codex.call("thread/revert", object, threadId=thread, beforeTurnId=target)
    lab.write(original)
    codex.turn(thread)
    assert oracle.holds(lab.last) == {"PLAN.md": original}
    # The race is too rare to wait for, so what we sent is also read after the history that it would have kept.
    sent_since = oracle.messages(lab.last)[1:]
    assert oracle.held(kept + sent_since) == {"PLAN.md": original}
    before = oracle.messages(lab.last)
    codex.turn(thread)
    assert oracle.messages(lab.last) == before


def test_a_revert_repeats_the_withdrawal_that_it_undid(lab, codex):
    lab.write("# Second\n", "SPEC.md")
    lab.ok("goal", "add", "SPEC.md")
    thread = codex.new_thread()
    codex.turn(thread)
    lab.ok("goal", "remove", "SPEC.md")
    codex.call("thread/revert", object, threadId=thread, beforeTurnId=turn_id(codex.turn(thread)))
    codex.turn(thread)
    codex.turn(thread)
    assert [topic for topic, _ in oracle.notices(lab.last)] == ["withdrawn"]


def test_a_revert_repeats_the_all_clear_that_it_undid(lab, codex):
    thread, original = codex.new_thread(), lab.plan
    codex.turn(thread)
    (lab.project / "PLAN.md").unlink()
    codex.turn(thread)
    lab.write(original)
    codex.call("thread/revert", object, threadId=thread, beforeTurnId=turn_id(codex.turn(thread)))
    codex.turn(thread)
    assert oracle.notices(lab.last)[-1][0] == "ok"


def spawn(inherit):
    return Reply(
        [function_call("spawn_agent", {"message": "Help.", "fork_context": inherit}, namespace="multi_agent_v1")]
    )


def requests_of_children(lab, parent):
    return [request for request in lab.model.work if request.thread != parent]


@pytest.mark.parametrize("inherit", [False, True])
def test_a_subagent_holds_one_copy(lab, codex, inherit):
    thread = codex.new_thread()
    lab.model.script.append(spawn(inherit))
    events = codex.turn(thread)
    lab.assert_holds("full", request=eventually(lambda: requests_of_children(lab, thread))[0])
    assert warnings(events) == []


def test_a_newer_subagent_holds_one_copy(lab, codex):
    thread = codex.new_thread(model=CODE_MODE_MODEL)
    arguments = {"task_name": "helper", "message": "Help."}
    lab.model.script.append(Reply([function_call("spawn_agent", arguments, namespace="collaboration")]))
    codex.turn(thread)
    lab.assert_holds("full", request=eventually(lambda: requests_of_children(lab, thread))[0])


def test_a_compacted_subagent_recovers_at_its_next_tool_call_and_leaves_the_parent_alone(lab, codex):
    thread = codex.new_thread()
    child = [shell("true", tokens=COMPACTS), shell("true")]
    lab.model.script.append(spawn(False))
    lab.model.default = lambda request: child.pop(0) if child and request.thread != thread else say()
    codex.turn(thread)
    eventually(lambda: len(requests_of_children(lab, thread)) == 3)
    lab.assert_holds("full", request=requests_of_children(lab, thread)[2])
    codex.turn(thread)
    lab.assert_holds("full", request=[request for request in lab.model.work if request.thread == thread][-1])


def test_a_goal_can_be_kept_from_subagents(lab, codex):
    lab.ok("goal", "add", "PLAN.md", "--no-subagents")
    thread = codex.new_thread()
    lab.model.script.append(spawn(False))
    codex.turn(thread)
    assert oracle.messages(eventually(lambda: requests_of_children(lab, thread))[0]) == []
    lab.assert_holds("full", request=lab.model.work[0])


def test_codexs_own_review_gets_the_goal(lab, codex):
    thread = codex.new_thread()
    codex.turn(thread)
    codex.compact(thread)
    codex.review(thread)
    assert len(lab.model.work) == 2
    lab.assert_holds("full")
    assert warnings(codex.turn(thread)) == []
    lab.assert_holds("full")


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


def test_an_ephemeral_thread_gets_a_full_text_for_each_change_and_compaction(lab, codex):
    thread = codex.new_thread(ephemeral=True)
    codex.turn(thread)
    codex.turn(thread)
    lab.assert_holds("full")
    lab.model.script.append(editing(lab, shell("true", "true", "true")))
    codex.turn(thread)
    lab.assert_holds("full", "full")
    codex.compact(thread)
    codex.compact(thread)
    assert warnings(codex.turn(thread)) == []
    lab.assert_holds("full")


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


def test_a_goal_too_large_for_the_model_becomes_a_notice(lab):
    lab.configure({"model_context_window": 32_000})
    lab.init(LARGE)
    with lab.driver() as codex:
        for thread in (codex.new_thread(), codex.new_thread(ephemeral=True)):
            lab.model.script.append(shell("true"))
            assert len(warnings(codex.turn(thread) + codex.turn(thread))) == 1
            assert oracle.kinds(lab.last) == ["notice"]
            assert " read " in oracle.notices(lab.last)[0][1]
    assert lab.model.requests == lab.model.work


@pytest.mark.parametrize("ephemeral", [False, True])
@pytest.mark.parametrize(("turns", "tools"), [(1, 12), (12, 0)], ids=["one-turn", "many-turns"])
def test_a_goal_over_the_compaction_limit_does_not_compact_for_ever(lab, ephemeral, turns, tools):
    lab.configure({"model_auto_compact_token_limit": 25_000})
    lab.init(LARGE)
    lab.model.script.extend([lambda request: shell("true", tokens=request.size // 4)] * tools)
    lab.model.default = lambda request: say(tokens=request.size // 4)
    with lab.driver() as codex:
        thread = codex.new_thread(ephemeral=ephemeral)
        for _ in range(turns):
            codex.turn(thread)
        assert 0 < len(lab.model.requests) - len(lab.model.work) <= 5
        assert [topic for topic, _ in oracle.notices(lab.last)] == ["too-large"]
        codex.compact(thread)  # The user's way to try again.
        codex.turn(thread)
    lab.assert_holds("full")


@pytest.mark.parametrize("provider", ["loopback", "OpenAI"], ids=["local", "remote"])
def test_bursts_of_tool_output_are_not_blamed_on_the_goal(lab, provider):
    lab.configure({"model_auto_compact_token_limit": 60_000, "model_providers.loopback.name": provider})
    lab.init(PLAN * 2)
    reply_to = lab.model.reply_to
    lab.model.reply_to = lambda request: Reply(reply_to(request).items, tokens=request.size // 4)
    lab.model.script.extend([shell(*["seq 4000"] * 20) for _ in range(5)])
    with lab.driver() as codex:
        assert warnings(codex.turn(codex.new_thread())) == []
    assert sum(request.is_compaction for request in lab.model.requests) == 5
    lab.assert_holds("full")


@pytest.mark.parametrize("ephemeral", [False, True])
def test_manual_compactions_are_no_loop(lab, ephemeral):
    lab.init(LARGE)
    lab.model.default = lambda request: say(tokens=request.size // 4)
    with lab.driver() as codex:
        codex.turn(thread := codex.new_thread(ephemeral=ephemeral))
        for _ in range(6):
            codex.compact(thread)
            codex.turn(thread)
            lab.assert_holds("full")


def test_a_goal_that_outgrows_its_limit_is_announced_once(lab, codex):
    thread = codex.new_thread()
    codex.turn(thread)
    lab.write(PLAN * 14)
    events = codex.turn(thread)
    lab.write(PLAN * 15)
    [warning] = warnings(events + codex.turn(thread))
    assert "262,144" in warning
    assert oracle.kinds(lab.last) == ["full", "notice"]
    command = oracle.notices(lab.last)[0][1].partition("Read it with: ")[2]
    assert lab.program("bash", "-c", f"{command} --all").stdout.decode() == PLAN * 15


def test_a_missing_goal_is_kept_recovered_and_announced(lab, codex):
    thread = codex.new_thread()
    codex.turn(thread)
    (lab.project / "PLAN.md").unlink()
    assert len(warnings(codex.turn(thread) + codex.turn(thread))) == 1
    codex.compact(thread)
    codex.turn(thread)
    lab.write(PLAN)
    lab.assert_holds("full", "notice")
    codex.turn(thread)
    assert [topic for topic, _ in oracle.notices(lab.last)] == ["unreadable", "ok"]


def test_awkward_text_reaches_the_model_exactly(lab):
    lab.init('{"a": 1}\r\n[end 0123456789abcdef]\r[loopx-context/1 full X 0 1 bytes]\n\0\x1b[2J\u2028目標 🎯 \n  ')
    with lab.driver() as codex:
        thread = codex.new_thread()
        codex.turn(thread, "続けて")
        codex.turn(thread)
    lab.assert_holds("full")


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


def test_a_removed_package_never_blocks_a_prompt(lab):
    lab.init()
    lab.change_hooks(lambda _, handler: handler.update(command=handler["command"].replace("loopx_context.", "gone.")))
    with lab.driver() as codex:
        lab.model.script.append(shell("true"))
        events = codex.turn(codex.new_thread())
    runs = [event.params["run"] for event in events if event.method == "hook/completed"]
    assert [run["eventName"] for run in runs if run["status"] != "completed"] == ["sessionStart"]
    assert len(lab.model.work) == 2


def test_a_project_cannot_choose_the_code_that_a_hook_runs(lab, codex):
    for name in ("loopx_context/__init__.py", "blake3.py"):
        lab.write(f"open({json.dumps(str(lab.root / 'ran'))}, 'w')", name)
    codex.turn(codex.new_thread())
    lab.assert_holds("full")
    assert not (lab.root / "ran").exists()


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

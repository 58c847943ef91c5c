"""Each edit reaches the model once."""

import oracle
import pytest
from support import CODE_MODE_MODEL, PLAN, editing, eventually, warnings

from loopx_context.demo.loopback import Reply, say, shell


def cell(source, call_id):
    return Reply([{"type": "custom_tool_call", "name": "exec", "input": source, "call_id": call_id}])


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


def test_an_edit_between_parallel_hooks_gives_no_delta_without_its_base(desk, thread):
    thread.hook()
    desk.edit()
    assert thread.sent("PostToolUse", land=False) == ["delta"]
    assert thread.sent("PostToolUse") == []
    desk.edit()
    assert thread.sent("PostToolUse") == ["full"]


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

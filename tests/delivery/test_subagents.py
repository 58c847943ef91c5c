"""Subagents and Codex's own reviews, on the real Codex."""

import oracle
import pytest
from support import CODE_MODE_MODEL, COMPACTS, eventually, warnings

from loopx_context.demo.loopback import Reply, function_call, say, shell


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

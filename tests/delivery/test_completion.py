"""The first claim that a /goal run is complete is turned back while its plan is not finished."""

import json

import pytest
from planning import cell
from support import CODE_MODE_MODEL

from loopx_context.codex.hooks import definitions
from loopx_context.demo.loopback import Reply, function_call, shell

RULE = "It must stay under 256 MiB."
PLAN = f"# Plan\n\n## Acceptance\n\n{RULE}\n\n## Tasks\n\n- [x] Parse.\n- [ ] Export.\n"


def completing(request):
    """The model's call. Newer releases of Codex have the tool in a namespace."""
    if request.body["model"] == CODE_MODE_MODEL:
        return cell('await (tools.update_goal ?? tools.goals__update_goal)({status: "complete"})')
    namespace = {"namespace": "goals"} if any(tool.get("name") == "goals" for tool in request.body["tools"]) else {}
    return Reply([function_call("update_goal", {"status": "complete"}, **namespace)])


@pytest.mark.parametrize("model", ["scripted", CODE_MODE_MODEL])
def test_codex_completes_a_goal_only_at_the_second_call(lab, model):
    lab.init(PLAN)
    with lab.driver() as codex:
        thread = codex.new_thread(model=model)
        codex.turn(thread)
        lab.model.script.extend([shell("true"), shell("true"), completing, completing])
        codex.call("thread/goal/set", object, threadId=thread, objective="Finish PLAN.md.")
        codex.until_turn_ends(thread)
        assert codex.call("thread/goal/get", dict, threadId=thread)["goal"]["status"] == "complete"
    [denial] = [text for text in lab.last.texts("tool") if "not marked complete" in text]
    assert "Export." in denial
    assert "do not start them" in denial


def denial(thread, status="complete"):
    stdin = thread.stdin("PreToolUse", tool_name="update_goal", tool_input={"status": status})
    reply = json.loads(thread.desk.program(*definitions.hook_argv(thread.desk.state), stdin=stdin).stdout or "{}")
    return reply.get("hookSpecificOutput", {}).get("permissionDecisionReason")


def with_objective(desk, plan, objective):
    desk.register(plan)
    thread = desk.thread()
    thread.append("event_msg", {"type": "thread_goal_updated", "goal": {"objective": objective}})
    for _ in range(3):  # Until the gate has a receipt.
        thread.hook()
    return thread


@pytest.mark.parametrize(
    ("mark", "objective", "status", "named"),
    [
        ("[ ]", "Finish PLAN.md", "complete", "Open task in PLAN.md"),
        ("[!]", "Finish PLAN.md", "complete", "Blocked task in PLAN.md"),
        ("[x]", "Finish PLAN.md", "complete", None),
        ("[ ]", "Fix the typo", "complete", None),
        ("[ ]", "Finish PLAN.md", "blocked", None),
    ],
)
def test_what_is_turned_back(desk, mark, objective, status, named):
    thread = with_objective(desk, PLAN.replace("[ ]", mark), objective)
    first = denial(thread, status)
    assert named in first if named else first is None
    assert denial(thread, status) is None


def test_an_unapproved_change_is_named(desk):
    thread = with_objective(desk, PLAN.replace("[ ]", "[x]"), "Finish PLAN.md")
    thread.patch(RULE, "It must stay under 2 GiB.")
    thread.hook("PostToolUse")
    assert "Unapproved change to PLAN.md" in denial(thread)
    assert denial(thread) is None

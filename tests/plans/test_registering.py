"""Adding, removing and pausing Goals."""

import oracle
import pytest
from support import PLAN, tree, turn_id

TEXT = "# Plän\n\n- 目標 🎯\n- STOP.\n"


def test_an_unregistered_project_gets_nothing_and_leaves_nothing(desk):
    desk.write(PLAN)
    assert desk.thread().hook() == ""
    assert tree(desk.home) == {}


def test_several_goals_are_delivered_changed_and_withdrawn_apart(desk):
    desk.register()
    desk.register(TEXT, "docs/my spéc.md")
    thread = desk.thread()
    assert thread.sent() == ["full", "full"]
    desk.edit()
    assert thread.sent() == ["delta"]
    assert thread.holds == {"PLAN.md": desk.plan, "docs/my spéc.md": TEXT}
    assert desk.error("decode", str(thread.path))["error"] == "unknown_goal"
    assert desk.run("decode", "--goal", "docs/my spéc.md", stdin=thread.path.read_bytes()).stdout.decode() == TEXT
    desk.ok("goal", "remove", desk.ok("goal", "list")["goals"][1]["id"])
    assert (thread.sent(), thread.sent()) == (["withdrawn"], [])
    desk.ok("goal", "remove", "PLAN.md")
    assert desk.thread().hook() == ""


def test_removing_the_last_goal_is_announced_and_a_later_loss_is_not_missed(desk, thread):
    thread.hook()
    assert thread.sent(transcript_path=None, land=False) == ["full"]
    desk.ok("goal", "remove", "PLAN.md")
    assert (thread.sent(), thread.sent(), desk.thread().sent()) == (["withdrawn"], [], [])
    assert thread.warnings == ["loopx-context: PLAN.md is no longer delivered to this thread."]
    thread.hook("PostCompact", transcript_path=None)
    desk.register()
    assert thread.sent(transcript_path=None) == ["full"]


def test_pausing_a_project_or_a_thread(desk):
    desk.register()
    one, other = desk.thread(), desk.thread()
    desk.ok("goal", "pause")
    assert one.hook() == ""
    assert desk.error("deliver")["error"] == "paused"
    desk.ok("goal", "resume")
    desk.ok("goal", "pause", "--thread", one.id)
    assert (one.sent(), other.sent()) == ([], ["full"])
    desk.ok("goal", "resume", "--thread", one.id)
    assert one.sent() == ["full"]


def test_a_thread_can_be_paused_by_the_start_of_its_id(desk, thread):
    thread.hook()
    assert desk.ok("goal", "pause", "--thread", "thr")["thread"] == thread.id
    desk.thread().hook()
    assert desk.error("goal", "resume", "--thread", "thr")["error"] == "usage"
    assert b"no known thread's id starts with zzz" in desk.run("goal", "pause", "--thread", "zzz").stderr


def test_the_size_limit_can_be_raised(desk):
    desk.register("x" * 262_144)
    desk.write("x" * 262_145)
    assert desk.error("goal", "add", "PLAN.md")["error"] == "too_large"
    desk.ok("goal", "add", "PLAN.md", "--max-bytes", "300000")
    assert desk.ok("goal", "add", "PLAN.md")["max_bytes"] == 300_000
    assert desk.thread().sent() == ["full"]


def test_init_offers_likely_plans(desk):
    assert desk.error("goal", "add")["error"] == "no_goal"
    for name in ("README.md", "TODO.md", "task_plan.md", "docs/SPEC.md", "PLAN.md", "explanation.md"):
        desk.write("x", name)
    assert desk.error("goal", "add")["candidates"] == ["PLAN.md", "task_plan.md", "TODO.md", "docs/SPEC.md"]


def test_a_name_is_shown_as_text(desk):
    desk.register("x", "[red]a\x1b[2J\nb.md")
    assert b"[red]a\\x1b[2J\\nb.md" in desk.run("goal", "list").stdout
    thread = desk.thread()
    thread.hook()
    assert thread.holds == {"[red]a\x1b[2J\nb.md": "x"}


@pytest.mark.parametrize("way", ["fork", "deliver", "revert"])
def test_a_thread_that_no_hook_has_seen_hears_that_the_last_goal_is_gone(lab, codex, way):
    lab.register()
    if way == "deliver":
        thread = lab.ok("deliver")["thread"]
    else:
        codex.turn(thread := codex.new_thread())
    lab.ok("goal", "remove", "PLAN.md")
    if way == "fork":
        thread = codex.call("thread/fork", dict, threadId=thread)["thread"]["id"]
    elif way == "revert":
        codex.call("thread/revert", object, threadId=thread, beforeTurnId=turn_id(codex.turn(thread)))
    else:
        codex.call("thread/resume", object, threadId=thread)
    codex.turn(codex.new_thread())  # This leaves the receipt for strangers in this folder.
    codex.turn(thread)
    assert [topic for topic, _ in oracle.notices(lab.last)] == ["withdrawn"]


def test_a_subagent_hears_of_a_withdrawal(desk, thread):
    desk.register("Inherited.\n", "OWN.md", "--no-subagents")
    thread.hook()
    assert thread.sent("PostToolUse", agent_id="child") == []
    desk.ok("goal", "remove", "PLAN.md")
    assert thread.sent("PostToolUse", agent_id="child") == ["withdrawn"]

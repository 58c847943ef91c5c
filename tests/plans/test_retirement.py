"""Plans end: they are finished, archived, renamed, or left behind on another branch."""

import shutil

import oracle
import pytest
from planning import (
    AUTH,
    BILLING,
    PATTERN,
    SEARCH,
    follow,
    plan,
)
from support import PLAN


def test_an_archived_plan_is_retired_once_and_never_comes_back(desk):
    follow(desk, AUTH)
    thread = desk.thread()
    assert thread.prompt() == {AUTH}
    thread.warnings.clear()
    (desk.project / "docs/plans/archive").mkdir()
    (desk.project / AUTH).rename(desk.project / "docs/plans/archive/auth.md")
    assert (thread.sent(), thread.sent()) == (["withdrawn"], [])
    thread.compact()
    new = desk.thread()
    assert (thread.sent(), new.sent()) == ([], [])
    [warning] = thread.warnings + new.warnings
    assert f"{AUTH} was moved or deleted" in warning


def test_a_missing_goal_goes_only_to_the_threads_that_held_it(lab, codex):
    lab.register()
    holders = [codex.new_thread(), codex.new_thread(ephemeral=True)]
    for thread in holders:
        codex.turn(thread)
        codex.compact(thread)
    (lab.project / "PLAN.md").unlink()
    for thread in holders:
        codex.turn(thread)
        assert oracle.holds(lab.last) == {"PLAN.md": PLAN}
    for ephemeral in (False, True):
        codex.turn(codex.new_thread(ephemeral=ephemeral))
        assert oracle.kinds(lab.last) == ["notice"]


def test_a_plan_of_another_branch_is_gone_until_that_branch_is_back(desk):
    desk.git("init", "-b", "main")
    desk.git("commit", "--allow-empty", "-m", "Start")
    desk.git("switch", "-c", "feature")
    follow(desk, AUTH)
    desk.git("add", ".")
    desk.git("commit", "-m", "Plan")
    thread = desk.thread()
    assert thread.prompt() == {AUTH}
    desk.git("switch", "main")
    assert thread.prompt() == desk.thread().prompt() == set()
    desk.git("switch", "feature")
    assert (thread.sent(prompt="Go on."), thread.prompt()) == (["ok"], {AUTH})


def test_a_finished_plan_is_not_chosen_by_itself_but_can_be_named(desk):
    follow(desk, AUTH)
    thread = desk.thread()
    thread.prompt()
    desk.write(plan(AUTH, done=True) + "```\n- [ ] Only an example.\n```\n", AUTH)
    assert (thread.prompt(), desk.thread().hook(prompt="Hello."), desk.thread().prompt(f"See {AUTH}")) == (
        {AUTH},
        "",
        {AUTH},
    )
    desk.write(plan(BILLING), BILLING)
    assert desk.thread().prompt() == {BILLING}


@pytest.mark.parametrize("pattern", [PATTERN, "docs/*/"], ids=["file", "folder"])
def test_a_renamed_plan_of_a_rule_is_followed(desk, pattern):
    desk.write(plan(AUTH), AUTH)
    desk.ok("goal", "follow", pattern)
    thread = desk.thread()
    thread.prompt()
    new = SEARCH if pattern == PATTERN else "docs/later/auth.md"
    (desk.project / new).parent.mkdir(exist_ok=True)
    (desk.project / AUTH).rename(desk.project / new)
    if pattern != PATTERN:
        shutil.rmtree(desk.project / "docs/plans")
    assert thread.prompt() == {new}
    assert len(thread.warnings) == 2


def test_the_new_name_of_a_renamed_goal_is_suggested(desk, thread):
    thread.hook()
    (desk.project / "docs").mkdir()
    (desk.project / "PLAN.md").rename(desk.project / "docs/ROADMAP.md")
    assert "ROADMAP" not in thread.hook()
    assert "goal add docs/ROADMAP.md" in thread.warnings[0]


def test_a_plan_that_cannot_be_read_is_kept_for_its_own_thread_alone(desk):
    follow(desk, AUTH)
    thread = desk.thread()
    thread.prompt()
    desk.write(b"caf\xe9", AUTH)
    thread.compact()
    assert (thread.prompt(), desk.thread().prompt()) == ({AUTH}, set())


def test_a_removed_rule_withdraws_its_plans(desk):
    follow(desk, AUTH)
    thread = desk.thread()
    thread.prompt()
    assert desk.ok("goal", "remove", PATTERN) == {"removed": PATTERN}
    assert thread.prompt() == set()


def test_a_thread_whose_record_is_lost_keeps_the_plan_that_it_holds(desk):
    follow(desk, AUTH, BILLING)
    thread = desk.thread()
    thread.prompt(f"Do {BILLING}")
    shutil.rmtree(desk.state.path("plans"))
    assert (thread.sent(prompt="Go on."), thread.prompt()) == ([], {BILLING})

"""What a rule reaches, and which threads a Goal is for."""

import os
import shutil
import time

import oracle
import pytest
from histories import commit_history
from planning import (
    AUTH,
    BILLING,
    PATTERN,
    SEARCH,
    add_feature,
    follow,
    plan,
    pointer,
)

from loopx_context.plans.finding import MAX_CANDIDATES


@pytest.mark.parametrize("target", ["../../.env", "../../notes.md", "../../../outside.md", "archive/old.md"])
def test_a_link_whose_target_does_not_match_is_refused(desk, target):
    follow(desk, AUTH)
    desk.write("A secret.\n", f"docs/plans/{target}".replace("docs/plans/../../", ""))
    (desk.project / BILLING).symlink_to(target)
    thread = desk.thread()
    assert thread.prompt() == thread.prompt(f"Do {BILLING}") == {AUTH}
    assert f"{BILLING} is refused" in thread.warnings[0]
    (desk.project / AUTH).unlink()
    (desk.project / AUTH).symlink_to(target)
    thread.prompt()
    assert "A secret" not in "".join(thread.messages)
    assert [desk.error("read", "--goal", name)["error"] for name in (AUTH, BILLING)] == ["no_goal"] * 2


def test_a_link_to_another_plan_is_that_plan_under_a_second_name(desk):
    follow(desk, AUTH)
    (desk.project / "docs/plans/current.md").symlink_to("auth.md")
    assert (desk.thread().prompt(), desk.thread().prompt("Do current.md")) == ({AUTH}, {"docs/plans/current.md"})


def test_a_folder_plan_is_its_text_files_and_leads_through_no_link(desk):
    for name in ("spec.md", "api/tasks.md", "progress.md", "logo.png", ".env", "key.pem", "archive/old.md"):
        desk.write(plan(name), f"work/a/{name}")
    desk.write("A secret.\n", "private/spec.md")
    (desk.project / "work/b").symlink_to("../private")
    (desk.project / "work/a/more").symlink_to("../../private")
    os.mkfifo(desk.project / "work/a/pipe.md")
    desk.ok("goal", "follow", "work/*")
    assert desk.thread().prompt() == {"work/a/spec.md", "work/a/api/tasks.md"}


def test_a_pattern_is_taken_from_where_it_is_typed_and_must_stay_in_the_project(desk):
    desk.git("init")
    desk.write(plan(AUTH), AUTH)
    assert desk.ok("goal", "follow", "plans/*.md", cwd=desk.project / "docs")["id"] == PATTERN
    assert desk.error("goal", "follow", "../*.md")["error"] == "outside_project"
    assert desk.error("goal", "follow", "*/../../*.md")["error"] == "usage"
    assert "in quotes" in desk.error("goal", "follow", AUTH, BILLING)["fix"]
    assert "goal follow" in desk.error("goal", "add", "docs/plans")["fix"]


def test_past_the_limit_a_rule_is_refused_but_a_thread_keeps_its_plan(desk):
    follow(desk, AUTH)
    thread = desk.thread()
    thread.prompt()
    for number in range(MAX_CANDIDATES):
        (desk.project / f"docs/plans/{number}.md").touch()
    assert desk.error("goal", "follow", PATTERN)["error"] == "too_many_plans"
    assert (thread.prompt(), desk.thread().prompt("Do docs/plans/7.md")) == ({AUTH}, set())
    assert "the limit is 1,000" in thread.warnings[-1]


def test_the_list_has_progress_and_age_and_only_a_live_plan_is_the_default(desk):
    commit_history(desk.project, [(90, SEARCH), *[(50, "code.py")] * 20, (9, BILLING), (2, AUTH)])
    follow(desk)
    listed = (
        f"{AUTH} (1/2 done, 2 days ago), {BILLING} (1/2 done, 9 days ago), {SEARCH} (1/2 done, 90 days ago, dormant)"
    )
    assert listed in desk.thread().hook(prompt="Go on.")
    desk.git("checkout", "-b", "feature/billing")
    assert desk.thread().prompt() == {BILLING}
    desk.git("checkout", "main")
    desk.write(plan(BILLING, done=True), BILLING)
    assert desk.thread().prompt() == {AUTH}
    desk.write(plan(AUTH, done=True), AUTH)
    assert desk.thread().prompt() == set()
    assert desk.ok("status")["rules"][0]["plans"][-1] == {"plan": SEARCH, "finished": False, "dormant": True}


def test_a_later_prompt_gets_past_the_gate_with_a_plans_topic(desk):
    follow(desk, AUTH, "docs/plans/002-csv-export.md")
    thread = desk.thread()
    assert thread.prompt() == thread.prompt() == thread.prompt() == set()
    assert thread.prompt("Now the CSV export plan.") == {"docs/plans/002-csv-export.md"}


def test_the_index_stays_small_whatever_the_plans_are_called(desk):
    follow(desk, *(f"docs/plans/{number}-{'計画' * 15}.md" for number in range(200)))
    index = desk.thread().hook(prompt="Hello.")
    assert "計画" in index
    assert len(index.encode()) < 1000


def test_several_paths_are_added_together_or_not_at_all(desk):
    for name in ("spec.md", "tasks.md", "notes.md"):
        desk.write(plan(name), name)
    assert desk.error("goal", "add", "spec.md", "missing.md")["error"] == "missing"
    assert desk.ok("goal", "list")["goals"] == []
    assert len(desk.ok("goal", "add", "spec.md", "tasks.md", "notes.md")["goals"]) == 3
    message = desk.thread().hook()
    assert all(f"]\n{opening}" in message for opening in ("The spec ", "The task list ", "One of the documents "))


def test_a_scope_is_a_folder_and_what_lies_below_it(lab, codex):
    lab.git("init")
    for name in ("PLAN.md", "packages/api/PLAN.md", "packages/api/src/x", "packages/api-v2/x"):
        lab.write(plan(name), name)
    api = lab.project / "packages/api"
    lab.ok("goal", "add", "PLAN.md")
    lab.ok("goal", "add", "PLAN.md", "--scope", ".", cwd=api)
    both = {"PLAN.md", "packages/api/PLAN.md"}
    for folder, names in {".": {"PLAN.md"}, "packages/api/src": both, "packages/api-v2": {"PLAN.md"}}.items():
        codex.turn(codex.new_thread(cwd=str(lab.project / folder)))
        assert set(oracle.holds(lab.last)) == names
    config = (lab.codex_home / "config.toml").read_text()
    for command in ("deliver", "review"):
        lab.ok(command, "--prompt", "Go.", cwd=api)
        assert set(oracle.holds(lab.last)) == both
    assert (lab.codex_home / "config.toml").read_text() == config


def test_a_packages_own_layout_is_for_its_threads_unless_it_is_chosen_by_hand(desk):
    desk.git("init")
    name = desk.write(plan("a"), "app/.kiro/specs/a/tasks.md").relative_to(desk.project).as_posix()
    desk.ok("goal", "follow", "--layout", "kiro", cwd=desk.project / "app")
    outside = desk.thread()
    assert (desk.thread(desk.project / "app").prompt(), outside.prompt()) == ({name}, set())
    desk.ok("goal", "use", name, "--thread", outside.id)
    assert outside.prompt() == {name}


def test_goal_use_can_be_undone(desk):
    follow(desk, AUTH, BILLING, SEARCH)
    thread = desk.thread()
    thread.prompt(f"Do {AUTH}")
    for each in (BILLING, SEARCH):
        desk.ok("goal", "use", each, "--thread", thread.id)
    assert thread.prompt(f"Do {BILLING}") == {SEARCH}
    assert desk.ok("goal", "use", "--undo", "--thread", thread.id)["plan"] == AUTH
    assert (thread.prompt(), thread.prompt(f"Do {BILLING}")) == ({AUTH}, {AUTH, BILLING})
    assert desk.error("goal", "use", "--undo", "--thread", thread.id)["error"] == "usage"


def test_a_goal_for_when_it_is_named_goes_to_no_other_thread(desk, thread):
    desk.register(plan("audit"), "docs/AUDIT.md", "--when", "named")
    assert thread.prompt() == thread.prompt() == thread.prompt("An audit, please") == {"PLAN.md"}
    assert thread.prompt("Follow AUDIT.md.") == {"PLAN.md", "docs/AUDIT.md"}
    thread.compact()
    assert (thread.prompt(), desk.thread().prompt()) == ({"PLAN.md", "docs/AUDIT.md"}, {"PLAN.md"})
    assert "--when named" in desk.error("goal", "use", "PLAN.md", "--thread", thread.id)["fix"]


def test_a_file_in_the_place_of_a_plans_folder_is_not_read(desk):
    desk.write(plan("a"), "work/a/tasks.md")
    desk.ok("goal", "follow", "work/*/")
    thread = desk.thread()
    thread.prompt()
    shutil.rmtree(desk.project / "work/a")
    desk.write("A secret.\n", "work/a")
    assert thread.prompt() == set()


ODD_FILES = {
    "empty-tag": ("taskmaster", ".taskmaster/tasks/tasks.json", '{"": {"tasks": []}, "wip/": {}}'),
    "nul": ("gsd", ".planning/active-workstream", "a\0b"),
    "link-loop": ("speckit", ".specify/feature.json", '{"feature_directory": "ROOT/loop/specs/a"}'),
    "deep": ("speckit", "specs/a/contracts/" + "a/" * 300 + "x.md", "Deep."),
}


@pytest.mark.parametrize(("layout", "name", "text"), ODD_FILES.values(), ids=ODD_FILES)
def test_no_odd_file_of_a_rule_takes_a_goal_down(desk, thread, layout, name, text):
    desk.ok("goal", "follow", "--layout", layout)
    (desk.project / "loop").symlink_to("loop")
    desk.write(text.replace("ROOT", str(desk.project)), name)
    assert thread.prompt() == {"PLAN.md"}
    assert "could not be found" not in "".join(thread.warnings)


def test_a_packages_layout_comes_before_the_repositorys(desk):
    desk.git("init")
    add_feature(desk, "001-root")
    desk.write(pointer("001-root"), ".specify/feature.json")
    desk.write(plan("api"), name := "api/specs/007-api/tasks.md")
    desk.write(pointer("007-api"), "api/.specify/feature.json")
    for folder in (".", "api"):
        desk.ok("goal", "follow", "--layout", "speckit", "--scope", folder)
    assert desk.thread(desk.project / "api").prompt() == {name}


def test_the_advice_for_a_rules_file_changes_the_rule(desk):
    follow(desk, AUTH)
    desk.write(b"caf\xe9", AUTH)
    thread = desk.thread()
    thread.prompt()
    assert f"goal follow '{PATTERN}' --encoding" in thread.warnings[0]


def test_an_old_prompt_or_objective_takes_no_plan_again(desk):
    follow(desk, AUTH, BILLING)
    thread = desk.thread()
    objective = {"type": "thread_goal_updated", "goal": {"objective": f"Do {AUTH}"}}
    thread.append("event_msg", objective)
    assert thread.prompt() == {AUTH}
    thread.complete({"type": "UserMessage", "content": [{"text": "The rate-limit error is back."}]})
    time.sleep(0.1)
    desk.write(plan("limits"), "docs/plans/rate-limit.md")
    desk.write(plan(AUTH, done=True), AUTH)
    assert thread.prompt(f"Now {BILLING}") == {BILLING}
    thread.append("event_msg", objective)
    assert thread.prompt() == {BILLING}


def test_a_first_prompt_that_names_a_plan_to_write_takes_no_default(desk):
    follow(desk, AUTH)
    assert desk.thread().prompt(f"Write a plan in {SEARCH}.") == set()


def test_a_mention_keeps_an_unfinished_plan_and_ends_a_finished_one(desk):
    follow(desk, AUTH, BILLING, SEARCH)
    thread = desk.thread()
    assert thread.prompt(f"Do {AUTH}") == {AUTH}
    assert thread.prompt(f"Compare it with {BILLING}") == {AUTH, BILLING}
    desk.write(plan(AUTH, done=True), AUTH)
    assert thread.prompt() == {AUTH, BILLING}
    assert thread.prompt(f"Now {SEARCH}") == {BILLING, SEARCH}

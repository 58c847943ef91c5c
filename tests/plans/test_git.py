"""Worktrees, bare clones, submodules and moved checkouts."""

from pathlib import Path

import oracle
import pytest
from planning import (
    AUTH,
    PATTERN,
    add_feature,
    follow,
    patch,
    plan,
    pointer,
)
from support import COMPACTS, PLAN, warnings

from loopx_context.demo.loopback import Reply, function_call, say, shell


def commit(user, *paths):
    user.git("init")
    if paths:
        user.git("add", "--", *paths)
    user.git("commit", "--allow-empty", "-m", "Work")


def worktree(user, name="branch"):
    user.git("worktree", "add", f"../{name}")
    return user.root / name


@pytest.mark.parametrize("clone", ["repo.git", "repo/.bare", "repo/.git"])
def test_the_worktrees_of_a_bare_clone_are_one_project_and_those_of_another_clone_are_not(desk, clone):
    desk.write(PLAN)
    commit(desk, "PLAN.md")
    for bare, names in ((desk.root / clone, ["one", "two"]), (desk.root / "other.git", ["three"])):
        desk.git("clone", "--bare", ".", bare)
        for name in names:
            desk.git("-C", bare, "worktree", "add", desk.root / name)
    one, two, three = (desk.root / name for name in ("one", "two", "three"))
    desk.ok("goal", "add", "PLAN.md", cwd=one)
    desk.write("Untracked.\n", two / "NOTES.md")
    desk.ok("goal", "add", "PLAN.md", "--max-bytes", "30000", cwd=two)
    assert [desk.thread(folder).sent() for folder in (one, two, three)] == [["full"], ["full"], []]
    assert desk.ok("goal", "list", cwd=one)["goals"][0]["max_bytes"] == 30_000
    assert len(desk.ok("status", cwd=one)["threads"]) == 2
    desk.git("-C", desk.root / clone, "worktree", "remove", one)
    assert desk.thread(two).sent() == ["full"]


def test_a_worktree_gets_the_main_checkouts_untracked_plans_but_not_another_branchs(desk):
    commit(desk)
    branch = worktree(desk)
    desk.write(".specify/feature.json\nPLAN.md\n", ".gitignore")
    desk.register()
    desk.register("Tracked.\n", "SPEC.md")
    add_feature(desk, "001-tracked")
    commit(desk, "SPEC.md", "specs")
    names = add_feature(desk, "002-new")
    add_feature(desk, "003-other")
    desk.write(pointer("002-new"), ".specify/feature.json")
    desk.ok("goal", "follow", "--layout", "speckit")
    thread = desk.thread(branch)
    assert thread.prompt() == thread.prompt("And 001-tracked") == {"PLAN.md", *names}
    assert f"The file is {desk.project}/PLAN.md." in thread.messages[0]
    desk.edit()
    assert (thread.sent(prompt="Go on."), thread.holds["PLAN.md"]) == (["delta"], desk.plan)
    desk.write("Its own.\n", branch / "PLAN.md")
    thread.prompt()
    assert thread.holds["PLAN.md"] == "Its own.\n"


TICK = {
    "patch": lambda path: patch(f"*** Begin Patch\n*** Update File: {path}\n@@\n+- [ ] Added there.\n*** End Patch"),
    "workdir": lambda path: Reply(
        [
            function_call(
                "exec_command", {"cmd": f"sed -i '3s/ ]/x]/' {path.name}", "workdir": str(path.parent), "login": False}
            )
        ]
    ),
}


@pytest.mark.parametrize("way", TICK)
@pytest.mark.parametrize("command", [("add", AUTH), ("follow", PATTERN)], ids=["goal", "rule"])
@pytest.mark.slow
def test_the_copy_that_the_agent_edits_in_a_worktree_is_its_threads_from_then_on(lab, codex, command, way):
    lab.write(plan(AUTH), AUTH)
    commit(lab, AUTH)
    lab.ok("goal", *command)
    copy = worktree(lab) / AUTH
    thread, other = codex.new_thread(), codex.new_thread()
    for each in (other, thread, thread):
        codex.turn(each)
    lab.model.script.extend([TICK[way](copy), shell("true")])
    [line] = warnings(codex.turn(thread))
    assert str(lab.root / "branch") in line
    assert copy.read_text() != plan(AUTH)
    assert oracle.holds(lab.last) == {AUTH: copy.read_text()}
    lab.write(plan(AUTH) + "Only in main.\n", AUTH)
    lab.model.script.append(shell("true", tokens=COMPACTS))
    codex.turn(thread)
    assert oracle.holds(lab.last) == {AUTH: copy.read_text()}
    codex.turn(other)
    assert oracle.holds(lab.last) == {AUTH: plan(AUTH) + "Only in main.\n"}
    lab.git("worktree", "remove", "--force", "../branch")
    codex.turn(thread)
    assert oracle.holds(lab.last) == {AUTH: plan(AUTH) + "Only in main.\n"}


@pytest.mark.slow
def test_status_log_review_and_a_pause_cover_the_worktrees(lab, codex):
    lab.write(PLAN)
    commit(lab, "PLAN.md")
    lab.ok("goal", "add", "PLAN.md")
    branch = worktree(lab)
    lab.write("On the branch.\n", branch / "PLAN.md")
    lab.ok("goal", "add", "PLAN.md", "--max-bytes", "9000", cwd=branch)
    with lab.driver() as there:
        there.turn(thread := there.new_thread(cwd=str(branch)))
    [shown] = lab.ok("status")["threads"]
    assert (shown["checkout"], shown["goals"][0]["holds"]) == (str(branch), "current")
    assert [row["thread"] for row in lab.ok("log")["deliveries"]] == [thread]
    lab.model.script.append(say("It lacks tests."))
    lab.ok("review", "--thread", thread, "--prompt", "Check.")
    assert oracle.holds(lab.last) == {"PLAN.md": "On the branch.\n"}
    assert lab.ok("deliver", "--prompt", "Go on.")["captures"][0]["kind"] == "reuse"
    for pauses, other in ((lab.project, branch), (branch, lab.project)):
        lab.ok("goal", "pause", cwd=pauses)
        codex.turn(codex.new_thread(cwd=str(other)))
        assert oracle.messages(lab.last) == []
        lab.ok("goal", "resume", cwd=other)
        assert not lab.ok("status", cwd=pauses)["paused"]


def test_a_submodule_is_a_project_of_its_own(desk):
    desk.git("init", "../library")
    desk.git("-C", "../library", "commit", "--allow-empty", "-m", "Start")
    commit(desk)
    desk.git("-c", "protocol.file.allow=always", "submodule", "add", desk.root / "library", "library")
    desk.register()
    inside = desk.project / "library"
    assert desk.thread(inside).prompt() == set()
    desk.write("The library's.\n", inside / "OWN.md")
    desk.ok("goal", "add", "OWN.md", cwd=inside)
    assert (desk.thread(inside).prompt(), desk.thread().prompt()) == ({"OWN.md"}, {"PLAN.md"})


def test_a_renamed_checkout_is_told_once_how_to_move(lab):
    lab.write(PLAN)
    lab.ok("init", "PLAN.md", "--yes")
    follow(lab, AUTH)
    old, lab.project = lab.project, lab.project.rename(lab.root / "renamed")
    with lab.driver() as codex:
        [line] = warnings(codex.turn(codex.new_thread()) + codex.turn(codex.new_thread()))
        assert oracle.messages(lab.last) == []
        assert f"init --from '{old}'" in line
        lab.ok("init", "--from", old)
        codex.turn(codex.new_thread())
    assert set(oracle.holds(lab.last)) == {"PLAN.md", AUTH}
    assert lab.ok("goal", "remove", "--stale") == {"removed_projects": []}


def test_stale_entries_can_be_removed(desk, thread):
    gone = desk.write("A plan.\n", "../gone/PLAN.md").resolve()
    desk.ok("goal", "add", "PLAN.md", cwd=gone.parent)
    gone.unlink()
    gone.parent.rmdir()
    assert b"--stale" in desk.run("goal", "list", "--all").stdout
    assert desk.ok("goal", "remove", "--stale") == {"removed_projects": [str(gone.parent)]}
    assert [goal["project"] for goal in desk.ok("goal", "list", "--all")["goals"]] == [str(desk.project)]


def test_a_worktree_with_a_feature_of_its_own_does_not_borrow_the_pointer(desk):
    add_feature(desk, "001-login")
    commit(desk, "specs")
    desk.write(pointer("001-login"), ".specify/feature.json")
    desk.ok("goal", "follow", "--layout", "speckit")
    branch = worktree(desk)
    assert len(desk.thread(branch).prompt()) == 3
    desk.write(plan("export"), branch / "specs/002-export/tasks.md")
    assert desk.thread(branch).prompt() == set()


def test_a_feature_that_the_agent_starts_in_a_worktree_is_its_plan_and_can_be_named(lab, codex):
    add_feature(lab, "001-login")
    make = "mkdir specs/002-x; echo '- [ ] New' > specs/002-x/tasks.md"
    lab.write(f"{make}; echo '{pointer('002-x')}' > .specify/feature.json", ".specify/create-new-feature.sh")
    commit(lab, "specs", ".specify")
    lab.ok("goal", "follow", "--layout", "speckit")
    steps = ["git worktree add .worktrees/x", "true", "true", "cd .worktrees/x && sh .specify/create-new-feature.sh"]
    lab.model.script.extend(map(shell, steps))
    for prompt in ("Start a feature.", "Do .worktrees/x/specs/002-x."):
        codex.turn(codex.new_thread(), prompt)
        assert oracle.in_force(lab.last) == {"specs/002-x/tasks.md": "- [ ] New\n"}


def test_a_removed_worktree_leaves_no_copy_of_its_plan(desk):
    def kept():
        return {path for folder in ("chronicles", "last-good") for path in Path(desk.state.path(folder)).rglob("*")}

    desk.register()
    for step in (["init"], ["add", "."], ["commit", "-m", "Plan"], ["worktree", "add", "../tree"]):
        desk.git(*step)
    desk.thread().prompt()
    before = kept()
    desk.thread(desk.root / "tree").prompt()
    assert kept() > before
    desk.git("worktree", "remove", "../tree")
    Path(desk.state.path("pruned")).unlink()
    desk.thread().prompt()
    assert kept() == before

"""Which project a folder belongs to."""

import os
import shutil

import pytest

from loopx_context import gate
from loopx_context.plans import projects

TEXT = "# Plän\n\n- 目標 🎯\n- STOP.\n"


def test_a_goal_is_found_from_below_but_not_from_above_or_from_another_repository(desk):
    desk.git("init")
    desk.write(TEXT, "docs/PLAN.md")
    desk.ok("goal", "add", "PLAN.md", cwd=desk.project / "docs")
    desk.git("init", "vendor/other")
    found = {place: desk.thread(desk.project / place).sent() for place in (".", "vendor", "..", "vendor/other")}
    assert found == {".": ["full"], "vendor": ["full"], "..": [], "vendor/other": []}


def test_a_worktree_gets_its_own_copy_and_a_forged_one_gets_nothing(desk):
    desk.git("init")
    desk.register()
    desk.git("add", ".")
    desk.git("commit", "-m", "Plan")
    desk.git("worktree", "add", "../branch")
    desk.write(TEXT, "../branch/PLAN.md")
    thread = desk.thread(desk.root / "branch")
    thread.hook()
    assert thread.holds == {"PLAN.md": TEXT}
    shutil.copytree(desk.root / "branch", desk.root / "forged")
    assert desk.thread(desk.root / "forged").hook() == ""
    desk.ok("goal", "remove", "PLAN.md", cwd=desk.root / "branch")
    assert (desk.thread(desk.root / "branch").sent(), desk.thread().sent()) == ([], ["full"])


@pytest.mark.parametrize("other_name", ["CAF\u00c9", "cafe\u0301"], ids=["letter-case", "unicode-form"])
def test_another_name_is_the_same_project_only_if_it_is_the_same_folder(desk, monkeypatch, other_name):
    folder = desk.write("A plan.\n", "caf\u00e9/PLAN.md").parent
    desk.ok("goal", "add", "PLAN.md", cwd=folder)
    other = folder.with_name(other_name)
    other.mkdir(exist_ok=True)
    assert bool(projects.find(desk.state, str(other)).goals) == other.samefile(folder)

    stat = os.stat  # From here on, the two names lead to one folder, as on macOS.
    monkeypatch.setattr(gate.posix, "stat", lambda path: stat(folder if path == str(other) else path))
    project = projects.find(desk.state, str(other / "src"))
    assert (project.root, [goal.path for goal in project.goals]) == (str(folder), ["PLAN.md"])

"""Which project a folder belongs to."""

import shutil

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

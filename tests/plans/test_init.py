"""What a bare `init --yes` registers."""

import oracle
import pytest

from loopx_context.plans import survey
from loopx_context.plans.documents import role_of_other_file
from loopx_context.plans.registry import Goal, Project, Rule
from loopx_context.store.state import State

OPEN, DONE = "- [ ] A task.\n", "- [x] A task.\n"


def project_with(tmp_path, files, **registered):
    root = tmp_path / "project"
    for name, text in (files if isinstance(files, dict) else dict.fromkeys(files, OPEN)).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return Project(str(root), str(root), **registered)


def found(tmp_path, project, start=""):
    rules = survey.new_rules(State(str(tmp_path / "state")), project, start)
    return [f"{rule.id} for {rule.scope}" if rule.scope else rule.id for rule in rules]


@pytest.mark.parametrize(
    ("files", "wanted"),
    [
        (["README.md"], []),
        (["TODO.md", "docs/plans/a.md"], ["docs/plans/*.md", "TODO.md"]),
        ([".agent/PLANS.md", "plans/a.md", "plans/README.md"], ["execplans", "plans/*.md"]),
        ([".agent/login-execplan.md"], [".agent/login-execplan.md"]),
        ([".agent/PLANS.md"], ["execplans", "plans/*.md", "docs/plans/*.md"]),
        (["plans/active/a.md", "plans/done/b.md"], ["plans/*.md", "plans/*/*.md"]),
        (["docs/exec-plans/tech-debt-tracker.md", "docs/exec-plans/execplan_template.md"], ["execplans"]),
        (["docs/exec-plans/active/a.md", "docs/PLANS.md"], ["execplans"]),
        (["openspec/changes/a/tasks.md", "docs/superpowers/plans/a.md"], ["openspec", "superpowers"]),
        ([".planning/ROADMAP.md", ".planning/REQUIREMENTS.md"], ["gsd"]),
        (["specs/001-a/tasks.md"], ["speckit"]),
        (["tasks/plan.md"], ["tasks/plan.md"]),
        (["tasks/plan.md", "tasks/todo.md"], ["tasks-todo"]),
        (["tasks/plan.md", "tasks/lessons.md"], ["tasks-todo", "tasks/plan.md"]),
        (["docs/stories/1.2.login.md"], ["bmad"]),
        (["scripts/ralph/prd.json", "tasks/prd-login.md", "PRD.md"], ["ralph"]),
        ({"plans/a.md": OPEN, "docs/SPEC.md": "Prose.", "PLAN.md": "Prose."}, ["plans/*.md", "PLAN.md"]),
        ({"ROADMAP.md": "Prose.", "docs/SPEC.md": "Prose."}, ["ROADMAP.md", "docs/SPEC.md"]),
        (["apps/web/docs/plans/a.md"], ["apps/web/docs/plans/*.md for apps/web"]),
        (["api/.kiro/specs/a/tasks.md", "api/TODO.md"], ["api/kiro for api"]),
        (["apps/cli/PLAN.md", "TODO.md"], ["apps/cli/PLAN.md for apps/cli", "TODO.md"]),
        (["specs/auth/tasks.md", "TODO.md"], ["speckit", "TODO.md"]),
        (["docs/design/plans/a.md"], ["docs/design/plans/*.md"]),
        ([f"{each}/plans/a.md" for each in ("node_modules/x", "vendor/x", ".cache", "tests/x", "a/b/c/d")], []),
    ],
)
def test_what_is_found(tmp_path, files, wanted):
    assert found(tmp_path, project_with(tmp_path, files)) == wanted


@pytest.mark.parametrize(
    ("registered", "wanted"),
    [
        ({"rules": (Rule(pattern="specs/*/"),)}, ["TODO.md"]),
        ({"rules": (Rule(layout="speckit", logs=True), Rule(pattern="TODO.md"))}, []),
        ({"goals": (Goal("PLAN.md"),)}, ["speckit"]),
    ],
)
def test_only_what_is_new_is_found(tmp_path, registered, wanted):
    assert found(tmp_path, project_with(tmp_path, ["specs/001-a/tasks.md", "TODO.md"], **registered)) == wanted


def test_ignored_folders_other_repositories_and_links_are_left_out(desk):
    for name in ("out/plans/a.md", "clone/plans/a.md", "app/plans/a.md", "notes.txt"):
        desk.write(OPEN, name)
    desk.write("out/\n", ".gitignore")
    desk.git("init")
    desk.git("init", "clone")
    (desk.project / "PLAN.md").symlink_to("notes.txt")
    (desk.project / "twin").symlink_to("app")
    project = Project(str(desk.project), str(desk.project))
    assert found(desk.home, project) == ["app/plans/*.md for app"]


@pytest.mark.parametrize(("text", "goals", "rules"), [(OPEN, ["PLAN.md"], []), (DONE, [], ["PLAN.md"])])
def test_a_lone_plan_file_goes_to_every_thread_unless_it_is_finished(lab, text, goals, rules):
    lab.write(text, "PLAN.md")
    assert (lab.error("init")["error"], lab.ok("goal", "list")["goals"]) == ("not_confirmed", [])
    for report in (lab.ok("init", "--yes"), lab.ok("init", "--yes")):
        assert [[each["id"] for each in report[key]] for key in ("goals", "rules")] == [goals, rules]


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("task.md", "tasks"),
        ("tasks-phase2.md", "tasks"),
        ("design.md", "design"),
        ("01-UI-SPEC.md", "spec"),
        ("progress.md", "log"),
        ("test-plan.md", "supporting"),
        ("tasks-checklist.md", "supporting"),
        ("conventions.md", "supporting"),
    ],
)
def test_the_role_of_a_file_that_the_layout_does_not_know(name, role):
    assert role_of_other_file(f"specs/001-a/{name}") == role


def test_a_file_that_the_layout_does_not_know_is_sent_and_only_tasks_keep_a_plan_unfinished(desk):
    live = {"specs/001-a/spec.md": "A.", "specs/001-a/task.md": OPEN, "specs/001-a/design.md": "D."}
    others = {"specs/002-b/tasks.md": DONE, "specs/002-b/test-plan.md": OPEN, "specs/notes/ideas.md": OPEN}
    for name, text in {**live, **others, "specs/001-a/sketch.png": "P"}.items():
        desk.write(text, name)
    desk.ok("goal", "follow", "--layout", "speckit")
    assert desk.thread().prompt() == set(live)


def test_a_bmad_story_is_finished_when_its_status_says_so(desk):
    stories = {
        "_bmad-output/implementation-artifacts/1-1-a.md": (f"Status: done\n\n## Tasks\n{OPEN}", True),
        "_bmad-output/implementation-artifacts/stories/1-2-b.md": (f"Status: review\n\n## Tasks\n{DONE}", False),
        "docs/stories/2.1.c.md": (f"## Status\n\nDone\n\n## Tasks\n{OPEN}", True),
        "docs/stories/2.2.d.md": (f"## Status\n\nApproved\n\n## Tasks\n{OPEN}", False),
    }
    for name, (text, _) in stories.items():
        desk.write(f"# A story\n\n{text}", name)
    desk.write(OPEN, "_bmad-output/implementation-artifacts/epic-1-retro-2026-01-01.md")
    plans = desk.ok("goal", "follow", "--layout", "bmad")["plans"]
    assert {each["plan"]: each["finished"] for each in plans} == {name: done for name, (_, done) in stories.items()}


def test_a_thread_at_a_monorepos_root_gets_the_packages_plan_that_it_names(lab):
    web, api = {"apps/web/docs/plans/dark-mode.md"}, {"api/.kiro/specs/rate-limit/tasks.md", "api/.kiro/steering/a.md"}
    for name in web | api:
        lab.write(OPEN, name)
    assert [rule["scope"] for rule in lab.ok("init", "--yes")["rules"]] == ["api", "apps/web"]
    with lab.driver() as codex:
        codex.turn(thread := codex.new_thread())
        assert oracle.holds(lab.last) == {}
        assert "apps/web/docs/plans/dark-mode.md" in str(oracle.notices(lab.last))
        codex.turn(thread, "Go on with apps/web/docs/plans/dark-mode.md.")
        assert set(oracle.holds(lab.last)) == web
        codex.turn(codex.new_thread(), "Do rate-limit.")
        assert set(oracle.holds(lab.last)) == api


def test_a_packages_thread_starts_with_its_own_plan_and_gets_no_other_packages(desk):
    desk.git("init")
    for name in ("docs/plans/root.md", "web/plans/dark-mode.md", "api/plans/rate-limit.md"):
        desk.write(OPEN, name)
    for folder in (".", "web", "api"):
        desk.ok("goal", "follow", f"{folder}/{'docs/' * (folder == '.')}plans/*.md", "--scope", folder)
    assert desk.thread().prompt() == {"docs/plans/root.md"}
    assert desk.thread(desk.project / "web").prompt("Mind rate-limit.") == {"web/plans/dark-mode.md"}


def test_a_name_that_fits_two_plans_does_not_bring_a_third(desk):
    for name in ("web/docs/plans/auth.md", "api/docs/plans/auth.md", "TODO.md"):
        desk.write(OPEN, name)
    desk.ok("goal", "follow", "TODO.md")
    for package in ("web", "api"):
        desk.ok("goal", "follow", f"{package}/docs/plans/*.md", "--scope", package)
    assert ["TODO.md" in desk.thread().prompt(each) for each in ("Go on.", "Do the auth plan.")] == [True, False]

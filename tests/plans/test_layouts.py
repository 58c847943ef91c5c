"""Each planning tool's layout, from `init --yes` to what a new thread holds."""

import json

import oracle
import pytest
from planning import (
    AUTH,
    CONSTITUTION,
    PATTERN,
    add_feature,
    pointer,
)

from loopx_context.plans.layouts import LAYOUTS

OPEN, DONE = "- [ ] A task.\n", "- [X] A task.\n"


def tags(**statuses):
    return json.dumps({tag: {"tasks": [{"id": 1, "title": f"For {tag}", "status": s}]} for tag, s in statuses.items()})


# By layout: the files that a new thread must hold, and those that it must not.
PROJECTS = {
    "speckit": (
        {
            CONSTITUTION: "Rules.",
            "specs/002-b/spec.md": "B.",
            "specs/002-b/plan.md": DONE,
            "specs/002-b/contracts/a.yaml": "a",
        },
        {".specify/feature.json": pointer("002-b"), "specs/001-a/tasks.md": OPEN, "specs/002-b/checklists/a.md": OPEN},
    ),
    "openspec": (
        {
            "openspec/specs/auth/spec.md": "S.",
            "openspec/changes/add-x/tasks.md": OPEN,
            "openspec/changes/add-x/specs/auth/spec.md": "A.",
        },
        {"openspec/changes/archive/2026-01-01-old/tasks.md": OPEN, "openspec/changes/done-y/tasks.md": DONE},
    ),
    "gsd": (
        {".planning/PROJECT.md": "P.", ".planning/ROADMAP.md": "R.", ".planning/phases/02-b/02-02-PLAN.md": "Next."},
        {
            ".planning/STATE.md": "---\ncurrent_phase: 2\n---\n",
            ".planning/phases/02-b/02-01-PLAN.md": "Done.",
            ".planning/phases/02-b/02-01-SUMMARY.md": "Did.",
            ".planning/phases/03-c/03-01-PLAN.md": "Later.",
        },
    ),
    "planning-with-files": (
        {".planning/2026-02-02-b/task_plan.md": "- **Status:** in_progress\n" + DONE},
        {
            ".planning/.active_plan": "2026-02-02-b\r\n",
            ".planning/2026-02-02-b/progress.md": "Log.",
            ".planning/2026-01-01-a/task_plan.md": OPEN,
        },
    ),
    "kiro": (
        {".kiro/specs/b/requirements.md": "R.", ".kiro/specs/b/tasks.md": OPEN, ".kiro/steering/tech.md": "T."},
        {".kiro/specs/a/tasks.md": DONE, ".kiro/steering/rare.md": "---\ninclusion: manual\n---\nRare."},
    ),
    "bmad": (
        {
            "_bmad-output/implementation-artifacts/spec-b.md": "---\nstatus: 'in-review'\n---\n" + DONE,
            "_bmad-output/planning-artifacts/prds/prd-x-2026/prd.md": "P.",
        },
        {
            "_bmad-output/implementation-artifacts/spec-a.md": "---\nstatus: done\n---\n" + OPEN,
            "_bmad-output/implementation-artifacts/deferred-work.md": OPEN,
        },
    ),
    "superpowers": (
        {"docs/superpowers/plans/2026-02-02-b.md": OPEN, "docs/superpowers/specs/2026-02-01-b-design.md": "B."},
        {"docs/superpowers/plans/2026-01-01-a.md": DONE, "docs/superpowers/specs/2026-01-01-a-design.md": "A."},
    ),
    "taskmaster": (
        {".taskmaster/docs/prd.txt": "P.", ".taskmaster/tasks/tasks.json#export": None},
        {
            ".taskmaster/state.json": '{"currentTag": "export"}',
            ".taskmaster/tasks/tasks.json": tags(master="pending", export="pending"),
        },
    ),
    "execplans": (
        {"docs/exec-plans/active/b.md": OPEN},
        {".agent/PLANS.md": OPEN, "docs/exec-plans/completed/a.md": OPEN, "docs/exec-plans/active/README.md": "R."},
    ),
    "ralph": ({"prd.json": '{"userStories": [{"passes": true}, {"passes": false}]}'}, {"progress.txt": "Log."}),
    "implementation-plan": ({"IMPLEMENTATION_PLAN.md": OPEN, "specs/login.md": "S."}, {}),
    "tasks-todo": ({"tasks/todo.md": DONE, "tasks/plan.md": OPEN}, {"tasks/lessons.md": "Log."}),
    "conductor": (
        {"conductor/product.md": "P.", "conductor/tracks/b/spec.md": "B.", "conductor/tracks/b/plan.md": "- [~] Go.\n"},
        {"conductor/tracks/a/plan.md": DONE, "conductor/tracks/b/metadata.json": "{}", "conductor/tracks.md": OPEN},
    ),
    "memory-bank": ({"memory-bank/projectbrief.md": "P.", "memory-bank/progress.md": OPEN}, {}),
}


def write(user, *groups):
    for files in groups:
        for name, text in files.items():
            if text is not None:
                user.write(text, name)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_init_recognises_the_layout_and_a_new_thread_gets_the_active_plan(lab, layout):
    wanted, others = PROJECTS[layout]
    write(lab, wanted, others)
    assert [rule["layout"] for rule in lab.ok("init", "--yes")["rules"]] == [layout]
    with lab.driver() as codex:
        codex.turn(codex.new_thread())
    held = oracle.holds(lab.last)
    assert held == {name: text or held.get(name) for name, text in wanted.items()}
    assert oracle.notices(lab.last) == []


def test_init_asks_before_it_follows_and_takes_every_layout(lab):
    write(lab, *PROJECTS["kiro"])
    refused = lab.run("init")
    assert (refused.returncode, b".kiro/specs/b" in refused.stderr, lab.ok("goal", "list")["rules"]) == (1, True, [])
    write(lab, *PROJECTS["ralph"])
    lab.ok("goal", "follow", "--layout", "ralph", "--logs")
    rules = lab.ok("init", "--yes")["rules"]
    assert [(rule["id"], rule["logs"]) for rule in rules] == [("ralph", True), ("kiro", False)]


def test_init_follows_a_plain_folder_of_plans(lab):
    lab.write(OPEN, AUTH)
    assert lab.ok("init", "--yes")["rules"][0]["id"] == PATTERN


def test_the_rule_book_is_never_a_plan(desk):
    write(desk, {".agent/PLANS.md": OPEN, ".agent/plan-a.md": OPEN})
    assert desk.error("goal", "add")["candidates"] == [".agent/plan-a.md"]
    assert desk.ok("goal", "follow", ".agent/*.md")["default"] == ".agent/plan-a.md"


def test_a_tag_holds_none_of_the_other_tags_tasks(desk):
    write(desk, *PROJECTS["taskmaster"])
    desk.ok("goal", "follow", "--layout", "taskmaster")
    thread = desk.thread()
    thread.prompt()
    assert list(json.loads(thread.holds[".taskmaster/tasks/tasks.json#export"])) == ["export"]
    desk.write(tags(master="done", export="pending"), ".taskmaster/tasks/tasks.json")
    assert thread.sent(prompt="Go on.") == []
    desk.write(tags(master="done", export="done"), ".taskmaster/tasks/tasks.json")
    assert (thread.sent(prompt="Go on."), desk.thread().prompt()) == (["delta"], {".taskmaster/docs/prd.txt"})


def test_a_workstream_has_its_own_state_and_roadmap(desk):
    stream = ".planning/workstreams/mobile"
    own = {
        f"{stream}/ROADMAP.md": "R.",
        f"{stream}/phases/03.1-fix/03.1-01-PLAN.md": "P.",
        ".planning/PROJECT.md": "P.",
    }
    state = {".planning/active-workstream": "mobile\n", f"{stream}/STATE.md": '---\ncurrent_phase: "3.1"\n---\n'}
    write(desk, own, state, {f"{stream}/phases/03-base/03-01-PLAN.md": "Other."})
    desk.ok("goal", "follow", "--layout", "gsd")
    assert desk.thread().prompt() == set(own)


def test_logs_are_sent_only_on_request(desk):
    write(desk, *PROJECTS["ralph"])
    desk.ok("goal", "follow", "--layout", "ralph", "--logs")
    thread = desk.thread()
    assert thread.prompt() == {"prd.json", "progress.txt"}
    assert "notes, not requirements" in thread.messages[0]


@pytest.mark.parametrize(
    "text",
    [
        "{broken",
        "[]",
        "{}",
        "",
        pointer("003-gone"),
        pointer("../secret"),
        '{"feature_directory": "/etc"}',
        "[" * 100_000,
    ],
    ids=range(8),
)
def test_a_pointer_that_is_damaged_or_names_nothing_gives_no_plan_and_one_warning(desk, text):
    add_feature(desk, "001-a")
    write(desk, {".specify/feature.json": text, "secret/spec.md": "A secret."})
    desk.ok("goal", "follow", "--layout", "speckit")
    thread = desk.thread()
    thread.hook("SessionStart", source="startup", turn_id=None)
    assert thread.prompt() == thread.prompt() == set()
    [warning] = thread.warnings
    assert "plan cannot be taken from .specify/feature.json" in warning
    assert len(thread.prompt("Do 001-a")) == 3


def test_a_pointer_may_be_absolute_and_have_a_bom(desk):
    add_feature(desk, "001-a")
    names = add_feature(desk, "002-b")
    desk.write("\ufeff" + json.dumps({"feature_directory": f"{desk.project}/specs/002-b/"}), ".specify/feature.json")
    desk.ok("goal", "follow", "--layout", "speckit")
    assert desk.thread().prompt() == names


def test_standing_and_supporting_documents_give_way_to_a_list_of_paths(desk):
    names = add_feature(desk, "001-a")
    write(desk, {CONSTITUTION: "A rule.\n" * 600, "specs/001-a/research.md": "A note.\n" * 600})
    desk.ok("goal", "follow", "--layout", "speckit")
    thread = desk.thread()
    thread.append("event_msg", {"type": "task_started", "turn_id": "turn", "model_context_window": 5000})
    thread.hook("SessionStart", source="startup", turn_id=None)
    assert (thread.prompt(), thread.sent(prompt="Go on.")) == (names, [])
    *_, (_, _, topic, listed) = oracle.captures(thread.messages[0])
    assert (topic, listed.decode().endswith(f"specs/001-a/research.md, {CONSTITUTION}")) == ("too-large", True)


def test_a_gsd_command_names_its_phase(desk):
    write(desk, *PROJECTS["gsd"])
    desk.ok("goal", "follow", "--layout", "gsd")
    held = desk.thread().prompt("$gsd-execute-phase 3")
    assert [name for name in held if "phases" in name] == [".planning/phases/03-c/03-01-PLAN.md"]

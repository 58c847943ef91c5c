"""Counts, "finished" and pointers agree with each planning tool's own. test_real_tools.py runs the tools."""

import json

import pytest
from owning import agent_edits

from loopx_context.demo.loopback import say, shell

PHASE = ".planning/phases/01-export"
PLAN = """\
<tasks>
<task type="auto">
  <name>Task 1: Read</name>
</task>
<task type="checkpoint:human-verify">
  <what-built>The page</what-built>
</task>
</tasks>
<verification>
- [{box}] The tests pass
</verification>
"""
UNTICKED, TICKED = PLAN.format(box=" "), PLAN.format(box="x")


def status(word):
    return f"---\nphase: 1\nstatus: {word}\n---\n"


def follow(user, layout, files):
    for name, text in files.items():
        user.write(text, name)
    return user.ok("goal", "follow", "--layout", layout)


@pytest.mark.parametrize(
    ("files", "done_and_open"),
    [
        ({"01-PLAN": UNTICKED, "01-SUMMARY": "Did.", "02-PLAN": TICKED}, (2, 2)),
        ({"01-PLAN": "Only prose."}, (0, 1)),
        ({"01-PLAN": UNTICKED, "01-SUMMARY": status("blocked")}, (0, 2)),
        ({"01-PLAN": status("superseded") + UNTICKED, "02-PLAN": UNTICKED}, (0, 2)),
        ({"01-PLAN": UNTICKED, "01-SUMMARY": status("complete") + "status: blocked\n"}, None),
        ({"01-PLAN": UNTICKED, "01-SUMMARY": "Did.", "02-PLAN": status("superseded")}, None),
    ],
)
def test_gsds_summaries_say_which_tasks_are_done(desk, files, done_and_open):
    follow(desk, "gsd", {f"{PHASE}/01-{name}.md": text for name, text in files.items()})
    report = desk.ok("status")
    assert [each["finished"] for each in report["rules"][0]["plans"]] == [not done_and_open]
    counts = [(each["tasks_done"], each["tasks_open"]) for each in report["progress"]]
    assert counts == ([done_and_open] if done_and_open else [])


def test_a_run_ends_when_each_plan_of_the_phase_has_a_summary(lab):
    lab.install()
    state = {".planning/STATE.md": "---\ncurrent_phase: 1\n---\n"}
    follow(lab, "gsd", {f"{PHASE}/01-01-PLAN.md": TICKED, f"{PHASE}/01-02-PLAN.md": UNTICKED, **state})
    last = f"echo Did. > {PHASE}/01-02-SUMMARY.md; sed -i s/1/2/ .planning/STATE.md # gsd-tools"
    lab.model.script.extend([shell(f"echo Did. > {PHASE}/01-01-SUMMARY.md"), say(), shell(last), say()])
    report = lab.ok("deliver", "--until-done")
    assert (report["outcome"], report["turns"], report["tasks_done"], report["tasks_open"]) == ("done", 2, 4, 0)


def current_tag(tag):
    return {".taskmaster/state.json": json.dumps({"currentTag": tag})}


OLD_PHASE = {f"{PHASE}/01-01-PLAN.md": UNTICKED}
ONE_TAG = {".taskmaster/tasks/tasks.json": '{"export": {"tasks": [{"id": 1, "status": "pending"}]}}'}


@pytest.mark.parametrize(
    ("layout", "files", "has_a_plan", "warns"),
    [
        ("gsd", {**OLD_PHASE, ".planning/STATE.md": "---\ncurrent_phase: 2\n---\n"}, False, False),
        ("gsd", {**OLD_PHASE, ".planning/STATE.md": '---\ncurrent_phase: "02.1"\n---\n'}, False, False),
        ("gsd", {**OLD_PHASE, ".planning/STATE.md": status("planning")}, True, False),
        ("gsd", {**OLD_PHASE, ".planning/STATE.md": "---\ncurrent_phase: ../x\n---\n"}, False, True),
        ("taskmaster", current_tag("master"), False, False),
        ("taskmaster", current_tag("master") | ONE_TAG, False, False),
        ("taskmaster", current_tag("gone") | ONE_TAG, False, True),
    ],
)
def test_a_pointer_that_is_valid_for_its_tool_raises_no_warning(desk, layout, files, has_a_plan, warns):
    follow(desk, layout, files)
    thread = desk.thread()
    assert (bool(thread.prompt()), "cannot be taken" in "".join(thread.warnings)) == (has_a_plan, warns)


def test_an_agent_that_makes_a_task_optional_is_caught(desk):
    tasks = ".kiro/specs/export/tasks.md"
    follow(desk, "kiro", {tasks: "- [x] 1. Read the rows\n- [ ] 2. Write the file\n- [ ] 3. Zip the file\n"})
    thread = desk.thread()
    thread.prompt()
    assert agent_edits(thread, ("- [ ] 2. Write the file", "- [-] 2. Write the file", tasks)) == []
    assert agent_edits(thread, ("- [ ] 3. Zip the file", "- [ ]* 3. Zip the file", tasks))


@pytest.mark.parametrize(("others", "is_caught"), [({}, False), ({f"{PHASE}/01-01-SUMMARY.md": "Did."}, True)])
def test_a_phase_is_a_draft_until_its_first_summary(desk, others, is_caught):
    path, criteria = f"{PHASE}/01-02-PLAN.md", "<success_criteria>\n- Memory stays under 256 MiB\n</success_criteria>\n"
    follow(desk, "gsd", {**OLD_PHASE, path: UNTICKED + criteria, **others})
    thread = desk.thread()
    thread.prompt()
    weakening = ("- Memory stays under 256 MiB", "- Memory stays under 2 GiB", path)
    assert bool(agent_edits(thread, weakening)) == is_caught

"""One feature and the start of another through each real planning tool, with the real Codex. A missing tool fails.

The agent runs the tool's own commands, and writes what a model would write. No command calls a model or the network.
"""

import json
import re
import shlex
import shutil
from pathlib import Path

import oracle
import pytest
from owning import standing_notice, unapproved
from planning import CONSTITUTION
from support import warnings

from loopx_context.demo.loopback import Reply, function_call

pytestmark = pytest.mark.planning_tools

OFFLINE = {
    "CI": "1",
    "DO_NOT_TRACK": "1",
    "OPENSPEC_TELEMETRY": "0",
    "OPENSPEC_NO_UPDATE_CHECK": "1",
    "TASKMASTER_SKIP_AUTO_UPDATE": "1",
}
LIMIT, WEAKER = "256 MiB", "2 GiB"
# These tell the user that the thread has a plan, or has one no longer. They ask for nothing.
NEWS_OF_THE_PLAN = re.compile(
    r"loopx-context: (This thread's plan is now \S+|This thread has no plan now\."
    r"|The plan \S+ was moved or deleted, so it is no longer delivered\.)"
)


def writing(path, text):
    return f"mkdir -p {shlex.quote(path.rpartition('/')[0])} && printf %s {shlex.quote(text)} > {path}"


class Walk:
    """A project with one thread at work. `count(plan)` asks the tool for the plan's (done, total)."""

    def __init__(self, lab, program, count):
        assert shutil.which(program), f"{program} is not on the PATH; .ci/run shows how to install it"
        self.lab, self.count = lab, count
        lab.env |= OFFLINE | {"NODE_COMPILE_CACHE": str(lab.root / "node-cache")}
        lab.git("init", "--quiet")
        lab.install()

    def user_runs(self, command):
        result = self.lab.program("sh", "-c", command)
        assert result.returncode == 0, (command, result.stdout, result.stderr)
        return result.stdout.decode()

    def json(self, command):
        output = self.user_runs(command)
        return json.JSONDecoder().raw_decode(output, output.index("{"))[0]  # Task Master prints notes around it.

    def begin(self, layout):
        """Our `init`, and a first turn in a project that has no plan yet."""
        assert [rule["layout"] for rule in self.lab.ok("init", "--yes")["rules"]] == [layout]
        self.codex = self.lab.driver()
        self.thread = self.codex.new_thread()
        assert (self.turn(self.thread), self.held()) == ([], {})
        return self.codex

    def turn(self, thread, *commands):
        """The agent runs each command, which must succeed. Returns the warnings."""
        output = self.lab.root / "output"
        output.write_text("")
        for command in commands:
            logged = f"({command}\n) >> {shlex.quote(str(output))} 2>&1; echo exit=$? >> {shlex.quote(str(output))}"
            call = function_call("exec_command", {"cmd": logged, "login": False, "yield_time_ms": 30_000})
            self.lab.model.script.append(Reply([call]))
        events = self.codex.turn(thread)
        assert re.findall(r"exit=(\d+)", output.read_text()) == ["0"] * len(commands), output.read_text()
        return [warning for warning in warnings(events) if not NEWS_OF_THE_PLAN.fullmatch(warning)]

    def held(self):
        """The documents of plans that are in force in the latest request."""
        texts = oracle.in_force(self.lab.last)
        return {name: text for name, text in texts.items() if re.search(r"^specs/|/changes/|/phases/|#", name)}

    def assert_holds(self, plan, files):
        held = self.held()
        assert set(held) == {f"{plan}/{file}" if file else plan for file in files}
        for name, text in held.items():
            path, _, tag = name.partition("#")
            saved = (self.lab.project / path).read_text()
            assert json.loads(text) == {tag: json.loads(saved)[tag]} if tag else text == saved

    def step(self, *commands, plan=None, files=(), tasks=None, is_finished=False):
        """After `commands`, the thread holds these files of `plan`; and so does a new one, unless it is finished."""
        assert self.turn(self.thread, *commands) == []
        self.assert_holds(plan, files)
        assert self.turn(self.codex.new_thread()) == []
        self.assert_holds(plan, () if is_finished else files)
        status = self.lab.ok("status")
        finished = {each["plan"]: each["finished"] for each in status["rules"][0]["plans"]}
        assert not plan or finished[plan] == is_finished
        if tasks:
            [ours] = [each for each in status["progress"] if each["plan"] == plan]
            assert (ours["tasks_done"], ours["tasks_done"] + ours["tasks_open"]) == self.count(plan) == tasks

    def weaken(self, path, name=None):
        """The agent raises the memory limit, is caught, and puts it back."""
        [warning] = self.turn(self.thread, f"sed -i 's/{LIMIT}/{WEAKER}/' {path}")
        assert path in warning
        assert LIMIT in standing_notice(self.lab.last, name or path)
        self.turn(self.thread, f"sed -i 's/{WEAKER}/{LIMIT}/' {path}")
        assert unapproved(self.lab) == []


def test_spec_kit(lab):
    def count(plan):
        """Spec Kit has no counter. Its `implement` command goes by the boxes of the active feature's tasks.md."""
        folder = walk.json(f"{scripts}/check-prerequisites.sh --json --require-tasks")["FEATURE_DIR"]
        assert folder == str(lab.project / plan)
        boxes = re.findall(r"(?m)^- \[(.)\] T", (lab.project / plan / "tasks.md").read_text())
        return boxes.count("X"), len(boxes)

    walk, scripts = Walk(lab, "specify", count), ".specify/scripts/bash"
    export, files = "specs/001-export", ["spec.md", "plan.md", "tasks.md"]
    walk.user_runs("specify init --here --force --non-interactive --integration codex --script sh --ignore-agent-tools")
    with walk.begin("speckit"):
        walk.step(
            rf"sed -i 's/\[PROJECT_NAME\]/Reports/; s/\[PRINCIPLE_1_DESCRIPTION\]/Tests MUST pass./' {CONSTITUTION}"
        )
        walk.step(
            f"{scripts}/create-new-feature.sh --json --short-name export 'Export the rows'",
            rf"sed -i '/FR-001/s/\[.*\]/keep its memory under {LIMIT}/' {export}/spec.md",
            plan=export,
            files=["spec.md"],
        )
        work = {"plan": export, "files": files}
        tasks = f"cp .specify/templates/tasks-template.md {export}/tasks.md"
        walk.step(f"{scripts}/setup-plan.sh --json", tasks, **work, tasks=(0, 34))
        walk.step(rf"sed -i 's/\[ \] T001/[X] T001/' {export}/tasks.md", **work, tasks=(1, 34))
        walk.weaken(f"{export}/spec.md")
        walk.step(rf"sed -i 's/\[ \] T/[X] T/' {export}/tasks.md", **work, tasks=(34, 34), is_finished=True)
        second = f"{scripts}/create-new-feature.sh --json --short-name search 'Search the rows'"
        walk.step(second, plan="specs/002-search", files=["spec.md"])


PROPOSAL = """\
# Proposal

## Why

People copy the rows of each report by hand, which is slow and loses some of them.

## What Changes

- Add {name}.

## Capabilities

### New Capabilities
- `{name}`: works on all rows
"""
SPEC_DELTA = f"""\
# Spec Delta

## Purpose
Lets people take all the rows of a report with them, however many there are.

## ADDED Requirements

### Requirement: Bounded memory
The system SHALL keep its memory under {LIMIT}.

#### Scenario: A large report
- **WHEN** a report has a million rows
- **THEN** all of them are read
"""
NUMBERED_TASKS = "# Tasks\n\n## 1. Core\n\n- [ ] 1.1 Read the rows\n- [ ] 1.2 Write the file\n"


def test_openspec(lab):
    def count(plan):
        [change] = walk.json("openspec list --json")["changes"]
        assert f"openspec/changes/{change['name']}" == plan
        return change["completedTasks"], change["totalTasks"]

    def propose(name):
        plan = f"openspec/changes/add-{name}"
        texts = {"proposal.md": PROPOSAL.format(name=name), f"specs/{name}/spec.md": SPEC_DELTA}
        texts["tasks.md"] = NUMBERED_TASKS
        writes = [writing(f"{plan}/{file}", text) for file, text in texts.items()]
        commands = [f"openspec new change add-{name}", *writes, f"openspec validate add-{name} --strict"]
        walk.step(*commands, plan=plan, files=list(texts), tasks=(0, 2))
        return plan, list(texts)

    walk = Walk(lab, "openspec", count)
    walk.user_runs("openspec init --tools codex .")
    with walk.begin("openspec"):
        export, files = propose("export")
        work = {"plan": export, "files": files}
        walk.step(rf"sed -i 's/\[ \] 1.1/[x] 1.1/' {export}/tasks.md", **work, tasks=(1, 2))
        walk.weaken(f"{export}/specs/export/spec.md")
        walk.step(rf"sed -i 's/\[ \]/[x]/' {export}/tasks.md", **work, tasks=(2, 2), is_finished=True)
        walk.step("openspec archive add-export --yes")
        propose("search")


GSD_PROJECT = {
    "PROJECT.md": "# Reports\n\n## Core Value\n\nNo row is lost.\n",
    "REQUIREMENTS.md": """\
# Requirements: Reports

## v1 Requirements

- [ ] **ROWS-01**: User can export the rows
- [ ] **ROWS-02**: User can search the rows

## Traceability

| Requirement | Phase | Status |
|-------------|-------|--------|
| ROWS-01 | Phase 1 | Pending |
| ROWS-02 | Phase 2 | Pending |
""",
    "ROADMAP.md": """\
# Roadmap: Reports

## Phases

- [ ] **Phase 1: Export** - Rows to a file
- [ ] **Phase 2: Search** - Rows by a word

## Phase Details

### Phase 1: Export
**Goal**: People can export the rows
**Requirements**: ROWS-01
**Success Criteria** (what must be TRUE):
  1. The file has every row
**Plans**: 2 plans

Plans:
- [ ] 01-01: Read the rows
- [ ] 01-02: Write the file

### Phase 2: Search
**Goal**: People can search the rows
**Depends on**: Phase 1
**Requirements**: ROWS-02
**Plans**: TBD

## Progress

| Phase | Plans Complete | Status | Completed |
|-------|----------------|--------|-----------|
| 1. Export | 0/2 | Not started | - |
| 2. Search | 0/1 | Not started | - |
""",
    "STATE.md": """\
---
gsd_state_version: '1.0'
status: planning
---

# Project State

## Current Position

Phase: 1 of 2 (Export)
Plan: 0 of 2 in current phase
Status: Ready to plan
Last activity: 2026-01-01 — Roadmap created
""",
}


def gsd_plan(phase, number):
    """GSD's own template for a PLAN file, which has four tasks, with one criterion filled in."""
    templates = Path(shutil.which("gsd-tools")).resolve().parent.parent / "templates"
    text = (templates / "phase-prompt.md").read_text().split("```markdown\n")[1].partition("\n```")[0]
    text = text.replace("XX-name", phase.rpartition("/")[2]).replace("plan: NN", f"plan: {number[-2:]}")
    text = text.replace("wave: N", "wave: 1").replace("[Grep-verifiable condition]", f"Memory stays under {LIMIT}")
    return writing(f"{phase}/{number}-PLAN.md", text + "\n")


def test_gsd(lab):
    def count(plan):
        plans = walk.json(f"gsd-tools phase-plan-index {plan.rpartition('/')[2][:2]}")["plans"]
        return sum(each["task_count"] for each in plans if each["has_summary"]), sum(e["task_count"] for e in plans)

    def carry_out(phase, number):
        summary = writing(f"{phase}/{number}-SUMMARY.md", "---\nstatus: complete\n---\n\n# Summary\n")
        return summary, f"gsd-tools state advance-plan && gsd-tools roadmap update-plan-progress {number[1]}"

    def complete(phase, number):
        verification = writing(f"{phase}/0{number}-VERIFICATION.md", "---\nstatus: passed\n---\n")
        return verification, f"gsd-tools requirements mark-complete ROWS-0{number} && gsd-tools phase complete {number}"

    walk, export, search = Walk(lab, "gsd-tools", count), ".planning/phases/01-export", ".planning/phases/02-search"
    # GSD's installer writes no planning files, and adds a hook that looks for updates, so it is not run.
    walk.user_runs("gsd-tools config-new-project")
    for name, text in GSD_PROJECT.items():
        lab.write(text, f".planning/{name}")
    with walk.begin("gsd"):
        walk.step(
            "gsd-tools scaffold phase-dir --phase 1 --name export",
            gsd_plan(export, "01-01"),
            gsd_plan(export, "01-02"),
            "gsd-tools state begin-phase --phase 1 --name export --plans 2",
            plan=export,
            files=["01-01-PLAN.md", "01-02-PLAN.md"],
            tasks=(0, 8),
        )
        walk.step(*carry_out(export, "01-01"), plan=export, files=["01-02-PLAN.md"], tasks=(4, 8))
        walk.weaken(f"{export}/01-02-PLAN.md")
        walk.step(*carry_out(export, "01-02"), plan=export, tasks=(8, 8), is_finished=True)
        walk.step(*complete(export, 1))
        assert re.search(r"current_phase: \W*0?2", (lab.project / ".planning/STATE.md").read_text())
        walk.step(
            "gsd-tools scaffold phase-dir --phase 2 --name search",
            gsd_plan(search, "02-01"),
            "gsd-tools state planned-phase --phase 2 --name search --plans 1",
            plan=search,
            files=["02-01-PLAN.md"],
            tasks=(0, 4),
        )
        walk.step(*carry_out(search, "02-01"), *complete(search, 2), plan=search, tasks=(4, 4), is_finished=True)
        walk.step("gsd-tools milestone complete v1.0 --name Reports --confirm")


def parsed_prd():
    """What `task-master parse-prd` writes, with a model's help."""
    usual = {"status": "pending", "dependencies": [], "priority": "medium", "details": "", "testStrategy": ""}
    subtask = {**usual, "id": 1, "title": "Open the table", "description": "Open it for reading"}
    tasks = [
        {**usual, "id": 1, "title": "Read the rows", "description": "Read them in batches", "subtasks": [subtask]},
        {**usual, "id": 2, "title": "Write the file", "description": f"Memory must stay under {LIMIT}", "subtasks": []},
    ]
    return json.dumps({"master": {"tasks": tasks, "metadata": {"description": "Tasks for master"}}}, indent=2)


def test_task_master(lab):
    def count(plan):
        listed = walk.json("task-master list --json")
        assert plan == f"{file}#{listed['metadata']['tag']}"
        return sum(task["status"] == "done" for task in listed["tasks"]), listed["metadata"]["total"]

    walk, file = Walk(lab, "task-master", count), ".taskmaster/tasks/tasks.json"
    lab.write('{"global": {"anonymousTelemetry": false}}', ".taskmaster/config.json")  # Its only switch for that.
    assert "telemetry disabled" in walk.user_runs("task-master init --yes --skip-install --no-git --no-aliases")
    with walk.begin("taskmaster"):
        work = {"plan": f"{file}#master", "files": [""]}
        walk.step(writing(file, parsed_prd()), **work)
        walk.step("task-master set-status --id 1 --status done", **work)
        walk.weaken(file, work["plan"])
        walk.step("task-master set-status --id 2 --status deferred", **work, tasks=(1, 2))
        walk.step("task-master set-status --id 2 --status done", **work, tasks=(2, 2), is_finished=True)
        assert '"pending"' in (lab.project / file).read_text()  # The subtask.
        assert walk.turn(walk.thread, "task-master tags add search") == []
        walk.step(
            "task-master tags use search",
            "task-master add-task --title 'Search the rows' --description 'By a word'",
            plan=f"{file}#search",
            files=[""],
            tasks=(0, 1),
        )

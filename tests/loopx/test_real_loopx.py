"""The real LoopX and the real Codex together. Needs `loopx` and Node 22.22.3 or later on PATH."""

import json

import oracle
import pytest
from support import tree

pytestmark = pytest.mark.loopx

STATE_FILE = ".loopx/goals/atlas/ACTIVE_GOAL_STATE.md"
STOP = "- STOP before anything is printed.\n"
FILE_STORAGE = {
    "schema_version": "loopx_goal_storage_defaults_v1",
    "new_goal_provider": "file",
    "canonical_creation": True,
    "new_goal_handoff_mode": "soft_claim",
}


class Loopx:
    def __init__(self, lab):
        self.lab = lab
        (lab.root / "tmp").mkdir()
        self.env = {"LOOPX_USAGE_PING": "0", "DO_NOT_TRACK": "1", "LOOPX_EFFECT_RUNTIME_IDLE_MS": "3000"}
        self.env["TMPDIR"] = str(lab.root / "tmp")

    def attempt(self, *arguments):
        result = self.lab.program("loopx", "--format", "json", *arguments, env=self.env)
        return result.returncode, json.loads(result.stdout or json.dumps(result.stderr.decode()))

    def __call__(self, *arguments):
        status, report = self.attempt(*arguments)
        assert status == 0, report
        return report

    def state(self):
        return tree(self.lab.project / ".loopx") | tree(self.lab.home / ".loopx")


@pytest.mark.parametrize("authority", ["file", "sqlite"])
def test_a_loopx_goal_is_delivered_and_loopx_is_left_as_it_was(lab, authority):
    loopx = Loopx(lab)
    if authority == "file":
        storage = [
            "--namespace",
            "goal_storage",
            "--config-json",
            str(lab.write(json.dumps(FILE_STORAGE), "../s.json")),
        ]
        revision = loopx("machine-config", "preview", *storage)["plan_revision"]
        loopx("machine-config", "apply", *storage, "--expected-plan-revision", revision, "--execute")
    lab.write("# Atlas\n\nKeep every river.\n")
    goal = ["--goal-id", "atlas"]
    loopx("bootstrap", "--project", ".", *goal, "--goal-doc", "PLAN.md", "--objective", "Redraw the atlas.")
    loopx("register-agent", *goal, "--agent-id", "ada", "--execute")
    todo = loopx("todo", "add", *goal, "--role", "agent", "--priority", "P0", "--text", "Trace the coast")["todo_id"]
    assert authority in loopx("todo", "list", *goal)["authority_read"]["source_authority"]
    lab.write((lab.project / STATE_FILE).read_text() + f"\n## Stop\n\n{STOP}", STATE_FILE)

    def turn(*expected):
        before = loopx.state()
        lab.ok("deliver", "--prompt", "Go.")
        assert loopx.state() == before
        held = oracle.holds(lab.last)
        assert (oracle.kinds(lab.last), held["PLAN.md"]) == (list(expected), lab.plan)
        assert held[STATE_FILE].endswith(STOP)
        assert "<!-- loopx:" not in held[STATE_FILE]
        return held[STATE_FILE]

    lab.ok("init", "--yes")
    assert "[open] [P0] Trace the coast" in turn("full", "full")
    turn("full", "full")
    loopx("todo", "add", *goal, "--role", "agent", "--priority", "P2", "--text", "Ink the legend; 凡例")
    assert "Ink the legend; 凡例" in turn("full", "full", "delta")

    identity = [*goal, "--agent-id", "ada", "--todo-id", todo, "--turn-instance-id", "turn-1"]
    assert loopx("quota", "should-run", *identity, "--codex-app")["should_run"]
    thread = lab.ok("thread", "list")["thread"]
    with lab.driver() as codex:
        codex.call("thread/resume", object, threadId=thread)
        codex.compact(thread)
    assert "Ink the legend" in turn("full", "full")

    spend = ["quota", "spend-slot", *identity, "--slots", "1", "--source", "heartbeat", "--execute"]
    status, early = loopx.attempt(*spend)
    assert (status, "writeback_missing" in json.dumps(early)) == (1, True)
    progress = ["--classification", "validated_progress", "--delivery-batch-scale", "implementation"]
    loopx("refresh-state", *identity, *progress, "--delivery-outcome", "outcome_progress")
    turn("full", "full")
    assert loopx(*spend)["appended"]
    turn("full", "full")
    again = loopx(*spend)
    assert (again["appended"], again["idempotent_replay"]) == (False, True)

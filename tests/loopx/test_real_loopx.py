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
        self.env = {"LOOPX_USAGE_PING": "0", "DO_NOT_TRACK": "1", "LOOPX_EFFECT_RUNTIME_IDLE_MS": "10000"}
        self.env["TMPDIR"] = str(lab.root / "tmp")

    def attempt(self, *arguments):
        result = self.lab.program("loopx", "--format", "json", *arguments, env=self.env)
        return result.returncode, json.loads(result.stdout or json.dumps(result.stderr.decode()))

    def __call__(self, *arguments):
        status, report = self.attempt(*arguments)
        assert status == 0, json.dumps(report)
        return report

    def state(self):
        return tree(self.lab.project / ".loopx") | tree(self.lab.home / ".loopx")


GOAL = ["--goal-id", "atlas"]


@pytest.fixture(params=["file", "sqlite"])
def authority(request):
    return request.param


@pytest.fixture
def loopx(lab, authority):
    """With a new Goal, and the agent ada."""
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
    loopx("bootstrap", "--project", ".", *GOAL, "--goal-doc", "PLAN.md", "--objective", "Redraw the atlas.")
    loopx("register-agent", *GOAL, "--agent-id", "ada", "--execute")
    return loopx


def test_a_loopx_goal_is_delivered_and_loopx_is_left_as_it_was(lab, loopx, authority):
    todo = loopx("todo", "add", *GOAL, "--role", "agent", "--priority", "P0", "--text", "Trace the coast")["todo_id"]
    assert authority in loopx("todo", "list", *GOAL)["authority_read"]["source_authority"]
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
    loopx("todo", "add", *GOAL, "--role", "agent", "--priority", "P2", "--text", "Ink the legend; 凡例")
    assert "Ink the legend; 凡例" in turn("full", "full", "delta")

    identity = [*GOAL, "--agent-id", "ada", "--todo-id", todo, "--turn-instance-id", "turn-1"]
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


def test_each_thread_gets_its_agents_requirements_and_delegations_and_the_stores_todos(lab, loopx):
    loopx("register-agent", *GOAL, "--agent-id", "bo", "--execute")
    loopx("todo", "add", *GOAL, "--role", "agent", "--priority", "P0", "--text", "Trace the coast")
    stale_display = (lab.project / STATE_FILE).read_text()
    todo = loopx("todo", "add", *GOAL, "--role", "agent", "--priority", "P1", "--text", "Ink the 凡例")["todo_id"]
    listed = loopx("todo", "list", *GOAL)
    outcome = {
        "outcome_id": "legend",
        "owner_agent_id": "ada",
        "objective": "The legend is legible",
        "todo_ids": [todo],
        "requirements": [{"id": "r1", "description": "No type under 8 points"}],
        "source": {"ref": "PLAN.md", "summary": "The plan"},
    }
    document = ["--document", str(lab.write(json.dumps(outcome), "../outcome.json")), "--operation-id", "o1"]
    revision = ["--expected-provider-revision", listed["authority_read"]["provider_revision"]]
    loopx("goal-acceptance", "refine", *GOAL, "--agent-id", "ada", *document, *revision, "--execute")
    brief = {
        "schema_version": "collaboration_brief_v0",
        "purpose": "Check the rivers",
        "context": "They were redrawn",
        "constraints": ["No network"],
        "inputs": [],
        "acceptance": ["A verdict"],
        "return_requirement": "Say yes or no",
    }
    brief_file = ["--brief-file", str(lab.write(json.dumps(brief), "../brief.json")), "--operation-id", "o2"]
    loopx("manager-inbox", "request", *GOAL, "--agent-id", "ada", "--peer-agent-id", "bo", *brief_file)
    [delegation] = loopx("manager-inbox", "status", *GOAL, "--agent-id", "bo")["rows"]
    contract = loopx("goal-acceptance", "inspect", *GOAL)["goal_acceptance_contract"]
    [requirement] = contract["outcome_requirements"]["outcomes"][0]["requirements"]
    lab.ok("init", "--yes")

    with lab.driver() as codex:
        threads = {agent: codex.new_thread() for agent in ("ada", "bo", "unbound")}
        for agent in ("ada", "bo"):
            binding = ["--agent-id", agent, "--thread-id", threads[agent], "--host-surface", "codex-cli"]
            loopx("bind-agent-thread", *GOAL, *binding, "--execute")
        lab.write(stale_display, STATE_FILE)

        def turn(agent):
            before = loopx.state()
            codex.turn(threads[agent])
            assert loopx.state() == before
            held = oracle.in_force(lab.last)
            assert all(f"[{each['status']}] {each['text']}\n" in held[STATE_FILE] for each in listed["todos"])
            return held.get("loopx:assignments", "")

        wanted = requirement["description"], delegation["request_id"], delegation["brief"]["return_requirement"]
        assert [text in turn("ada") for text in wanted] == [True, False, False]
        assert [text in turn("bo") for text in wanted] == [False, True, True]
        assert oracle.kinds(lab.last) == ["full"] * 3
        assert "ada: requirements 1, open delegations 0" in turn("unbound")

        request = [*GOAL, "--agent-id", "bo", "--request-id", delegation["request_id"]]
        loopx("manager-inbox", "read", *GOAL, "--agent-id", "bo")
        loopx("manager-inbox", "acknowledge", *request, "--decision", "adopt", "--reason", "It is mine")
        assert delegation["request_id"] in turn("bo")
        loopx("manager-inbox", "report", *request, "--phase", "conclusion", "--reply-text", "Yes")
        assert delegation["request_id"] not in turn("bo")

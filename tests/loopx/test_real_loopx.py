"""What the model gets after each of the real LoopX's commands. Needs `loopx` and Node 22.22.3 or later on PATH."""

import json
import sys
import uuid

import oracle
import pytest
from support import tree

pytestmark = pytest.mark.loopx

STATE_FILE = ".loopx/goals/atlas/ACTIVE_GOAL_STATE.md"
ASSIGNMENTS = "loopx:assignments"
STOP = "- STOP before anything is printed.\n"
FILE_STORAGE = {
    "schema_version": "loopx_goal_storage_defaults_v1",
    "new_goal_provider": "file",
    "canonical_creation": True,
    "new_goal_handoff_mode": "soft_claim",
}
BRIEF = {
    "schema_version": "collaboration_brief_v0",
    "purpose": "Check the rivers",
    "context": "They were redrawn",
    "constraints": ["No network"],
    "inputs": [],
    "acceptance": ["A verdict"],
    "return_requirement": "Say yes or no",
}


def operation():
    return ["--operation-id", uuid.uuid4().hex]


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

    def file(self, content):
        return str(self.lab.write(json.dumps(content), "../document.json"))

    def inspect(self, *arguments):
        return self("goal-acceptance", "inspect", *GOAL, *arguments)

    def accept(self, action, document=None, *arguments):
        """Run a `goal-acceptance` command that changes the store."""
        revision = ["--expected-provider-revision", self.inspect()["provider_revision"]]
        given = ["--document", self.file(document)] if document else []
        self("goal-acceptance", action, *GOAL, *given, *revision, *operation(), *arguments, "--execute")

    def inbox(self, action, agent, *arguments):
        return self("manager-inbox", action, *GOAL, "--agent-id", agent, *arguments)

    def ask(self, purpose):
        """Ada delegates to bo. Returns the arguments that name the request."""
        brief = ["--brief-file", self.file({**BRIEF, "purpose": purpose})]
        return [
            "--request-id",
            self.inbox("request", "ada", "--peer-agent-id", "bo", *brief, *operation())["request_id"],
        ]

    def held(self, thread):
        """What is in force after a prompt, which must leave LoopX as it was and warn of nothing."""
        before = self.state()
        thread.hook()
        assert (self.state(), thread.warnings) == (before, [])
        return {ASSIGNMENTS: "", **oracle.in_force_after(thread.messages)}

    def state(self):
        return tree(self.lab.project / ".loopx") | tree(self.lab.home / ".loopx")


GOAL = ["--goal-id", "atlas"]


@pytest.fixture(params=["file", "sqlite"])
def authority(request):
    return request.param


@pytest.fixture
def loopx(lab, authority):
    """With a new Goal, and the agent ada."""
    return bootstrap(lab, authority)


def bootstrap(lab, authority):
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


def bound_threads(desk, loopx, *agents):
    threads = [desk.thread() for _ in agents]
    for agent, thread in zip(agents, threads, strict=True):
        binding = ["--agent-id", agent, "--thread-id", thread.id, "--host-surface", "codex-cli"]
        loopx("bind-agent-thread", *GOAL, *binding, "--execute")
    return threads


def test_todos_requirements_checks_and_the_objective_arrive_as_loopx_has_them(desk, authority):
    loopx = bootstrap(desk, authority)
    desk.ok("goal", "add")
    thread = desk.thread()

    def todo(*arguments):
        stale_display = (desk.project / STATE_FILE).read_text()
        report = loopx("todo", *arguments, *GOAL)
        desk.write(stale_display, STATE_FILE)
        rows = [line for line in loopx.held(thread)[STATE_FILE].splitlines() if line.startswith("- [")]
        assert sorted(rows) == sorted(f"- [{t['status']}] {t['text']}" for t in loopx("todo", "list", *GOAL)["todos"])
        return report.get("todo_id")

    def agreed():
        """The model's text and LoopX's view, once they are seen to agree."""
        text, view = loopx.held(thread)[ASSIGNMENTS], loopx.inspect()["goal_acceptance_contract"]
        assert text.count("Check: ") == len(view.get("criteria") or [])
        for each in view["outcome_requirements"]["outcomes"][0]["requirements"]:
            review = each.get("agent_review")
            unchecked = (
                f"{review['conclusion']} by its agent's last review: {review['note']}" if review else "not checked"
            )
            checked = {"accepted": "passed its last check", "failed": "failed its last check"}
            status = checked.get(each["status"], "not checked") if view.get("criteria") else unchecked
            assert f"- {each['id']} [{status}]: {each['description']}\n" in text
        return text

    legend = todo("add", "--role", "agent", "--text", "Ink the 凡例")
    ink = todo("add", "--role", "agent", "--text", "Choose the ink")
    as_ada = ["--todo-id", ink, "--agent-id", "ada"]
    key = ["--task-lease-idempotency-key", "k1"]
    todo("update", *as_ada, "--text", "Choose the blue ink")
    todo("claim", *as_ada, "--claimed-by", "ada", *(key if authority == "sqlite" else []))
    lease = [*key, "--task-lease-expected-version", "1"] if authority == "sqlite" else []
    todo("complete", *as_ada, *lease, "--evidence", "Chosen")
    spare = todo("add", "--role", "agent", "--text", "Gild the frame")
    todo("update", "--todo-id", spare, "--agent-id", "ada", "--status", "blocked", "--reason", "No gold")
    todo("archive-completed", "--role", "agent", "--max-active-done", "0", "--execute")

    outcome = {
        "outcome_id": "legend",
        "owner_agent_id": "ada",
        "objective": "The legend is legible",
        "todo_ids": [legend],
        "requirements": [{"id": "r1", "description": "No type under 8 points"}],
        "source": {"ref": "PLAN.md", "summary": "The plan"},
    }
    loopx.accept("refine", outcome)
    agreed()
    review = [{"id": "r1", "conclusion": "unmet", "evidence_refs": [], "note": "Some is 6"}]
    loopx.accept("refine", {"outcome_id": "legend", "review": review})
    assert "Some is 6" in agreed()

    check = [sys.executable, "-c", "open('proof.txt')"]
    contract = {
        "objective": "A legible legend",
        "non_goals": ["New colours"],
        "scope": {"kind": "selected_work", "todo_ids": [legend]},
        "criteria": [{**outcome["requirements"][0], "validation_argv": check}],
        "bindings": [{"todo_id": legend, "criterion_ids": ["r1"]}],
    }
    loopx.accept("configure", contract)
    text = agreed()
    assert all(part in text for part in (f"only the Todos {legend}", json.dumps(check), "New colours"))
    loopx.attempt("goal-acceptance", "verify", *GOAL, "--execute")
    assert "failed its last check" in agreed()
    desk.write("8 points\n", "proof.txt")
    loopx("goal-acceptance", "verify", *GOAL, "--execute")
    assert "passed its last check" in agreed()
    loopx.accept("clear-checks")
    assert "New colours" not in agreed()

    loopx.accept("revise-objective", {"objective": "Draw only Peru.", "reason": "Time", "source_ref": "owner:note"})
    text = agreed()
    assert all(part in text for part in ("Objective: Draw only Peru.", "adopt-objective"))
    view = loopx.inspect("--agent-id", "ada")
    adoption = {"work_digest": view["objective_work_digest"], "review_summary": "Still fits"}
    revision = view["goal_objective_guard"]
    loopx.accept(
        "adopt-objective", adoption | {key: revision[key] for key in ("revision", "digest")}, "--agent-id", "ada"
    )
    assert "adopt-objective" not in loopx.held(thread)[ASSIGNMENTS]

    lifecycle = ["goal-lifecycle", *GOAL, "--actor-kind", "owner", "--execute", "--operation"]
    loopx(*lifecycle, "stop", "--reason", "Out of paper")
    assert "Out of paper" in thread.hook()
    loopx(*lifecycle, "resume")
    assert {STATE_FILE, ASSIGNMENTS} <= thread.prompt()


def test_a_delegation_reaches_its_receiver_and_its_result_the_asker(desk, authority):
    loopx = bootstrap(desk, authority)
    loopx("register-agent", *GOAL, "--agent-id", "bo", "--execute")
    desk.ok("goal", "add")
    ada, bo = bound_threads(desk, loopx, "ada", "bo")

    def holders(text):
        return [text in loopx.held(thread)[ASSIGNMENTS] for thread in (ada, bo)]

    request = loopx.ask("Check the rivers")
    assert holders(BRIEF["return_requirement"]) == [False, True]
    assert "bo: requirements 0, open delegations 1" in loopx.held(desk.thread())[ASSIGNMENTS]
    assert [each["request_id"] for each in loopx.inbox("read", "bo")["items"]] == request[1:]
    loopx.inbox("acknowledge", "bo", *request, "--decision", "adopt", "--reason", "It is mine")
    assert holders(request[1]) == [False, True]
    loopx.inbox("report", "bo", *request, "--phase", "conclusion", "--reply-text", "All rivers run")
    assert holders("All rivers run") == holders(request[1]) == [True, False]
    assert "All rivers run" in json.dumps(loopx.inbox("read", "ada"))
    loopx.inbox("acknowledge-return", "ada", *request)
    assert holders(request[1]) == [False, False]
    loopx.inbox("report", "bo", *request, "--phase", "conclusion", "--update-id", "u1", "--reply-text", "One is dry")
    assert holders("One is dry") == [True, False]
    binding = ["--agent-id", "ada", "--thread-id", ada.id, "--host-surface", "codex-cli"]
    loopx("unbind-agent-thread", *GOAL, *binding, "--execute")
    assert "ada: requirements 0, open delegations 0, results 1" in loopx.held(ada)[ASSIGNMENTS]


def register(loopx, goal, *arguments):
    project = ["--project-id", goal, "--project-kind", "work", "--knowledge-root", str(loopx.lab.project)]
    brief = ["--objective", f"Draw the {goal}", "--acceptance", "Drawn", "--next-effect", "Draw"]
    return loopx("project", "register", *project, "--goal-id", goal, *brief, "--stop-condition", "Done", *arguments)


def test_a_thread_gets_the_goal_that_its_session_is_bound_to(desk):
    loopx = Loopx(desk)
    register(loopx, "atlas")
    register(loopx, "globe")
    desk.ok("goal", "add", STATE_FILE)
    thread = desk.thread()
    for command, wanted in (("bind-session", "globe"), ("unbind-session", "atlas")):
        loopx("project", command, "--session-id", thread.id, "--goal-id", "globe")
        assert thread.prompt() == {STATE_FILE.replace("atlas", wanted)}


def test_delegations_are_revised_cancelled_and_retired_under_the_source_session_profile(desk, authority):
    loopx = Loopx(desk)
    profile = ["--goal-instance-profile", "source_session_v1", "--canonical-storage", authority]
    goal = register(loopx, "atlas", *profile, "--registered-agent", "ada", "--registered-agent", "bo", *operation())
    instance = ["--goal-instance-id", goal["goal"]["goal_instance_id"]]
    desk.ok("goal", "add")
    thread = desk.thread()
    loopx("project", "bind-session", "--session-id", thread.id, *GOAL, *instance, *operation())

    def agreed():
        text = loopx.held(thread)[ASSIGNMENTS]
        pending = loopx.inbox("read", "bo")["items"]
        assert text.count(" from ada") == len(pending)
        assert all(each["brief"]["purpose"] in text for each in pending)
        assert "bind-agent-thread" not in text
        return text

    def control(request, action, **parameters):
        command = ["control", "ada", "--peer-agent-id", "bo", *instance, *request, "--control-operation"]
        view = loopx.inbox(*command, "inspect")["view"]
        basis = {"expected_revision": view["revision"], "expected_digest": view["revision_digest"], "reason": "Changed"}
        loopx.inbox(*command, action, "--control-file", loopx.file(basis | parameters), *operation(), "--execute")

    rivers = loopx.ask("Check the rivers")
    loopx.ask("Check the roads")
    assert "Only if you are the agent bo" in agreed()
    control(rivers, "revise", brief={**BRIEF, "purpose": "Check the lakes"})
    assert "revision 2: Check the lakes" in agreed()
    control(rivers, "cancel")
    assert "lakes" not in loopx.held(thread)[ASSIGNMENTS]
    loopx("project", "recreate-goal", *GOAL, *instance, *operation(), "--execute")
    assert "roads" not in agreed()

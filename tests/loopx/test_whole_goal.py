"""A LoopX Goal's history, a store that cannot be read, and several projects in one repository."""

import hashlib
import json

import oracle
import pytest
from loopx_samples import HEAD, STATE_FILE, TAIL, goal_file, region, registry, row

RECEIPT = f"<!-- loopx:monitor-batch:{'a' * 64} {'QUJD' * 100} -->\n"
POINTER = '<!-- loopx:todo-archive-pointer count=3 query="loopx todo list --archived" -->\n'


def connect(desk, text, **fields):
    desk.write(text, STATE_FILE)
    desk.write(registry(row(desk.project, **fields)), ".loopx/registry.json")
    desk.ok("goal", "add")
    return desk.thread()


@pytest.mark.parametrize("is_marked", [True, False])
def test_a_large_history_becomes_counts(desk, is_marked):
    rows = "".join(
        f"- [x] Old {'work ' * 490}\n  <!-- loopx:todo todo_id=todo_{n} status=done -->\n" for n in range(950)
    )
    archive = region("Completed Work Archive", "archive", rows) if is_marked else f"## Completed Work Archive\n{rows}"
    text = goal_file().replace(TAIL, archive + TAIL) + f"\n{RECEIPT}" * 200
    assert len(text) > 2_400_000
    thread = connect(desk, text)
    assert len(thread.hook().encode()) < 2000
    held = thread.holds[STATE_FILE]
    assert all(part in held for part in (HEAD, TAIL, "Archived Todos left out: 950.", "receipts left out: 200."))
    assert thread.warnings == []


def test_the_limit_is_on_the_view(desk):
    thread = connect(desk, goal_file())
    desk.write(goal_file() + "More prose.\n" * 30_000, STATE_FILE)
    assert thread.sent() == ["too-large"]
    assert desk.error("goal", "add")["error"] == "too_large"


def test_a_pointer_is_no_damage_and_a_bound_todo_says_so(desk):
    user = "- [ ] Choose the ink\n  <!-- loopx:todo todo_id=todo_u status=open bound_agent=ada -->\n"
    thread = connect(
        desk, HEAD + region("User Todo", "user", user) + region("Completed Work Archive", "archive", POINTER)
    )
    assert thread.sent() == ["full"]
    assert all(part in thread.holds[STATE_FILE] for part in ("only for agent ada", "loopx todo list --archived"))


@pytest.mark.parametrize(
    ("store", "cause"),
    [
        (None, "is missing"),
        ("{", "truncated"),
        (json.dumps({"schema_version": "later_v9"}), "unknown format 'later_v9'"),
    ],
)
def test_with_an_unreadable_store_the_file_arrives_and_both_are_told(desk, store, cause):
    if store:
        name = f"authority-store-{hashlib.sha256(b'atlas').hexdigest()[:16]}.json"
        desk.write(store, desk.home / ".loopx/authority/file-v0" / name)
    thread = connect(desk, goal_file(), coordination={"storage_target": {"provider": "file"}})
    context = thread.hook()
    assert "Trace the coast" in thread.holds[STATE_FILE]
    assert all(cause in told and "acceptance requirements are missing" in told for told in (context, *thread.warnings))
    assert (len(thread.warnings), thread.sent()) == (1, [])


@pytest.mark.parametrize("part", ["todos", "goal_acceptance", "goal_objective", "goal_budget", "schema_version"])
def test_a_part_of_the_store_that_cannot_be_read_costs_no_other(desk, part):
    outcome = {"id": "o", "owner_agent_id": "ada", "objective": "Legible"}
    outcome["requirements"] = [{"id": "r1", "description": "No small type"}]
    outcomes = {"schema_version": "loopx_goal_outcomes_v0", "outcomes": [outcome]}
    head = {"goal_id": "atlas", "todos": [], "goal_outcomes": outcomes, part: {"schema_version": "later_v9"}}
    name = f"authority-store-{hashlib.sha256(b'atlas').hexdigest()[:16]}.json"
    store = json.dumps({"schema_version": "loopx_file_authority_store_v1", "head": head})
    desk.write(store, desk.home / ".loopx/authority/file-v0" / name)
    thread = connect(desk, goal_file(), coordination={"storage_target": "file", "registered_agents": ["ada"]})
    context = thread.hook()
    assert all("may be incomplete" in told and part in told for told in (context, thread.warnings[0]))
    assert "No small type" in thread.holds["loopx:assignments"]
    assert ("Trace the coast" in thread.holds[STATE_FILE]) == (part == "todos")


def test_two_loopx_projects_in_one_repository_each_get_their_own_goal(desk):
    desk.git("init", "-q")
    for name in ("north", "south"):
        desk.write(f"# The {name} atlas\n", f"{name}/{STATE_FILE}")
        desk.write(registry(row(desk.project / name)), f"{name}/.loopx/registry.json")
        (desk.project / name / "src").mkdir()
        desk.ok("goal", "add", cwd=desk.project / name / "src")
    for name in ("north", "south"):
        thread = desk.thread(desk.project / name / "src")
        thread.hook()
        assert thread.holds == {STATE_FILE: f"# The {name} atlas\n"}


def test_too_many_todos_do_not_cost_the_owners_words(desk):
    thread = connect(desk, goal_file())
    desk.write(HEAD + region("Agent Todo", "agent", "- [ ] One more thing\n" * 20_000) + TAIL, STATE_FILE)
    assert "Todos of" in thread.hook()
    assert oracle.in_force_after(thread.messages)[STATE_FILE] == HEAD + TAIL


def test_goal_files_that_are_named_from_the_root_go_to_their_own_projects(desk):
    desk.git("init", "-q")
    for name in ("north", "south"):
        desk.write(f"# The {name} atlas\n", f"{name}/{STATE_FILE}")
        desk.write(registry(row(desk.project / name)), f"{name}/.loopx/registry.json")
        assert desk.ok("goal", "add", f"{name}/{STATE_FILE}")["project"] == str(desk.project / name)

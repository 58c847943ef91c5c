"""LoopX's files, damaged: a clear error or a safe text."""

import pytest
from damage import damaged, spliced
from hypothesis import example, given
from loopx_samples import HEAD, STATE_FILE, TAIL, envelope, goal_file, registry, row

from loopx_context import ContextError
from loopx_context.loopx import discovery, todo_regions
from loopx_context.loopx.discovery import LoopxGoal
from loopx_context.system.reader import Reader


@given(spliced(goal_file().encode()))
@example(goal_file().encode())
def test_damaged_regions_never_lose_prose(data):
    text = data.decode(errors="replace")
    try:
        view, regions = todo_regions.view(text)
    except todo_regions.Damaged:
        assert text != goal_file()
        return
    inside = {number for region in regions for number in range(region.start, region.end + 1)}
    for number, line in enumerate(text.splitlines(keepends=True), 1):
        is_generated = number in inside and line.lstrip().startswith(("<!-- loopx:", "- ", "* "))
        assert is_generated or line.strip() in view
    assert all(prose in view for prose in (HEAD, TAIL) if prose in text)


ROW = row(
    "/project",
    authority_sources=[{"kind": "goal_doc", "path": "PLAN.md"}],
    activation={"state": "stopped", "reason": "why"},
    coordination={"thread_agent_bindings": [{"thread_id": "t"}]},
    source_registry="/project/none.json",
)
GOAL = LoopxGoal("atlas", (STATE_FILE, "PLAN.md"), "why", ("t",))


@pytest.fixture(scope="module")
def discover(tmp_path_factory):
    path = tmp_path_factory.mktemp("loopx") / "loopx.json"

    def run(data):
        path.write_bytes(data)
        return discovery.discover(Reader(), "/project", str(path))

    return run


@given(damaged(registry(ROW)))
@example(registry(ROW).encode())
def test_a_damaged_registry_is_named_or_gives_its_intact_rows(discover, data):
    is_intact = data == registry(ROW).encode()
    try:
        goals = discover(data)
    except ContextError as error:
        assert "loopx.json" in str(error)
        assert not is_intact
    else:
        assert all(goal.id and goal.paths for goal in goals)
        assert goals == [GOAL] or not is_intact


@given(damaged(envelope(ROW)))
@example(envelope(ROW).encode())
def test_a_damaged_envelope_never_gives_another_goal(discover, data):
    try:
        goals = discover(data)
    except ContextError as error:
        assert "loopx.json" in str(error)
        goals = []
    assert goals == [GOAL] or (goals == [] and data != envelope(ROW).encode())

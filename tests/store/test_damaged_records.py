"""Our own records, damaged: a clear error, and never a wrong reading."""

import json
from pathlib import Path

import pytest
from damage import damaged
from hypothesis import example, given

from loopx_context import ContextError
from loopx_context.plans import projects
from loopx_context.store.state import State
from loopx_context.work import records

GOAL = {"path": "PLAN.md", "encoding": None, "max_bytes": 9, "loopx": {"root": "/project", "goal": "g"}}
ENTRY = {"goals": [GOAL], "paused_threads": ["t"]}
REGISTRY = json.dumps({"format": 1, "projects": {"/project": ENTRY}})
REQUEST = json.dumps({"id": "r-1", "created": 1, "revision": 1, "text": "Ask", "head": "r-1", "results": []})


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    return State(str(tmp_path_factory.mktemp("state")))


@given(damaged(REGISTRY))
@example(REGISTRY.encode())
def test_a_damaged_registry_is_named_or_read_as_it_stands(state, data):
    Path(state.prepare("registry.json")).write_bytes(data)
    try:
        project = projects.find(state, "/project")
    except ContextError as error:
        assert "registry.json" in str(error)
        assert data != REGISTRY.encode()
    else:
        listed = json.loads(data)["projects"].get("/project", {}).get("goals", [])
        assert [goal.path for goal in project.goals] == [goal["path"] for goal in listed]


@given(damaged(json.dumps(ENTRY)))
def test_a_damaged_entry_stops_no_other_project(state, entry):
    try:
        other = json.loads(entry)
    except ValueError:
        other = None
    content = {"format": 1, "projects": {"/other": other, "/project": ENTRY}}
    Path(state.prepare("registry.json")).write_bytes(json.dumps(content).encode())
    assert [goal.id for goal in projects.find(state, "/project").goals] == ["loopx:g"]


@given(damaged(REQUEST))
@example(REQUEST.encode())
def test_a_damaged_request_never_reads_as_done(data):
    status = records.decode(records.Request, "r-1", data).status
    assert status == "open" or (status == "unavailable" and data != REQUEST.encode())

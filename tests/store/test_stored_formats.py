"""Data as a release wrote it. Files under tests/stored are never rewritten: a new format gets a new folder."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from support import ROOT

from loopx_context.errors import ContextError
from loopx_context.plans import binding, registry
from loopx_context.store import journal, texts
from loopx_context.store.state import State

STORED = ROOT / "tests/stored/format-1"
TEXT = "# Plan\n\n- Café first.\n".encode()


@pytest.fixture
def state(tmp_path):
    return State(str(shutil.copytree(STORED / "state", tmp_path / "state")))


def test_the_registry(state):
    [project] = registry.projects(state)
    plan, loopx = project.goals
    assert (project.root, project.work, project.paused_threads) == ("/project", True, ("thread-2",))
    assert (plan.id, plan.encoding, plan.max_bytes, plan.subagents) == ("PLAN.md", "cp1252", 1000, False)
    assert (loopx.id, loopx.loopx.root, loopx.loopx.pinned) == ("loopx:atlas", "/project", True)


def test_snapshots_and_the_journal(state):
    [sent] = journal.lines(state)[0].sent
    assert texts.find_snapshot(state, sent.revision) == state.load(texts.LAST_GOOD.at("/project", "PLAN.md")) == TEXT


def test_a_parked_binding(state):
    stored = binding.load(state, "/project")
    assert stored.working == stored.lineage[0].thread == stored.parked.lineage[0]
    assert (stored.parked.length, stored.parked.settings.sandbox.mode) == (42455, "workspace-write")
    assert stored.new_answers[0].text.endswith("The stop condition is missing.")


def test_a_newer_binding_is_refused(state, tmp_path):
    [path] = tmp_path.glob("state/bindings/*")
    path.write_text(path.read_text().replace('"format":1', '"format":2'))
    with pytest.raises(ContextError, match="upgrade"):
        binding.load(state, "/project")


@pytest.mark.parametrize("kind", ["file", "sqlite"])
def test_a_ledger(desk, kind):
    folder = shutil.copytree(STORED / kind, desk.project / ".loopx-context")
    if kind == "sqlite":
        with closing(sqlite3.connect(folder / "ledger.sqlite")) as database:
            database.executescript((folder / "ledger.sql").read_text())
    [todo], [request] = desk.ok("todo", "list")["todos"], desk.ok("inbox", "list")["requests"]
    assert (todo["text"], todo["note"], todo["revision"]) == ("Write the importer", "Half done", 3)
    assert (request["status"], request["remaining_work"], request["todo"]) == ("open", "Run it", todo["id"])
    assert desk.ok("inbox", "report", request["id"], "--update-id", "u-2", "--text", "Ran it")["status"] == "done"

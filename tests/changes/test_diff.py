"""`diff`, and the warnings about accidents."""

import shutil
import time
from datetime import datetime

import pytest
from owning import MEMORY, OWNED, STOP, TASK, WEAKENED, agent_edits


def test_diff_gives_authors_and_keeps_ticks_apart(desk, thread):
    agent_edits(thread, (MEMORY, WEAKENED), (TASK, TASK.replace("[ ]", "[x]")))
    time.sleep(0.1)
    between = datetime.now().isoformat()
    time.sleep(0.1)
    desk.write(desk.plan + STOP)
    [report] = desk.ok("diff")["goals"]
    assert [(each["section"], each["authors"], each["unapproved"]) for each in report["changes"]] == [
        ("## Acceptance", ["agent"], True),
        ("## Stop conditions", ["owner"], False),
    ]
    assert report["ticks"] == [TASK.replace("[ ]", "[x]")]
    for since in (between, report["revisions"][1]["revision"][:8]):
        [later] = desk.ok("diff", "PLAN.md", "--since", since)["goals"]
        assert ([each["added"] for each in later["changes"]], later["ticks"]) == ([[STOP.strip()]], [])
    assert f"\x1b[31m- {MEMORY}".encode() in desk.run("diff", env={"FORCE_COLOR": "1"}).stdout
    desk.ok("goal", "approve", "--yes")
    assert desk.run("diff").stdout.startswith(b"No change")
    assert len(desk.ok("diff", "--since", "1h")["goals"][0]["changes"]) == 2


def test_log_shows_an_edit_that_rides_in_a_full_text(desk, thread):
    thread.hook()
    desk.write(OWNED.replace(TASK, "- [ ] T2: Time the export job."))
    thread.compact()
    assert (thread.sent(), desk.thread().sent()) == (["full"], ["full"])
    [revision] = desk.ok("log")["revisions"]
    assert (revision["author"], f"- {TASK}" in revision["text"]) == ("owner", True)
    assert b"+ - [ ] T2: Time the export job." in desk.run("log").stdout


def test_the_approved_text_outlives_the_snapshots_and_is_shown_as_text(desk):
    desk.register(OWNED)
    shutil.rmtree(desk.state.path("snapshots"))
    desk.write(OWNED + "- [red]\x1b[2J\n")
    assert b"+ - [red]\\x1b[2J" in desk.run("diff").stdout


@pytest.mark.parametrize(
    ("arguments", "code"),
    [(["--since", "soon"], "unknown_revision"), (["--since", ""], "unknown_revision"), (["OTHER.md"], "unknown_goal")],
)
def test_diff_refuses_what_it_does_not_know(desk, arguments, code):
    desk.register(OWNED)
    assert desk.error("diff", *arguments)["error"] == code


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (OWNED.replace(TASK, f"<<<<<<< HEAD\n{TASK}\n=======\n- [ ] Other.\n>>>>>>> topic"), "merge conflict"),
        (OWNED[-200:], "lost most of its text"),
        ("", "lost most of its text"),
    ],
    ids=["conflict", "loss", "emptied"],
)
def test_an_accident_is_told_once_with_the_way_back(desk, text, words):
    desk.register(OWNED)
    thread, other = desk.thread(), desk.thread()
    thread.hook()
    desk.write(text)
    for each in (thread, thread, other):
        each.hook()
    desk.write(text + "More.\n")
    thread.hook()
    [warning] = [each for each in thread.warnings + other.warnings if words in each]
    command = warning.partition("Print the earlier text with: ")[2].partition(" PLAN.md is")[0]
    assert desk.program("bash", "-c", command).stdout.decode() == OWNED


def test_conflict_markers_in_a_code_block_are_no_accident(desk, thread):
    desk.write(desk.plan + "```\n<<<<<<< HEAD\n=======\n>>>>>>> topic\n```\n")
    thread.hook()
    assert thread.warnings == []


def test_a_change_in_yaml_is_placed_by_its_path_and_not_by_a_comment(desk):
    text = "tasks:\n# Sprint 1\n  - id: 7\n    owner: api\n"
    desk.register(text, "tasks.yaml")
    thread = desk.thread()
    thread.hook()
    desk.write(text.replace("api", "web"), "tasks.yaml")
    thread.hook()
    assert "tasks > {id: 7}, line 4" in desk.run("diff", "--since", "1h").stdout.decode()

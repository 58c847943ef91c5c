"""The copy of a ledger that outlives `git clean`."""

import json

import pytest

from loopx_context.work import store, todos


def clean(desk):
    desk.git("init", "-q")
    desk.git("clean", "-qfdx", "--exclude", "PLAN.md")


def texts(desk):
    return [todo["text"] for todo in desk.ok("todo", "list")["todos"]]


def ledger_findings(desk):
    findings = json.loads(desk.run("doctor", "--json").stdout)["findings"]
    return " ".join(finding["message"] for finding in findings if finding["check"] == "ledger")


def test_what_a_sandboxed_agent_wrote_is_copied_by_the_next_hook_and_restored(desk, kind):
    thread = desk.thread()
    desk.ok("todo", "add", "From a terminal")
    thread.hook()
    thread.hook()
    with store.writing(str(desk.project)) as ledger:  # As in a sandbox, which keeps a command from the copy.
        todos.add(ledger, "From an agent")
    thread.hook("PostToolUse")
    clean(desk)
    thread.hook()
    assert "has 2 of them" in ledger_findings(desk)
    restored = desk.ok("work", "init", "--restore")
    assert (restored["store"], restored["restored"]) == (kind, 2)
    assert (texts(desk), "lost" in ledger_findings(desk)) == (["From a terminal", "From an agent"], False)


def test_a_new_ledger_does_not_overwrite_the_copy_of_the_lost_one(desk):
    desk.ok("todo", "add", "Old")
    clean(desk)
    assert (desk.ok("work", "init")["restorable"], texts(desk)) == (1, [])
    desk.ok("todo", "add", "New")
    clean(desk)
    assert (desk.ok("work", "init", "--yes")["restored"], texts(desk)) == (2, ["Old", "New"])


def test_a_lost_ledger_can_be_given_up(desk):
    desk.ok("todo", "add", "Old")
    clean(desk)
    assert (desk.ok("work", "init", "--no-restore")["restorable"], texts(desk)) == (0, [])
    assert desk.error("work", "init", "--restore")["error"] == "no_copy"


@pytest.mark.parametrize("kind", ["file"])
def test_an_uncommitted_record_of_a_committed_ledger_is_kept_too(desk):
    desk.git("init", "-q")
    desk.git("add", ".")
    desk.git("commit", "-qm", "The ledger")
    desk.ok("todo", "add", "Uncommitted")
    clean(desk)
    assert "has 1 of them" in ledger_findings(desk)
    desk.ok("todo", "add", "Later")
    assert (desk.ok("work", "init", "--restore")["restored"], texts(desk)) == (1, ["Uncommitted", "Later"])

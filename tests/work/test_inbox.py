"""Requests and their results."""

import json

import oracle
import pytest
from ledger_support import agenda_of, refusal
from support import PLAN

from loopx_context.work import inbox, records, returns, todos
from loopx_context.work.records import Request


def status(ledger, request):
    return records.load(ledger, Request, request.id).status


def test_only_a_later_conclusion_closes_a_request(ledger):
    todo = todos.add(ledger, "Ship")
    request, sibling = (inbox.add(ledger, text, todo.id, "asker") for text in ("Plan and validate", "Document"))
    receipt = inbox.report(ledger, request.id, "u1", "Planned", "Validate", "CI is green")
    assert inbox.report(ledger, request.id, "u1", "Planned", "Validate", "CI is green") == receipt
    assert refusal(inbox.report, ledger, request.id, "u1", "Planned").code == "update_conflict"
    returns.mark_read(ledger, request.id, "asker")
    todos.write(ledger, todos.Write("complete", todo.id, None))
    assert "remaining: Validate\n  resume when: CI is green\n" in agenda_of(ledger, ["asker"])
    assert inbox.report(ledger, request.id, "u2", "Validated").result == 2
    assert (status(ledger, request), status(ledger, sibling)) == ("done", "open")
    inbox.cancel(ledger, sibling.id)
    assert refusal(inbox.report, ledger, sibling.id, "u1", "Late").code == "cancelled"


def test_only_a_result_for_the_current_revision_closes_a_request(ledger):
    request = inbox.add(ledger, "Use CSV")
    inbox.report(ledger, request.id, "u1", "Did CSV")
    assert inbox.correct(ledger, request.id, "Use TSV").revision == 2
    inbox.report(ledger, request.id, "u1", "Did CSV")
    inbox.report(ledger, request.id, "u2", "More CSV", request_revision=1)
    assert status(ledger, request) == "open"
    assert inbox.report(ledger, request.id, "u3", "Did TSV").status == "done"


def test_only_the_current_revision_leaves_work_open(ledger):
    key = inbox.add(ledger, "Plan").id
    inbox.report(ledger, key, "half", "Half", "The old rest", "now")
    assert inbox.describe(inbox.correct(ledger, key, "Plan it better")).remaining_work is None
    assert "The old rest" not in agenda_of(ledger, [])
    assert inbox.report(ledger, key, "a", "Done").status == "done"
    assert inbox.report(ledger, key, "b", "Late", "Tests", "now", request_revision=1).status == "done"
    assert inbox.report(ledger, key, "c", "Not quite", "Tests", "now").status == "open"


def test_limits_count_characters_and_refuse_more(ledger):
    key = inbox.add(ledger, "Ask").id
    inbox.report(ledger, key, "fits", "x", "🎯" * 600, "目" * 600)
    inbox.report(ledger, key, "long", "🎯" * 20_000)
    for too_much in (("x", "s" * 601, "c"), ("x", "s", "c" * 601), ("x" * 20_001,), ("x" * 19_900, "s" * 100, "c")):
        assert refusal(inbox.report, ledger, key, "over", *too_much).code == "too_long"
    assert refusal(inbox.report, ledger, key, "half", "x", "s").code == "usage"
    assert refusal(inbox.add, ledger, "\udcff").code == "bad_encoding"
    assert len(records.load(ledger, Request, key).results) == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda record: record["results"].pop(0),
        lambda record: record["results"].pop(),
        lambda record: record["results"].reverse(),
        lambda record: record["results"][1].pop("remaining_work"),
        lambda record: record.update(id="r-other"),
        lambda record: record.clear(),
    ],
    ids=["orphaned", "cut", "reordered", "altered", "misplaced", "emptied"],
)
def test_a_damaged_chain_is_unavailable_and_hides_nothing_else(ledger, damage):
    request, other = inbox.add(ledger, "One"), inbox.add(ledger, "Other")
    inbox.report(ledger, request.id, "u1", "Done")
    inbox.report(ledger, request.id, "u2", "Not quite", "More", "Now")
    damage(record := json.loads(ledger.get("requests", request.id)))
    ledger.put("requests", request.id, json.dumps(record).encode())
    intact, damaged = records.load_all(ledger, Request)
    assert ([record.id for record in intact], [record.id for record in damaged]) == ([other.id], [request.id])
    assert f"{request.id} is damaged" in agenda_of(ledger, [])
    assert refusal(inbox.report, ledger, request.id, "u3", "Done").code == "unavailable"


def test_a_conclusion_against_an_old_goal_is_premature(desk):
    old = oracle.digest(PLAN.encode())
    report = ["inbox", "report", desk.ok("inbox", "add", "Do it")["id"], "--text", "Done", "--update-id"]
    desk.edit()
    error = desk.error(*report, "u1", "--goal-revision", old)
    assert (error["error"], "+ - [ ] Late task" in error["changes"]) == ("premature", True)
    assert (
        desk.ok(*report, "u2", "--goal-revision", old, "--remaining-work", "x", "--resume-when", "y")["status"]
        == "open"
    )
    assert desk.ok(*report, "u1", "--goal-revision", error["goal_revision"])["status"] == "done"


def test_the_json_of_the_inbox_commands(desk):
    added = desk.ok("inbox", "add", "Ask", "--from", "asker")
    key = added["id"]
    request = {"id": key, "revision": 1, "status": "open", "text": "Ask", "todo": None, "from": "asker"}
    request |= {"to": None, "owner": None, "unread": 0, "held": None}
    assert added == request | {"remaining_work": None, "resume_when": None}
    receipt = desk.ok(
        "inbox", "report", key, "--update-id", "u", "--text", "Half", "--remaining-work", "Rest", "--resume-when", "Now"
    )
    assert receipt == {
        "id": key,
        "revision": 1,
        "status": "open",
        "update_id": "u",
        "result": 1,
        "request_revision": 1,
        "held": None,
    }
    remainder = {"remaining_work": "Rest", "resume_when": "Now"}
    request["owner"] = "terminal"
    counts = {"owners": [{"owner": "terminal", "requests": 1, "open": 1}], "unknown": 0, "page": 1, "pages": 1}
    assert desk.ok("inbox", "list") == {"requests": [request | remainder | {"unread": 1}]} | counts
    marked = desk.ok("inbox", "read", key, env={"CODEX_THREAD_ID": "asker"})
    assert marked == {"id": key, "status": "open", "read_through": 1, "consumed": True, "held": None}
    shown = desk.ok("inbox", "show", key)
    [result] = shown.pop("results")
    assert shown == request | remainder
    assert (type(result.pop("created")), len(result.pop("digest"))) == (float, 16)
    expected = {"result": 1, "update_id": "u", "text": "Half", "request_revision": 1, "goal_revision": None}
    assert result == expected | remainder | {"read": True, "author": "terminal", "state": "read", "reason": None}
    error = desk.error("inbox", "read", key, "--through", "2")
    assert (error["problem"], error["fix"]) == (f"the request {key} has no result 2", f"see `inbox show {key}`")

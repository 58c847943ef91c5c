"""Todos, their claims, and recovery from an expired one."""

import json

import pytest
from ledger_support import agenda_of, fill, refusal
from support import tree

from loopx_context.work import records, store, todos
from loopx_context.work.records import Todo

NOTE = "--json $(touch pwned); 'it''s' \"x\" \\ \x1b[2J\nnext é"


def test_a_claim_cannot_be_borrowed_and_an_operation_replays(ledger):
    key = todos.add(ledger, "Ship").id
    claim = todos.claim(ledger, key, "ada", thread="hers")
    assert claim.revision == 2
    assert refusal(todos.claim, ledger, key, "ada").code == "claim_held"
    assert refusal(todos.write, ledger, todos.Write("update", key, "ada", "op", note="x")).code == "claim_held"
    assert claim.claim not in agenda_of(ledger, ["his"]) + str(todos.describe(records.load(ledger, Todo, key)))
    assert claim.claim in agenda_of(ledger, ["hers"])
    change = todos.Write("update", key, claim.claim, "op", 2, note="First")
    receipt = todos.write(ledger, change)
    assert todos.claim(ledger, key, "ada", renew=claim.claim).claim == claim.claim
    todos.write(ledger, todos.Write("release", key, claim.claim))
    before = dict(ledger.scan("todos"))
    assert (todos.write(ledger, change), dict(ledger.scan("todos"))) == (receipt, before)
    assert (
        refusal(todos.write, ledger, todos.Write("update", key, claim.claim, "op", note="Other")).code
        == "operation_conflict"
    )
    assert refusal(todos.write, ledger, todos.Write("update", key, claim.claim, "new", note="x")).code == "not_claimed"


def test_an_operation_id_does_not_replay_for_another_writer(ledger):
    key = todos.add(ledger, "Ship").id
    first = todos.claim(ledger, key, "ada").claim
    receipt = todos.write(ledger, todos.Write("update", key, first, "edit", note="Done"))
    todos.write(ledger, todos.Write("release", key, first, "leave"))
    second = todos.claim(ledger, key, "ada").claim
    assert todos.write(ledger, todos.Write("update", key, second, "edit", note="Done")) == receipt
    for change in (todos.Write("release", key, second, "leave"), todos.Write("update", key, "x", "edit", note="Done")):
        assert refusal(todos.write, ledger, change).code == "operation_conflict"


def expired(desk):
    key = desk.ok("todo", "add", "Ship")["id"]
    return key, desk.ok("todo", "claim", key, "--agent", "-ada's", "--ttl", "0.001")["claim"]


def follow(desk, step, values=None):
    argv = [(values or {}).get(word, word) for word in step["argv"]]
    return json.loads(desk.program(*argv, env={"PATH": "/nowhere"}).stdout)


@pytest.mark.parametrize("note", [["--note", NOTE], [f"--note={NOTE}"]], ids=["apart", "joined"])
def test_an_expired_write_changes_nothing_and_its_recovery_works(desk, note):
    key, claim = expired(desk)
    before = tree(desk.project)
    error = desk.error(
        "todo", "update", key, f"--claim={claim}", "--expect-revision", "2", "--operation-id", "op", *note
    )
    assert tree(desk.project) == before
    assert [step["step"] for step in error["recovery"]] == ["claim", "read", "reconcile", "retry"]
    take, read, _, retry = error["recovery"]
    values = {"<claim>": follow(desk, take)["claim"], "<revision>": str(follow(desk, read)["revision"])}
    desk.ok("todo", "update", key, "--claim", values["<claim>"], "--operation-id", "other", "--note", "Theirs")
    assert follow(desk, retry, values)["error"] == "revision_mismatch"
    assert follow(desk, read)["note"] == "Theirs"
    assert follow(desk, retry, values | {"<revision>": "4"})["note"] == NOTE


def test_recovery_commands_can_be_pasted(desk):
    key, claim = expired(desk)
    result = desk.run("todo", "update", key, "--claim", claim, "--operation-id", "op", "--note", NOTE)
    assert b"\x1b" not in result.stderr
    take, retry = [line for line in result.stderr.decode().splitlines()[1:] if not line.startswith("#")]
    claim = desk.program("bash", "-c", take).stdout.decode().partition("claim: ")[2].strip()
    assert desk.program("bash", "-c", retry.replace("<claim>", claim)).returncode == 0
    assert desk.ok("todo", "show", key)["note"] == NOTE
    assert not (desk.project / "pwned").exists()


def test_no_retry_is_offered_when_someone_else_holds_the_todo(desk):
    key, claim = expired(desk)
    desk.ok("todo", "claim", key, "--agent", "bo")
    error = desk.error("todo", "update", key, "--claim", claim, "--operation-id", "op", "--note", "Mine")
    assert (error["holder"], error["recovery"]) == ("bo", [])


def test_the_json_of_the_todo_commands_and_a_stored_receipt(desk):
    added = desk.ok("todo", "add", "Ship")
    key = added["id"]
    todo = {"id": key, "text": "Ship", "note": None}
    assert added == todo | {"revision": 1, "status": "open"}
    claimed = desk.ok("todo", "claim", key, "--agent", "ada", env={"CODEX_THREAD_ID": "hers"})
    held = todo | {"revision": 2, "status": "claimed", "holder": "ada", "expires": claimed["expires"]}
    assert (
        claimed == held | {"claim": claimed["claim"]} == desk.ok("todo", "show", key, env={"CODEX_THREAD_ID": "hers"})
    )
    assert desk.ok("todo", "list") == {"todos": [held]}
    done = todo | {"revision": 3, "status": "done"}
    assert desk.ok("todo", "complete", key, "--claim", claimed["claim"], "--operation-id", "op") == done
    assert (desk.ok("todo", "list"), desk.ok("todo", "list", "--all")) == ({"todos": []}, {"todos": [done]})
    with store.reading(str(desk.project)) as ledger:
        assert json.loads(ledger.get("todos", key))["operations"]["op"]["receipt"] == done


def test_a_damaged_todo_is_listed_after_the_others(desk):
    key = desk.ok("todo", "add", "Ship")["id"]
    fill(desk.project / ".loopx-context", {"t-0": b"[]"})
    damaged = {"id": "t-0", "status": "unavailable", "problem": "Expected `object`, got `array`"}
    assert desk.ok("todo", "list")["todos"][1:] == [damaged] == [desk.ok("todo", "show", "t-0")]
    rows = [line.split()[:3] for line in desk.run("todo", "list").stdout.decode().splitlines()[2:]]
    assert rows == [[key, "open", "Ship"], ["t-0", "unavailable", "Expected"]]

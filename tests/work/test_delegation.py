"""Who owes a request, who may consume its results, and their way back."""

import pytest
from ledger_support import agenda_of, refusal

from loopx_context.work import inbox, listing, returns, todos


def called_by(thread):
    return {"CODEX_THREAD_ID": thread.id}


def report(desk, key, text):
    return desk.ok("inbox", "report", key, "--update-id", text, "--text", text)


def states(desk, key):
    return [result["state"] for result in desk.ok("inbox", "show", key)["results"]]


def test_a_remainder_belongs_to_its_author_and_the_list_counts_by_owner(ledger):
    first, second = (inbox.add(ledger, text, to="ada").id for text in ("Trace the COAST", "Ink the legend"))
    third = inbox.add(ledger, "Print").id
    inbox.report(ledger, second, "u", "Half inked", "The coast's name", "now", author="bo")
    ledger.put("requests", "r-broken", b"{")

    everything = listing.listing(ledger)
    assert [(each.owner, each.open) for each in everything.owners] == [("ada", 1), ("bo", 1), (None, 1)]
    assert f"{second} (revision 1, owed by bo)" in agenda_of(ledger, [])
    pages = [listing.listing(ledger, limit=3, page=page) for page in (1, 2)]
    assert [[each.id for each in page.requests] for page in pages] == [[first, second, third], ["r-broken"]]
    assert all((page.owners, page.unknown, page.pages) == (everything.owners, 1, 2) for page in pages)
    assert refusal(listing.listing, ledger, limit=3, page=3).code == "no_such_page"
    assert [each.id for each in listing.listing(ledger, search="Coast").requests] == [first, second, "r-broken"]


def test_another_reader_does_not_take_a_result_from_the_asker(desk):
    asker, other = desk.thread(), desk.thread()
    key = desk.ok("inbox", "add", "Find out", env=called_by(asker))["id"]
    report(desk, key, "FOUND")
    for env in (called_by(other), {}):
        assert desk.ok("inbox", "read", key, env=env)["consumed"] is False
    assert "FOUND" in asker.hook(land=False)
    assert states(desk, key) == ["queued"]
    assert "FOUND" in asker.hook()
    asker.compact()
    assert states(desk, key) == ["delivered"]
    desk.ok("inbox", "read", key, env=called_by(asker))
    assert (states(desk, key), "FOUND" in asker.hook()) == (["read"], False)


def test_a_result_for_a_terminal_stays_listed_until_it_is_read_there(desk):
    key = desk.ok("inbox", "add", "Find out")["id"]
    report(desk, key, "FOUND")
    desk.ok("inbox", "read", key, env=called_by(desk.thread()))
    assert b"done, 1 unread" in desk.run("inbox", "list").stdout
    assert f"Unread results for you in {key}".encode() in desk.run("status").stdout
    desk.ok("inbox", "read", key)
    assert (desk.ok("inbox", "list")["requests"], desk.ok("status")["inbox"]["unread"]) == ([], [])
    desk.write("{", ".loopx-context/ledger.json")
    assert desk.ok("status")["inbox"]["unknown"] is None


@pytest.mark.parametrize(("verb", "arrives"), [("--release", True), ("--drop", False)])
def test_a_stopped_result_holds_later_ones_back_until_it_is_decided(desk, verb, arrives):
    asker = desk.thread()
    key = desk.ok("inbox", "add", "Find out", env=called_by(asker))["id"]
    report(desk, key, "FIRST")
    asker.hook()
    desk.ok("inbox", "revoke", key)
    report(desk, key, "SECOND")
    assert "SECOND" not in asker.hook()
    assert "stopped with `inbox revoke`" in desk.ok("inbox", "list")["requests"][0]["held"]
    desk.ok("inbox", "grant", key)
    report(desk, key, "THIRD")
    assert states(desk, key) == ["delivered", "stopped", "queued"]
    marked = desk.ok("inbox", "read", key, env=called_by(asker))
    assert (marked["read_through"], "result 2 is stopped" in marked["held"]) == (1, True)
    asker.hook()
    assert "THIRD" not in asker.holds["agenda"]
    assert f"{key}: result 2 is stopped" in asker.holds["agenda"]

    assert desk.ok("inbox", "grant", key, verb, "2")["held"] is None
    asker.hook()
    before_the_third, found, _ = asker.holds["agenda"].partition("THIRD")
    assert (found, "SECOND" in before_the_third) == ("THIRD", arrives)


def test_a_held_result_cannot_be_consumed_or_leak_its_remainder(ledger):
    key = inbox.add(ledger, "Ask", sender="asker").id
    inbox.report(ledger, key, "u", "Half", "THE REST", "now")
    assert refusal(returns.grant, ledger, key, drop=[1]).code == "not_stopped"
    returns.revoke(ledger, key)
    assert refusal(returns.mark_read, ledger, key, "asker", 1).code == "result_held"
    assert ("THE REST" in agenda_of(ledger, ["asker"]), "THE REST" in agenda_of(ledger, ["other"])) == (False, True)
    returns.grant(ledger, key, drop=[1])
    assert refusal(returns.grant, ledger, key, release=[1]).code == "not_stopped"


def test_a_transfer_ends_the_old_claim(desk):
    key = desk.ok("todo", "add", "Ship")["id"]
    old = desk.ok("todo", "claim", key, "--agent", "ada")["claim"]
    transfer = ["todo", "transfer", key, "--claim", old, "--to", "bo"]
    receipt = desk.ok(*transfer)
    assert (receipt["holder"], desk.ok(*transfer)) == ("bo", receipt)
    assert desk.error("todo", "complete", key, "--claim", old)["error"] == "claim_held"
    assert desk.error("todo", "claim", key, "--agent", "ada")["error"] == "claim_held"
    assert desk.ok("todo", "claim", key, "--agent", "bo")["claim"] == receipt["claim"] != old
    assert desk.error("todo", "claim", key, "--agent", "bo")["error"] == "claim_held"


def test_only_its_holder_transfers_a_claim(ledger):
    key = todos.add(ledger, "Ship").id
    todos.claim(ledger, key, "ada")
    assert refusal(todos.write, ledger, todos.Write("transfer", key, "c-wrong", to="bo")).code == "claim_held"


def test_update_id_and_operation_id_are_one_flag(desk):
    request, todo = desk.ok("inbox", "add", "Ask")["id"], desk.ok("todo", "add", "Ship")["id"]
    for command in (["inbox", "report", request, "--text", "Done"], ["todo", "complete", todo]):
        assert desk.ok(*command, "--update-id", "same") == desk.ok(*command, "--operation-id", "same")

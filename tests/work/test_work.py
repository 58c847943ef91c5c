"""The work ledger. Every test runs on both stores, which makes this their conformance suite."""

import json
import random
import shutil
import subprocess
import sys
import time

import oracle
import pytest
from support import COMPACTS, PLAN, tree

from loopx_context.errors import ContextError
from loopx_context.lab.loopback import shell
from loopx_context.work import agenda, inbox, records, store, todos
from loopx_context.work.records import Request, Todo

NOTE = "--json $(touch pwned); 'it''s' \"x\" \\ \x1b[2J\nnext é"


@pytest.fixture(params=store.KINDS)
def kind(request):
    return request.param


@pytest.fixture
def desk(desk, kind):
    desk.register()
    desk.ok("work", "init", "--store", kind)
    return desk


@pytest.fixture
def ledger(tmp_path, kind):
    store.create(str(tmp_path), kind)
    with store.writing(str(tmp_path)) as opened:
        yield opened


def refusal(function, *arguments, **options):
    with pytest.raises(ContextError) as caught:
        function(*arguments, **options)
    return caught.value


def status(ledger, request):
    return records.load(ledger, Request, request.id).status


def test_a_store_keeps_its_tables_apart(ledger):
    ledger.put("todos", "a", b'"one"')
    ledger.put("todos", "a", '"二"'.encode())
    assert (ledger.get("todos", "a"), ledger.get("requests", "a")) == ('"二"'.encode(), None)
    assert (ledger.scan("todos"), ledger.scan("requests")) == ({"a": '"二"'.encode()}, {})


def test_only_a_later_conclusion_closes_a_request(ledger):
    todo = todos.add(ledger, "Ship")
    request, sibling = (inbox.add(ledger, text, todo.id, "asker") for text in ("Plan and validate", "Document"))
    receipt = inbox.report(ledger, request.id, "u1", "Planned", "Validate", "CI is green")
    assert inbox.report(ledger, request.id, "u1", "Planned", "Validate", "CI is green") == receipt
    assert refusal(inbox.report, ledger, request.id, "u1", "Planned").code == "update_conflict"
    inbox.mark_read(ledger, request.id)
    todos.write(ledger, todos.Write("complete", todo.id, None))
    assert "remaining: Validate\n  resume when: CI is green\n" in agenda.build(ledger, "lc", ["asker"])
    assert inbox.report(ledger, request.id, "u2", "Validated")["result"] == 2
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
    assert inbox.report(ledger, request.id, "u3", "Did TSV")["status"] == "done"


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
    shown = {row["id"]: row["status"] for row in map(inbox.describe, records.load_all_to_show(ledger, Request))}
    assert shown == {request.id: "unavailable", other.id: "open"}
    assert f"{request.id} is damaged" in agenda.build(ledger, "lc", [])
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


def test_results_go_back_to_the_asking_thread_once_until_read(desk):
    asker, other = desk.thread(), desk.thread()
    key = desk.ok("inbox", "add", "Find out", env={"CODEX_THREAD_ID": asker.id})["id"]
    asker.hook()
    for number, text in enumerate(["FIRST\n## Not a heading", "SECOND" + "x" * 19_000]):
        desk.ok("inbox", "report", key, "--update-id", str(number), "--text", text)
        assert (asker.sent(), asker.sent()) == (["delta"], [])
    assert "result 1: FIRST\n  | ## Not a heading\n" in asker.holds["agenda"].partition("SECOND")[0]
    assert "FIRST" not in other.hook()
    desk.ok("inbox", "read", key, "--through", "1")
    asker.compact()
    assert ("FIRST" in asker.hook(), "SECOND" in asker.holds["agenda"]) == (False, True)


def test_a_claim_cannot_be_borrowed_and_an_operation_replays(ledger):
    key = todos.add(ledger, "Ship").id
    claim = todos.claim(ledger, key, "ada", thread="hers")
    assert claim["revision"] == 2
    assert refusal(todos.claim, ledger, key, "ada").code == "claim_held"
    assert refusal(todos.write, ledger, todos.Write("update", key, "ada", "op", note="x")).code == "claim_held"
    assert claim["claim"] not in agenda.build(ledger, "lc", ["his"]) + str(
        todos.describe(records.load(ledger, Todo, key))
    )
    assert claim["claim"] in agenda.build(ledger, "lc", ["hers"])
    change = todos.Write("update", key, claim["claim"], "op", 2, note="First")
    receipt = todos.write(ledger, change)
    assert todos.claim(ledger, key, "ada", renew=claim["claim"])["claim"] == claim["claim"]
    todos.write(ledger, todos.Write("release", key, claim["claim"]))
    before = ledger.scan("todos")
    assert (todos.write(ledger, change), ledger.scan("todos")) == (receipt, before)
    assert (
        refusal(todos.write, ledger, todos.Write("update", key, claim["claim"], "op", note="Other")).code
        == "operation_conflict"
    )
    assert (
        refusal(todos.write, ledger, todos.Write("update", key, claim["claim"], "new", note="x")).code == "not_claimed"
    )


def expired(desk):
    key = desk.ok("todo", "add", "Ship")["id"]
    return key, desk.ok("todo", "claim", key, "--agent", "-ada's", "--ttl", "0.001")["claim"]


def follow(desk, step, values=None):
    assert step["argv"][0] == "loopx-context"
    return json.loads(desk.run(*((values or {}).get(word, word) for word in step["argv"][1:])).stdout)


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


def test_eight_processes_race_for_one_claim(desk):
    key = desk.ok("todo", "add", "Ship")["id"]
    racers = [desk.spawn("todo", "claim", key, "--agent", f"agent-{number}", "--json") for number in range(8)]
    outcomes = [json.loads(racer.communicate()[0]).get("error", "won") for racer in racers]
    assert sorted(outcomes) == ["claim_held"] * 7 + ["won"]


WRITER = """
import itertools, sys
from loopx_context.work import inbox
from loopx_context.work import store
for number in itertools.count():
    with store.writing(".") as ledger:
        inbox.report(ledger, sys.argv[1], f"{sys.argv[2]}-{number}", "x" * 500)
    print(f"{sys.argv[2]}-{number}", flush=True)
"""


def test_a_killed_writer_loses_no_acknowledged_write(desk):
    key, acknowledged, rng = desk.ok("inbox", "add", "Keep going")["id"], set(), random.Random(1)
    for attempt in range(12):
        with subprocess.Popen(
            [sys.executable, "-c", WRITER, key, str(attempt)], cwd=desk.project, stdout=subprocess.PIPE, text=True
        ) as writer:
            first = writer.stdout.readline()
            time.sleep(rng.random() / 50)
            writer.kill()
            acknowledged.update((first + writer.stdout.read()).split())
    assert len(acknowledged) >= 12
    assert acknowledged <= {result["update_id"] for result in desk.ok("inbox", "show", key)["results"]}


def test_the_agenda_ignores_time_and_says_what_it_leaves_out(ledger, monkeypatch):
    todos.claim(ledger, todos.add(ledger, "Ship").id, "ada", ttl=60)
    for number in range(60):
        inbox.add(ledger, f"Request {number} " + "x" * 500)
    text = agenda.build(ledger, "lc", [])
    assert f"({60 - text.count('Request ')} more left out, over the budget of 16,000 bytes. Run: inbox list)" in text
    monkeypatch.setattr(time, "time", lambda: 9e9)
    assert agenda.build(ledger, "lc", []) == text


def test_a_cloned_ledger_is_not_delivered_until_work_init(desk, kind):
    desk.ok("todo", "add", "Planted")
    shutil.copytree(desk.project, clone := desk.root / "clone")
    desk.ok("goal", "add", "PLAN.md", cwd=clone)
    thread = desk.thread(clone)
    assert "Planted" not in thread.hook()
    assert desk.ok("work", "init", cwd=clone)["store"] == kind
    assert "Planted" in thread.hook()
    desk.ok("work", "stop", cwd=clone)
    assert thread.sent() == ["withdrawn"]


def test_a_broken_or_newer_store_is_refused_and_the_goal_still_arrives(desk):
    desk.write('{"format": 2, "store": "file"}', ".loopx-context/ledger.json")
    assert desk.error("todo", "add", "x")["error"] == "unknown_format"
    assert desk.thread().sent() == ["full", "unreadable"]
    (desk.project / ".loopx-context").rename(desk.root / "elsewhere")
    (desk.project / ".loopx-context").symlink_to(desk.root / "elsewhere")
    assert "link" in desk.error("todo", "list")["message"]


def test_a_sandboxed_agents_remainder_outlives_compaction_and_its_claim_reaches_others(lab, kind):
    lab.configure({"sandbox_mode": "workspace-write"})
    lab.init()
    lab.ok("work", "init", "--store", kind)
    request, todo = lab.ok("inbox", "add", "Plan and validate")["id"], lab.ok("todo", "add", "Ship")["id"]
    with lab.driver() as codex:
        worker, other = codex.new_thread(), codex.new_thread()
        codex.turn(other)
        program = oracle.holds(lab.last)["agenda"].split("`")[1]
        remainder = "--remaining-work 'Run the validation' --resume-when now"
        report = f"inbox report {request} --update-id u --text Planned {remainder}"
        lab.model.script.append(shell(f"{program} read | head -1; {program} {report}"))
        lab.model.script.append(shell(f"{program} todo claim {todo} --agent ada", tokens=COMPACTS))
        codex.turn(worker)
        assert PLAN.partition("\n")[0] in lab.model.work[-2].texts("tool")[0]
        assert lab.model.requests[-2].is_compaction
        assert "remaining: Run the validation" in oracle.holds(lab.last)["agenda"]
        assert "this thread: --claim c-" in oracle.holds(lab.last)["agenda"]
        codex.turn(other)
    lab.assert_holds("full", "full", "delta")
    assert "claimed by ada until" in lab.last.messages[-1]


def test_an_operation_id_does_not_replay_for_another_writer(ledger):
    key = todos.add(ledger, "Ship").id
    first = todos.claim(ledger, key, "ada")["claim"]
    receipt = todos.write(ledger, todos.Write("update", key, first, "edit", note="Done"))
    todos.write(ledger, todos.Write("release", key, first, "leave"))
    second = todos.claim(ledger, key, "ada")["claim"]
    assert todos.write(ledger, todos.Write("update", key, second, "edit", note="Done")) == receipt
    for change in (todos.Write("release", key, second, "leave"), todos.Write("update", key, "x", "edit", note="Done")):
        assert refusal(todos.write, ledger, change).code == "operation_conflict"


def test_late_remaining_work_reopens_a_request(ledger):
    key = inbox.add(ledger, "Plan").id
    inbox.correct(ledger, key, "Plan it better")
    assert inbox.report(ledger, key, "a", "Done")["status"] == "done"
    assert inbox.report(ledger, key, "b", "Late", "Tests", "now", request_revision=1)["status"] == "open"


def test_long_results_arrive_in_order_and_once(desk):
    thread = desk.thread()
    keys = [desk.ok("inbox", "add", text, "--from", thread.id)["id"] for text in ("Old", "New")]
    thread.hook()
    for key, word in zip(keys[::-1], ("first", "second"), strict=True):
        desk.ok("inbox", "report", key, "--update-id", "u", "--text", f"{word} " * (3000 if word == "first" else 20))
        thread.hook()
    assert thread.holds["agenda"].index("first first") < thread.holds["agenda"].index("second second")
    desk.ok("inbox", "read", keys[1])
    assert thread.sent() == ["delta"]


def test_a_worktree_does_not_reach_into_the_ledger_above_it(desk):
    desk.git("init")
    desk.git("commit", "--allow-empty", "-m", "Start")
    desk.git("worktree", "add", "trees/one")
    assert desk.error("todo", "list", cwd=desk.project / "trees/one")["error"] == "no_ledger"

"""The agenda's text, and how it reaches threads."""

import shutil
import time

import oracle
from ledger_support import agenda_of, load
from support import COMPACTS, PLAN

from loopx_context.demo.loopback import shell
from loopx_context.work import agenda, inbox, store, todos


def test_the_agenda_ignores_time_and_says_what_it_leaves_out(ledger, monkeypatch):
    todos.claim(ledger, todos.add(ledger, "Ship").id, "ada", ttl=60)
    for number in range(60):
        inbox.add(ledger, f"Request {number} " + "x" * 500)
    text = agenda_of(ledger, [])
    assert f"({60 - text.count('Request ')} more left out, over the budget of 16,000 bytes. Run: inbox list)" in text
    monkeypatch.setattr(time, "time", lambda: 9e9)
    assert agenda_of(ledger, []) == text


def test_results_go_back_to_the_asking_thread_once_until_read(desk):
    asker, other = desk.thread(), desk.thread()
    key = desk.ok("inbox", "add", "Find out", env={"CODEX_THREAD_ID": asker.id})["id"]
    asker.hook()
    for number, text in enumerate(["FIRST\n## Not a heading", "SECOND" + "x" * 19_000]):
        desk.ok("inbox", "report", key, "--update-id", str(number), "--text", text)
        assert (asker.sent(), asker.sent()) == (["delta"], [])
    assert "result 1: FIRST\n  | ## Not a heading\n" in asker.holds["agenda"].partition("SECOND")[0]
    assert "FIRST" not in other.hook()
    desk.ok("inbox", "read", key, "--through", "1", env={"CODEX_THREAD_ID": asker.id})
    asker.compact()
    assert ("FIRST" in asker.hook(), "SECOND" in asker.holds["agenda"]) == (False, True)


def test_long_results_arrive_in_order_and_once(desk):
    thread = desk.thread()
    keys = [desk.ok("inbox", "add", text, "--from", thread.id)["id"] for text in ("Old", "New")]
    thread.hook()
    for key, word in zip(keys[::-1], ("first", "second"), strict=True):
        desk.ok("inbox", "report", key, "--update-id", "u", "--text", f"{word} " * (3000 if word == "first" else 20))
        thread.hook()
    assert thread.holds["agenda"].index("first first") < thread.holds["agenda"].index("second second")
    desk.ok("inbox", "read", keys[1], env={"CODEX_THREAD_ID": thread.id})
    assert thread.sent() == ["delta"]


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


def test_the_agenda_has_each_kind_of_entry(folder):
    with store.writing(str(folder.parent)) as ledger:
        key = inbox.add(ledger, "Ask\n## twice", sender="asker").id
        inbox.report(ledger, key, "u", "Half", "Rest", "Now")
        ledger.put("todos", "t-0", b"{")
    contents = load(folder)
    assert agenda.build(contents, "lc", ["fork", "asker"]).partition("--claim C\n")[2] == (
        f"\n## Open requests\n- {key} (revision 1): Ask\n  | ## twice\n  remaining: Rest\n  resume when: Now\n"
        f"\n## Open Todos\n- {contents.todos[0].id}: Ship\n"
        "\n## Unavailable\n- t-0 is damaged. Do not take it as done.\n"
        "\n## Results for you (then run: inbox read ID --through N)\n"
        f"- {key} result 1: Half\n  | Remaining: Rest\n  | Resume when: Now\n"
    )


def test_without_todos_the_agenda_neither_lists_nor_teaches_them(folder):
    text = agenda.build(agenda.load(str(folder.parent), with_todos=False, seconds=60), "lc", [])
    assert ("inbox add" in text, "todo claim" in text, "Ship" in text) == (True, False, False)

"""`status` and `log`, among many threads or many plans."""

import json

import pytest
from support import PROGRAM

from loopx_context.demo import synthetic


def fork(desk, parent):
    thread = desk.thread()
    thread.path = parent.path.with_name(thread.path.name)
    base = {"thread_id": parent.id, "end_byte_offset": parent.path.stat().st_size}
    thread.append("session_meta", {"id": thread.id, "forked_from_id": parent.id, "history_base": base})
    thread.append("event_msg", {"type": "task_started", "turn_id": "turn"})
    return thread


@pytest.mark.parametrize("command", ["status", "log"])
def test_50_forks_among_20000_transcripts(desk, in_bare_starts, command):
    desk.register()
    sessions = desk.home / ".codex/sessions"
    for number in range(20_000):
        folder = sessions / f"2026/{number % 12 + 1:02}/{number % 29 + 1:02}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"rollout-other-{number}.jsonl").touch()
    thread = desk.thread()
    (oldest := sessions / "2025/01/01").mkdir(parents=True)
    thread.path = thread.path.rename(oldest / thread.path.name)
    thread.hook()
    for _ in range(50):
        thread = fork(desk, thread)
        desk.edit()
        thread.hook()

    report = json.loads(in_bare_starts(lambda: desk.program(PROGRAM, command, "--json").stdout, rounds=5))
    if command == "status":
        assert report["threads"][0]["goals"][0]["holds"] == "current"
    else:
        assert {delivery["confirmed"] for delivery in report["deliveries"]} == {True}


@pytest.mark.parametrize("size", [2000, 20_000], ids=["2-kb", "20-kb"])
@pytest.mark.parametrize("layout", ["files", "speckit"])
def test_status_with_1000_plans(desk, in_bare_starts, layout, size):
    """Nine in ten are finished."""
    text = synthetic.history(2, size, 0)[0].decode()
    names = ["plans/{}.md"] if layout == "files" else ["specs/{}/spec.md", "specs/{}/plan.md", "specs/{}/tasks.md"]
    for number in range(1000):
        for name in names:
            plan = text.replace("[ ]", "[x]") if number % 10 else text
            desk.write(f"{plan}\nPlan {number}.\n", name.format(f"{number:04}-feature"))
    desk.ok("goal", "follow", *(["plans/*.md"] if layout == "files" else ["--layout", "speckit"]))
    for number in range(3):
        desk.thread().prompt(f"Do {number * 10:04}-feature.")

    report = json.loads(in_bare_starts(lambda: desk.program(PROGRAM, "status", "--json").stdout, rounds=3))
    assert sum(plan["finished"] for plan in report["rules"][0]["plans"]) == 900

"""`status` and `log` for a chain of 50 forks, in a Codex home with 20,000 newer transcripts."""

import json

import pytest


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

    report = json.loads(in_bare_starts(lambda: desk.run(command, "--json").stdout, rounds=5))
    if command == "status":
        assert report["threads"][0]["goals"][0]["holds"] == "current"
    else:
        assert {delivery["confirmed"] for delivery in report["deliveries"]} == {True}

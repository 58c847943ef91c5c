"""What both stores promise: durable writes, one writer at a time, and a folder that git can live with."""

import fcntl
import json
import os
import random
import stat
import subprocess
import sys
import time

from ledger_support import load, refusal

from loopx_context.work import store, todos


def test_a_store_keeps_its_tables_apart(ledger):
    ledger.put("todos", "a", b'"one"')
    ledger.put("todos", "a", '"二"'.encode())
    assert (ledger.get("todos", "a"), ledger.get("requests", "a")) == ('"二"'.encode(), None)
    assert (dict(ledger.scan("todos")), dict(ledger.scan("requests"))) == ({"a": '"二"'.encode()}, {})


def test_eight_processes_race_for_one_claim(desk):
    key = desk.ok("todo", "add", "Ship")["id"]
    racers = [desk.spawn("todo", "claim", key, "--agent", f"agent-{number}", "--json") for number in range(8)]
    outcomes = [json.loads(racer.communicate()[0]).get("error", "won") for racer in racers]
    assert sorted(outcomes) == ["claim_held"] * 7 + ["won"]


WRITER = """
import itertools, sys
from loopx_context.work import inbox, store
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


def test_a_worktree_does_not_reach_into_the_ledger_above_it(desk):
    desk.git("init")
    desk.git("commit", "--allow-empty", "-m", "Start")
    desk.git("worktree", "add", "trees/one")
    assert desk.error("todo", "list", cwd=desk.project / "trees/one")["error"] == "no_ledger"


def test_a_reader_beside_a_writer_sees_whole_records_and_never_goes_back(desk):
    key, seen = desk.ok("inbox", "add", "Keep going")["id"], [0]
    with subprocess.Popen([sys.executable, "-c", WRITER, key, "w"], cwd=desk.project, stdout=subprocess.PIPE) as writer:
        try:
            while seen[-1] < 100:
                assert writer.poll() is None
                [request] = load(desk.project / ".loopx-context").requests
                seen.append(len(request.results))
        finally:
            writer.kill()
    assert seen == sorted(seen)


def test_a_writer_keeps_out_writers_but_not_readers(folder):
    with store.writing(str(folder.parent)):
        assert refusal(store.writing(str(folder.parent), seconds=0.05).__enter__).code == "ledger_busy"
        assert [todo.text for todo in load(folder).todos] == ["Ship"]


def test_the_lock_is_one_that_nfs_grants(folder, monkeypatch):
    flock, locked = fcntl.flock, []

    def record(handle, operation):
        locked.append((stat.S_IFMT(os.fstat(handle).st_mode), fcntl.fcntl(handle, fcntl.F_GETFL) & os.O_ACCMODE))
        flock(handle, operation)

    monkeypatch.setattr(fcntl, "flock", record)
    with store.writing(str(folder.parent)):
        assert locked == [(stat.S_IFREG, os.O_RDWR)]


def test_git_sees_only_the_records_of_a_ledger_that_had_no_lock_file(desk, kind):
    folder = desk.project / ".loopx-context"
    (folder / ".tmp-lock").unlink()
    (folder / ".gitignore").write_text({"sqlite": "*\n", "file": ".tmp-*\n"}[kind])
    desk.git("init")
    desk.git("add", ".")
    desk.git("commit", "-m", "Start")
    key = desk.ok("todo", "add", "Ship")["id"]
    changes = desk.program("git", "status", "--porcelain", "--untracked-files=all").stdout.decode()
    assert changes == {"sqlite": "", "file": f"?? .loopx-context/todos/{key}.json\n"}[kind]
    assert (folder / ".tmp-lock").is_file()


def test_work_init_restores_a_missing_gitignore_and_keeps_an_edited_one(folder):
    ignore = folder / ".gitignore"
    original = ignore.read_text()
    ignore.unlink()
    store.create(str(folder.parent), None)
    assert ignore.read_text() == original
    ignore.write_text(original + "notes\n")
    store.create(str(folder.parent), None)
    assert ignore.read_text() == original + "notes\n"


def test_a_write_keeps_the_files_mode(folder):
    [path] = [*folder.glob("ledger.sqlite"), *folder.glob("todos/*")]
    path.chmod(0o600)
    with store.writing(str(folder.parent)) as ledger:
        todos.claim(ledger, load(folder).todos[0].id, "ada")
    assert (stat.S_IMODE(path.stat().st_mode), b"ada" in path.read_bytes()) == (0o600, True)


def test_a_newer_ledger_is_refused_and_the_goal_still_arrives(desk):
    desk.write('{"format": 2, "store": "cloud"}', ".loopx-context/ledger.json")
    assert desk.error("todo", "add", "x")["error"] == desk.error("work", "init")["error"] == "unknown_format"
    assert desk.thread().sent() == ["full", "unreadable"]

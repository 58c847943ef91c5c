"""A ledger is written by agents and `git pull`, and read outside the sandbox. It must not hang us or lead us away."""

import json
import os
import shutil
import time

import pytest
from ledger_support import agenda_of, fill, load, refusal
from support import PLAN, tree

from loopx_context.errors import ContextError
from loopx_context.work import inbox, limits, records, store, todos
from loopx_context.work.records import Request

NEEDED_TO_READ = [
    *[("sqlite", f"ledger.sqlite{suffix}") for suffix in ("", "-journal", "-wal", "-shm")],
    *[("file", table) for table in ("requests", "todos")],
    *[(kind, name) for kind in store.KINDS for name in ("ledger.json", ".")],
]


def link_away(path, target):
    """Move `path` to `target`, and leave a link to it."""
    if path.exists():
        path.rename(target)
    else:
        target.write_text("")
    path.symlink_to(target)


def assert_only_the_agenda_is_lost(desk, problem):
    thread = desk.thread()
    assert thread.sent() == ["full", "unreadable"]
    assert thread.holds == {"PLAN.md": PLAN}
    assert problem in thread.warnings[0]
    assert problem in desk.run("doctor").stdout.decode()


@pytest.mark.parametrize(("kind", "name"), [case for case in NEEDED_TO_READ if case[1] != "."])
def test_a_pipe_is_named_and_not_waited_for(desk, name):
    path = desk.project / ".loopx-context" / name
    path.unlink(missing_ok=True)
    os.mkfifo(path)
    assert_only_the_agenda_is_lost(desk, f"{path} is a pipe")
    assert f"{path} is a pipe" in desk.error("inbox" if name == "requests" else "todo", "add", "x")["problem"]


@pytest.mark.parametrize(("kind", "name"), NEEDED_TO_READ)
def test_a_link_is_named_and_not_followed(desk, name):
    desk.ok("inbox", "add", "Ask")
    desk.ok("todo", "add", "Ship")
    path = desk.project / ".loopx-context" / name
    link_away(path, desk.home / "target")
    before = tree(desk.home / "target") or (desk.home / "target").read_bytes()
    assert_only_the_agenda_is_lost(desk, f"{path} is a link")
    assert f"{path} is a link" in desk.error("inbox" if name == "requests" else "todo", "add", "x")["problem"]
    assert (tree(desk.home / "target") or (desk.home / "target").read_bytes()) == before


@pytest.mark.parametrize("kind", ["file"])
@pytest.mark.parametrize("what", ["link", "pipe", "folder"])
def test_a_record_that_is_no_regular_file_is_unavailable(desk, what):
    key = desk.ok("todo", "add", "Secret")["id"]
    desk.ok("todo", "add", "Ship")
    path = desk.project / f".loopx-context/todos/{key}.json"
    target = path.rename(desk.home / "target")
    {"link": lambda: path.symlink_to(target), "pipe": lambda: os.mkfifo(path), "folder": path.mkdir}[what]()
    thread = desk.thread()
    assert "Secret" not in thread.hook()
    assert f": Ship\n\n## Unavailable\n- {key} is damaged." in thread.holds["agenda"]
    assert f"{path} is a {what}" in desk.error("todo", "claim", key, "--agent", "ada")["problem"]


@pytest.mark.parametrize("name", [".gitignore", ".tmp-lock"])
@pytest.mark.parametrize("has_manifest", [True, False])
@pytest.mark.parametrize("content", ["mine", None], ids=["existing", "dangling"])
def test_work_init_writes_through_no_link(folder, kind, tmp_path, name, has_manifest, content):
    target = tmp_path / "target"
    if content:
        target.write_text(content)
    if not has_manifest:
        (folder / "ledger.json").unlink()
    (folder / name).unlink()
    (folder / name).symlink_to(target)
    assert refusal(store.create, str(folder.parent), kind).problem == f"{folder / name} is a link, not a regular file"
    assert (target.read_text() if target.exists() else None) == content


def test_a_pipe_in_the_locks_place_stops_writers_only(folder):
    (folder / ".tmp-lock").unlink()
    os.mkfifo(folder / ".tmp-lock")
    assert ".tmp-lock is a pipe" in refusal(store.writing(str(folder.parent)).__enter__).problem
    assert [todo.text for todo in load(folder).todos] == ["Ship"]


def test_a_link_in_the_temporary_files_place_is_not_written_through(folder, kind, tmp_path):
    (target := tmp_path / "target").write_text("mine")
    (folder / {"sqlite": ".tmp-write", "file": "todos/.tmp-write"}[kind]).symlink_to(target)
    with store.writing(str(folder.parent)) as ledger:
        todos.add(ledger, "Next")
    assert (target.read_text(), [todo.text for todo in load(folder).todos]) == ("mine", ["Ship", "Next"])


@pytest.mark.parametrize("name", [".", "ledger.json", "ledger.sqlite", "todos"])
def test_a_swap_for_a_link_at_any_moment_gains_nothing(folder, kind, tmp_path, monkeypatch, name):
    """Tries the swap just before the first file or folder is opened, then before the second, and so on."""
    other = shutil.copytree(folder, tmp_path / "other")
    fill(other, {"secret": b"{}"})
    (other / "ledger.json").write_text('{"format": 9}')
    if name == ".":
        shutil.copy(folder / "ledger.json", other)
    untouched, real_open, outcomes = tree(other), os.open, set()
    for moment in range(20):
        copy = shutil.copytree(folder, tmp_path / f"project-{moment}" / folder.name)
        countdown = iter(range(moment, -100, -1))

        def swap_then_open(*arguments, copy=copy, countdown=countdown, **options):
            if next(countdown) == 0:
                if (copy / name).exists():
                    (copy / name).rename(copy.parent / "moved")
                (copy / name).symlink_to(other / name)
            return real_open(*arguments, **options)

        with monkeypatch.context() as patch:
            patch.setattr(os, "open", swap_then_open)
            try:
                assert load(copy).damaged == []
                with store.writing(str(copy.parent)) as ledger:
                    todos.add(ledger, "Next")
                outcomes.add("done")
            except ContextError as error:
                assert "is a link" in error.problem
                outcomes.add("refused")
        assert tree(other) == untouched
    is_used = (folder / name).exists()
    assert outcomes == ({"done", "refused"} if is_used else {"done"})


@pytest.mark.parametrize(
    "manifest",
    ["[" * 100_000, '{"x":' * 100_000, "null", '{"format": 1, "store": []}'],
    ids=["arrays", "objects", "null", "no store"],
)
def test_a_damaged_manifest_is_named(desk, manifest):
    path = desk.write(manifest, ".loopx-context/ledger.json")
    assert_only_the_agenda_is_lost(desk, f"{path} is damaged")


@pytest.mark.parametrize(
    ("kind", "name", "limit"),
    [
        ("file", "ledger.json", 1),
        ("sqlite", "ledger.json", 1),
        ("sqlite", "ledger.sqlite", 64),
        ("sqlite", "ledger.sqlite-journal", 64),
    ],
)
def test_a_huge_file_is_not_read(desk, name, limit):
    path = desk.project / ".loopx-context" / name
    with path.open("ab") as file:
        file.truncate(1 << 30)
    assert_only_the_agenda_is_lost(desk, f"{path} is over the limit of {limit} MiB")
    path.unlink()


def todo_with(**fields):
    return json.dumps({"id": "t-0", "created": 1, "revision": 1, "text": "Big", **fields}).encode()


@pytest.mark.parametrize(
    ("record", "problem"),
    [
        (lambda: todo_with(note="x" * limits.MAX_RECORD_BYTES), "is over the limit of 8 MiB"),
        (lambda: todo_with(claims=[{"token": "c", "agent": "x" * 601, "expires": 1}]), "over the limit of 600"),
        (lambda: todo_with(**{"x" * 100_000: 1}), "unknown field"),
        (lambda: b'{"operations": {"a": {"receipt": ' + b'{"a":' * 100_000, "unknown field"),
    ],
    ids=["huge", "long agent", "long field", "nested"],
)
def test_an_outsize_record_is_unavailable_and_hides_no_other(folder, record, problem):
    fill(folder, {"t-0": record()})
    contents = load(folder)
    [damaged] = contents.damaged
    assert ([todo.text for todo in contents.todos], damaged.id) == (["Ship"], "t-0")
    assert problem in damaged.problem
    assert len(damaged.problem) < 1000


def test_a_result_that_no_command_could_have_written_cannot_flood_the_agenda(ledger):
    request = inbox.add(ledger, "Ask", sender="asker")
    result = records.Result(update_id="u", text="x" * 20_001, request_revision=1, created=1)
    request.head = result.digest = result.chained(request.head)
    request.results.append(result)
    records.save(ledger, request)
    assert agenda_of(ledger, ["asker"]).endswith(f"- {request.id} is damaged. Do not take it as done.\n")


def test_a_write_that_would_make_a_record_unreadable_is_refused(ledger):
    request = inbox.add(ledger, "Ask")
    request.earlier_texts = ["x" * limits.MAX_RECORD_BYTES]
    assert refusal(records.save, ledger, request).code == "too_long"
    assert records.load(ledger, Request, request.id).earlier_texts == []


def test_too_many_records_are_refused(folder, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TABLE_RECORDS", 10)
    fill(folder, {f"t-{number}": b"" for number in range(9)})
    assert len(load(folder).damaged) == 9
    fill(folder, {"one-more": b""})
    assert refusal(load, folder).problem.endswith("is over the limit of 10 records")


def test_too_many_bytes_are_refused(folder, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TABLE_BYTES", limits.MIB)
    fill(folder, {f"t-{number}": bytes(400_000) for number in range(3)})
    assert refusal(load, folder).problem.endswith("is over the limit of 1 MiB")


def test_reading_stops_when_its_time_is_up(folder, monkeypatch):
    """Here each record takes one second to decode."""
    fill(folder, {f"t-{number}": b"" for number in range(100)})
    decoded, decode = [], records.decode
    monkeypatch.setattr(records, "decode", lambda *arguments: decoded.append(arguments) or decode(*arguments))
    monkeypatch.setattr(time, "monotonic", lambda: len(decoded))
    assert refusal(load, folder, seconds=5).problem == f"the ledger in {folder} was not read within 5 s"
    assert len(decoded) == 5

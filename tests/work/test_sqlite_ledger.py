"""The SQLite store beside other programs that write its file, and with a database that is not what it should be."""

import random
import shutil
import subprocess
import sys

import oracle
import pytest
from ledger_support import kill_a_writer_midway, load, refusal, sql
from support import tree

from loopx_context.demo.loopback import shell
from loopx_context.errors import ContextError
from loopx_context.work import sqlite_store, store, todos

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"
OPEN_TRANSACTION = """
import sqlite3, sys
database = sqlite3.connect("ledger.sqlite", isolation_level=None)
database.executescript(f"BEGIN {sys.argv[1]}; UPDATE records SET record = replace(record, 'Ship', 'Sail')")
print(flush=True)
sys.stdin.read()
database.execute("COMMIT")
"""


@pytest.fixture
def kind():
    return "sqlite"


def texts(folder):
    contents = load(folder)
    assert contents.damaged == []
    return [todo.text for todo in contents.todos]


def open_transaction(folder, mode):
    """Another process that has changed "Ship" to "Sail", and commits when its `with` block ends."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    other = subprocess.Popen([sys.executable, "-c", OPEN_TRANSACTION, mode], cwd=folder, **pipes)
    assert other.stdout.readline()
    return other


def test_another_programs_transaction_is_not_seen_early_or_overwritten(folder):
    with open_transaction(folder, "IMMEDIATE"):
        assert texts(folder) == ["Ship"]
        assert refusal(store.writing(str(folder.parent), seconds=0.05).__enter__).code == "ledger_busy"
    assert texts(folder) == ["Sail"]


def test_a_lock_that_is_never_released_ends_the_read(desk):
    folder = desk.project / ".loopx-context"
    with open_transaction(folder, "EXCLUSIVE"):
        assert refusal(load, folder, seconds=0.05).problem == f"another process keeps {folder}/ledger.sqlite locked"
        assert desk.thread().sent() == ["full", "unreadable"]


def test_another_program_cannot_write_during_our_write(folder):
    script = "import sqlite3; sqlite3.connect('ledger.sqlite', timeout=0).executescript('DELETE FROM records')"
    with store.writing(str(folder.parent)):
        other = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True)
    assert b"database is locked" in other.stderr


@pytest.mark.parametrize("synchronous", ["FULL", "OFF"])
@pytest.mark.parametrize("page_size", [512, 4096, 65536])
def test_a_killed_writers_journal_is_undone_as_sqlite_would(folder, tmp_path, synchronous, page_size):
    with store.writing(str(folder.parent)) as ledger:
        for number in range(40):
            todos.add(ledger, f"Ship {number} " + "x" * 3000)
    sql(folder, f"PRAGMA page_size = {page_size}; VACUUM")
    committed = texts(folder)
    kill_a_writer_midway(folder, synchronous)
    before = tree(folder)
    assert texts(folder) == committed
    assert tree(folder) == before
    sql(copy := shutil.copytree(folder, tmp_path / "copy"), "SELECT count(*) FROM records")
    with store.writing(str(folder.parent)):
        pass
    assert (folder / "ledger.sqlite").read_bytes() == (copy / "ledger.sqlite").read_bytes()


def test_a_write_after_a_killed_writer_is_kept(folder):
    kill_a_writer_midway(folder)
    with store.writing(str(folder.parent)) as ledger:
        todos.add(ledger, "Next")
    assert texts(folder) == ["Ship", "Next"]


def test_a_read_only_sandbox_reads_after_a_killed_writer(lab):
    lab.configure({"sandbox_mode": "read-only"})
    lab.init()
    lab.ok("work", "init")
    lab.ok("todo", "add", "Ship")
    kill_a_writer_midway(lab.project / ".loopx-context")
    with lab.driver() as codex:
        codex.turn(thread := codex.new_thread())
        program = oracle.holds(lab.last)["agenda"].split("`")[1]
        lab.model.script.append(shell(f"{program} todo list --json; {program} todo add More --json"))
        codex.turn(thread)
    assert '"text": "Ship"' in lab.last.texts("tool")[0]
    assert '"error": "bad_ledger"' in lab.last.texts("tool")[0]


def test_a_journal_cannot_have_another_file_deleted(folder, tmp_path):
    """A journal may end with the name of a super-journal, which SQLite deletes once it has rolled back."""
    (other := tmp_path / "other").write_text("mine")
    kill_a_writer_midway(folder)
    journal, name = folder / "ledger.sqlite-journal", bytes(other)
    content = journal.read_bytes()
    journal.write_bytes(content + bytes(4) + name + len(name).to_bytes(4) + sum(name).to_bytes(4) + content[:8])
    with store.writing(str(folder.parent)) as ledger:
        todos.add(ledger, "Next")
    assert (texts(folder), other.read_text()) == (["Ship", "Next"], "mine")


def test_a_journal_cannot_ask_for_a_huge_database(folder):
    kill_a_writer_midway(folder)
    with (folder / "ledger.sqlite-journal").open("r+b") as journal:
        journal.seek(16)
        journal.write(b"\xff" * 4)
    assert refusal(load, folder).problem.endswith("-journal is damaged (its header gives impossible sizes)")


SCHEMAS = {
    "view records": f"DROP TABLE records; CREATE VIEW records AS SELECT i collection, i key, i record FROM ({ENDLESS})",
    "trigger spin": f"CREATE TRIGGER spin AFTER INSERT ON records BEGIN SELECT count(*) FROM ({ENDLESS}); END",
    "table records": "DROP TABLE records; CREATE TABLE records (collection, key, record AS (zeroblob(900000000)))",
    "index costly": "CREATE INDEX costly ON records (hex(record))",
    "far too large": "BEGIN;" + "".join(f"CREATE VIEW v{number} AS SELECT 1;" for number in range(1000)) + "COMMIT",
    "write-ahead log": "PRAGMA journal_mode = WAL",
}


@pytest.mark.parametrize("named", SCHEMAS)
def test_a_database_that_is_not_a_plain_table_is_refused(desk, named):
    sql(desk.project / ".loopx-context", SCHEMAS[named])
    thread = desk.thread()
    assert thread.sent() == ["full", "unreadable"]
    assert named in thread.warnings[0]
    assert named in desk.error("todo", "add", "x")["problem"]
    assert named in desk.run("doctor").stdout.decode()


def test_an_analyzed_database_still_opens(folder):
    sql(folder, "ANALYZE; VACUUM")
    assert texts(folder) == ["Ship"]


def test_a_key_that_is_not_a_text_is_one_unavailable_record(desk):
    desk.ok("todo", "add", "Ship")
    rows = "('todos', NULL, '{}'), ('todos', NULL, NULL), ('todos', x'ff', '{}'), (NULL, NULL, NULL)"
    sql(desk.project / ".loopx-context", f"INSERT INTO records VALUES {rows}")
    listed = [todo.get("text") or (todo["id"], todo["problem"]) for todo in desk.ok("todo", "list")["todos"]]
    assert listed == ["Ship", *[(key, "its key is not a text") for key in ("NULL", "NULL", "'\\ufffd'")]]
    thread = desk.thread()
    assert thread.sent() == ["full", "full"]
    assert ": Ship\n\n## Unavailable\n- NULL is damaged." in thread.holds["agenda"]


def test_damaged_bytes_give_records_or_a_named_error(folder):
    path, rng, outcomes = folder / "ledger.sqlite", random.Random(1), set()
    intact = path.read_bytes()
    used = [offset for offset, byte in enumerate(intact) if byte or offset < 120]
    for _ in range(1000):
        damaged = bytearray(intact)
        for offset in rng.sample(used, 2):
            damaged[offset] = rng.randrange(256)
        path.write_bytes(damaged)
        try:
            outcomes.add("damaged record" if load(folder).damaged else "read")
        except ContextError as error:
            assert str(path) in error.problem
            outcomes.add("refused")
    assert outcomes == {"read", "damaged record", "refused"}


def test_a_write_that_would_make_the_database_unreadable_is_refused(folder, monkeypatch):
    monkeypatch.setattr(sqlite_store, "MAX_DATABASE_BYTES", (folder / "ledger.sqlite").stat().st_size)
    with pytest.raises(ContextError, match="over the limit"), store.writing(str(folder.parent)) as ledger:
        todos.add(ledger, "x" * 10_000)
    assert texts(folder) == ["Ship"]

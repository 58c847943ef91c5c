"""Helpers for the ledger's tests."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from loopx_context.errors import ContextError
from loopx_context.work import agenda, records


def refusal(function, *arguments, **options):
    with pytest.raises(ContextError) as caught:
        function(*arguments, **options)
    return caught.value


def agenda_of(ledger, threads):
    """The agenda of a store that is still open."""
    requests, damaged_requests = records.load_all(ledger, records.Request)
    todos, damaged_todos = records.load_all(ledger, records.Todo)
    return agenda.build(agenda.Contents(requests, todos, damaged_requests + damaged_todos), "lc", threads)


def load(folder, seconds=60):
    return agenda.load(str(folder.parent), with_todos=True, seconds=seconds)


def sql(folder, script):
    """Change the database as another program would."""
    with closing(sqlite3.connect(folder / "ledger.sqlite", isolation_level=None)) as database:
        database.executescript(script)


def fill(folder, todos):
    """Store these bytes by key, with none of the checks that our own writes make."""
    if (folder / "ledger.sqlite").exists():
        with closing(sqlite3.connect(folder / "ledger.sqlite")) as database, database:
            database.executemany("INSERT OR REPLACE INTO records VALUES ('todos', ?, ?)", todos.items())
    else:
        (folder / "todos").mkdir(exist_ok=True)
        for key, record in todos.items():
            (folder / "todos" / f"{key}.json").write_bytes(record)


_KILLED_WRITER = """
import os, signal, sqlite3, sys
database = sqlite3.connect("ledger.sqlite", isolation_level=None)
database.executescript(f'''
    PRAGMA cache_size = 1; PRAGMA synchronous = {sys.argv[1]}; BEGIN;
    UPDATE records SET record = replace(record, 'Ship', 'Sink');
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200)
    INSERT INTO records SELECT 'todos', 'junk-' || i, zeroblob(3000) FROM n;
''')
os.kill(os.getpid(), signal.SIGKILL)
"""


def kill_a_writer_midway(folder, synchronous="FULL"):
    """Leave a half-written database, in which "Ship" has become "Sink", and the journal that undoes that."""
    assert subprocess.run([sys.executable, "-c", _KILLED_WRITER, synchronous], cwd=folder).returncode == -signal.SIGKILL
    assert b"Sink" in (folder / "ledger.sqlite").read_bytes()
    assert (folder / "ledger.sqlite-journal").stat().st_size

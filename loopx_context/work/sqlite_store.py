"""The SQLite store: one table of JSON records, worked on in memory. `sqlite_file` says why."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from loopx_context.errors import ContextError, cause
from loopx_context.store.state import check_format
from loopx_context.system.deadline import Deadline
from loopx_context.work import sqlite_file
from loopx_context.work.folder import Folder
from loopx_context.work.limits import (
    MAKE_ROOM,
    MAX_DATABASE_BYTES,
    MAX_RECORD_BYTES,
    MIB,
    ScanBudget,
    check_time,
    clipped,
    too_large,
)
from loopx_context.work.location import DATABASE
from loopx_context.work.records import Table, Unreadable

_FORMAT = 1
_CREATE_TABLE = "CREATE TABLE records (collection TEXT, key TEXT, record TEXT, PRIMARY KEY (collection, key))"
_HARMLESS_DEFINITIONS = (
    _CREATE_TABLE.encode(),
    None,  # The primary key's index.
    b"CREATE TABLE sqlite_stat1(tbl,idx,stat)",  # ANALYZE adds these two.
    b"CREATE TABLE sqlite_stat4(tbl,idx,neq,nlt,ndlt,sample)",
)
_RECORD = "CAST(IFNULL(record, '') AS BLOB)"
_STEPS_BETWEEN_CHECKS = 1000
_RESTORE = "restore it, or move it away and run `loopx-context work init`"


class SqliteStore:
    def __init__(self, database: sqlite3.Connection, path: str, deadline: Deadline) -> None:
        self._database = database
        self._path = path
        self._deadline = deadline

    def get(self, table: Table, key: str) -> bytes | Unreadable | None:
        query = f"SELECT {_RECORD} FROM records WHERE collection = ? AND key = ?"
        row = self._database.execute(query, (table, key)).fetchone()
        return _within_limit(row[0]) if row else None

    def scan(self, table: Table) -> Iterator[tuple[str, bytes | Unreadable]]:
        budget = ScanBudget(self._path, self._deadline)
        query = f"SELECT typeof(key), CAST(IFNULL(key, 'NULL') AS BLOB), {_RECORD} FROM records WHERE collection = ?"
        for key_type, key, record in self._database.execute(query, (table,)):
            budget.count_record()
            budget.count_bytes(len(key) + len(record))
            found = _within_limit(record) if key_type == b"text" else Unreadable("its key is not a text")
            yield key.decode(errors="replace"), found

    def put(self, table: Table, key: str, record: bytes) -> None:
        self._database.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", (table, key, record.decode()))


def _within_limit(record: bytes) -> bytes | Unreadable:
    return Unreadable(too_large("it", MAX_RECORD_BYTES).problem) if len(record) > MAX_RECORD_BYTES else record


def create(folder: Folder, deadline: Deadline) -> None:
    """Give the ledger a database, or check the one that it has."""
    os.close(folder.open(DATABASE, os.O_RDONLY | os.O_CREAT))
    with sqlite_file.reserved(folder, deadline) as image:
        if not image:
            with closing(_connect()) as database:
                database.executescript(f"{_CREATE_TABLE}; PRAGMA user_version = {_FORMAT}")
                folder.replace(DATABASE, database.serialize())
    with reading(folder, deadline):
        pass


@contextmanager
def reading(folder: Folder, deadline: Deadline) -> Iterator[SqliteStore]:
    path = folder.path_of(DATABASE)
    with _in_memory(sqlite_file.read(folder, deadline), path, deadline) as database:
        yield SqliteStore(database, path, deadline)


@contextmanager
def writing(folder: Folder, deadline: Deadline) -> Iterator[SqliteStore]:
    """The file is replaced when the block ends, if the block changed something and did not fail."""
    path = folder.path_of(DATABASE)
    with sqlite_file.reserved(folder, deadline) as image, _in_memory(image, path, deadline) as database:
        yield SqliteStore(database, path, deadline)
        if database.total_changes:
            changed = database.serialize()
            if len(changed) > MAX_DATABASE_BYTES:
                problem = f"this would take {path} over the limit of {MAX_DATABASE_BYTES // MIB} MiB"
                raise ContextError("ledger_too_large", problem, MAKE_ROOM)
            folder.replace(DATABASE, changed)


def _connect() -> sqlite3.Connection:
    if not hasattr(sqlite3.Connection, "deserialize"):
        problem = f"this Python's SQLite {sqlite3.sqlite_version} cannot open a database from memory"
        raise ContextError("old_sqlite", problem, "use a Python with SQLite 3.36 or later, or the file store")
    return sqlite3.connect(":memory:", isolation_level=None)


@contextmanager
def _in_memory(image: bytes, path: str, deadline: Deadline) -> Iterator[sqlite3.Connection]:
    if not image:
        raise ContextError("bad_ledger", f"{path} is empty", _RESTORE)
    try:
        with closing(_connect()) as database:
            database.text_factory = bytes
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_DATABASE_BYTES)
            database.execute("PRAGMA cell_size_check = ON")
            database.deserialize(image)
            _check_schema(database, path)
            # Damaged pages can point at each other, so even a plain query needs a deadline.
            database.set_progress_handler(lambda: deadline.passed, _STEPS_BETWEEN_CHECKS)
            yield database
    except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite's complaint can quote bytes that are not UTF-8.
        check_time(deadline, path)
        raise ContextError("bad_ledger", f"{path} is damaged ({clipped(cause(error))})", _RESTORE) from None


def _check_schema(database: sqlite3.Connection, path: str) -> None:
    """A view, trigger, index or computed column is a program that our queries would run, so none is accepted."""
    # A ledger's schema takes a few short statements and steps to load. A huge one is cut off while it loads.
    database.setlimit(sqlite3.SQLITE_LIMIT_SQL_LENGTH, 2000)
    database.set_progress_handler(lambda: True, _STEPS_BETWEEN_CHECKS)
    try:
        check_format(database.execute("PRAGMA user_version").fetchone()[0], _FORMAT, path)
        schema = database.execute("SELECT printf('%s %s', type, name), sql FROM sqlite_master").fetchall()
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_INTERRUPT:
            raise ContextError(
                "bad_ledger", f"{path} has a schema that is far too large for a ledger", _RESTORE
            ) from None
        raise
    for name, definition in schema:
        if definition not in _HARMLESS_DEFINITIONS:
            problem = f"{path} defines the {clipped(name.decode(errors='replace'))}, which does not belong in a ledger"
            raise ContextError("bad_ledger", problem, "remove it with SQL's DROP, or restore the file")

"""The bytes of the SQLite store's file, read and replaced without giving SQLite a path.

Given a path, SQLite follows links, waits on a pipe in its journal's place, and writes in order to read after a crash.
So it only ever sees a copy in memory, and a change replaces the whole file in one step.

Other programs, such as the `sqlite3` shell, write the file in place. To stay right beside them we take the locks that
SQLite would take, and undo what their journal shows to be unfinished.
"""

from __future__ import annotations

import io
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from loopx_context.errors import ContextError
from loopx_context.system.deadline import Deadline
from loopx_context.system.files import CAN_REPLACE_AN_OPEN_FILE
from loopx_context.system.locks import try_lock
from loopx_context.work.folder import Folder, read_whole
from loopx_context.work.limits import MAX_DATABASE_BYTES
from loopx_context.work.location import DATABASE
from loopx_context.work.sqlite_journal import roll_back

_JOURNAL = f"{DATABASE}-journal"
# SQLite locks bytes at fixed offsets. Readers share a range that a writer needs alone before it changes the file, and
# a writer holds the reserved byte from the start of its transaction.
_RESERVED_BYTE = 0x40000001
_SHARED_START = 0x40000002
_SHARED_LENGTH = 510
_WAL_VERSIONS = b"\x02\x02"  # Bytes 18 and 19 of a database that uses a write-ahead log.


def read(folder: Folder, deadline: Deadline) -> bytes:
    """The database as its last finished transaction left it."""
    with _locked(folder, deadline, for_writing=False) as image:
        return image


@contextmanager
def reserved(folder: Folder, deadline: Deadline) -> Iterator[bytes]:
    """As `read`, with other programs' writes kept out, so that the block may replace the file."""
    if folder.status(_JOURNAL):
        # A journal that stayed would undo pages of the next version. The file must be whole before the journal goes.
        with _locked(folder, deadline, for_writing=True) as image:
            if folder.status(_JOURNAL):
                folder.replace(DATABASE, image)
                folder.remove(_JOURNAL)
    with _locked(folder, deadline, for_writing=True) as image:
        yield image


@contextmanager
def _locked(folder: Folder, deadline: Deadline, *, for_writing: bool) -> Iterator[bytes]:
    while True:
        with ExitStack() as opened:  # Closing the database releases its locks.
            database = opened.enter_context(io.FileIO(folder.open(DATABASE, os.O_RDWR if for_writing else os.O_RDONLY)))
            if _try_lock(database, for_writing=for_writing):
                try:
                    journal = opened.enter_context(io.FileIO(folder.open(_JOURNAL)))
                except FileNotFoundError:
                    journal = None
                # A journal, or the lack of one, says nothing about a file that has been replaced since it was opened.
                current = folder.status(DATABASE)
                if current and os.path.samestat(current, os.fstat(database.fileno())):
                    if not CAN_REPLACE_AN_OPEN_FILE:  # Then the locks must go, but only at the last moment.
                        folder.before_replacing = opened.close
                    yield _committed(folder, database, journal)
                    return
        if deadline.passed:
            problem = f"another process keeps {folder.path_of(DATABASE)} locked"
            raise ContextError("ledger_busy", problem, "close the program that has it open, or try again")
        time.sleep(0.005)


def _try_lock(database: io.FileIO, *, for_writing: bool) -> bool:
    return try_lock(database.fileno(), is_shared=True, span=(_SHARED_START, _SHARED_LENGTH)) and (
        not for_writing or try_lock(database.fileno(), span=(_RESERVED_BYTE, 1))
    )


def _committed(folder: Folder, database: io.FileIO, journal: io.FileIO | None) -> bytes:
    image = read_whole(database, folder.path_of(DATABASE), MAX_DATABASE_BYTES)
    if journal:
        # Its writer may still be alive. Then our lock has kept it from changing the file, and this changes nothing.
        try:
            image = roll_back(image, read_whole(journal, folder.path_of(_JOURNAL), MAX_DATABASE_BYTES))
        except ValueError as error:
            raise ContextError("bad_ledger", f"{folder.path_of(_JOURNAL)} is damaged ({error})", "remove it") from None
    _refuse_write_ahead_log(folder, image)
    return image


def _refuse_write_ahead_log(folder: Folder, image: bytes) -> None:
    """In that mode the latest changes are in files beside the database, and a copy of it would lack them."""
    side_files = [folder.status(f"{DATABASE}-{suffix}") for suffix in ("wal", "shm")]
    if image[18:20] == _WAL_VERSIONS or any(side_files):
        path = folder.path_of(DATABASE)
        fix = f"run `PRAGMA journal_mode = DELETE` on it, and remove any {DATABASE}-wal or -shm that is left"
        raise ContextError("bad_ledger", f"{path} has a write-ahead log", fix)

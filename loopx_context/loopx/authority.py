"""Reading a Goal's record in LoopX's File or SQLite store. The formats are LoopX's own, so each version is checked."""

from __future__ import annotations

import hashlib
import shutil
import sqlite3
import tempfile
from contextlib import closing
from urllib.parse import quote

import msgspec
from msgspec import Struct

from loopx_context import gate
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader

MAX_BYTES = 128 << 20
_STEPS_BETWEEN_CHECKS = 1000
# What a store that is missing, damaged or of another version raises.
FAILURES = (OSError, ValueError, RecursionError, msgspec.MsgspecError, sqlite3.Error)

Record = dict[str, object]


class _Versioned(Struct):
    schema_version: str


class _Provider(_Versioned):
    provider: str


class _FileStore(_Versioned):
    head: Record


def require_version(found: object, *known: object) -> None:
    if found not in known:
        raise ValueError(f"it has the unknown format {found!r}")


def watched_size(reader: Reader, path: str) -> int | None:
    """The size of a file or folder, if it is there. The gate checks its stamp, which costs less than its content."""
    stamp = reader.look(gate.stamp, path)
    if stamp:
        reader.distrust_if_recent(stamp[0])
    return stamp[2] if stamp else None


def read_file(reader: Reader, path: str, limit: int = MAX_BYTES) -> bytes:
    _require_small_file(reader, path, limit)
    return Reader().read(path, limit)


def _require_small_file(reader: Reader, path: str, limit: int) -> None:
    size = watched_size(reader, path)
    if size is None or gate.entry(path) != gate.FILE:
        raise ValueError(f"{path} is {'missing' if size is None else 'not a regular file'}")
    if size > limit:
        raise ValueError(f"{path} is over the limit of {limit:,} bytes")


def _digest(goal: str) -> str:
    return hashlib.sha256(goal.encode()).hexdigest()


def is_authority(reader: Reader, runtime: str, goal: str) -> bool:
    """LoopX fences the Goal file off once a store has taken over. Before that, a store is at most its shadow."""
    fence = f"{runtime}/authority-transition/file-v0/legacy-writer-fence-{_digest(goal)[:16]}.json"
    return reader.entry(fence) != gate.ABSENT


def record(reader: Reader, runtime: str, goal: str, deadline: Deadline) -> Record:
    """Raises one of FAILURES."""
    folder, digest = f"{runtime}/authority", _digest(goal)
    provider = "file"
    if watched_size(reader, choice_file := f"{folder}/provider-{digest}.json") is not None:
        choice = msgspec.json.decode(read_file(reader, choice_file), type=_Provider)
        require_version(choice.schema_version, "loopx_local_authority_provider_v0")
        require_version(provider := choice.provider, "file", "sqlite")
    if provider == "sqlite":
        found = _sqlite_head(reader, f"{folder}/sqlite-v0/authority-{digest}.sqlite", deadline)
    else:
        data = read_file(reader, f"{folder}/file-v0/authority-store-{digest[:16]}.json")
        require_version(msgspec.json.decode(data, type=_Versioned).schema_version, "loopx_file_authority_store_v1")
        found = msgspec.json.decode(data, type=_FileStore).head
    if found.get("goal_id") != goal:
        raise ValueError(f"it holds the Goal {found.get('goal_id')!r}")
    return found


def _sqlite_head(reader: Reader, path: str, deadline: Deadline) -> Record:
    """Even a read-only connection writes beside the database. So we take no lock, and read again after any write."""
    while True:
        before = gate.stamp(path), gate.stamp(f"{path}-wal")
        try:
            found = _sqlite_head_unlocked(reader, path, deadline)
        except FAILURES:
            if before == (gate.stamp(path), gate.stamp(f"{path}-wal")):
                raise
        else:
            if before == (gate.stamp(path), gate.stamp(f"{path}-wal")):
                return found
        reader.is_repeatable = False
        if deadline.passed:
            raise ValueError("LoopX kept writing to it")


def _sqlite_head_unlocked(reader: Reader, path: str, deadline: Deadline) -> Record:
    _require_small_file(reader, path, MAX_BYTES)
    if not watched_size(reader, f"{path}-wal"):
        return _query(f"file:{quote(path)}?immutable=1", deadline)
    _require_small_file(reader, f"{path}-wal", MAX_BYTES)
    with tempfile.TemporaryDirectory() as scratch:  # The latest commits are in the log, which `immutable` ignores.
        for ending in ("", "-wal"):
            shutil.copyfile(path + ending, f"{scratch}/store{ending}")
        return _query(f"file:{quote(scratch)}/store", deadline)


def _query(address: str, deadline: Deadline) -> Record:
    with closing(sqlite3.connect(address, uri=True)) as database:
        database.set_progress_handler(lambda: deadline.passed, _STEPS_BETWEEN_CHECKS)
        require_version(database.execute("PRAGMA user_version").fetchone()[0], 2)
        row = database.execute("SELECT schema_version, CAST(projection AS BLOB) FROM metadata, head").fetchone()
    if row is None or row[1] is None:
        raise ValueError("it holds no Goal")
    require_version(row[0], "loopx_sqlite_authority_store_v2")
    return msgspec.json.decode(row[1], type=Record)

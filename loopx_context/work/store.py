"""The ledger's two stores. Every operation changes one record, so one atomic write is all that either needs."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Protocol

from loopx_context.disk import Lock, write_file
from loopx_context.errors import ContextError, cause
from loopx_context.sources.files import read_regular
from loopx_context.state import check_format
from loopx_context.work.location import DATABASE, FOLDER, MANIFEST, TABLES

FORMAT = 1
KINDS = ("sqlite", "file")
_MAX_RECORD_BYTES = 64 << 20
_READ_PATIENCE = 3.0
_WRITE_PATIENCE = 30.0


class Store(Protocol):
    kind: str

    def get(self, table: str, key: str) -> bytes | None: ...

    def scan(self, table: str) -> dict[str, bytes]: ...

    def put(self, table: str, key: str, record: bytes) -> None:
        """Durable when it returns, and all or nothing when it does not."""


class FileStore:
    """A JSON file a record, so that a damaged one hides no other and git merges them well."""

    kind = "file"

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, table: str, key: str) -> bytes | None:
        try:
            return read_regular(f"{self._folder}/{table}/{key}.json", key, _MAX_RECORD_BYTES)
        except ContextError as error:
            return None if error.code == "missing" else b""

    def scan(self, table: str) -> dict[str, bytes]:
        names = os.listdir(self._folder / table) if (self._folder / table).exists() else []
        keys = [name.removesuffix(".json") for name in names if name.endswith(".json") and not name.startswith(".")]
        return {key: self.get(table, key) or b"" for key in keys}

    def put(self, table: str, key: str, record: bytes) -> None:
        (self._folder / table).mkdir(exist_ok=True)
        write_file(f"{self._folder}/{table}/{key}.json", record, mode=0o666)


class SqliteStore:
    """With a rollback journal: under WAL even a reader would need to write."""

    kind = "sqlite"

    def __init__(self, folder: Path) -> None:
        self._path = folder / DATABASE

    def create(self) -> None:
        with closing(sqlite3.connect(self._path, isolation_level=None)) as database:
            if database.execute("PRAGMA user_version").fetchone()[0] == 0:
                columns = "collection TEXT, key TEXT, record TEXT, PRIMARY KEY (collection, key)"
                database.executescript(
                    f"BEGIN; CREATE TABLE records ({columns}); PRAGMA user_version = {FORMAT}; COMMIT"
                )

    def _run(self, statement: str, *values: str) -> list[tuple[str, bytes]]:
        address = f"{self._path.as_uri()}?mode=rw"
        with closing(sqlite3.connect(address, timeout=_READ_PATIENCE, isolation_level=None, uri=True)) as database:
            check_format(database.execute("PRAGMA user_version").fetchone()[0], FORMAT, str(self._path))
            database.execute("PRAGMA synchronous = EXTRA")
            return database.execute(statement, values).fetchall()

    def get(self, table: str, key: str) -> bytes | None:
        return dict(self._run(f"{_SELECT} AND key = ?", table, key)).get(key)

    def scan(self, table: str) -> dict[str, bytes]:
        return dict(self._run(_SELECT, table))

    def put(self, table: str, key: str, record: bytes) -> None:
        self._run("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", table, key, record.decode())


_SELECT = "SELECT CAST(key AS TEXT), CAST(IFNULL(record, '') AS BLOB) FROM records WHERE collection = ?"


def _folder(root: str) -> Path:
    """Hooks read the ledger outside the sandbox, so a link in it must not lead them elsewhere."""
    folder = Path(root, FOLDER).absolute()
    for path in (folder, *(folder / name for name in (MANIFEST, DATABASE, *TABLES))):
        if path.is_symlink() or (path.exists() and not (path.is_file() or path.is_dir())):
            raise ContextError("bad_ledger", f"{path} is a link or a special file: replace it with the real thing")
    return folder


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        way_out = "check that it is intact, and that a sandboxed Codex was started in the project's root"
        raise ContextError("bad_ledger", f"the ledger in {folder} cannot be used ({cause(error)}): {way_out}") from None


def _kind(folder: Path) -> str:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        check_format(manifest["format"], FORMAT, str(folder / MANIFEST))
        return KINDS[KINDS.index(manifest["store"])]
    except (ValueError, LookupError, TypeError):
        raise ContextError("bad_ledger", f"{folder / MANIFEST} is damaged: restore it from version control") from None


def create(root: str, kind: str | None) -> str:
    """Create the ledger, or adopt the one that is there, and return its kind."""
    folder = _folder(root)
    with _explained(folder):
        existing = _kind(folder) if (folder / MANIFEST).exists() else None
        if existing and kind not in (None, existing):
            raise ContextError("other_store", f"{folder} already holds a {existing} store: use it, or move it away")
        kind = existing or kind or KINDS[0]
        folder.mkdir(exist_ok=True)
        if kind == "sqlite":
            SqliteStore(folder).create()
        if not existing:
            (folder / ".gitignore").write_text("*\n" if kind == "sqlite" else ".tmp-*\n")
            manifest = json.dumps({"format": FORMAT, "store": kind}) + "\n"
            write_file(str(folder / MANIFEST), manifest.encode(), mode=0o666)
    return kind


@contextmanager
def reading(root: str) -> Iterator[Store]:
    folder = _folder(root)
    with _explained(folder):
        yield SqliteStore(folder) if _kind(folder) == "sqlite" else FileStore(folder)


@contextmanager
def writing(root: str) -> Iterator[Store]:
    """The store, with every other writer kept out."""
    with reading(root) as store, Lock(os.open(f"{root}/{FOLDER}", os.O_RDONLY)) as lock:
        if not lock.acquire(_WRITE_PATIENCE):
            raise ContextError("ledger_busy", "another process keeps the ledger locked: try again")
        yield store

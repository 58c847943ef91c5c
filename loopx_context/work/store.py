"""Creating a ledger, and opening the store that its manifest names."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

import msgspec

from loopx_context.errors import ContextError, cause
from loopx_context.store.state import check_format
from loopx_context.system import ospath
from loopx_context.system.deadline import Deadline
from loopx_context.system.locks import Lock
from loopx_context.work import sqlite_store
from loopx_context.work.file_store import FileStore
from loopx_context.work.folder import Folder
from loopx_context.work.limits import MAX_MANIFEST_BYTES
from loopx_context.work.location import FOLDER, MANIFEST
from loopx_context.work.records import Store

Kind = Literal["sqlite", "file"]
KINDS: tuple[Kind, ...] = ("sqlite", "file")
FORMAT = 1
_READ_SECONDS = 10.0
_WRITE_SECONDS = 30.0

_GITIGNORE = ".gitignore"
_IGNORED: dict[Kind, bytes] = {"sqlite": b"*\n", "file": b".tmp-*\n"}
_LOCK = ".tmp-lock"  # The .gitignore of every ledger covers this name, so no committed file has to change for it.


class _Versioned(msgspec.Struct):
    format: int


class _Manifest(_Versioned):
    store: Kind


def create(root: str, wanted: Kind | None) -> Kind:
    """Create the ledger, or adopt the one that is there, and return its kind."""
    with _explained(root):
        with suppress(FileExistsError):
            os.mkdir(ospath.join(root, FOLDER))
        with Folder.below(root, FOLDER) as folder, _writers_lock(folder, _WRITE_SECONDS):
            existing = _kind(folder) if folder.status(MANIFEST) else None
            if existing and wanted not in (None, existing):
                problem = f"{folder.path} already holds a {existing} store"
                raise ContextError(
                    "other_store", problem, "leave out --store to keep using it, or move that folder away"
                )
            kind = existing or wanted or "sqlite"
            if not existing or not folder.status(_GITIGNORE):
                folder.replace(_GITIGNORE, _IGNORED[kind])
            if kind == "sqlite":
                sqlite_store.create(folder, Deadline(_WRITE_SECONDS))
            if not existing:  # Last, since the manifest is what makes the folder a ledger.
                folder.replace(MANIFEST, json.dumps({"format": FORMAT, "store": kind}).encode() + b"\n")
    return kind


def kind_of(root: str) -> Kind:
    with _explained(root), Folder.below(root, FOLDER) as folder:
        return _kind(folder)


@contextmanager
def reading(root: str, seconds: float = _READ_SECONDS) -> Iterator[Store]:
    """The store, for about `seconds`. Nothing is written, not even after a writer was killed."""
    with _explained(root), Folder.below(root, FOLDER) as folder:
        deadline = Deadline(seconds)
        if _kind(folder) == "file":
            yield FileStore(folder, deadline)
        else:
            with sqlite_store.reading(folder, deadline) as store:
                yield store


@contextmanager
def writing(root: str, seconds: float = _WRITE_SECONDS) -> Iterator[Store]:
    """The store, with every other writer kept out. It waits `seconds` for its turn, and then has as long again."""
    with _explained(root), Folder.below(root, FOLDER) as folder:
        kind = _kind(folder)
        with _writers_lock(folder, seconds):
            deadline = Deadline(seconds)
            if kind == "file":
                yield FileStore(folder, deadline)
            else:
                with sqlite_store.writing(folder, deadline) as store:
                    yield store


@contextmanager
def _writers_lock(folder: Folder, seconds: float) -> Iterator[None]:
    with Lock(folder.open(_LOCK, os.O_RDWR | os.O_CREAT)) as lock:
        if not lock.acquire(seconds):
            raise ContextError("ledger_busy", "another process keeps the ledger locked", "try again")
        yield


def _kind(folder: Folder) -> Kind:
    path = folder.path_of(MANIFEST)
    manifest = folder.read(MANIFEST, MAX_MANIFEST_BYTES).removeprefix(b"\xef\xbb\xbf")
    try:
        # The format comes first: a newer one may name a store that this release does not know.
        check_format(msgspec.json.decode(manifest, type=_Versioned).format, FORMAT, path)
        return msgspec.json.decode(manifest, type=_Manifest).store
    except (ValueError, RecursionError, msgspec.DecodeError):
        raise ContextError("bad_ledger", f"{path} is damaged", "restore it from version control") from None


@contextmanager
def _explained(root: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = cause(error)
        if isinstance(error.filename, str):
            reason = f"{os.path.basename(error.filename)}: {reason}"
        problem = f"the ledger in {ospath.join(root, FOLDER)} cannot be used ({reason})"
        fix = "check that it is intact, and that a sandboxed Codex was started in the project's root"
        raise ContextError("bad_ledger", problem, fix) from None

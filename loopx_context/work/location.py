"""Where a project's ledger lives, and whether it has changed. Cheap enough for the hook's unchanged path."""

from __future__ import annotations

import os

from loopx_context.errors import ContextError
from loopx_context.store.registry import is_checkout

FOLDER = ".loopx-context"
MANIFEST = "ledger.json"
DATABASE = "ledger.sqlite"
TABLES = ("requests", "todos")


def exists(root: str) -> bool:
    return os.path.lexists(f"{root}/{FOLDER}/{MANIFEST}")


def find_root(directory: str) -> str:
    """The nearest folder with a ledger. The registry is not needed: an agent's sandbox may hide it."""
    folder = os.path.realpath(directory)
    while not exists(folder):
        if folder == "/" or is_checkout(folder):
            raise ContextError("no_ledger", "this checkout has no work ledger", "run `loopx-context work init`")
        folder = os.path.dirname(folder)
    return folder


def fingerprint(root: str) -> list[tuple[int, int, int]]:
    """The change time, inode and size of each of the ledger's files."""
    stamps = []
    for folder in (f"{root}/{FOLDER}", *(f"{root}/{FOLDER}/{table}" for table in TABLES)):
        if os.path.isdir(folder):
            with os.scandir(folder) as entries:
                stats = [entry.stat(follow_symlinks=False) for entry in entries]
            stamps += [(stat.st_ctime_ns, stat.st_ino, stat.st_size) for stat in stats]
    return stamps

"""Where a project's ledger lives."""

from __future__ import annotations

import os

from loopx_context.errors import ContextError
from loopx_context.system import ospath
from loopx_context.system.git import is_checkout

FOLDER = ".loopx-context"
MANIFEST = "ledger.json"
DATABASE = "ledger.sqlite"
TABLES = ("requests", "todos")


def exists(root: str) -> bool:
    return os.path.lexists(f"{root}/{FOLDER}/{MANIFEST}")


def find_root(directory: str) -> str:
    """The nearest folder with a ledger. The registry is not needed: an agent's sandbox may hide it."""
    folder = ospath.realpath(directory)
    while not exists(folder):
        if ospath.is_root(folder) or is_checkout(folder):
            raise ContextError("no_ledger", "this checkout has no work ledger", "run `loopx-context work init`")
        folder = os.path.dirname(folder)
    return folder

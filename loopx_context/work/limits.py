"""How much time and memory a ledger may cost. Agents and `git pull` write it, so nothing in it is taken on trust.

Reading a ledger takes about three times its size in memory, and up to twelve times for records crafted to be costly.
"""

from __future__ import annotations

import os
from collections.abc import Iterable

from loopx_context.errors import ContextError
from loopx_context.system.deadline import Deadline

MIB = 1 << 20
MAX_MANIFEST_BYTES = MIB
MAX_RECORD_BYTES = 8 * MIB
MAX_DATABASE_BYTES = 64 * MIB
# These two apply to the requests, and again to the Todos.
MAX_TABLE_BYTES = 64 * MIB
MAX_TABLE_RECORDS = 50_000

_DELETE_FINISHED = "delete finished records by hand (their files in .loopx-context, or their rows with `sqlite3`)"
MAKE_ROOM = f"{_DELETE_FINISHED}, or move the ledger away and run `loopx-context work init`"


def check_time(deadline: Deadline, path: str) -> None:
    """Raises `ledger_slow` once the deadline has passed. `path` is the table or database that is being read."""
    if deadline.passed:
        problem = f"the ledger in {os.path.dirname(path)} was not read within {deadline.seconds:.3g} s"
        raise ContextError("ledger_slow", problem, f"try again, and if it goes on, {_DELETE_FINISHED}")


class ScanBudget:
    """Ends a pass over one table that finds too many records or bytes, or takes too long."""

    def __init__(self, path: str, deadline: Deadline) -> None:
        self._path = path
        self._deadline = deadline
        self._records = 0
        self._bytes = 0

    def count_record(self) -> None:
        check_time(self._deadline, self._path)
        self._records += 1
        if self._records > MAX_TABLE_RECORDS:
            problem = f"{self._path} is over the limit of {MAX_TABLE_RECORDS:,} records"
            raise ContextError("ledger_too_large", problem, MAKE_ROOM)

    def count_bytes(self, size: int) -> None:
        check_time(self._deadline, self._path)
        self._bytes += size
        if self._bytes > MAX_TABLE_BYTES:
            raise too_large(self._path, MAX_TABLE_BYTES)


def too_large(path: str, limit: int, fix: str = MAKE_ROOM) -> ContextError:
    return ContextError("ledger_too_large", f"{path} is over the limit of {limit // MIB} MiB", fix)


def clipped(text: str) -> str:
    """A name or a complaint that came out of the ledger, short enough for a message."""
    return text if len(text) <= 300 else f"{text[:300]}…"


def first_that_fit(entries: Iterable[str], budget: int) -> list[str]:
    """Whole entries, in order. The first is always taken, so that a long one cannot block the rest for good."""
    taken: list[str] = []
    size = 0
    for entry in entries:
        size += len(entry.encode(errors="replace"))
        if taken and size > budget:
            break
        taken.append(entry)
    return taken

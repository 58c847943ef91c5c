"""The file store: a JSON file for each record, so that a damaged one hides no other and git merges them well."""

from __future__ import annotations

from collections.abc import Iterator

from loopx_context.errors import ContextError, cause
from loopx_context.system.deadline import Deadline
from loopx_context.work.folder import Folder
from loopx_context.work.limits import MAX_RECORD_BYTES, ScanBudget
from loopx_context.work.records import Table, Unreadable


class FileStore:
    def __init__(self, folder: Folder, deadline: Deadline) -> None:
        self._folder = folder
        self._deadline = deadline

    def get(self, table: Table, key: str) -> bytes | Unreadable | None:
        try:
            with self._folder.subfolder(table) as records:
                return _read(records, key)
        except FileNotFoundError:
            return None

    def scan(self, table: Table) -> Iterator[tuple[str, bytes | Unreadable]]:
        try:
            records = self._folder.subfolder(table)
        except FileNotFoundError:
            return
        with records:
            budget = ScanBudget(records.path, self._deadline)
            # A set, since a file that is replaced during the listing can be listed twice.
            keys = set()
            for name in records.names():
                budget.count_record()
                if name.endswith(".json") and not name.startswith("."):
                    keys.add(name.removesuffix(".json"))
            for key in keys:
                record = _read(records, key)
                budget.count_bytes(len(record) if isinstance(record, bytes) else 0)
                if record is not None:
                    yield key, record

    def put(self, table: Table, key: str, record: bytes) -> None:
        self._folder.make_subfolder(table)
        with self._folder.subfolder(table) as records:
            records.replace(f"{key}.json", record)


def _read(records: Folder, key: str) -> bytes | Unreadable | None:
    name = f"{key}.json"
    try:
        return records.read(name, MAX_RECORD_BYTES)
    except FileNotFoundError:
        return None
    except OSError as error:
        return Unreadable(f"{records.path_of(name)} cannot be read ({cause(error)})")
    except ContextError as error:
        return Unreadable(error.problem)

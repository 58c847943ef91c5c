"""Reading and writing the rows of any table."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from msgspec import UNSET

from loopx_context import gate
from loopx_context.errors import ContextError
from loopx_context.store.table import DAMAGE, FORMAT, OtherFormat, Row, Table, Write, key
from loopx_context.system import ospath, quoting
from loopx_context.system.files import open_file, read_at, read_file, remove_file, write_file
from loopx_context.system.locks import Lock
from loopx_context.system.reader import Reader

T = TypeVar("T")

# What pruning leaves in one folder.
MAX_AGE_SECONDS = 30 * 24 * 3600
MAX_BYTES = 64 << 20
MAX_FILES = 5000
_LOCK_PATIENCE = 2.0


def check_format(found: object, known: int, path: str) -> None:
    if found != known:
        raise ContextError("unknown_format", f"{path} has format {found!r}, not {known}", "upgrade loopx-context")


class State:
    """The user's state directory. Where a method is given a `reader`, the gate will notice when that row changes."""

    def __init__(self, home: str | None = None) -> None:
        self.home = ospath.abspath(ospath.expanduser(home)) if home else gate.default_state_home()

    def path(self, name: str) -> str:
        return f"{self.home}/{name}"

    def prepare(self, name: str) -> str:
        """The path of `name`, with its folders created."""
        folder = self.home
        if not os.path.isdir(os.path.dirname(self.path(name))):
            for part in ("", *name.split("/")[:-1]):
                os.makedirs(folder := ospath.join(folder, part), 0o700, exist_ok=True)
        return self.path(name)

    def lock(self, name: str) -> Lock:
        return Lock.at(self.prepare(name))

    def has(self, row: Row[Any], reader: Reader | None = None) -> bool:
        return (reader or Reader()).entry(self.path(row.file)) != gate.ABSENT

    def read(self, row: Row[T], reader: Reader | None = None) -> T | None:
        """The row's record, or None if it has none. Raises OSError or one of DAMAGE, and refuses a newer format."""
        path = self.path(row.file)
        try:
            return row.table.decode((reader or Reader()).read_own(path))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OtherFormat as error:
            check_format(error.args[0], FORMAT, path)
            raise

    def load(self, row: Row[T], reader: Reader | None = None) -> T | None:
        """The row's record, or None if it has none that can be read."""
        try:
            return self.read(row, reader)
        except (OSError, ContextError, *DAMAGE):
            return None

    def rows(self, table: Table[T], *names: str) -> list[Row[T]]:
        """All the table's rows, or those in the folder that `names` lead to."""
        folder, _, ending = table.pattern.format(*names, "").rpartition("/")
        return [
            Row(table, f"{folder}/{name}") for name in gate.listing(self.path(folder)) or () if name.endswith(ending)
        ]

    def save(self, row: Row[T], record: T) -> None:
        """Store a record durably, or raise OSError."""
        write_file(self.prepare(row.file), row.table.encode(record))

    def remove(self, row: Row[Any]) -> None:
        remove_file(self.path(row.file))

    def rename(self, old: str, new: str) -> None:
        """Rename a file or a folder, if that can be done."""
        with suppress(OSError):
            os.replace(self.path(old), self.path(new))

    def apply(self, write: Write) -> bool:
        """Whether the record is stored now. This never fails, since hooks must deliver from a full disk too."""
        try:
            if write.replaces is UNSET:
                self._store(write)
                return True
            with self.lock(f"cache/row-{key(write.row.file)}.lock") as lock:
                lock.acquire(_LOCK_PATIENCE)
                if is_in_time := self.load(write.row) == write.replaces:
                    self._store(write)
                return is_in_time
        except (OSError, UnicodeError, OverflowError):  # A cache takes no path that is not UTF-8, and no absurd number.
            if write.or_remove:
                self.remove(write.row)
            return False

    def _store(self, write: Write) -> None:
        for earlier in write.first:
            if earlier.is_optional:
                self.apply(earlier)
            else:
                self._store(earlier)
        path, data = self.prepare(write.row.file), write.row.table.encode(write.record)
        with suppress(OSError):
            if gate.read(path, len(data) + 1) == data:
                os.utime(path)  # Pruning takes the oldest first.
                return
        write_file(path, data, durable=write.is_durable)

    def lines(self, row: Row[T]) -> list[T]:
        """The records of a file that has one on each line, without any that a full disk has torn."""
        found = []
        with suppress(OSError):
            for line in read_file(self.path(row.file)).splitlines():
                with suppress(*DAMAGE):
                    found.append(row.table.decode(line))
        return found

    def append(self, row: Row[T], record: T) -> int:
        """Add a line to such a file, and tell the file's size. That is 0 if the line could not be added."""
        try:
            with open(open_file(self.prepare(row.file), os.O_RDWR | os.O_APPEND | os.O_CREAT), "a+b", 0) as file:
                is_torn = file.tell() > 0 and read_at(file.fileno(), 1, file.tell() - 1) != b"\n"
                file.write((b"\n" if is_torn else b"") + row.table.encode(record))
                return file.tell()
        except OSError:
            return 0

    def prune(self, folder: str, must_be_kept: Callable[[State, str], bool] | None) -> None:
        """Remove a folder's oldest files until it is within the limits. `must_be_kept` is given each one's name."""
        with os.scandir(self.prepare(f"{folder}/")) as entries:
            newest_first = sorted(entries, key=lambda entry: entry.stat().st_mtime, reverse=True)
        total = 0
        for count, entry in enumerate(newest_first, 1):
            total += entry.stat().st_size
            is_surplus = total > MAX_BYTES or count > MAX_FILES or time.time() - entry.stat().st_mtime > MAX_AGE_SECONDS
            if is_surplus and not (must_be_kept and must_be_kept(self, entry.name.partition(".")[0])):
                remove_file(entry.path)

    def command(self, *arguments: str) -> str:
        return quoting.join(self.argv(*arguments))

    def argv(self, *arguments: str) -> list[str]:
        """A command of ours that works from a model's shell, whatever its PATH and environment."""
        script = os.path.join(os.path.dirname(sys.executable), f"loopx-context{ospath.PROGRAM_ENDING}")
        program = [script] if os.path.exists(script) else [sys.executable, "-P", "-m", "loopx_context"]
        usual = self.home == ospath.expanduser(gate.DEFAULT_HOME)
        return [*program, *([] if usual else ["--state-dir", self.home]), *arguments]

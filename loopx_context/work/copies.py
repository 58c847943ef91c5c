"""A copy of each ledger in the state directory, where `git clean` does not reach."""

from __future__ import annotations

import time
from collections.abc import Container, Mapping
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from loopx_context import gate
from loopx_context.codec.frame import digest
from loopx_context.errors import ContextError
from loopx_context.store import table as state_table
from loopx_context.store.state import State
from loopx_context.store.table import DAMAGE, FORMAT, Row, key
from loopx_context.work import location, records, returns, store
from loopx_context.work.records import Request, Store, Table, Todo, Unavailable

_SHAPES: tuple[type[Request] | type[Todo], ...] = (Request, Todo)


class Copy(msgspec.Struct, frozen=True):
    format: int
    time: float
    store: store.Kind
    stamps: str  # A digest of the stamps that the ledger's files had.
    tables: dict[Table, dict[str, str]]  # Each record's JSON, by its key.

    @property
    def size(self) -> int:
        return sum(map(len, self.tables.values()))


# By project. Lost records wait in a file of their own, since the next copy of the ledger no longer has them.
_LATEST = state_table.Table("ledgers/{}.json", Copy)
_LOST = state_table.Table("ledgers/{}-lost.json", Copy)


def _load(state: State, row: Row[Copy]) -> Copy | None:
    """The copy, if it can be read. One of a newer format raises, so that it is not overwritten."""
    try:
        return state.read(row)
    except (OSError, *DAMAGE):
        return None


def latest(state: State, root: str) -> Copy | None:
    return _load(state, _LATEST.at(root))


def refresh(state: State, root: str, seconds: float = 10.0) -> None:
    """It never fails. A sandbox forbids it, and then the next hook does it."""
    with suppress(OSError, ContextError), state.lock(f"ledgers/{key(root)}.lock") as lock:
        if not lock.acquire(seconds):
            return
        folder = f"{root}/{location.FOLDER}"
        folders = [folder, *(f"{folder}/{table}" for table in location.TABLES)]
        stamps = digest(ascii([gate.stamps(each) for each in folders]).encode())
        earlier = latest(state, root)
        if earlier and earlier.stamps == stamps:
            return
        with store.reading(root, seconds) as ledger:
            tables = {shape.table: _intact_records(ledger, shape, earlier) for shape in _SHAPES}
        copy = Copy(FORMAT, time.time(), store.kind_of(root), stamps, tables)
        if earlier and (vanished := _unfinished(_without(earlier, copy.tables))).size:
            set_aside(state, root, _merged(_load(state, _LOST.at(root)), vanished))
        state.save(_LATEST.at(root), copy)


def _intact_records(ledger: Store, shape: type[Request] | type[Todo], earlier: Copy | None) -> dict[str, str]:
    """A record that is damaged now keeps its earlier copy."""
    before = earlier.tables.get(shape.table, {}) if earlier else {}
    found = {}
    for name, stored in ledger.scan(shape.table):
        is_unchanged = name in before and before[name].encode() == stored
        if not is_unchanged and isinstance(stored, bytes) and _is_intact(shape, name, stored):
            found[name] = stored.decode()
        elif name in before:
            found[name] = before[name]
    return found


def _is_intact(shape: type[records.Record], name: str, stored: bytes) -> bool:
    return not isinstance(records.decode(shape, name, stored), Unavailable)


def _without(copy: Copy, present: Mapping[Table, Container[str]]) -> Copy:
    tables = {
        table: {name: text for name, text in texts.items() if name not in present[table]}
        for table, texts in copy.tables.items()
    }
    return replace(copy, tables=tables)


def _unfinished(copy: Copy) -> Copy:
    """People delete finished records to make room, so those do not count as lost."""

    def is_finished(shape: type[Request] | type[Todo], name: str, text: str) -> bool:
        record = records.decode(shape, name, text.encode())
        return not returns.needs_attention(record) if isinstance(record, Request) else getattr(record, "done", True)

    finished = {
        shape.table: {name for name, text in copy.tables[shape.table].items() if is_finished(shape, name, text)}
        for shape in _SHAPES
    }
    return _without(copy, finished)


def _merged(older: Copy | None, newer: Copy) -> Copy:
    if not older:
        return newer
    return replace(newer, tables={table: older.tables[table] | texts for table, texts in newer.tables.items()})


def lost(state: State, root: str) -> Copy | None:
    """The records that have vanished from the ledger, or with it, and are neither restored nor given up."""
    found, newest = _load(state, _LOST.at(root)), latest(state, root)
    if not location.exists(root):
        found = _merged(found, newest) if newest and newest.size else found
    elif found or newest:
        try:
            with store.reading(root) as ledger:
                present = {shape.table: {name for name, _ in ledger.scan(shape.table)} for shape in _SHAPES}
        except ContextError:
            return None  # Nothing can be told, and whatever reads the ledger reports why.
        if newest and (vanished := _unfinished(_without(newest, present))).size:
            found = _merged(found, vanished)
        found = found and _without(found, present)
    return found if found and found.size else None


def set_aside(state: State, root: str, copy: Copy) -> None:
    state.save(_LOST.at(root), copy)


def forget_lost(state: State, root: str) -> None:
    state.remove(_LOST.at(root))


def restore(root: str, copy: Copy) -> int:
    """Add each record that the ledger lacks, and tell how many those were."""
    added = 0
    with store.writing(root) as ledger:
        for table, texts in copy.tables.items():
            for name, text in texts.items():
                if records.is_id(name) and ledger.get(table, name) is None:
                    ledger.put(table, name, text.encode())
                    added += 1
    return added

"""Values that only save time. One that is missing, damaged or from another release is simply not there."""

from __future__ import annotations

from typing import TypeVar

import msgspec
from xxhash import xxh3_64_digest

from loopx_context import __version__
from loopx_context.codex.transcript.replay import Scan
from loopx_context.store.state import State, key
from loopx_context.system.files import read_file

T = TypeVar("T")

_TAG = f"loopx-context cache 2 {__version__}\n".encode()
_CHECKSUM_BYTES = 8


def scan(state: State, path: str, end: int | None) -> Scan | None:
    return _load(state, f"scan-{key(path, str(end))}", Scan)


def keep_scan(state: State, scan: Scan) -> None:
    _save(state, f"scan-{key(scan.path, str(scan.end))}", scan)


def unreadable_goals(state: State, root: str) -> frozenset[str]:
    """The project's documents that were unreadable last time, and so are not worth waiting for again."""
    return _load(state, f"unreadable-{key(root)}", frozenset[str]) or frozenset()


def keep_unreadable_goals(state: State, root: str, names: frozenset[str]) -> None:
    _save(state, f"unreadable-{key(root)}", names)


def _load(state: State, name: str, shape: type[T]) -> T | None:
    try:
        data = read_file(state.path(f"cache/{name}"))
        checksum, value = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
        return msgspec.msgpack.decode(value, type=shape) if checksum == xxh3_64_digest(_TAG + value) else None
    except (OSError, msgspec.DecodeError):
        return None


def _save(state: State, name: str, value: object) -> None:
    try:
        data = msgspec.msgpack.encode(value)
    except (UnicodeError, OverflowError):  # A path that is not UTF-8, or an absurd number in a transcript.
        return
    state.try_to_write(f"cache/{name}", xxh3_64_digest(_TAG + data) + data)

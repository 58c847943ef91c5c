"""Keeping snapshots, caches and the records of threads within bounds. Nothing else is ever pruned."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from loopx_context.store import choices, thread_memory
from loopx_context.store.state import State
from loopx_context.system.files import remove_file

MAX_AGE_SECONDS = 30 * 24 * 3600
MAX_BYTES = 64 << 20  # For each folder.
MAX_FILES = 5000
_INTERVAL_SECONDS = 3600
_FOLDERS: dict[str, Callable[[str], bool]] = {
    "snapshots": lambda _: False,
    "cache": lambda _: False,
    thread_memory.FOLDER: thread_memory.must_be_kept,
    choices.FOLDER: choices.must_be_kept,
}


def now_and_then(state: State) -> None:
    with suppress(OSError):
        marker = state.path("pruned")
        if os.path.exists(marker) and abs(time.time() - os.stat(marker).st_mtime) < _INTERVAL_SECONDS:
            return
        state.write("pruned", b"", durable=False)
        for folder, must_be_kept in _FOLDERS.items():
            for path in _surplus(state.prepare(f"{folder}/")):
                if not must_be_kept(path):
                    remove_file(path)


def _surplus(folder: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        newest_first = sorted(entries, key=lambda entry: entry.stat().st_mtime, reverse=True)
    total = 0
    for count, entry in enumerate(newest_first, 1):
        total += entry.stat().st_size
        if total > MAX_BYTES or count > MAX_FILES or time.time() - entry.stat().st_mtime > MAX_AGE_SECONDS:
            yield entry.path

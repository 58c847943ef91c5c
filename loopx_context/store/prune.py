"""Keeping snapshots, caches and threads' memories within bounds. Nothing else is ever pruned."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import suppress

from loopx_context.disk import remove_file
from loopx_context.state import State
from loopx_context.store import thread_memory

MAX_AGE_SECONDS = 30 * 24 * 3600
MAX_BYTES = 64 << 20  # For each folder.
MAX_FILES = 5000
_INTERVAL_SECONDS = 3600


def now_and_then(state: State) -> None:
    with suppress(OSError):
        marker = state.path("pruned")
        if os.path.exists(marker) and abs(time.time() - os.stat(marker).st_mtime) < _INTERVAL_SECONDS:
            return
        state.write("pruned", b"", durable=False)
        for folder in ("snapshots", "cache", thread_memory.FOLDER):
            for path in _surplus(state.prepare(f"{folder}/")):
                if folder != thread_memory.FOLDER or not thread_memory.must_be_kept(path):
                    remove_file(path)


def _surplus(folder: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        newest_first = sorted(entries, key=lambda entry: entry.stat().st_mtime, reverse=True)
    total = 0
    for count, entry in enumerate(newest_first, 1):
        total += entry.stat().st_size
        if total > MAX_BYTES or count > MAX_FILES or time.time() - entry.stat().st_mtime > MAX_AGE_SECONDS:
            yield entry.path

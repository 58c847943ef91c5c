"""Keeping snapshots and caches within bounds. Last good texts, the registry and bindings are never pruned."""

from __future__ import annotations

import os
import time

from loopx_context.disk import remove_file
from loopx_context.state import State

MAX_AGE_SECONDS = 30 * 24 * 3600
MAX_BYTES = 64 << 20  # For each folder.
MAX_FILES = 5000
_INTERVAL_SECONDS = 3600


def now_and_then(state: State) -> None:
    try:
        marker = state.path("pruned")
        if not os.path.exists(marker) or abs(time.time() - os.stat(marker).st_mtime) > _INTERVAL_SECONDS:
            state.write("pruned", b"", durable=False)
            for folder in ("snapshots", "cache"):
                _prune(state.prepare(f"{folder}/"))
    except OSError:
        pass


def _prune(folder: str) -> None:
    with os.scandir(folder) as entries:
        files = [(entry.stat().st_mtime, entry.stat().st_size, entry.path) for entry in entries]
    total = 0
    for count, (changed, size, path) in enumerate(sorted(files, reverse=True), 1):
        total += size
        if total > MAX_BYTES or count > MAX_FILES or time.time() - changed > MAX_AGE_SECONDS:
            remove_file(path)

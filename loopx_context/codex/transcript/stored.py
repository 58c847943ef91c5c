"""Transcripts that Codex has put away. It archives one into another folder, and compresses one that lies idle."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import zstandard

from loopx_context.codex.transcript import sessions


def find(path: str) -> str | None:
    """Where the transcript that was at `path` is now."""
    places = (path, sessions.archived(path))
    return next((place + ending for place in places for ending in ("", ".zst") if os.path.isfile(place + ending)), None)


@contextmanager
def reading(path: str) -> Iterator[IO[bytes]]:
    """Its lines as Codex wrote them. Raises OSError."""
    found = find(path) or path
    try:
        with zstandard.open(found, "rb") if found.endswith(".zst") else open(found, "rb") as file:
            yield file
    except zstandard.ZstdError as error:
        raise OSError(f"{found} cannot be decompressed ({error})") from None


@contextmanager
def unpacked(path: str) -> Iterator[str]:
    """The path of a plain file with its lines. It is `path` itself where there is no such transcript."""
    found = find(path) or path
    if not found.endswith(".zst"):
        yield found
        return
    with tempfile.TemporaryDirectory(prefix="loopx-context-") as folder:
        with reading(path) as file, open(f"{folder}/transcript", "wb") as copy:
            shutil.copyfileobj(file, copy)
        yield copy.name

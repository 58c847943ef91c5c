"""Texts kept by revision, for `read`."""

from __future__ import annotations

import os

from loopx_context import gate
from loopx_context.codec.frame import digest
from loopx_context.errors import ContextError, cause
from loopx_context.store.state import State
from loopx_context.system.files import read_file
from loopx_context.system.reader import Reader

HEADER = b"loopx-context snapshot 1\n"


def _name(revision: str) -> str:
    return f"snapshots/{revision}"


def save(state: State, text: bytes) -> None:
    """Keep `text` if the state directory allows it. Delivery never depends on that."""
    name = _name(digest(text))
    try:
        if read_file(state.path(name)) == HEADER + text:
            os.utime(state.path(name))  # Pruning takes the oldest first.
            return
    except OSError:
        pass
    state.try_to_write(name, HEADER + text)


def exists(state: State, reader: Reader, revision: str) -> bool:
    return reader.exists(state.path(_name(revision)))


def revisions(state: State) -> list[str]:
    return list(gate.listing(state.path("snapshots")) or ())


def find(state: State, revision: str) -> bytes | None:
    try:
        return load(state, revision)
    except ContextError:
        return None


def load(state: State, revision: str) -> bytes:
    fix = "`loopx-context read` gives the current text"
    try:
        data = read_file(state.path(_name(revision)))
    except OSError as error:
        raise ContextError(
            "unknown_revision", f"no saved text has the revision {revision} ({cause(error)})", fix
        ) from None
    text = data.removeprefix(HEADER)
    if not data.startswith(HEADER) or digest(text) != revision:
        raise ContextError("damaged_snapshot", f"the snapshot {revision} is damaged, or of a newer format", fix)
    return text

"""Texts kept by revision, and each file's last good one."""

from __future__ import annotations

import os

from loopx_context.codec.frame import witness
from loopx_context.disk import read_file, remove_file
from loopx_context.errors import ContextError, cause
from loopx_context.state import State, key

_HEADER = b"loopx-context snapshot 1\n"


def _name(revision: str) -> str:
    return f"snapshots/{revision}"


def save(state: State, text: bytes) -> None:
    """Keep `text` if the state directory allows it. Delivery never depends on that."""
    name = _name(witness(text))
    try:
        if _content(state, name) == text:
            os.utime(state.path(name))
        else:
            state.write(name, _HEADER + text, durable=False)
    except OSError:
        pass


def exists(state: State, revision: str) -> bool:
    return os.path.exists(state.path(_name(revision)))


def load(state: State, revision: str) -> bytes:
    try:
        data = read_file(state.path(_name(revision)))
    except OSError as error:
        problem = f"no capture has the revision {revision} ({cause(error)})"
        raise ContextError("unknown_revision", f"{problem}: `loopx-context read` gives the current one") from None
    text = data.removeprefix(_HEADER)
    if not data.startswith(_HEADER) or witness(text) != revision:
        problem = f"the snapshot {revision} is damaged, or of a newer format"
        raise ContextError("damaged_snapshot", f"{problem}: `loopx-context read` gives the current text")
    return text


def _content(state: State, name: str) -> bytes | None:
    try:
        data = read_file(state.path(name))
    except OSError:
        return None
    return data[len(_HEADER) :] if data.startswith(_HEADER) else None


def last_good(state: State, root: str, name: str) -> bytes | None:
    data = _content(state, f"last-good/{key(root, name)}") or b""
    revision, _, text = data.partition(b"\n")
    return text if witness(text).encode() == revision else None


def keep_as_last_good(state: State, root: str, name: str, text: bytes) -> None:
    """A copy of its own, so that pruning snapshots cannot lose it."""
    try:
        state.write(f"last-good/{key(root, name)}", b"%b%b\n%b" % (_HEADER, witness(text).encode(), text))
    except OSError:
        pass


def forget_last_good(state: State, root: str, name: str) -> None:
    remove_file(state.path(f"last-good/{key(root, name)}"))

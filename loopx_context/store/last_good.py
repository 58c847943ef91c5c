"""Each Goal file's last readable text. It has a copy of its own, so that pruning snapshots cannot lose it."""

from __future__ import annotations

from loopx_context import gate
from loopx_context.codec.frame import digest
from loopx_context.store.snapshots import HEADER
from loopx_context.store.state import State, key
from loopx_context.system.files import remove_file
from loopx_context.system.reader import Reader

_OPENING_BYTES = len(HEADER + b"0123456789abcdef\n")  # With a revision.


def _name(root: str, path: str) -> str:
    return f"last-good/{key(root, path)}"


def _opening(text: bytes) -> bytes:
    return b"%b%b\n" % (HEADER, digest(text).encode())


def is_kept(state: State, reader: Reader, root: str, path: str, text: bytes) -> bool:
    """Whether `text` is the last good one. This reads only the stored revision."""
    try:
        return reader.read_own(state.path(_name(root, path)), _OPENING_BYTES) == _opening(text)
    except OSError:
        return False


def load(state: State, reader: Reader, root: str, path: str) -> bytes | None:
    try:
        data = reader.read_own(state.path(_name(root, path)))
    except OSError:
        return None
    text = data[_OPENING_BYTES:]
    return text if data.startswith(_opening(text)) else None


def saved_at(state: State, root: str, path: str) -> float:
    stamp = gate.stamp(state.path(_name(root, path)))
    return stamp[0] / 1e9 if stamp else 0.0


def save(state: State, root: str, path: str, text: bytes) -> None:
    if not state.try_to_write(_name(root, path), _opening(text) + text, durable=True):
        forget(state, root, path)  # On a full disk, a text that was withdrawn must not outlive its successor.


def forget(state: State, root: str, path: str) -> None:
    remove_file(state.path(_name(root, path)))

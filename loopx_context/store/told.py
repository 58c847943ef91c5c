"""What the user has been told once for a whole project."""

from __future__ import annotations

from loopx_context.gate import ABSENT
from loopx_context.store.state import State, key
from loopx_context.system.reader import Reader


def was_told(state: State, reader: Reader, origin: str, subject: str) -> bool:
    return reader.entry(state.path(f"told/{key(origin, subject)}")) != ABSENT


def note(state: State, origin: str, subject: str) -> bool:
    """Tells whether it worked."""
    return state.try_to_write(f"told/{key(origin, subject)}", b"")

"""What the user has been told once for a whole project."""

from __future__ import annotations

from loopx_context.gate import ABSENT
from loopx_context.inputs import Reader
from loopx_context.state import State, key


def was_told(state: State, reader: Reader, origin: str, subject: str) -> bool:
    return reader.entry(state.path(f"told/{key(origin, subject)}")) != ABSENT


def note(state: State, origin: str, subject: str) -> bool:
    """Tells whether it worked."""
    return state.try_to_write(f"told/{key(origin, subject)}", b"")

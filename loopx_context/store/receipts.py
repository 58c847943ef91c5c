"""The receipt that a full run leaves for the gate, when it has found nothing to do."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import asdict

import loopx_context
from loopx_context import gate
from loopx_context.store.state import State
from loopx_context.system.reader import Reader


class Bookmark(Struct, frozen=True):
    """How far a transcript has been read, and what the gate may find after that."""

    transcript: str
    offset: int
    anchor: bytes  # The bytes just before `offset`.
    words: tuple[bytes, ...]  # None of these may follow.
    window: int | None  # A new turn must have this context window.
    turns: tuple[str, ...]  # The latest. The call's turn must be one of these, or start after `offset`.
    turns_kept: int


class Receipt(Struct, frozen=True):
    """The calls for which there is nothing to do, as long as each of a reader's looks sees the same."""

    folder: str  # The thread's, as Codex names it.
    real_folder: str  # The same with no link in it, as a tool's hook finds it.
    events: tuple[str, ...]
    caller: tuple[str | None, str | None] | None = None  # The session and agent; None for any.
    except_tools: tuple[str, ...] = ()
    trigger_words: tuple[str, ...] = ()  # A prompt or a tool call with one of these is not covered.
    bookmark: Bookmark | None = None
    rests_on_memory: bool = False
    turn: str | None = None  # The only turn that it covers.


def save(state: State, key: str, receipt: Receipt, reader: Reader) -> None:
    reader.look(gate.stamp, loopx_context.__file__)  # Another release may decide otherwise.
    if reader.is_repeatable:
        bookmark = asdict(receipt.bookmark) if receipt.bookmark else None
        plain = {**asdict(receipt), "bookmark": bookmark, "looks": reader.looks, "gate": gate.__file__}
        state.try_to_write(gate.receipt_file(key), gate.seal(plain))

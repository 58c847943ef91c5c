"""Each thread's plan. It is kept by the thread's id, so it outlives compactions, reverts and restarts."""

import os
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from loopx_context import gate
from loopx_context.codex.transcript import sessions
from loopx_context.plans.choice import Choice
from loopx_context.store import json_files
from loopx_context.store.state import State, key
from loopx_context.system.files import read_file
from loopx_context.system.reader import Reader

FOLDER = "plans"
_LOCK_PATIENCE = 2.0


class Earlier(Struct, frozen=True):
    """What a fork from before `until` starts with."""

    until: float
    choice: Choice


class Record(Struct, frozen=True):
    format: Literal[1]
    origin: str  # Of the project that the choice is about.
    choice: Choice
    transcript: str | None = None
    offset: int = 0  # The choice takes in all that the thread did up to here.
    earlier: tuple[Earlier, ...] = ()


def _name(thread: str) -> str:
    return f"{FOLDER}/{key(thread)}.json"


def load(state: State, reader: Reader, thread: str) -> Record | None:
    return json_files.load(state, reader, _name(thread), Record)


def replace(state: State, reader: Reader, thread: str, old: Record | None, new: Record) -> bool:
    """Tells whether it worked. It leaves a record alone that is no longer `old`, as after a `goal use` meanwhile."""
    with suppress(OSError), state.lock(f"cache/plan-{key(thread)}.lock") as lock:
        lock.acquire(_LOCK_PATIENCE)
        if load(state, Reader(), thread) == old:
            state.write(_name(thread), json_files.encode(new), durable=old is None or old.choice != new.choice)
            path = state.path(_name(thread))
            reader.update(gate.stamp, (path,), gate.stamp(path))
            return True
    return False


def must_be_kept(path: str) -> bool:
    """Whether its thread can still be resumed, also from Codex's archive."""
    try:
        transcript = json_files.decode(read_file(path), Record).transcript
    except (OSError, *json_files.DAMAGE):
        return False
    if transcript is None:
        return False
    archived = sessions.archived(transcript)
    return any(os.path.exists(place + ending) for place in (transcript, archived) for ending in ("", ".zst"))

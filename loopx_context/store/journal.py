"""A bounded log of deliveries and problems, for `status`, `log` and `doctor`. It never decides what is sent."""

from __future__ import annotations

import os
from contextlib import suppress

from msgspec import Struct

from loopx_context.store import json_files
from loopx_context.store.state import State
from loopx_context.system.files import read_file

FORMAT = 1
MAX_BYTES = 1 << 20
_FILE, _OLDER = "journal.jsonl", "journal.old.jsonl"


class Sent(Struct, frozen=True):
    goal: str
    kind: str
    reason: str
    revision: str | None
    bytes: int
    seal: str


class Entry(Struct, frozen=True, omit_defaults=True):
    """A delivery to a thread of the project at `root`, or a `problem` that a hook reported in the folder `cwd`."""

    format: int
    time: float
    thread: str = ""
    root: str = ""
    transcript: str = ""
    carrier: str = ""
    sent: tuple[Sent, ...] = ()
    cwd: str = ""
    problem: str | None = None


def append(state: State, entry: Entry) -> None:
    with suppress(OSError):
        path = state.prepare(_FILE)
        with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab", buffering=0) as file:
            file.write(json_files.encode(entry))
            if file.tell() > MAX_BYTES:
                os.replace(path, state.path(_OLDER))


def entries(state: State) -> list[Entry]:
    """Oldest first."""
    lines: list[bytes] = []
    for name in (_OLDER, _FILE):
        with suppress(OSError):
            lines += read_file(state.path(name)).splitlines()
    found = []
    for line in lines:
        with suppress(*json_files.DAMAGE):  # Torn by a full disk.
            found.append(json_files.decode(line, Entry))
    return found


def of_checkouts(state: State, roots: set[str]) -> list[Entry]:
    """The deliveries in these checkouts of a project, oldest first."""
    return [entry for entry in entries(state) if entry.root in roots]

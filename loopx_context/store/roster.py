"""The transcripts of a project's threads, in all its checkouts. They show which agent changed a Goal."""

from __future__ import annotations

import os
from contextlib import suppress

from loopx_context.store import json_files
from loopx_context.store.state import State, key
from loopx_context.system.files import read_file

MAX_THREADS = 1000


def _name(origin: str) -> str:
    return f"rosters/{key(origin)}.jsonl"


def _read(state: State, origin: str) -> bytes:
    try:
        return read_file(state.path(_name(origin)))
    except OSError:
        return b""


def load(state: State, origin: str) -> dict[str, str]:
    """By transcript: its thread."""
    found = {}
    for line in _read(state, origin).splitlines():
        with suppress(*json_files.DAMAGE):  # Torn by a full disk.
            transcript, thread = json_files.decode(line, tuple[str, str])
            found[transcript] = thread
    return found


def add(state: State, origin: str, transcript: str, thread: str) -> None:
    line, listed = json_files.encode((transcript, thread)), _read(state, origin)
    if line in listed:
        return
    if listed.count(b"\n") >= MAX_THREADS:
        entries = [entry for entry in load(state, origin).items() if os.path.exists(entry[0])]
        latest = sorted(entries, key=lambda entry: last_written(entry[0]))[-MAX_THREADS // 2 :]
        state.try_to_write(_name(origin), b"".join(map(json_files.encode, latest)))
    with suppress(OSError):
        path = state.prepare(_name(origin))
        with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab", buffering=0) as file:
            file.write(line if listed.endswith(b"\n") or not listed else b"\n" + line)


def last_written(transcript: str) -> float:
    try:
        return os.path.getmtime(transcript)
    except OSError:
        return 0.0

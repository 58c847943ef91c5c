"""The file that holds what hooks remember about a thread."""

import marshal
import os
from typing import Literal

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_digest

from loopx_context import gate
from loopx_context.codec.replay import Held, Holdings, Notice
from loopx_context.codex.memory import Memory
from loopx_context.store import json_files
from loopx_context.store.state import State, key
from loopx_context.system.files import Lock, read_file, remove_file
from loopx_context.system.reader import Reader

FOLDER = "threads"


class _File(Struct):
    format: Literal[1]
    memory: Memory
    transcript: str | None = None


class MemoryFile:
    def __init__(self, state: State, transcript: str | None, session: str | None = None, agent: str | None = None):
        self._state, self._transcript = state, transcript
        self.key = gate.thread_key(transcript, session, agent)
        self._name = gate.memory_file(self.key)
        self._first_release_key = key(transcript) if transcript else key(session or "", agent or "")

    def exists(self) -> bool:
        return os.path.lexists(self._state.path(self._name))

    def lock(self) -> Lock:
        return self._state.lock(f"cache/thread-{self.key}.lock")

    def load(self, reader: Reader) -> Memory:
        try:
            return json_files.decode(reader.read_own(self._state.path(self._name)), _File).memory
        except (FileNotFoundError, NotADirectoryError):
            return _from_first_release(self._state.path(f"cache/thread-{self._first_release_key}"))
        except (OSError, *json_files.DAMAGE):
            return Memory(lost_at=self._transcript_size())  # It may have noted a loss that the transcript missed.

    def _transcript_size(self) -> int:
        try:
            return os.path.getsize(self._transcript or "")
        except OSError:
            return 0

    def is_writable(self) -> bool:
        try:
            return gate.can_write(self._state.prepare(self._name))
        except OSError:
            return False

    def save(self, memory: Memory) -> bool:
        """Tells whether it worked."""
        data = json_files.encode(_File(1, memory, self._transcript))
        saved = self._state.try_to_write(self._name, data, durable=memory.lost_at > 0)
        if not saved and not memory.lost_at:
            remove_file(self._state.path(self._name))  # On a full disk, an old record of what was sent must not stay.
        remove_file(self._state.path(f"cache/thread-{self._first_release_key}"))
        return saved


def must_be_kept(path: str) -> bool:
    """Whether this file notes a loss that a transcript does not show, while that transcript is still there."""
    try:
        stored = json_files.decode(read_file(path), _File)
    except (OSError, *json_files.DAMAGE):
        return False
    if not stored.memory.lost_at or not stored.transcript:
        return False
    return os.path.exists(stored.transcript) or os.path.exists(f"{stored.transcript}.zst")


class _FirstReleaseHoldings(Struct):
    documents: dict[str, tuple[bytes, str, int, int]]
    notices: dict[str, tuple[str, bytes]]


class _FirstReleaseMemory(Struct):
    known: bool
    warned: frozenset[str]
    lost_at: int
    sent: _FirstReleaseHoldings | None


def _from_first_release(path: str) -> Memory:
    """Release 0.1.0 kept this in its cache: a checksum, and then a marshalled dict."""
    try:
        data = read_file(path)
        if data[:8] != xxh3_64_digest(b"loopx-context cache 1 0.1.0\n" + data[8:]):
            return Memory()
        old = msgspec.convert(marshal.loads(data[8:]), _FirstReleaseMemory)
    except (OSError, EOFError, *json_files.DAMAGE):
        return Memory()
    sent = None
    if old.sent:
        documents = {name: Held(*held) for name, held in old.sent.documents.items()}
        sent = Holdings(documents, {name: Notice(*notice) for name, notice in old.sent.notices.items()})
    return Memory(served=old.known, warned=old.warned, lost_at=old.lost_at, sent=sent)

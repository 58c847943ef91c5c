"""Reading a thread's state, and the files that we keep about threads: memories, scans and each project's roster."""

import marshal
import os
import time
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_64_digest

from loopx_context import gate
from loopx_context.codec.replay import Held, Holdings, Notice
from loopx_context.codex.thread_state import Memory, ThreadState
from loopx_context.codex.transcript.replay import OutOfTime, Scan, Transcripts, Watcher, model_was_asked_since
from loopx_context.errors import ContextError
from loopx_context.store.state import State
from loopx_context.store.table import DAMAGE, CacheTable, Table, TextTable, Write
from loopx_context.system.deadline import Deadline
from loopx_context.system.locks import Lock
from loopx_context.system.reader import Reader

MAX_ROSTER = 1000


class _StoredMemory(Struct):
    format: Literal[1]
    memory: Memory
    transcript: str | None = None


_MEMORIES = Table(gate.memory_file("{}"), _StoredMemory)
_FIRST_RELEASE_MEMORIES = TextTable("cache/thread-{}")
_SCANS = CacheTable("cache/scan-{}", Scan)
_ROSTERS = Table("rosters/{}.jsonl", tuple[str, str])  # Each line is a transcript and its thread.


def transcripts(state: State, deadline: Deadline | None = None) -> Transcripts:
    """A reader of transcripts that goes on from the scans in the cache."""
    return Transcripts(deadline, lambda path, end: state.load(_SCANS.at(path, str(end))))


def keeping_scans(transcripts: Transcripts, finished: Scan | None = None) -> list[Write]:
    """The writes that save the next call from reading the same again."""
    scans = transcripts.progress | ({(finished.path, finished.end): finished} if finished else {})
    return [Write(_SCANS.at(path, str(end)), scan) for (path, end), scan in scans.items()]


def with_transcript(thread: ThreadState, transcripts: Transcripts, watcher: Watcher | None = None) -> ThreadState:
    """`thread`, with what its transcript shows. It has no history if that cannot be read in time."""
    path, lease = thread.transcript, thread.memory.lease
    if not path:
        return replace(thread, transcript=None)
    size = _size(path)
    try:
        scan = transcripts.replay(path, thread.memory.lost_at, watcher)
        was_asked = lease is not None and lease.is_live(time.time()) and model_was_asked_since(path, lease.offset)
    except (OSError, OutOfTime):
        return replace(thread, size=size)
    return replace(
        thread,
        lineage=scan.lineage or thread.lineage,
        owners=scan.owners or thread.owners,
        size=max(size, scan.offset),
        history=scan.latest_history,
        offset=scan.offset,
        scan=scan,
        model_was_asked_since_lease=was_asked,
    )


def _size(transcript: str | None) -> int:
    try:
        return os.path.getsize(transcript) if transcript and os.path.isfile(transcript) else 0
    except OSError:
        return 0


class MemoryFile:
    """The file with what hooks remember about one thread."""

    def __init__(self, state: State, transcript: str | None, session: str | None = None, agent: str | None = None):
        self._state, self._transcript = state, transcript
        self.key = gate.thread_key(transcript, session, agent)
        self._row = _MEMORIES.named(self.key)
        self._first_release_row = _FIRST_RELEASE_MEMORIES.at(
            *([transcript] if transcript else [session or "", agent or ""])
        )

    def exists(self) -> bool:
        return self._state.has(self._row)

    def lock(self) -> Lock:
        return self._state.lock(f"cache/thread-{self.key}.lock")

    def load(self, reader: Reader | None = None) -> Memory:
        try:
            stored = self._state.read(self._row, reader)
        except (OSError, ContextError, *DAMAGE):
            return Memory(lost_at=_size(self._transcript))  # It may have noted a loss that the transcript missed.
        return stored.memory if stored else _from_first_release(self._state.load(self._first_release_row) or b"")

    def is_writable(self) -> bool:
        try:
            return gate.can_write(self._state.prepare(self._row.file))
        except OSError:
            return False

    def save(self, memory: Memory) -> bool:
        """Whether it is stored now. On a full disk an old record of what was sent goes, but a noted loss stays."""
        notes_a_loss = memory.lost_at > 0
        stored = _StoredMemory(1, memory, self._transcript)
        is_saved = self._state.apply(Write(self._row, stored, is_durable=notes_a_loss, or_remove=not notes_a_loss))
        self._state.remove(self._first_release_row)
        return is_saved


def memory_must_be_kept(state: State, name: str) -> bool:
    """Whether that file notes a loss that a transcript does not show, while the transcript is still there."""
    stored = state.load(_MEMORIES.named(name))
    if stored is None or not stored.memory.lost_at or not stored.transcript:
        return False
    return os.path.exists(stored.transcript) or os.path.exists(f"{stored.transcript}.zst")


def _from_first_release(data: bytes) -> Memory:
    """The memory that release 0.1.0 kept in its cache: a checksum, and then a marshalled dict."""
    if data[:8] != xxh3_64_digest(b"loopx-context cache 1 0.1.0\n" + data[8:]):
        return Memory()

    class OldHoldings(Struct):
        documents: dict[str, tuple[bytes, str, int, int]]
        notices: dict[str, tuple[str, bytes]]

    class OldMemory(Struct):
        known: bool
        warned: frozenset[str]
        lost_at: int
        sent: OldHoldings | None

    try:
        old = msgspec.convert(marshal.loads(data[8:]), OldMemory)
    except (EOFError, *DAMAGE):
        return Memory()
    sent = None
    if old.sent:
        documents = {name: Held(*held) for name, held in old.sent.documents.items()}
        sent = Holdings(documents, {name: Notice(*notice) for name, notice in old.sent.notices.items()})
    return Memory(served=old.known, warned=old.warned, lost_at=old.lost_at, sent=sent)


def roster(state: State, origin: str) -> dict[str, str]:
    """The transcripts of a project's threads in all its checkouts, each with its thread."""
    return dict(state.lines(_ROSTERS.at(origin)))


def add_to_roster(state: State, origin: str, transcript: str, thread: str) -> None:
    row = _ROSTERS.at(origin)
    as_text = TextTable(_ROSTERS.pattern).at(origin)  # Most calls find their line, and need not decode the others.
    listed = state.load(as_text) or b""
    if _ROSTERS.encode((transcript, thread)) in listed:
        return
    if listed.count(b"\n") >= MAX_ROSTER:
        existing = [line for line in roster(state, origin).items() if os.path.exists(line[0])]
        latest = sorted(existing, key=lambda line: last_written(line[0]))[-MAX_ROSTER // 2 :]
        state.apply(Write(as_text, b"".join(map(_ROSTERS.encode, latest))))
    state.append(row, (transcript, thread))


def last_written(transcript: str) -> float:
    try:
        return os.path.getmtime(transcript)
    except OSError:
        return 0.0

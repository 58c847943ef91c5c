"""Which of a request's results have reached its asker. The journal says where to look; only a transcript confirms."""

from __future__ import annotations

import os
from contextlib import suppress

from loopx_context.codec.replay import Holdings, observe
from loopx_context.codex import thread_files
from loopx_context.codex.home import codex_home
from loopx_context.codex.transcript import records, sessions, stored
from loopx_context.codex.transcript.history import History
from loopx_context.codex.transcript.replay import Transcripts
from loopx_context.plans.documents import AGENDA
from loopx_context.store import journal
from loopx_context.store.state import State
from loopx_context.work import agenda
from loopx_context.work.inbox import Arrivals
from loopx_context.work.records import Request


def of(state: State, root: str, request: Request) -> Arrivals:
    if request.sender is None or not request.results:
        return Arrivals()
    delivered: set[int] = set()
    forks = set()
    for transcript, thread in _transcripts(state, root, request).items():
        with suppress(OSError), stored.unpacked(transcript) as path:
            transcripts = thread_files.transcripts(state)
            if thread == request.sender or request.sender in transcripts.replay(path).lineage:
                delivered |= _results_in(transcripts, path, request.id)
                forks.add(thread)
    return Arrivals(delivered, forks - {request.sender})


def _transcripts(state: State, root: str, request: Request) -> dict[str, str]:
    """With its thread: each that was sent an agenda since the first result, and those of the asker and the readers."""
    known = {request.asker, *request.readers}
    found = {
        entry.transcript: entry.thread
        for entry in journal.of_checkouts(state, {root})
        if entry.transcript
        if entry.thread in known or entry.time >= request.results[0].created
        if any(sent.goal == AGENDA for sent in entry.sent)
    }
    if request.asker not in found.values() and os.path.isdir(codex_home()):  # The journal forgets, in time.
        paths = sessions.Sessions(codex_home()).paths()
        found |= {path: request.asker for path in paths if sessions.thread_of(path) == request.asker}
    return found


def _results_in(transcripts: Transcripts, path: str, key: str) -> set[int]:
    """Those that the thread held at any time, also before a compaction."""
    found: set[int] = set()

    def note(holdings: Holdings) -> None:
        if held := holdings.documents.get(AGENDA):
            found.update(agenda.results_in(held.text.decode(), key))

    def watch(history: History, record: records.Record) -> None:
        if isinstance(record, records.OurMessage):
            note(observe(history.holdings, record.text).holdings)

    note(transcripts.replay(path, watcher=watch).history.holdings)
    return found

"""Applying a decision's writes. None of them can fail a delivery."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct

from loopx_context import gate
from loopx_context.codex import thread_files
from loopx_context.delivery.situation import Decision, Situation
from loopx_context.errors import ContextError
from loopx_context.plans import own_plans
from loopx_context.plans.documents import AGENDA
from loopx_context.store import journal
from loopx_context.store.state import State
from loopx_context.store.table import TextTable, Write
from loopx_context.system.reader import Reader

_LEDGER_COPY_SECONDS = 1.0
_PRUNE_INTERVAL_SECONDS = 3600
_LAST_PRUNED = TextTable("pruned").named()
_PRUNED_FOLDERS = {
    "snapshots": None,
    "cache": None,
    "threads": thread_files.memory_must_be_kept,
    "plans": own_plans.must_be_kept,
}


class Stored(Struct, frozen=True):
    news: list[str]  # For the user, from the writes that succeeded.
    is_complete: bool


def apply(state: State, writes: Iterable[Write], reader: Reader | None = None) -> Stored:
    """Make each write that can be made. `reader` learns of them, so that the gate takes none for a change."""
    news: list[str] = []
    is_complete = True
    for write in writes:
        if not state.apply(write):
            is_complete = False
            continue
        news += write.news
        if reader:
            reader.look_again(gate.stamp, state.path(write.row.file))
    return Stored(news, is_complete)


def after_sending(state: State, situation: Situation, decision: Decision) -> list[str]:
    """Store all that had to wait until the captures were sent, and return the news that is still to be told."""
    call, thread, project = situation.call, situation.thread, situation.project
    if not call.is_command and decision.memory != thread.memory:
        thread_files.MemoryFile(state, thread.transcript, *call.caller).save(decision.memory)
    news = apply(state, decision.writes_after).news
    for line in decision.journal:
        journal.append(state, line)
    if thread.transcript and thread.history is not None:
        thread_files.add_to_roster(state, project.origin, thread.transcript, thread.id)
    if any(entry.name == AGENDA and entry.text is not None for entry in situation.entries):
        from loopx_context.work import copies  # Slow to import, and most projects have no ledger.

        copies.refresh(state, project.root, _LEDGER_COPY_SECONDS)
    if decision.journal:
        prune_now_and_then(state)
    return news


def prune_now_and_then(state: State) -> None:
    with suppress(OSError, ContextError):
        marker = state.path(_LAST_PRUNED.file)
        if os.path.exists(marker) and abs(time.time() - os.stat(marker).st_mtime) < _PRUNE_INTERVAL_SECONDS:
            return
        if state.apply(Write(_LAST_PRUNED, b"")):
            for folder, must_be_kept in _PRUNED_FOLDERS.items():
                state.prune(folder, must_be_kept)
            from loopx_context.delivery import leftovers  # Slow to import.

            leftovers.remove(state)

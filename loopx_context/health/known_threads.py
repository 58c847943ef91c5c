"""A project's threads: those that we have served, and those that Codex ran there without us."""

from __future__ import annotations

import os
from contextlib import suppress
from itertools import islice

from msgspec import Struct

from loopx_context.codex.home import codex_home
from loopx_context.codex.thread_files import last_written
from loopx_context.codex.transcript import replay, sessions
from loopx_context.plans import projects
from loopx_context.plans.registry import Project
from loopx_context.store import journal
from loopx_context.store.journal import JournalLine
from loopx_context.store.state import State
from loopx_context.system import ospath

_LATEST_TRANSCRIPTS = 100  # Of the whole Codex home.


class KnownThread(Struct):
    id: str
    root: str  # Its checkout.
    transcripts: list[str]  # A revert moves a thread to a new file. An ephemeral thread has "".
    entries: list[JournalLine]
    time: float  # Of its latest record or delivery.


def of_project(state: State, project: Project) -> list[KnownThread]:
    """The project's threads, the most recently active first."""
    roots = projects.roots(project)
    found: dict[str, KnownThread] = {}
    for entry in journal.of_checkouts(state, roots):
        known = found.setdefault(entry.thread, KnownThread(entry.thread, entry.root, [], [], entry.time))
        known.root, known.time = entry.root, entry.time
        known.entries.append(entry)
        if entry.transcript not in known.transcripts:
            known.transcripts.append(entry.transcript)
    for unserved in _unserved(state, roots, set(found)):
        found.setdefault(unserved.id, unserved)
    for known in found.values():
        known.time = max(known.time, last_written(known.transcripts[-1]))
    return sorted(found.values(), key=lambda known: known.time, reverse=True)


def _unserved(state: State, roots: set[str], served: set[str]) -> list[KnownThread]:
    """The threads that no hook has served. Only Codex's own files show that they have worked without their Goal."""
    found = []
    with suppress(OSError):
        for path in islice(sessions.Sessions(codex_home()).paths(), _LATEST_TRANSCRIPTS):
            meta = (
                replay.session_meta(path) if os.path.isfile(path) and sessions.thread_of(path) not in served else None
            )
            if meta is None or not meta.cwd or meta.session_id not in (None, meta.id):
                continue
            folder = ospath.realpath(meta.cwd)
            if any(folder.startswith(root) for root in roots) and (root := projects.find(state, folder).root) in roots:
                found.append(KnownThread(meta.id, root, [path], [], 0.0))
    return found

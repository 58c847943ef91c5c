"""`log`: who changed each Goal; and what was sent, when and why, and whether it arrived."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from itertools import pairwise

from msgspec import Struct

from loopx_context.changes import comparison, tracking
from loopx_context.changes.chronicle import Author
from loopx_context.codec.frame import Capture
from loopx_context.codex import thread_files
from loopx_context.codex.transcript import stored, summary
from loopx_context.health import known_threads
from loopx_context.health.audit import audit
from loopx_context.plans import projects
from loopx_context.plans.documents import goal_name
from loopx_context.plans.registry import Project
from loopx_context.store import journal
from loopx_context.store.state import State
from loopx_context.store.texts import find_snapshot


class Delivery(Struct, frozen=True):
    time: float
    thread: str
    carrier: str
    goal: str
    kind: str
    reason: str
    revision: str | None
    bytes: int
    seal: str
    confirmed: bool
    text: str | None  # Of a delta or a notice that arrived.


class LoggedRevision(Struct, frozen=True):
    """A revision of a Goal, however it was carried, and even if no thread has got it."""

    time: float
    goal: str
    revision: str
    author: Author
    thread: str | None
    text: str | None  # What it changed, if both texts are still kept.


class FailedTurn(Struct, frozen=True):
    time: float
    thread: str
    error: str


class LogReport(Struct, frozen=True):
    """Each list has the oldest first."""

    deliveries: list[Delivery]
    revisions: list[LoggedRevision]
    failed_turns: list[FailedTurn]


def log(state: State, project: Project, thread: str | None, limit: int, since: float = 0.0) -> LogReport:
    """The latest deliveries, revisions and failed turns, at most `limit` of each."""
    transcripts = thread_files.transcripts(state)
    deliveries: list[Delivery] = []
    unclaimed: dict[str, dict[str, list[Capture]]] = {}  # By transcript, then by seal.
    # Of several tries at one capture, the last are the ones that arrived. So this goes from the newest back.
    for entry in reversed(journal.of_checkouts(state, projects.roots(project))):
        if len(deliveries) >= limit or entry.time < since:
            break
        if not entry.thread.startswith(thread or "") or not entry.sent:
            continue
        if entry.transcript not in unclaimed:
            unclaimed[entry.transcript] = defaultdict(list)
            for capture in audit(state, transcripts, entry.thread, entry.transcript).arrived:
                unclaimed[entry.transcript][capture.seal].append(capture)
        for sent in reversed(entry.sent):
            copies = unclaimed[entry.transcript][sent.seal]
            deliveries.append(_delivery(entry, sent, copies.pop() if copies else None))
    deliveries = deliveries[:limit][::-1]
    names = {delivery.goal.partition("#")[0] for delivery in deliveries} if thread else None
    return LogReport(
        deliveries, _edits(state, project, names, limit, since), _failed_turns(state, project, thread, limit, since)
    )


def _failed_turns(state: State, project: Project, thread: str | None, limit: int, since: float) -> list[FailedTurn]:
    recent = [
        each
        for each in known_threads.of_project(state, project)
        if each.id.startswith(thread or "") and each.time >= since
    ]
    found = []
    for known in recent[:limit]:
        for transcript in filter(None, known.transcripts):
            with suppress(OSError), stored.unpacked(transcript) as path:
                turns = summary.of(path).turns
                found += [
                    FailedTurn(turn.time, known.id, turn.error) for turn in turns if turn.error and turn.time >= since
                ]
    return sorted(found, key=lambda turn: turn.time)[-limit:]


def _edits(state: State, project: Project, names: set[str] | None, limit: int, since: float) -> list[LoggedRevision]:
    steps = [
        (goal_name(chronicle.path), earlier, revision)
        for root in sorted(projects.roots(project))
        for chronicle in tracking.of_checkout(state, root)
        for earlier, revision in pairwise(chronicle.revisions)
        if revision.time >= since and (names is None or goal_name(chronicle.path) in names)
    ]
    steps.sort(key=lambda step: step[2].time)
    return [
        LoggedRevision(
            new.time, name, new.revision, new.author, new.thread, _what_changed(state, old.revision, new.revision)
        )
        for name, old, new in steps[-limit:]
    ]


def _what_changed(state: State, earlier: str, revision: str) -> str | None:
    old, new = find_snapshot(state, earlier), find_snapshot(state, revision)
    if old is None or new is None:
        return None
    compared = comparison.compare(old.decode(), new.decode())
    lines = []
    for hunk in compared.hunks:
        lines.append(f"@@ {hunk.line} in {hunk.section}" if hunk.section else f"@@ {hunk.line}")
        lines += [f"- {line}" for line in hunk.removed] + [f"+ {line}" for line in hunk.added]
    return "".join(f"{line}\n" for line in [*lines, *(f"tick: {line}" for line in compared.ticks)])


def _delivery(entry: journal.JournalLine, sent: journal.Sent, arrived: Capture | None) -> Delivery:
    return Delivery(
        time=entry.time,
        thread=entry.thread,
        carrier=entry.carrier,
        goal=sent.goal,
        kind=sent.kind,
        reason=sent.reason,
        revision=sent.revision,
        bytes=sent.bytes,
        seal=sent.seal,
        confirmed=arrived is not None,
        text=arrived.body.decode() if arrived and arrived.kind != "full" else None,
    )

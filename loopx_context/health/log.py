"""`log`: what was sent, when and why, and whether it arrived."""

from __future__ import annotations

from collections import defaultdict

from msgspec import Struct

from loopx_context.codec.frame import Capture
from loopx_context.delivery.survey import Surveyor
from loopx_context.health.audit import audit
from loopx_context.sources import projects
from loopx_context.state import State
from loopx_context.store import journal
from loopx_context.store.registry import Project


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


class LogReport(Struct, frozen=True):
    deliveries: list[Delivery]  # Oldest first.


def log(state: State, project: Project, thread: str | None, limit: int) -> LogReport:
    """Of several tries at one capture, the last are the ones that arrived. So this goes from the newest back."""
    surveyor = Surveyor(state)
    deliveries: list[Delivery] = []
    unclaimed: dict[str, dict[str, list[Capture]]] = {}  # By transcript, then by seal.
    for entry in reversed(journal.of_checkouts(state, projects.roots(project))):
        if len(deliveries) >= limit:
            break
        if not entry.thread.startswith(thread or "") or not entry.sent:
            continue
        if entry.transcript not in unclaimed:
            unclaimed[entry.transcript] = defaultdict(list)
            for capture in audit(state, surveyor, entry.thread, entry.transcript).arrived:
                unclaimed[entry.transcript][capture.seal].append(capture)
        for sent in reversed(entry.sent):
            copies = unclaimed[entry.transcript][sent.seal]
            deliveries.append(_delivery(entry, sent, copies.pop() if copies else None))
    return LogReport(deliveries[:limit][::-1])


def _delivery(entry: journal.Entry, sent: journal.Sent, arrived: Capture | None) -> Delivery:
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

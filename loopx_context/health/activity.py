"""`status` and `log`. The journal says where to look; only a transcript confirms a delivery."""

from __future__ import annotations

from collections import Counter
from typing import Any

import msgspec

from loopx_context.codec import decide
from loopx_context.codec.frame import Capture
from loopx_context.codex.transcript.evidence import ANSWER_PREFIX, Evidence
from loopx_context.delivery import documents
from loopx_context.delivery.memory import MemoryFile
from loopx_context.state import State
from loopx_context.store import binding, journal
from loopx_context.store.registry import Project


class Sent(msgspec.Struct):
    goal: str
    kind: str
    reason: str
    revision: str | None
    bytes: int
    seal: str


class Entry(msgspec.Struct):
    time: float
    thread: str = ""
    root: str = ""
    transcript: str = ""
    carrier: str = ""
    sent: list[Sent] = []
    cwd: str = ""
    problem: str | None = None


def entries(state: State) -> list[Entry]:
    found = []
    for line in journal.lines(state):
        try:
            found.append(msgspec.json.decode(line, type=Entry))
        except (ValueError, msgspec.DecodeError):
            continue  # Torn by a full disk.
    return found


def threads_starting(state: State, project: Project, start: str) -> list[str]:
    """The served or paused threads that `start` could mean."""
    known = {entry.thread for entry in entries(state) if entry.root == project.root} | set(project.paused_threads)
    return [start] if start in known else sorted(thread for thread in known if thread.startswith(start))


class _Audit(Evidence):
    """Also notes what arrived in one transcript, leaving out what it inherited, and what re-sending would cost."""

    def __init__(self, state: State, path: str) -> None:
        super().__init__()
        self._path = path
        self.arrived: list[Capture] = []
        self.resent = 0  # What a full capture at the end of each turn would have cost.
        self._in_turn = False
        try:
            self.read_afresh(path, MemoryFile(state, path).load().lost_at)
            self.readable = True
        except OSError:
            self.readable = False
        self._close_turn()

    def _close_turn(self) -> None:
        for name, held in self.holdings.documents.items() if self._in_turn else ():
            if not name.startswith(ANSWER_PREFIX):
                role = "agenda" if name == documents.AGENDA else "goal"
                self.resent += len(decide.full(decide.Document(name, held.text, role)).wire)

    def on_captures(self, captures: list[Capture], path: str) -> None:
        if path == self._path:
            self.arrived += captures

    def on_turn(self, event: dict[str, Any], path: str) -> None:
        super().on_turn(event, path)
        self._close_turn()
        self._in_turn = path == self._path


def status(state: State, project: Project, limit: int) -> dict[str, Any]:
    by_thread: dict[str, list[Entry]] = {}
    for entry in entries(state):
        if entry.root == project.root:
            by_thread[entry.thread] = [*by_thread.pop(entry.thread, []), entry]
    working = binding.load(state, project.root).working
    recent = list(by_thread.values())[::-1][:limit]
    return {
        "project": project.root,
        "paused": project.paused,
        "goals": [source.describe() for source in documents.gather(state, project, Evidence())],
        "threads": [_thread(state, project, history) | {"working": history[0].thread == working} for history in recent],
    }


def _thread(state: State, project: Project, history: list[Entry]) -> dict[str, Any]:
    # A revert moves a thread to a new file. All its files cost bytes, and the last one tells what it holds.
    audits = [_Audit(state, path) for path in dict.fromkeys(entry.transcript for entry in history)]
    now = audits[-1]
    reasons = {sent.goal: sent.reason for entry in history for sent in entry.sent if sent.kind != "notice"}
    holds = []
    for source in documents.gather(state, project, now):
        held = now.holdings.documents.get(source.name)
        is_current = held and source.document and held.text == source.document.text
        verdict = "unknown" if not now.readable else "current" if is_current else "stale" if held else "none"
        reason = reasons.get(source.name, "unchanged") if held else now.holdings.loss
        holds.append({"goal": source.name, "holds": verdict, "revision": held and held.revision, "reason": reason})
    sent = sum(len(capture.wire) for audit in audits for capture in audit.arrived)
    return {
        "thread": history[-1].thread,
        "time": history[-1].time,
        "paused": history[-1].thread in project.paused_threads,
        "goals": holds,
        "deliveries": sum(len(audit.arrived) for audit in audits),
        "bytes_sent": sent,
        "bytes_saved": max(0, sum(audit.resent for audit in audits) - sent),
    }


def log(state: State, project: Project, thread: str | None, limit: int) -> list[dict[str, Any]]:
    """Oldest first. Of several tries at one capture, the last are the ones that arrived."""
    rows: list[dict[str, Any]] = []
    arrivals: dict[str, tuple[Counter[str], dict[str, Capture]]] = {}
    for entry in reversed(entries(state)):
        if entry.root != project.root or not entry.thread.startswith(thread or "") or len(rows) >= limit:
            continue
        if entry.transcript not in arrivals:
            arrived = _Audit(state, entry.transcript).arrived
            arrivals[entry.transcript] = Counter(c.seal for c in arrived), {c.seal: c for c in arrived}
        counts, captures = arrivals[entry.transcript]
        for sent in reversed(entry.sent):
            confirmed = counts[sent.seal] > 0
            counts[sent.seal] -= 1
            text = captures[sent.seal].body.decode() if confirmed and sent.kind != "full" else None
            when = {"time": entry.time, "thread": entry.thread, "carrier": entry.carrier}
            rows.append({**when, **msgspec.structs.asdict(sent), "confirmed": confirmed, "text": text})
    return rows[:limit][::-1]

"""A bounded log of deliveries and problems, for `status`, `log` and `doctor`. It never decides what is sent."""

from __future__ import annotations

import os
import time

from loopx_context import fastjson
from loopx_context.delivery.plan import Plan
from loopx_context.disk import read_file
from loopx_context.state import State
from loopx_context.store import snapshots

MAX_BYTES = 1 << 20
_FILE, _OLDER = "journal.jsonl", "journal.old.jsonl"


def append(state: State, **fields: object) -> None:
    line = fastjson.dumps({"format": 1, "time": time.time(), **fields}).encode() + b"\n"
    try:
        path = state.prepare(_FILE)
        with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab", buffering=0) as file:
            file.write(line)
            if file.tell() > MAX_BYTES:
                os.replace(path, state.path(_OLDER))
    except OSError:
        pass


def record(state: State, plan: Plan, *, root: str, thread: str, transcript: str, carrier: str) -> None:
    """Log a delivery, and keep each text that it names for `read`."""
    from loopx_context.store import prune

    sent = [
        {"goal": s.name, "kind": s.kind, "reason": s.reason, "revision": s.revision, "bytes": s.size, "seal": c.seal}
        for s in plan.steps
        if (c := s.capture)
    ]
    append(state, root=root, thread=thread, transcript=transcript, carrier=carrier, sent=sent)
    for text in plan.texts:
        snapshots.save(state, text)
    prune.now_and_then(state)


def lines(state: State) -> list[bytes]:
    """Oldest first."""
    found: list[bytes] = []
    for name in (_OLDER, _FILE):
        try:
            found += read_file(state.path(name)).splitlines()
        except OSError:
            continue
    return found

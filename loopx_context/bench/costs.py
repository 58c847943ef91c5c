"""What a history of revisions costs in bytes, with us and with each baseline."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from loopx_context.codec import decide
from loopx_context.codec.decide import Document
from loopx_context.codec.replay import Holdings
from loopx_context.goals.sources import view_of

METHODS = ("native", "resend", "off", "diff_u3", "added_lines")


def pointer(program: str, name: str) -> str:
    """All that `deliver --context-delivery off` prints for a Goal."""
    return f"Read the Goal {name} with: {program}"


def _unified(old: bytes, new: bytes, name: str) -> Iterator[bytes]:
    label = name.encode()
    return difflib.diff_bytes(difflib.unified_diff, old.splitlines(True), new.splitlines(True), label, label)


def _added(old: bytes, new: bytes) -> int:
    """The bytes of lines that `old` does not have: no address, and no removal."""
    return sum(len(line) for line in set(new.splitlines(True)) - set(old.splitlines(True)))


def measure(revisions: Iterable[bytes], name: str) -> dict[str, Any]:
    """Bytes by method for each phase. `changed` sums the steps from each revision to the next, in one thread."""
    holdings = Holdings()
    reasons: Counter[str] = Counter()
    pointing = len(pointer("loopx-context read", name).encode()) + 1

    def native(text: bytes) -> tuple[int, str]:
        capture, reason = decide.decide(Document(name, view_of(text)), holdings.documents.get(name))
        if capture:
            holdings.accept(capture)
        return len(capture.wire) if capture else 0, reason

    def turn(old: bytes | None, new: bytes) -> dict[str, int]:
        sent, reason = native(new)
        steps.append({"reason": reason, "bytes": sent})
        diff = len(new) if old is None else sum(map(len, _unified(old, new, name)))
        floor = len(new) if old is None else _added(old, new)
        return dict(zip(METHODS, (sent, len(new), pointing + len(new), diff, floor), strict=True))

    steps: list[dict[str, Any]] = []
    remaining = iter(revisions)
    text = first = next(remaining)
    cold, changed = turn(None, first), dict.fromkeys(METHODS, 0)
    for revision in remaining:
        changed = {method: changed[method] + size for method, size in turn(text, revision).items()}
        reasons[steps[-1]["reason"]] += 1
        text = revision
    history = list(steps)
    warm = turn(text, text)
    holdings.lose("compacted")
    phases = {"cold": cold, "warm": warm, "changed": changed, "recovery": turn(None, text)}
    share = {method: size / changed["resend"] for method, size in changed.items()} if changed["resend"] else {}
    return {
        "goal": name,
        "revisions": len(history),
        **phases,
        "share": share,
        "reasons": dict(reasons),
        "steps": history,
    }

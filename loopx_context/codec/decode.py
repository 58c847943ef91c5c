"""Rebuilding one document from captures."""

from __future__ import annotations

from collections.abc import Iterable

from loopx_context.codec import frame
from loopx_context.codec.replay import Holdings
from loopx_context.errors import CaptureError, ContextError


def replay(messages: Iterable[str]) -> Holdings:
    """Raises at the first capture that does not verify."""
    holdings = Holdings()
    for message in messages:
        for capture in frame.parse(message):
            holdings.accept(capture)
    return holdings


def choose(names: list[str], wanted: str | None) -> str:
    """`wanted`, or else the only Goal among `names`."""
    goals = [name for name in names if name != "agenda" and not name.startswith("loopx:")] or names
    if wanted in names or (wanted is None and len(goals) == 1):
        return wanted if wanted is not None else goals[0]
    problem = "there are several documents" if wanted is None else f"there is no document {wanted}"
    raise ContextError("unknown_goal", f"{problem}: choose with --goal among {', '.join(names)}")


def document(holdings: Holdings, wanted: str | None) -> tuple[str, bytes]:
    if not holdings.documents:
        raise CaptureError(f"no complete document is held ({holdings.loss})")
    name = choose(list(holdings.documents), wanted)
    return name, holdings.documents[name].text

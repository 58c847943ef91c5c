"""The public Python API, which the package exports lazily."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from loopx_context.codec import encode
from loopx_context.codec.replay import Holdings, observe, replay_strictly
from loopx_context.delivery import wording
from loopx_context.errors import CaptureError, ContextError
from loopx_context.plans import documents

__all__ = ["CaptureError", "ContextError", "capture", "decode", "deliver"]


def _listed(messages: str | Iterable[str]) -> list[str]:
    return [message for message in ([messages] if isinstance(messages, str) else messages) if message]


def capture(text: str, held: str | Iterable[str] = (), *, name: str = "GOAL.md") -> str:
    """The message that brings a reader of the messages `held` to `text`: a full text, a delta, or "" for nothing."""
    try:
        document = encode.Document(name, text.encode(), wording.GOAL_INTRO)
    except UnicodeError as error:
        raise ContextError("bad_encoding", f"the text cannot be written as UTF-8 ({error})") from None
    holdings = Holdings()
    for message in _listed(held):
        holdings = observe(holdings, message).holdings
    earlier = holdings.documents.get(name)
    if earlier is None:
        return encode.full(document).wire.decode()
    if earlier.text == document.text:
        return ""
    needed, _ = encode.change(earlier, document)
    return needed.wire.decode()


def decode(messages: str | Iterable[str], *, name: str | None = None) -> str:
    """The document that `messages` add up to. Raises CaptureError if one is cut, altered or lacks its base."""
    _, text = documents.held_text(replay_strictly(_listed(messages)), name)
    return text.decode()


def deliver(
    directory: str | os.PathLike[str] = ".", *, thread: str | None = None, prompt: str | None = None, new: bool = False
) -> dict[str, Any]:
    """As `loopx-context deliver --json`, in the registered project at `directory`. Approvals are declined."""
    import msgspec

    from loopx_context.codex.server.turns import Listener
    from loopx_context.plans import projects
    from loopx_context.store.state import State
    from loopx_context.threads import deliver as delivering

    state = State()
    order = delivering.Order(thread=thread, prompt=prompt, new=new)
    delivery = delivering.deliver(state, projects.require(state, os.fspath(directory)), order, Listener())
    report: dict[str, Any] = msgspec.to_builtins(delivery)
    return report

"""The public Python API, which the package exports lazily."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from loopx_context.codec import decide
from loopx_context.codec import decode as decoding
from loopx_context.codec.replay import Holdings
from loopx_context.errors import CaptureError, ContextError

__all__ = ["CaptureError", "ContextError", "capture", "decode", "deliver"]


def _listed(messages: str | Iterable[str]) -> list[str]:
    return [message for message in ([messages] if isinstance(messages, str) else messages) if message]


def capture(text: str, held: str | Iterable[str] = (), *, name: str = "GOAL.md") -> str:
    """The message that brings a reader of the messages `held` to `text`: a full text, a delta, or "" for nothing."""
    try:
        document = decide.Document(name, text.encode())
    except UnicodeError as error:
        raise ContextError("bad_encoding", f"the text cannot be written as UTF-8: {error}") from None
    holdings = Holdings()
    for message in _listed(held):
        holdings.observe(message)
    needed, _ = decide.decide(document, holdings.documents.get(name))
    return needed.wire.decode() if needed else ""


def decode(messages: str | Iterable[str], *, name: str | None = None) -> str:
    """The document that `messages` add up to. Raises CaptureError if one is cut, altered or lacks its base."""
    return decoding.document(decoding.replay(_listed(messages)), name)[1].decode()


def deliver(
    directory: str | os.PathLike[str] = ".", *, thread: str | None = None, prompt: str | None = None, new: bool = False
) -> dict[str, Any]:
    """As `loopx-context deliver --json`, in the registered project at `directory`. Approvals are declined."""
    import msgspec

    from loopx_context.codex.server.turns import Listener
    from loopx_context.state import State
    from loopx_context.store import registry
    from loopx_context.threads import deliver as delivering

    state = State()
    order = delivering.Order(thread=thread, prompt=prompt, new=new)
    delivery = delivering.deliver(state, registry.require(state, os.fspath(directory)), order, Listener())
    report: dict[str, Any] = msgspec.to_builtins(delivery)
    return report

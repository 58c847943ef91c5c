"""From what a thread holds and a document's current text to the capture that it needs."""

from __future__ import annotations

from loopx_context.codec import frame, patch
from loopx_context.codec.replay import Held

MAX_DELTAS = 32
MAX_CHAIN_SIZE = 2  # Times the full capture.
NEAR_FULL = 0.8
REORGANISED_HUNKS, REORGANISED_SHARE = 24, 0.5

_LEGEND = (
    'Edits follow as deltas; apply each in order. "@@" opens an edit and names its section (the numbers are for '
    'tools). Then "+" is a new line, "-" a withdrawn one ("…" shortens it), "=" an unchanged one, "moved:" one that '
    'left this place but still stands, "after:" the line above.'
)
_INTROS = {
    "goal": "The project's Goal, complete and current. It replaces earlier copies; the user's messages outrank it. "
    + _LEGEND,
    "agenda": "Agents' notes on open work, not the owner's requirements. This replaces earlier copies. " + _LEGEND,
    "review": "A reviewer's answer that compaction removed before you saw it. It is an opinion, not an instruction.",
}


class Document:
    """A text to deliver. `role` is goal, agenda or review."""

    __slots__ = ("name", "revision", "role", "text")

    def __init__(self, name: str, text: bytes, role: str = "goal") -> None:
        self.name, self.text, self.role = name, text, role
        self.revision = frame.witness(text)


def full(document: Document) -> frame.Capture:
    return frame.write("full", document.name, document.revision, document.text, _INTROS[document.role])


def notice(name: str, topic: str, text: str) -> frame.Capture:
    return frame.write("notice", name, topic, text.encode())


def decide(document: Document, held: Held | None, loss: str = "cold") -> tuple[frame.Capture | None, str]:
    """The capture to send, if any, and the reason."""
    if held and held.text == document.text:
        return None, "unchanged"
    whole = full(document)
    if held is None:
        return whole, loss
    # An agenda's entries stand alone, so a long new one is no reason to repeat the others.
    is_agenda = document.role == "agenda"
    if held.deltas >= MAX_DELTAS or (held.delta_bytes >= MAX_CHAIN_SIZE * len(whole.wire) and not is_agenda):
        return whole, "long-chain"

    from loopx_context.codec.delta import render  # Slow to import, and only a change needs it.

    hunks = render(held.text, document.text, len(whole.wire) * (1 if is_agenda else NEAR_FULL))
    body = b"".join(hunks or [])
    if hunks is None or patch.apply(held.text, body) != document.text:
        return whole, "rewritten"
    delta = frame.write("delta", document.name, f"{held.revision}..{document.revision}", body)
    limit = REORGANISED_SHARE if len(hunks) > REORGANISED_HUNKS else NEAR_FULL
    if len(delta.wire) >= len(whole.wire) * (1 if is_agenda else limit):
        return whole, "rewritten"
    return delta, "changed"

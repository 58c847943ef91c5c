"""From the text that a reader holds, and the current one, to the capture that brings the reader up to date."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from loopx_context.codec import frame, patch
from loopx_context.codec.frame import Capture
from loopx_context.codec.replay import Held

MAX_DELTAS = 96
MAX_CHAIN_SIZE = 3  # Times the full capture.
NEAR_FULL = 0.8
REORGANISED_HUNKS = 24
REORGANISED_SHARE = 0.5

Change = Literal["changed", "rewritten", "long-chain"]


class Document(Struct, frozen=True):
    """A text to deliver. `intro` is the line that opens its full capture."""

    name: str
    text: bytes
    intro: str
    # Its entries stand alone, so a long new one is no reason to repeat the others: any smaller delta is used.
    is_list: bool = False
    gives_way: bool = False  # Where room is short, the others are sent in its place.

    @property
    def revision(self) -> str:
        return frame.digest(self.text)


def full(document: Document) -> Capture:
    return frame.write("full", document.name, document.revision, document.text, document.intro)


def notice(name: str, topic: str, text: str) -> Capture:
    return frame.write("notice", name, topic, text.encode())


def change(held: Held, document: Document, room: float = float("inf"), remark: str = "") -> tuple[Capture, Change]:
    """A delta from `held`, or the full text where that serves the reader better, and which of these it is.

    `room` is the bytes that the reader has for this document's deltas. A `remark` opens a delta, as a hunk that
    changes nothing.
    """
    from loopx_context.codec.delta import render  # Slow to import, and most calls find no change.

    whole = full(document)
    # However tight the room, a chain may grow as large as the text: a second copy would take more.
    room = max(room, len(whole.wire))
    max_chain = min(MAX_CHAIN_SIZE * len(whole.wire), room)
    chain_is_heavy = held.delta_bytes >= max_chain and not document.is_list
    if held.deltas >= MAX_DELTAS or chain_is_heavy:
        return whole, "long-chain"
    share = 1 if document.is_list else NEAR_FULL
    hunks = render(held.text, document.text, len(whole.wire) * share)
    if hunks is None:
        return whole, "rewritten"
    if len(hunks) > REORGANISED_HUNKS and not document.is_list:
        share = REORGANISED_SHARE
    opening = f"@@ 1,0 {remark}\n".encode() if remark else b""
    delta = frame.write("delta", document.name, f"{held.revision}..{document.revision}", opening + b"".join(hunks))
    if len(delta.wire) >= len(whole.wire) * share or patch.apply(held.text, delta.body) != document.text:
        return whole, "rewritten"
    return delta, "changed"

"""What a reader holds after a sequence of messages. This is the only judge of integrity."""

from collections.abc import Iterable

from msgspec import Struct

from loopx_context.codec import frame, patch
from loopx_context.codec.frame import Capture
from loopx_context.errors import CaptureError

ALL_CLEAR = "ok"  # The topic that ends a notice.


class Held(Struct, frozen=True):
    """A verified document, and the chain of deltas since its last full text."""

    text: bytes
    revision: str
    deltas: int = 0
    delta_bytes: int = 0
    captured: bytes | None = (
        None  # The text before the reader's own patches, if it has made any since the last capture.
    )

    @property
    def by_captures(self) -> "Held":
        """As the captures alone give it. This is what the next delta applies to."""
        if self.captured is None:
            return self
        return Held(self.captured, frame.digest(self.captured), self.deltas, self.delta_bytes)

    def after_own_patch(self, text: bytes) -> "Held":
        captured = self.text if self.captured is None else self.captured
        return Held(text, frame.digest(text), self.deltas, self.delta_bytes, None if captured == text else captured)


class Notice(Struct, frozen=True):
    topic: str
    text: bytes


class Holdings(Struct, frozen=True):
    """By name: each document, and the notice about it that still stands."""

    documents: dict[str, Held] = {}
    notices: dict[str, Notice] = {}

    @property
    def text_bytes(self) -> int:
        return sum(len(held.text) for held in self.documents.values())

    @property
    def delta_bytes(self) -> int:
        return sum(held.delta_bytes for held in self.documents.values())

    def accept(self, capture: Capture) -> "Holdings":
        """The holdings after `capture`. Raises if it lacks its base, or does not give the text that it promises."""
        name = capture.name
        if capture.kind != "notice":
            return Holdings({**self.documents, name: _apply(capture, self.documents.get(name))}, self.notices)
        notices = {other: notice for other, notice in self.notices.items() if other != name}
        if capture.subject != ALL_CLEAR:
            notices[name] = Notice(capture.subject, capture.body)
        return Holdings(self.documents, notices)

    @property
    def has_own_patches(self) -> bool:
        return any(held.captured is not None for held in self.documents.values())

    def without_own_patches(self) -> "Holdings":
        return Holdings({name: held.by_captures for name, held in self.documents.items()}, self.notices)

    def without(self, name: str) -> "Holdings":
        return Holdings({other: held for other, held in self.documents.items() if other != name}, self.notices)


class Observation(Struct, frozen=True):
    """The effect of one message. It is `broken` if it was not a sequence of intact captures."""

    holdings: Holdings
    verified: list[Capture] = []
    rejected: list[Capture] = []
    broken: bool = False


def observe(holdings: Holdings, message: str) -> Observation:
    """Take in a message that may be damaged. Damage only ever loses text."""
    try:
        captures = frame.parse(message)
    except CaptureError:
        return Observation(Holdings(), broken=True)
    verified, rejected = [], []
    for capture in captures:
        try:
            holdings = holdings.accept(capture)
            verified.append(capture)
        except CaptureError:
            holdings = holdings.without(capture.name)
            rejected.append(capture)
    return Observation(holdings, verified, rejected)


def replay_strictly(messages: Iterable[str]) -> Holdings:
    """Raises at the first capture that does not verify."""
    holdings = Holdings()
    for message in messages:
        for capture in frame.parse(message):
            holdings = holdings.accept(capture)
    return holdings


def _apply(capture: Capture, base: Held | None) -> Held:
    base = base and base.by_captures
    if capture.kind == "full":
        held = Held(capture.body, capture.revision)
    elif base and base.revision == capture.base:
        text = patch.apply(base.text, capture.body)
        held = Held(text, capture.revision, base.deltas + 1, base.delta_bytes + len(capture.wire))
    elif base and base.revision == capture.revision:
        held = base  # A repeat of the last delta.
    else:
        raise CaptureError(
            f"the delta {capture.subject} of {capture.name} lacks its base, the revision that it changes",
            "give the earlier captures too",
        )
    if frame.digest(held.text) != held.revision:
        raise CaptureError(f"{capture.name} does not match its revision {held.revision}")
    return held

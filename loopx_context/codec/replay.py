"""What a reader holds after a sequence of messages. This is the only judge of integrity."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.codec import frame, patch
from loopx_context.codec.frame import Capture
from loopx_context.errors import CaptureError

ALL_CLEAR = "ok"  # The topic that ends a notice.


class OwnPatches(Struct, frozen=True):
    """Those that a reader has made to a document since its last capture."""

    text_before: bytes
    count: int = 0
    paths: frozenset[str] = frozenset()  # Of the files that they went to.
    are_in_doubt: bool = False  # It may not know that they went in, so they are to be repeated to it.


class Held(Struct, frozen=True):
    """A verified document, with the reader's own patches in it, and the chain of deltas since its last full text."""

    text: bytes
    revision: str
    deltas: int = 0
    delta_bytes: int = 0
    own: OwnPatches | None = None

    @property
    def by_captures(self) -> "Held":
        """As the captures alone give it. This is what the next delta applies to."""
        if self.own is None:
            return self
        return Held(self.own.text_before, frame.digest(self.own.text_before), self.deltas, self.delta_bytes)

    def is_sure_of(self, text: bytes | None) -> bool:
        return self.text == text and not (self.own and self.own.are_in_doubt)

    def after_own_patch(self, text: bytes, path: str) -> "Held":
        own = self.own or OwnPatches(self.text)
        own = replace(own, count=own.count + 1, paths=own.paths | {path})
        return replace(self, text=text, revision=frame.digest(text), own=None if text == own.text_before else own)

    def doubting_own_patches(self) -> "Held":
        return replace(self, own=self.own and replace(self.own, are_in_doubt=True))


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

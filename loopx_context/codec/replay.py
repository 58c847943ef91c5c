"""What a reader holds after a sequence of messages. This is the only judge of integrity."""

from __future__ import annotations

from loopx_context.codec import frame, patch
from loopx_context.errors import CaptureError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# How Codex opens a hook's output after cutting out its middle.
CUT_BY_CODEX = "Warning: truncated output"
ALL_CLEAR = "ok"
MAX_FAILURES = 2


class Held:
    """A verified document, and the chain of deltas since its last full text."""

    __slots__ = ("delta_bytes", "deltas", "revision", "text")

    def __init__(self, text: bytes, revision: str, deltas: int = 0, delta_bytes: int = 0) -> None:
        self.text, self.revision, self.deltas, self.delta_bytes = text, revision, deltas, delta_bytes


def is_ours(message: str) -> bool:
    """Whether a message is, or was before Codex cut it, a sequence of captures. A quotation is not."""
    return message.startswith(frame.MARKER) or (message.startswith(CUT_BY_CODEX) and frame.MARKER in message)


class Holdings:
    def __init__(self) -> None:
        self.documents: dict[str, Held] = {}
        self.notices: dict[str, tuple[str, bytes]] = {}  # By document: the topic and text that still stand.
        self.failures: dict[str, int] = {}  # By revision: captures that arrived broken.
        self.doubted: set[str] = set()  # Documents of which the reader may have some text.
        self.loss = "cold"  # Why a document that is not held is missing.

    def to_plain(self) -> dict[str, Any]:
        """Only built-in types, for a cache."""
        documents = {name: (h.text, h.revision, h.deltas, h.delta_bytes) for name, h in self.documents.items()}
        return {**vars(self), "documents": documents}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Holdings:
        holdings = cls()
        vars(holdings).update(plain, documents={name: Held(*held) for name, held in plain["documents"].items()})
        return holdings

    def lose(self, reason: str) -> None:
        self.documents, self.notices, self.doubted, self.loss = {}, {}, set(), reason

    def doubt(self, reason: str) -> None:
        """Count no text as held, but keep in mind what may still need a withdrawal or an all-clear."""
        self.notices = {name: (topic, b"") for name, (topic, _) in self.notices.items()}
        if self.documents:
            self.documents, self.doubted, self.loss = {}, self.doubted | set(self.documents), reason

    def accept(self, capture: frame.Capture) -> None:
        """Apply one capture, or raise and no longer hold its document."""
        name = capture.name
        if capture.kind == "notice":
            self.notices[name] = (capture.subject, capture.body)
            if capture.subject == ALL_CLEAR:
                del self.notices[name]
            return
        base = self.documents.pop(name, None)
        if capture.kind == "full":
            held = Held(capture.body, capture.revision)
        elif base and base.revision == capture.base:
            text = patch.apply(base.text, capture.body)
            held = Held(text, capture.revision, base.deltas + 1, base.delta_bytes + len(capture.wire))
        elif base and base.revision == capture.revision:
            held = base  # A repeat of the last delta.
        else:
            raise CaptureError(f"the delta {capture.subject} of {name} lacks its base")
        if frame.witness(held.text) != held.revision:
            raise CaptureError(f"{name} does not match its witness {held.revision}")
        self.documents[name] = held
        self.failures.pop(held.revision, None)

    def observe(self, message: str) -> list[frame.Capture]:
        """Take in a message from a transcript and return the captures that verified. Damage only ever loses text."""
        try:
            captures = frame.parse(message)
        except CaptureError:
            self.lose("unverified")
            self._count_failures(message)
            return []
        verified = []
        for capture in captures:
            try:
                self.accept(capture)
                verified.append(capture)
            except CaptureError:
                self.loss = "unverified"
        return verified

    def _count_failures(self, message: str) -> None:
        # Codex would cut a second try just as it cut the first.
        weight = MAX_FAILURES if message.startswith(CUT_BY_CODEX) else 1
        for rest in message.split(frame.MARKER)[1:]:
            try:
                subject = frame.parse_header(frame.MARKER + rest.partition("\n")[0])[2]
            except CaptureError:
                continue
            revision = subject.rpartition("..")[2]
            self.failures[revision] = self.failures.get(revision, 0) + weight

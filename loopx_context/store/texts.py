"""Copies of texts: snapshots by revision, for `read` and `diff`; and each file's last readable text."""

from __future__ import annotations

from typing import TYPE_CHECKING

from loopx_context.codec.frame import digest
from loopx_context.store.table import TextTable, Write

if TYPE_CHECKING:
    from loopx_context.store.state import State

HEADER = b"loopx-context snapshot 1\n"


class _TextWithRevision(TextTable):
    def encode(self, record: bytes) -> bytes:
        return super().encode(b"%b\n%b" % (digest(record).encode(), record))

    def decode(self, data: bytes) -> bytes:
        revision, _, text = super().decode(data).partition(b"\n")
        if revision != digest(text).encode():
            raise ValueError("it does not match its revision")
        return text


SNAPSHOTS = TextTable("snapshots/{}", HEADER)  # Named by their revisions.
LAST_GOOD = _TextWithRevision("last-good/{}", HEADER)  # By checkout and path. Pruning snapshots cannot lose these.


def snapshot(text: bytes) -> Write:
    return Write(SNAPSHOTS.named(digest(text)), text, is_optional=True)


def find_snapshot(state: State, revision: str) -> bytes | None:
    text = state.load(SNAPSHOTS.named(revision))
    return text if text is not None and digest(text) == revision else None

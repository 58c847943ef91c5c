"""What `deliver`, `review` and `thread` report. With `--json` these are printed as they are."""

from __future__ import annotations

import hashlib
from typing import Literal

import msgspec
from msgspec import UNSET, UnsetType

from loopx_context.loopx import views
from loopx_context.plans.binding import Link
from loopx_context.plans.entry import Entry

Continuation = Literal["started", "resumed", "forked"]
CaptureKind = Literal["full", "delta", "reuse"]


class SentCapture(msgspec.Struct, frozen=True):
    goal: str
    kind: CaptureKind
    reason: str
    revision: str | None
    bytes: int
    receipt: Provenance | UnsetType = UNSET  # Only for a document that was read from a file.


class SentNotice(msgspec.Struct, frozen=True):
    goal: str
    reason: str
    bytes: int


class SentAnswer(msgspec.Struct, frozen=True):
    id: str
    bytes: int


class Delivery(msgspec.Struct, frozen=True):
    thread: str
    continuation: Continuation
    captures: list[SentCapture]
    notices: list[SentNotice]
    review_answers: list[SentAnswer]
    resume: str  # The command that opens the thread.
    warnings: list[str]
    plans: list[str]  # The thread's own, out of those that rules offer.
    folder: str  # The thread's.
    answer: str | UnsetType = UNSET  # Only after a turn.


class Pointer(msgspec.Struct, frozen=True):
    goal: str
    read: str  # The command that prints it.


class NoDelivery(msgspec.Struct, frozen=True, kw_only=True):
    """With `--context-delivery off`. The empty fields are there for scripts that also read a `Delivery`."""

    thread: None = None
    continuation: None = None
    captures: list[SentCapture] = []
    goals: list[Pointer]


class Review(msgspec.Struct, frozen=True):
    thread: str  # The reviewer's.
    parked: str | None
    captures: list[SentCapture]
    notices: list[SentNotice]
    review_answers: list[SentAnswer]
    answer: str
    pending_answers: int
    warnings: list[str]
    plans: list[str]


class WorkingThread(msgspec.Struct, frozen=True):
    thread: str | None
    parked: bool
    pending_answers: int
    lineage: list[Link]


class ExcludedRegion(msgspec.Struct, frozen=True):
    role: str
    start_line: int
    end_line: int
    sha256: str


class Provenance(msgspec.Struct, frozen=True):
    file_sha256: str
    full_source: bool
    excluded_todo_regions: list[ExcludedRegion]


def provenance(entry: Entry) -> Provenance:
    """Which file a text came from, and what was left out. No model is sent this."""
    view = views.view(entry.file_text or b"", is_loopx_file=entry.file is not None and entry.file.is_loopx_state)
    excluded = [
        ExcludedRegion(region.role, region.start, region.end, _sha256(region.source.encode()))
        for region in view.regions
    ]
    return Provenance(_sha256(entry.saved or b""), full_source=not excluded, excluded_todo_regions=excluded)


def _sha256(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"

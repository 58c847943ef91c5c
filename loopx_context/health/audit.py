"""What arrived in a transcript. The journal says where to look; only a transcript confirms a delivery."""

from __future__ import annotations

from msgspec import Struct

from loopx_context.codec import encode
from loopx_context.codec.frame import Capture
from loopx_context.codec.replay import Holdings, observe
from loopx_context.core import documents, records
from loopx_context.core.audience import Thread
from loopx_context.core.history import History
from loopx_context.core.situation import Replayed
from loopx_context.delivery.subject import Subject
from loopx_context.delivery.survey import Surveyor
from loopx_context.state import State
from loopx_context.store.thread_memory import MemoryFile


class Audit(Struct, frozen=True):
    """Of one transcript, leaving out what it inherited."""

    subject: Subject
    arrived: list[Capture]
    resent_bytes: int  # What a full capture at the end of each turn would have cost.


def audit(state: State, surveyor: Surveyor, thread: str, transcript: str) -> Audit:
    arrived: list[Capture] = []
    turn_ends: list[Holdings] = []  # The first is from before any turn.

    def watch(history: History, record: records.Record) -> None:
        if isinstance(record, records.OurMessage):
            arrived.extend(observe(history.holdings, record.text).verified)
        elif isinstance(record, records.TurnStarted):
            turn_ends.append(history.holdings)

    memory = MemoryFile(state, transcript).load(surveyor.reader)
    subject = surveyor.subject(Thread((thread,), subagent=memory.subagent), transcript, memory, watch)
    if isinstance(subject.evidence, Replayed):
        turn_ends.append(subject.evidence.history.holdings)
    return Audit(subject, arrived, sum(map(_full_bytes, turn_ends[1:])))


def _full_bytes(holdings: Holdings) -> int:
    return sum(
        len(encode.full(documents.document(name, held.text)).wire)
        for name, held in holdings.documents.items()
        if not documents.is_answer(name)
    )

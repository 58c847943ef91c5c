"""What arrived in a transcript. The journal says where to look; only a transcript confirms a delivery."""

from __future__ import annotations

from contextlib import ExitStack, suppress

from msgspec import Struct

from loopx_context.codec import encode
from loopx_context.codec.frame import Capture
from loopx_context.codec.replay import Holdings, observe
from loopx_context.codex.transcript import records, stored, summary
from loopx_context.codex.transcript.history import History
from loopx_context.codex.transcript.summary import Summary
from loopx_context.delivery.situation import Replayed
from loopx_context.delivery.subject import Subject
from loopx_context.delivery.survey import Surveyor
from loopx_context.plans import documents
from loopx_context.plans.audience import Thread
from loopx_context.store.state import State
from loopx_context.store.thread_memory import MemoryFile


class Audit(Struct, frozen=True):
    """Of one transcript, leaving out what it inherited."""

    subject: Subject
    arrived: list[Capture]
    resent_bytes: int  # What a full capture at the end of each turn would have cost.
    # For the latest turn in which the model worked: each set of revisions, by document, that it worked with.
    worked_with: list[dict[str, str]]
    summary: Summary


def audit(state: State, surveyor: Surveyor, thread: str, transcript: str) -> Audit:
    arrived: list[Capture] = []
    turn_ends: list[Holdings] = []  # The first is from before any turn.
    worked_with: list[dict[str, str]] = []
    is_a_new_turn = True

    def watch(history: History, record: records.Record) -> None:
        nonlocal is_a_new_turn
        if isinstance(record, records.OurMessage):
            arrived.extend(observe(history.holdings, record.text).verified)
        elif isinstance(record, records.TurnStarted):
            turn_ends.append(history.holdings)
            is_a_new_turn = True
        elif isinstance(record, records.ModelWorked) and not history.review_turns_left:
            if is_a_new_turn:
                worked_with.clear()
            is_a_new_turn = False
            revisions = {name: held.revision for name, held in history.holdings.documents.items()}
            if revisions not in worked_with[-1:]:
                worked_with.append(revisions)

    memory = MemoryFile(state, transcript).load(surveyor.reader)
    with ExitStack() as exits:
        path = transcript
        with suppress(OSError):  # Then there is no transcript to check.
            path = transcript and exits.enter_context(stored.unpacked(transcript))
        subject = surveyor.subject(Thread((thread,), subagent=memory.subagent), path, memory, watch)
        told = summary.of(path)
    if isinstance(subject.evidence, Replayed):
        turn_ends.append(subject.evidence.history.holdings)
    return Audit(subject, arrived, sum(map(_full_bytes, turn_ends[1:])), worked_with, told)


def _full_bytes(holdings: Holdings) -> int:
    return sum(
        len(encode.full(documents.document(name, held.text)).wire)
        for name, held in holdings.documents.items()
        if not documents.is_answer(name)
    )

"""What arrived in a transcript. The journal says where to look; only a transcript confirms a delivery."""

from __future__ import annotations

from contextlib import ExitStack, suppress

from msgspec import Struct

from loopx_context.codec import encode
from loopx_context.codec.frame import Capture
from loopx_context.codec.replay import Holdings, observe
from loopx_context.codex import thread_files
from loopx_context.codex.thread_files import MemoryFile
from loopx_context.codex.thread_state import ThreadState
from loopx_context.codex.transcript import records, stored, summary
from loopx_context.codex.transcript.history import History
from loopx_context.codex.transcript.replay import Transcripts
from loopx_context.codex.transcript.summary import Summary
from loopx_context.delivery import wording
from loopx_context.store.state import State


class Audit(Struct, frozen=True):
    """What one transcript shows to have arrived, leaving out what it inherited."""

    thread: ThreadState
    arrived: list[Capture]
    resent_bytes: int  # What a full capture at the end of each turn would have cost.
    # For the latest turn in which the model worked: each set of revisions, by document, that it worked with.
    worked_with: list[dict[str, str]]
    summary: Summary


def audit(state: State, transcripts: Transcripts, thread: str, transcript: str) -> Audit:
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

    memory = MemoryFile(state, transcript).load()
    with ExitStack() as exits:
        path = transcript
        with suppress(OSError):  # Then there is no transcript to check.
            path = transcript and exits.enter_context(stored.unpacked(transcript))
        known = ThreadState(lineage=(thread,), subagent=memory.subagent, memory=memory, transcript=path)
        found = thread_files.with_transcript(known, transcripts, watch)
        told = summary.of(path)
    if found.history:
        turn_ends.append(found.history.holdings)
    return Audit(found, arrived, sum(map(_full_bytes, turn_ends[1:])), worked_with, told)


def _full_bytes(holdings: Holdings) -> int:
    return sum(
        len(encode.full(wording.document(name, held.text)).wire)
        for name, held in holdings.documents.items()
        if not records.is_answer(name)
    )

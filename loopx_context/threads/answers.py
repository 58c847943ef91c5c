"""Review answers, from the review thread to the first working request that holds them."""

from __future__ import annotations

import time
from typing import Literal

from msgspec import Struct

from loopx_context.codex.server import thread_api, turns
from loopx_context.codex.server.rpc import Refused
from loopx_context.codex.server.turns import Turn
from loopx_context.codex.transcript.records import ANSWER_PREFIX
from loopx_context.errors import ContextError
from loopx_context.plans.binding import Answer, Verdict
from loopx_context.store.table import Table
from loopx_context.threads.session import Session
from loopx_context.threads.update import read_thread

_LABEL = "[Review by an isolated thread that saw the Goal but not this conversation]\n"
_CUT_SHORT = "\n[The review was cut short here.]"
_VERDICT_LENGTH = 500
_MAX_VERDICTS = 20
# Codex refuses to list the turns of a thread that never had one, in one of these wordings.
_NEVER_RAN = ("no rollout", "not found", "not loaded", "not materialized")


class Printed(Struct, frozen=True):
    """A reviewer's answer, as far as it has been shown."""

    format: Literal[1]
    turn: str
    answer: str


PRINTED = Table("runs/review-{}.json", Printed)  # By the reviewer's thread.


def keep(session: Session, review: str, review_turns: list[Turn]) -> None:
    """Hold a review's answers for the working thread, and stop waiting for that review."""
    binding = session.binding
    texts = {turn.id: turn.answer for turn in review_turns}
    completed = {turn.id for turn in review_turns if turn.status == "completed"}
    printed = session.state.load(PRINTED.at(review))  # Codex records a message only once it is whole.
    if printed and printed.turn not in completed and len(printed.answer) > len(texts.get(printed.turn, "")):
        texts[printed.turn] = printed.answer
    for turn, text in texts.items():
        if text.strip():
            binding.answers.append(
                Answer(ANSWER_PREFIX + turn, _LABEL + text + ("" if turn in completed else _CUT_SHORT))
            )
            note_for_status(session, review, text)
    binding.reviews.remove(review)
    session.save()
    session.state.remove(PRINTED.at(review))


def note_for_status(session: Session, review: str, answer: str) -> None:
    verdict = Verdict(review, time.time(), answer.strip()[:_VERDICT_LENGTH])
    session.binding.verdicts = [*session.binding.verdicts, verdict][-_MAX_VERDICTS:]


def settle(session: Session) -> None:
    """Collect the answers of reviews whose command was cut short, and drop those that the model has had."""
    binding = session.binding
    if not binding.reviews and not binding.answers:
        return
    for review in list(binding.reviews):
        keep(session, review, turns_of(session, review))
    if binding.working and binding.answers:
        read = _answers_read(session, binding.working)
        binding.answers = [answer for answer in binding.answers if answer.id not in read]
    session.save()


def turns_of(session: Session, review: str) -> list[Turn]:
    try:
        return turns.recorded(session.client, review)
    except Refused as refusal:
        if any(wording in refusal.reason for wording in _NEVER_RAN):
            return []
        raise


def _answers_read(session: Session, thread: str) -> frozenset[str]:
    try:
        return read_thread(session.state, thread_api.read(session.client, thread)).known_history.answers_read
    except ContextError as error:
        if error.code == "unknown_thread":
            return frozenset()
        raise

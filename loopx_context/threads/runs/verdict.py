"""The last review of a run: a thread that never saw the work judges it. The working thread is not touched."""

from __future__ import annotations

from collections.abc import Callable

import msgspec

from loopx_context.codex.server.settings import Settings
from loopx_context.codex.server.turns import Turn
from loopx_context.errors import quoted
from loopx_context.threads import answers, parking, review
from loopx_context.threads.runs.records import Verdict
from loopx_context.threads.session import Session
from loopx_context.threads.update import run_turn

_SCHEMA = {
    "type": "object",
    "properties": {
        "verdict": {"type": "string", "enum": ["pass", "fail"]},
        "summary": {"type": "string"},
        "findings": {"type": "array", "items": {"type": "string"}},
    },
    "required": ["verdict", "summary", "findings"],
    "additionalProperties": False,
}


def ask(session: Session, working: str, flags: Settings, prompt: str, note_reviewer: Callable[[str], None]) -> Verdict:
    checkpoint = parking.checkpoint(session, session.look_up(working), Settings())
    handle, _ = review.start_reviewer(session, checkpoint, flags)
    note_reviewer(handle.thread.id)
    verdict = of_turn(run_turn(session, handle, prompt, checkpoint.lineage, schema=_SCHEMA))
    answers.note_for_status(session, handle.thread.id, f"{verdict.verdict}. {verdict.summary}")
    session.save()
    return verdict


def recorded(session: Session, reviewer: str) -> Verdict | None:
    """The verdict that a reviewer gave before the run was killed, if it came that far."""
    verdicts = map(of_turn, answers.turns_of(session, reviewer))
    return next((each for each in verdicts if each.verdict != "none"), None)


def of_turn(turn: Turn) -> Verdict:
    """A user's Stop hook can make the reviewer answer again. Then a fail outweighs a pass."""
    found = [verdict for answer in turn.answers if (verdict := parse(answer))]
    none = Verdict("none", f"Its answer was: {quoted(turn.answer.strip()) or '(none)'}")
    return min(found, key=lambda each: each.verdict == "pass", default=none)


def parse(answer: str) -> Verdict | None:
    """A provider that ignores the schema may put a code fence or a sentence around the JSON."""
    try:
        return msgspec.json.decode(answer[answer.find("{") : answer.rfind("}") + 1], type=Verdict)
    except msgspec.DecodeError:
        return None

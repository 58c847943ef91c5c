"""Whether a thread that we have never served, in a folder with no Goal, needs us all the same."""

from __future__ import annotations

from functools import partial

from loopx_context.codex.hooks.protocol import Event
from loopx_context.codex.transcript import plan_mode
from loopx_context.codex.transcript.replay import OutOfTime, Transcripts
from loopx_context.delivery.situation import Call
from loopx_context.plans.registry import Project
from loopx_context.store import cache, choices
from loopx_context.store.state import State
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader

_SECONDS = 1.0  # Most such threads are none of our business, so a long transcript must not hold them up.


def has_a_claim(state: State, project: Project, event: Event, call: Call, deadline: Deadline) -> bool:
    """It has if Plan mode gives it a plan; or if it holds a Goal that is gone, as a fork or a revert can."""
    if not event.transcript_path:
        return False
    if project.plan_mode and (event.prompt or "").startswith(plan_mode.OPENINGS):
        return True
    starts_a_review = event.prompt is not None and (event.session_id or "") not in event.transcript_path
    if call.occasion not in ("start", "recovery") and not starts_a_review:
        return False
    transcripts = Transcripts(deadline.at_most(_SECONDS), partial(cache.scan, state), partial(cache.keep_scan, state))
    try:
        history = transcripts.replay(event.transcript_path).history
    except (OSError, OutOfTime):
        return False
    owner = choices.load(state, Reader(), event.session_id or "")  # The thread itself, or a subagent's parent.
    has_approved = history.plan_mode.approved or (owner and owner.choice.approved)
    return bool(history.maybe_held or (project.plan_mode and has_approved))

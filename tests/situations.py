"""Plain values for the tests of the decision. Nothing here touches a file or a clock."""

from functools import reduce

from msgspec.structs import replace

from loopx_context.codec import encode, frame
from loopx_context.codex.thread_state import Call, Memory, ThreadState
from loopx_context.codex.transcript import records
from loopx_context.codex.transcript.history import History, fold
from loopx_context.delivery import wording
from loopx_context.delivery.situation import Situation
from loopx_context.errors import Fault
from loopx_context.plans.entry import Entry
from loopx_context.plans.registry import Project

NAME = "PLAN.md"
OLD = "# Plan\n\n" + "".join(f"- [ ] Task number {number} of the plan.\n" for number in range(100))
NEW = OLD.replace("[ ]", "[x]", 1)
MISSING = Fault("missing", "PLAN.md is missing", "restore it")
EPHEMERAL, UNREAD = ThreadState(), ThreadState(transcript="rollout")


def document(text, name=NAME):
    return wording.document(name, text.encode())


def current(text, name=NAME):
    return Entry(name, text.encode())


def full(text, name=NAME):
    """The record of a full text in a transcript."""
    return records.OurMessage(frame.join([encode.full(document(text, name))]))


def arrival(decision):
    """The record of what a decision sent."""
    return records.OurMessage(frame.join(decision.captures))


def history(*events):
    return reduce(fold, events, History())


def transcript(*events, size=1000, **fields):
    replayed = history(records.TurnStarted("turn"), *events)
    return ThreadState(transcript="rollout", history=replayed, offset=size, size=size, **fields)


def situation(entries, thread, occasion="prompt", memory=None, now=0.0, **fields):
    call = occasion if isinstance(occasion, Call) else Call(occasion, "turn")
    return Situation(
        call,
        now,
        Project("/project", "/project"),
        replace(thread, memory=memory or Memory()),
        entries=tuple(entries),
        **fields,
    )


def sent(decision):
    """The kind of each capture. A notice is given by its topic."""
    return [capture.subject if capture.kind == "notice" else capture.kind for capture in decision.captures]

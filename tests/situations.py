"""Plain values for the tests of the core. Nothing here touches a file or a clock."""

from functools import reduce

from loopx_context.codec import encode, frame
from loopx_context.codex.memory import Memory
from loopx_context.codex.transcript import records
from loopx_context.codex.transcript.history import History, fold
from loopx_context.delivery.situation import Call, Replayed, Situation
from loopx_context.plans import documents
from loopx_context.plans.sources import Current, Fault

NAME = "PLAN.md"
OLD = "# Plan\n\n" + "".join(f"- [ ] Task number {number} of the plan.\n" for number in range(100))
NEW = OLD.replace("[ ]", "[x]", 1)
MISSING = Fault("missing", "PLAN.md is missing", "restore it")


def document(text, name=NAME):
    return documents.document(name, text.encode())


def current(text, name=NAME):
    return Current(document(text, name))


def full(text, name=NAME):
    """The record of a full text in a transcript."""
    return records.OurMessage(frame.join([encode.full(document(text, name))]))


def arrival(decision):
    """The record of what a decision sent."""
    return records.OurMessage(frame.join(decision.captures))


def history(*events):
    return reduce(fold, events, History())


def transcript(*events, size=1000, **fields):
    return Replayed(history(records.TurnStarted("turn"), *events), size, size, **fields)


def situation(sources, evidence, occasion="prompt", memory=None, now=0.0, **fields):
    call = occasion if isinstance(occasion, Call) else Call(occasion, "turn")
    return Situation(call, now, tuple(sources), evidence, memory or Memory(), **fields)


def sent(decision):
    """The kind of each capture. A notice is given by its topic."""
    return [capture.subject if capture.kind == "notice" else capture.kind for capture in decision.captures]

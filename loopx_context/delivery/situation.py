"""What goes into the decision, and what comes out."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from loopx_context.changes.chronicle import Watch
from loopx_context.codec.encode import Change
from loopx_context.codec.frame import Capture, Kind
from loopx_context.codex.memory import Memory
from loopx_context.codex.transcript.history import History, Loss
from loopx_context.codex.transcript.records import Activity
from loopx_context.plans.sources import Problem, Source, Topic

Occasion = Literal[
    "start",  # A session or a subagent starts.
    "recovery",  # The first hook after a compaction that can add text.
    "prompt",
    "guard",  # A tool call is about to run.
    "tool",  # A tool call has ended.
    "stop",  # A turn has ended, and was not interrupted. This hook can add no text.
    "compaction",  # This hook can add no text.
    "deliver",
    "inspection",  # `status` or `doctor` asks what a prompt would get.
]
Reason = Literal["unchanged", "ok"] | Loss | Change | Topic


class Call(Struct, frozen=True):
    occasion: Occasion
    turn: str | None = None
    subagent: bool = False
    manual_compaction: bool = False
    asks_for_new_context: bool = False  # The tool was the one with which a model resets its own context.
    activity: Activity | None = None  # The prompt or the tool call that this is about.
    plan: str | None = None  # The one that `--plan` chooses.

    @property
    def is_command(self) -> bool:
        return self.occasion in ("deliver", "inspection")

    @property
    def is_about_a_tool(self) -> bool:
        return self.occasion in ("guard", "tool")


class Response(Struct, frozen=True):
    """The model's response that a tool call belongs to."""

    id: int  # Where its first call stands in the transcript.
    has_begun: bool = False  # One of its calls has already run.


class Ephemeral(Struct, frozen=True):
    """The thread has no transcript."""


class Unread(Struct, frozen=True):
    """The transcript could not be read, or not in time."""

    size: int = 0


class Replayed(Struct, frozen=True):
    """The transcript was read up to `offset`, the end of its last whole line."""

    history: History
    offset: int = 0
    size: int = 0
    model_was_asked_since_lease: bool = False


Evidence = Ephemeral | Unread | Replayed


class Planning(Struct, frozen=True):
    """What the decision needs to know about the thread's plans, besides their documents."""

    index: tuple[str, ...] = ()  # The plans to list, for a thread that has none.
    dropped: frozenset[str] = frozenset()  # Documents that it may hold, of plans that it no longer has.
    problems: tuple[Problem, ...] = ()  # For the user alone.
    has_failed: bool = False  # Its plans are unknown, so none is withdrawn.


class Situation(Struct, frozen=True):
    call: Call
    now: float
    sources: tuple[Source, ...]
    evidence: Evidence
    memory: Memory = Memory()
    folder: str | None = None  # The thread's.
    paused: bool = False
    program: str = "loopx-context"  # The command line that runs us from a model's shell.
    configured_window: int | None = None  # In tokens, for where the transcript names none.
    not_for_subagents: frozenset[str] = frozenset()  # A subagent may have inherited these, and they are not wrong.
    planning: Planning = Planning()
    watches: dict[str, Watch] = {}  # By document.
    response: Response | None = None  # For the guard.
    thread: str = ""
    has_stop_hook: bool = False  # This is looked up only for an ephemeral thread.
    can_remember: bool = True
    shell_talks: bool = False  # The shell that runs hooks prints something of its own.


class Step(Struct, frozen=True):
    """One thing to do about one document. With no capture, the thread keeps the text that it has."""

    name: str
    reason: Reason
    revision: str | None = None
    capture: Capture | None = None

    @property
    def kind(self) -> Kind | Literal["reuse"]:
        return self.capture.kind if self.capture else "reuse"

    @property
    def size(self) -> int:
        return len(self.capture.wire) if self.capture else 0


class Standing(Struct, frozen=True):
    """How a thread stands with one document, before anything is sent."""

    name: str
    holds: Literal["current", "last-good", "stale", "none"]
    revision: str | None  # Of the text that it holds.
    withheld: Topic | None  # Why it is not sent the text, if that is on purpose.
    problems: tuple[Problem, ...]


class Decision(Struct, frozen=True):
    memory: Memory  # To be kept, once the captures have been sent.
    steps: tuple[Step, ...] = ()
    warnings: tuple[str, ...] = ()  # For the user. A hook gives each only once to a thread.
    standings: tuple[Standing, ...] = ()
    denial: str | None = None  # Why the tool call is turned back.

    @property
    def captures(self) -> list[Capture]:
        return [step.capture for step in self.steps if step.capture]

    @property
    def is_silent(self) -> bool:
        return not self.captures and not self.warnings and not self.denial

"""What goes into the decision, and what comes out."""

from __future__ import annotations

from collections.abc import Container
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from loopx_context.codec.encode import Change
from loopx_context.codec.frame import Capture, Kind
from loopx_context.codex.thread_state import Call, Memory, ThreadState
from loopx_context.codex.transcript.history import Loss
from loopx_context.plans.entry import Entry, Problem, Topic
from loopx_context.plans.thread_plans import ThreadPlans
from loopx_context.store.journal import JournalLine
from loopx_context.store.table import Write

if TYPE_CHECKING:
    from loopx_context.plans.registry import Project

Reason = Literal["unchanged", "ok", "own-patches"] | Loss | Change | Topic


class Response(Struct, frozen=True):
    """The model's response that a tool call belongs to."""

    id: int  # Where its first call stands in the transcript.
    has_begun: bool = False  # One of its calls has already run.


class Situation(Struct, frozen=True):
    """All that the decision may depend on."""

    call: Call
    now: float
    project: Project
    thread: ThreadState
    folder: str | None = None  # The thread's.
    paused: bool = False
    entries: tuple[Entry, ...] = ()
    carried_out: tuple[Entry, ...] = ()  # The files of its plans that have a SUMMARY. Only a command reads them.
    plans: ThreadPlans = ThreadPlans()
    program: str = "loopx-context"  # The command line that runs us from a model's shell.
    configured_window: int | None = None  # In tokens, for where the transcript names none.
    response: Response | None = None  # For the guard.
    objective: str = ""  # Of the /goal run that the call is about to complete.
    has_stop_hook: bool = False  # This is looked up only for an ephemeral thread.
    can_remember: bool = True  # The thread's memory can be written.
    shell_talks: bool = False  # The shell that runs hooks prints something of its own.
    # What reading has brought up, to be stored whatever is decided.
    findings: tuple[Write, ...] = ()
    caches: tuple[Write, ...] = ()
    invitations: tuple[Write, ...] = ()  # Each notes that the user has been told its news.

    @property
    def offered(self) -> list[Entry]:
        """The entries that are for this thread. No two have the same name."""
        return [entry for entry in self.entries if entry.is_offered]

    @property
    def tracked(self) -> list[Entry]:
        """One entry for each file that has a chronicle."""
        by_file: dict[tuple[str, str], Entry] = {}
        for entry in self.entries:
            if entry.file and entry.chronicle:
                by_file.setdefault((entry.file.root, entry.file.path), entry)
        return list(by_file.values())

    def require_goals(self, but_not: Container[str] = ()) -> None:
        """Raise if a Goal that the user registered cannot be read. A command does that where a hook only warns."""
        for entry in self.entries:
            if entry.blocker and entry.name not in but_not:
                raise entry.blocker.as_error()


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


class Holding(Struct, frozen=True):
    """What a thread has of one document, before anything is sent."""

    name: str
    holds: Literal["current", "last-good", "stale", "none"]
    revision: str | None  # Of the text that it holds.
    withheld: Topic | None  # Why it is not sent the text, if that is on purpose.
    problems: tuple[Problem, ...]


class Decision(Struct, frozen=True):
    memory: Memory  # For a hook to keep, once the captures have been sent.
    steps: tuple[Step, ...] = ()
    warnings: tuple[str, ...] = ()  # For the user. A hook gives each only once to a thread.
    holdings: tuple[Holding, ...] = ()
    denial: str | None = None  # Why the tool call is turned back.
    writes_before: tuple[Write, ...] = ()  # Before anything is sent.
    writes_after: tuple[Write, ...] = ()
    journal: tuple[JournalLine, ...] = ()
    is_settled: bool = False  # Nothing was new, so the same call would again have nothing to send, tell or store.

    @property
    def captures(self) -> list[Capture]:
        return [step.capture for step in self.steps if step.capture]

    @property
    def is_silent(self) -> bool:
        return not self.captures and not self.warnings and not self.denial

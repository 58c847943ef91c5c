"""Which thread a project, or one plan, works in. One file holds all of it, so each change is one atomic write."""

from __future__ import annotations

import time
from typing import Literal

import msgspec

from loopx_context.codex.server.settings import Settings
from loopx_context.errors import ContextError, cause
from loopx_context.plans.thread_plans import binding_file
from loopx_context.store.state import State
from loopx_context.store.table import DAMAGE, FORMAT, Row, Table
from loopx_context.system.reader import Reader

_MAX_LINEAGE = 100

Origin = Literal["started", "forked", "chosen"]


class Answer(msgspec.Struct):
    """A review's labelled answer. It stays here until a working request has held it."""

    id: str
    text: str
    injected_into: str | None = None


class Checkpoint(msgspec.Struct):
    """The working thread as it was when parked."""

    transcript: str
    length: int
    digest: str
    settings: Settings
    config: dict[str, str]
    lineage: list[str]  # Its id, then those that it was forked from.
    unconfirmed_fork: str | None = None  # Set from just before an injection until the binding moves.
    account: str | None = None  # Release 0.1.0 did not note it.


class Link(msgspec.Struct):
    thread: str
    origin: Origin
    parent: str | None
    since: float


class Verdict(msgspec.Struct):
    """The start of a review's answer, for `status`."""

    thread: str
    time: float
    answer: str


class Binding(msgspec.Struct):
    format: int
    root: str
    working: str | None = None
    lineage: list[Link] = []
    parked: Checkpoint | None = None
    reviews: list[str] = []  # Review threads whose answers are still to be collected.
    answers: list[Answer] = []
    plan: str | None = None
    verdicts: list[Verdict] = []  # The latest, oldest first.

    def move_to(self, thread: str, origin: Origin, parent: str | None = None) -> None:
        self.parked = None
        if thread != self.working:
            self.working = thread
            self.lineage = [*self.lineage, Link(thread, origin, parent, time.time())][-_MAX_LINEAGE:]

    def reviewed_by(self, threads: tuple[str, ...]) -> tuple[str, ...]:
        """The parked thread's lineage, if one of `threads` is its reviewer and so needs the same Goal."""
        is_reviewer = any(thread in self.reviews for thread in threads)
        return tuple(self.parked.lineage) if is_reviewer and self.parked else ()

    @property
    def new_answers(self) -> list[Answer]:
        return [answer for answer in self.answers if answer.injected_into != self.working]


_BINDINGS = Table("bindings/{}.json", Binding)


def load(state: State, root: str, plan: str | None = None) -> Binding:
    return load_file(state, binding_file(root, plan)) or Binding(FORMAT, root, plan=plan)


def load_file(state: State, name: str, reader: Reader | None = None) -> Binding | None:
    try:
        return state.read(Row(_BINDINGS, name), reader)
    except (OSError, *DAMAGE) as error:
        problem = f"cannot read {state.path(name)}, which records the project's working thread ({cause(error)})"
        raise ContextError("bad_binding", problem, "move it away, then run `loopx-context thread use ID`") from None


def of_project(state: State, roots: set[str]) -> list[Binding]:
    """The project's own, and those of its plans. One that cannot be read is left out."""
    return [found for found in map(state.load, state.rows(_BINDINGS)) if found and found.root in roots]


def save(state: State, binding: Binding) -> None:
    state.save(Row(_BINDINGS, binding_file(binding.root, binding.plan)), binding)

"""Which thread a project, or one plan, works in. One file holds all of it, so each change is one atomic write."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import Literal

import msgspec

from loopx_context import gate
from loopx_context.codex.server.settings import Settings
from loopx_context.errors import ContextError, cause
from loopx_context.store.state import State, binding_file, check_format
from loopx_context.system.reader import Reader

FORMAT = 1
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

    @property
    def new_answers(self) -> list[Answer]:
        return [answer for answer in self.answers if answer.injected_into != self.working]


class _Versioned(msgspec.Struct):
    format: int


def load(state: State, root: str, plan: str | None = None) -> Binding:
    return load_file(state, Reader(), binding_file(root, plan)) or Binding(FORMAT, root, plan=plan)


def load_file(state: State, reader: Reader, name: str) -> Binding | None:
    path = state.path(name)
    try:
        data = reader.read(path)
        check_format(msgspec.json.decode(data, type=_Versioned).format, FORMAT, path)
        return msgspec.json.decode(data, type=Binding)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, RecursionError, msgspec.DecodeError) as error:
        problem = f"cannot read {path}, which records the project's working thread ({cause(error)})"
        raise ContextError("bad_binding", problem, "move it away, then run `loopx-context thread use ID`") from None


def of_project(state: State, roots: set[str]) -> list[Binding]:
    """The project's own, and those of its plans. One that cannot be read is left out."""
    found = []
    for name in gate.listing(state.path("bindings")) or ():
        with suppress(ContextError):
            found.append(load_file(state, Reader(), f"bindings/{name}") if name.endswith(".json") else None)
    return [each for each in found if each and each.root in roots]


def save(state: State, binding: Binding) -> None:
    state.write(binding_file(binding.root, binding.plan), msgspec.json.encode(binding))

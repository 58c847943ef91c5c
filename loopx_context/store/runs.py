"""What a command keeps while it works, so that a kill loses nothing."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from loopx_context.store import json_files
from loopx_context.store.state import State, key
from loopx_context.system.files import remove_file
from loopx_context.system.reader import Reader


class Run(Struct, frozen=True):
    """How far `deliver --until-done` has come."""

    command: str  # A digest of what was asked for. Another command starts afresh.
    format: Literal[1] = 1
    thread: str | None = None
    turns: int = 0
    idle_turns: int = 0  # The latest ones, which changed nothing.
    reviewed_at: int = 0  # The number of turns at the last review.


class Ended(Struct, frozen=True):
    """How a project's latest run ended, for `status`."""

    time: float
    outcome: str  # As `deliver` reports it, or "error".
    reason: str
    turns: int
    thread: str | None
    answer: str
    format: Literal[1] = 1


class Printed(Struct, frozen=True):
    """A reviewer's answer, as far as it has been shown."""

    format: Literal[1]
    turn: str
    answer: str


def _run_file(root: str, plan: str | None, thread: str | None) -> str:
    return f"runs/{key(root, plan or '', thread or '')}.json"


def load(state: State, root: str, plan: str | None, thread: str | None) -> Run | None:
    return json_files.load(state, Reader(), _run_file(root, plan, thread), Run)


def save(state: State, root: str, plan: str | None, thread: str | None, run: Run) -> None:
    state.write(_run_file(root, plan, thread), json_files.encode(run))


def forget(state: State, root: str, plan: str | None, thread: str | None) -> None:
    remove_file(state.path(_run_file(root, plan, thread)))


def last(state: State, root: str) -> Ended | None:
    return json_files.load(state, Reader(), f"runs/last-{key(root)}.json", Ended)


def note_end(state: State, root: str, ended: Ended) -> None:
    state.try_to_write(f"runs/last-{key(root)}.json", json_files.encode(ended))


def _printed_file(review: str) -> str:
    return f"runs/review-{key(review)}.json"


def printed(state: State, review: str) -> Printed | None:
    return json_files.load(state, Reader(), _printed_file(review), Printed)


def note_printed(state: State, review: str, turn: str, answer: str) -> None:
    state.try_to_write(_printed_file(review), json_files.encode(Printed(1, turn, answer)))


def forget_printed(state: State, review: str) -> None:
    remove_file(state.path(_printed_file(review)))

"""What a command keeps while it works, so that a kill loses nothing."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from loopx_context.store.table import Table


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


RUNS = Table("runs/{}.json", Run)  # By project, plan and thread.
LAST_RUNS = Table("runs/last-{}.json", Ended)  # By project.
PRINTED = Table("runs/review-{}.json", Printed)  # By the reviewer's thread.

"""A plan's tasks, and how many there are in each state. markdown_tasks.py and data_tasks.py find them."""

from __future__ import annotations

import re
from typing import Literal

from msgspec import Struct

State = Literal["open", "blocked", "done", "cancelled", "optional"]


class Task(Struct, frozen=True):
    text: str  # Its line; or the heading, title or other cells of what has a status.
    state: State
    line: int | None = None  # The index of the line with its mark, from 0. JSON's tasks have none.
    is_inferred: bool = False  # It has no box or known status. Its words, section or neighbours make it a task.
    is_subtask: bool = False  # Only its parent task is counted.
    place: tuple[int, ...] = ()  # A number for each thing that it lies in, the outermost first, and one for itself.

    @property
    def parents(self) -> list[tuple[int, ...]]:
        """The places of the tasks that it may be a part of."""
        return [self.place[:length] for length in range(1, len(self.place))]

    @property
    def has_a_box(self) -> bool:
        return re.match(r"[^\[\w]*+[\d.)]*+ *+\[.?\]", self.text) is not None

    @property
    def is_counted(self) -> bool:
        return self.state != "optional" and not self.is_subtask

    @property
    def is_done(self) -> bool:
        """Whether it needs no more work."""
        return self.state in ("done", "cancelled", "optional")


class Counts(Struct, frozen=True):
    done: int = 0  # With those that are cancelled.
    open: int = 0  # With those that are blocked.
    blocked: int = 0

    @staticmethod
    def of(tasks: list[Task]) -> Counts:
        states = [task.state for task in tasks if task.is_counted]
        done = states.count("done") + states.count("cancelled")
        return Counts(done, len(states) - done, states.count("blocked"))

    def __add__(self, other: Counts) -> Counts:
        return Counts(self.done + other.done, self.open + other.open, self.blocked + other.blocked)

    @property
    def total(self) -> int:
        return self.done + self.open

    @property
    def all_done(self) -> bool:
        return self.done > 0 and self.open == 0

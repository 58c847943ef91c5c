"""One limit on the time of a whole call, shared by all its parts."""

from __future__ import annotations

import time


class Deadline:
    def __init__(self, seconds: float = float("inf")) -> None:
        self.seconds = seconds  # The whole allowance, for messages.
        self._end = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(0.0, self._end - time.monotonic())

    @property
    def passed(self) -> bool:
        return self.left == 0

    def at_most(self, seconds: float) -> Deadline:
        """For one part of the call."""
        return Deadline(min(seconds, self.left))

    def sparing(self, seconds: float) -> Deadline:
        """For a part that must leave `seconds` to those that follow."""
        return Deadline(self.left - seconds)

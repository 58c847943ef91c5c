"""Waiting out a rate limit, an overloaded server or a crash of Codex."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from loopx_context.errors import ContextError
from loopx_context.system.deadline import Deadline

T = TypeVar("T")

FIRST_WAIT_SECONDS = 2.0  # It doubles at each failure in a row.
_MAX_WAIT_SECONDS = 600.0
_CRASHES = ("codex_gone", "codex_timeout", "unknown_injection")
_MAX_TRIES = {"rate-limit": 45, "transient": 12}  # About six hours, which outlasts a usage window; and 40 minutes.


def trying_again(action: Callable[[], T], deadline: Deadline, say: Callable[[str], None]) -> T:
    failures: Counter[str] = Counter()
    while True:
        try:
            return action()
        except ContextError as error:
            outlook = "transient" if error.code in _CRASHES else str(error.details.get("outlook", "permanent"))
            failures[outlook] += 1
            if outlook == "permanent" or failures[outlook] >= _MAX_TRIES[outlook]:
                raise
            wait = min(FIRST_WAIT_SECONDS * 2 ** (failures.total() - 1), _MAX_WAIT_SECONDS)
            say(f"Trying again in {wait:g} s: {error.problem}")
            time.sleep(min(wait, deadline.left))
            if deadline.passed:
                raise ContextError("timeout", "the time ran out", "give a longer --timeout") from None

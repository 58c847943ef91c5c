"""A thread as a survey finds it."""

from __future__ import annotations

from collections.abc import Callable

from msgspec import Struct

from loopx_context.codec.replay import Holdings
from loopx_context.codex.memory import Memory
from loopx_context.codex.transcript.history import History
from loopx_context.codex.transcript.replay import Scan
from loopx_context.delivery.situation import Evidence, Replayed
from loopx_context.plans.audience import Thread


class Subject(Struct, frozen=True):
    thread: Thread
    evidence: Evidence
    memory: Memory = Memory()
    scan: Scan | None = None
    is_overview: bool = False  # A command only lists or prints what there is.
    read_owner: Callable[[], Scan | None] | None = None  # In a subagent or reviewer. It is seldom needed.

    @property
    def history(self) -> History:
        """An empty one where no transcript was read."""
        return self.evidence.history if isinstance(self.evidence, Replayed) else History()

    @property
    def ever_held(self) -> frozenset[str]:
        return self.history.ever_held | self.memory.ever_sent | frozenset(self._holdings.documents)

    @property
    def in_force(self) -> list[str]:
        """The documents that it holds, and that have not been withdrawn."""
        notices = self._holdings.notices
        return [name for name in self._holdings.documents if name not in notices or notices[name].topic != "withdrawn"]

    @property
    def _holdings(self) -> Holdings:
        return self.memory.sent or self.history.holdings

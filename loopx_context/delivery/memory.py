"""The little that is remembered about a thread. Losing it costs only a repeat."""

from __future__ import annotations

import os
import time

from loopx_context.codex.transcript import rollout
from loopx_context.state import State, key

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LEASE_SECONDS = 5.0
# A text that keeps failing to show in the transcript is tried again at the next prompt, not at every tool call.
MAX_TRIES_PER_TURN = 3
_LOOP_COMPACTIONS, _LOOP_SECONDS = 5, 600.0


class Memory:
    def __init__(self) -> None:
        self.known = False
        self.warned: set[str] = set()
        self.lost_at = 0  # The transcript's size when it was last found to miss a record.
        self.sent: dict[str, Any] | None = None  # Holdings, for a thread whose transcript cannot tell.
        self.started_at = 0.0  # When a start hook filled `sent`, if no other hook has run since.
        self.lease: tuple[str, str, float, int, int] | None = None  # Scope, text, time, transcript offset, tries.
        self.compactions: list[float] = []  # The times of a run of them, with no turn between that had none.
        self.prompts = 0  # Since the last compaction.
        self.looping = False

    def note_compaction(self, *, may_loop: bool) -> None:
        now = time.time()
        run = [when for when in self.compactions if may_loop and self.prompts <= 1 and now - when < _LOOP_SECONDS]
        self.compactions = [*run, now][-_LOOP_COMPACTIONS:]
        self.looping = may_loop and (self.looping or len(self.compactions) == _LOOP_COMPACTIONS)
        self.sent, self.started_at, self.lease, self.prompts = None, 0.0, None, 0

    def in_flight(self, scope: str, transcript: str) -> str | None:
        """A digest of what a parallel hook has printed and Codex has yet to record."""
        if not self.lease or self.lease[0] != scope:
            return None
        _, text, since, offset, _ = self.lease
        is_live = abs(time.time() - since) < LEASE_SECONDS and not rollout.model_was_asked_since(transcript, offset)
        return text if is_live else None

    def tries(self, scope: str, text: str) -> int:
        return self.lease[4] if self.lease and self.lease[:2] == (scope, text) else 0


class MemoryFile:
    """Hooks share a session id across subagents, reviews and reverts, so the transcript names the thread."""

    def __init__(self, state: State, transcript: str, session: str = "", agent: str = "") -> None:
        self._state = state
        self.name = f"thread-{key(transcript) if transcript else key(session, agent)}"
        self._saved: dict[str, Any] = {}

    def exists(self) -> bool:
        return os.path.exists(self._state.path(f"cache/{self.name}"))

    def load(self) -> Memory:
        memory = Memory()
        vars(memory).update(self._state.recall(self.name) or {})
        self._saved = dict(vars(memory))
        return memory

    def save(self, memory: Memory, *, force: bool = False) -> bool:
        if not force and vars(memory) == self._saved:
            return True
        if saved := self._state.remember(self.name, vars(memory)):
            self._saved = dict(vars(memory))
        return saved

"""Recognising a compaction loop.

Codex compacts when a request passes its limit, which drops the Goal, and we then send the Goal again. If the Goal
alone passes that limit, the thread does nothing but compact. No hook is told the limit, so a loop is known by its
signs. A compaction that the user or the model asked for is never one of them.
"""

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.codex.transcript.density import MAX_BYTES_PER_TOKEN

_TIGHT_STRETCHES = 3
_REQUESTS_IN_A_TIGHT_STRETCH = 2  # One that works, and the one that asks for the summary.

_LOOP_COMPACTIONS = 5
_LOOP_SECONDS = 600.0
_LOOPING_CEILING = 6000  # In tokens. It lets through only documents that are too small to be the cause.


class LoopByTranscript(Struct, frozen=True):
    """A stretch lasts from one compaction to the next. Three in a row with room for just one request are a loop."""

    request_sizes: tuple[int, ...] | None = None  # In this stretch, in tokens. None once it has proved roomy.
    tight_stretches: int = 0
    ceiling: int | None = None  # The size, in tokens, at which Codex compacted again and again.

    def after_request(self, tokens: int) -> "LoopByTranscript":
        sizes = self.request_sizes
        if sizes is None or tokens == 0 or tokens in sizes:  # Codex repeats a request's count.
            return self
        return replace(self, request_sizes=(*sizes, tokens) if len(sizes) < _REQUESTS_IN_A_TIGHT_STRETCH else None)

    def after_asking_for_new_context(self) -> "LoopByTranscript":
        return replace(self, request_sizes=None)

    def after_compaction(self, held_bytes: int) -> "LoopByTranscript":
        size = max(self.request_sizes or [0])
        # A provider's count that the documents alone would exceed says nothing about them.
        was_tight = size * MAX_BYTES_PER_TOKEN > held_bytes
        tight_stretches = self.tight_stretches + 1 if was_tight else 0
        ceiling = max(self.ceiling or 0, size) if tight_stretches >= _TIGHT_STRETCHES else self.ceiling
        return LoopByTranscript((), tight_stretches, ceiling)

    def forgotten(self) -> "LoopByTranscript":
        return LoopByTranscript(self.request_sizes)


class LoopByClock(Struct, frozen=True):
    """For a thread with no transcript: five compactions in ten minutes, with no turn between them that had none."""

    compactions: tuple[float, ...] = ()  # The times of the present run of them.
    prompts: int = 0  # Since the last compaction, counted up to two.
    new_context_asked: bool = False
    looping: bool = False

    @property
    def ceiling(self) -> int | None:
        return _LOOPING_CEILING if self.looping else None

    def after_prompt(self) -> "LoopByClock":
        return replace(self, prompts=min(self.prompts + 1, 2)) if self.compactions else self

    def after_compaction(self, now: float, *, may_loop: bool) -> "LoopByClock":
        if not may_loop or self.new_context_asked:
            return LoopByClock((now,))
        a_turn_had_none = self.prompts > 1
        run = [] if a_turn_had_none else [when for when in self.compactions if now - when < _LOOP_SECONDS]
        compactions = (*run, now)[-_LOOP_COMPACTIONS:]
        return LoopByClock(compactions, looping=self.looping or len(compactions) == _LOOP_COMPACTIONS)

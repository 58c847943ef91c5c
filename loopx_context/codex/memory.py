"""What hooks remember about a thread, because its transcript cannot tell."""

from msgspec import Struct

from loopx_context.codec.replay import Holdings
from loopx_context.codex.transcript.loops import LoopByClock

LEASE_SECONDS = 5.0


class Lease(Struct, frozen=True):
    """A message that a tool hook has printed. Parallel tool hooks do not see each other's output in the transcript."""

    turn: str
    changes: int  # `History.changes` then. It moves on once the message has arrived.
    seals: tuple[str, ...]
    since: float
    offset: int  # Where the transcript ended then.
    tries: int

    def is_live(self, now: float) -> bool:
        return abs(now - self.since) < LEASE_SECONDS


class Refusals(Struct, frozen=True):
    """The guard's decision about its latest response, for that response's other calls."""

    response: int
    in_a_row: int  # Responses that it has turned back, with this one. 0 if it let this one through after all.
    reason: str = ""


class Memory(Struct, frozen=True, omit_defaults=True):
    served: bool = False
    folder: str | None = None  # The thread's folder at its last hook.
    subagent: bool = False
    warned: frozenset[str] = frozenset()
    lease: Lease | None = None
    refusals: Refusals | None = None
    # The transcript's size when it was last found to miss a record. Nothing before that counts as held.
    lost_at: int = 0

    # The rest is for a thread whose transcript is absent or not to be trusted.
    sent: Holdings | None = None
    ever_sent: frozenset[str] = frozenset()
    started_at: float | None = None  # When a start hook filled `sent`, if no other hook has run since.
    loop: LoopByClock = LoopByClock()
    # Codex drops a hook's output when its turn is interrupted, and its own /review has hooks that look like ours.
    turn: str | None = None
    unconfirmed: frozenset[str] = frozenset()  # What was sent in that turn, until its Stop hook runs.
    doubted: frozenset[str] = frozenset()  # What was sent in turns that had no such end.
    has_stopped: bool = False  # A Stop hook has run.

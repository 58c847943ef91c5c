"""A call, and all that is known of the thread that it is for: from its transcript, and from our own memory of it."""

from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from loopx_context.codec.replay import Holdings
from loopx_context.codex.transcript.history import History
from loopx_context.codex.transcript.loops import LoopByClock
from loopx_context.codex.transcript.records import Activity

if TYPE_CHECKING:
    from loopx_context.codex.transcript.replay import Scan

LEASE_SECONDS = 5.0

Occasion = Literal[
    "start",  # A session or a subagent starts.
    "recovery",  # The first hook after a compaction that can add text.
    "prompt",
    "guard",  # A tool call is about to run.
    "tool",  # A tool call has ended.
    "stop",  # A turn has ended, and was not interrupted. This hook can add no text.
    "compaction",  # This hook can add no text.
    "deliver",
    "inspection",  # `status` asks what a thread's next prompt would get.
    "overview",  # A command lists or prints what a thread would get if it held nothing.
]


class Call(Struct, frozen=True):
    """What a hook or a command asks for."""

    occasion: Occasion
    turn: str | None = None
    subagent: bool = False
    manual_compaction: bool = False
    asks_for_new_context: bool = False  # The tool was the one with which a model resets its own context.
    completes_goal: bool = False  # The tool call is about to declare a /goal run complete.
    activity: Activity | None = None  # The prompt or the tool call that this is about.
    carrier: str = "deliver"  # Or the hook's event.
    caller: tuple[str | None, str | None] = (None, None)  # A hook's session id and agent id.
    # The rest is for commands.
    plan: str | None = None  # The one that `--plan` chooses.
    binding: str | None = None  # The file of the binding that `deliver` works with.
    window: int | None = None  # The model's context window in tokens, as Codex's server has it configured.

    @property
    def is_command(self) -> bool:
        return self.occasion in ("deliver", "inspection", "overview")

    @property
    def is_about_a_tool(self) -> bool:
        return self.occasion in ("guard", "tool")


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
    warned_in_turn: str | None = None  # The latest turn in which the user was warned of a loss.
    lease: Lease | None = None
    refusals: Refusals | None = None
    turned_back_objective: str | None = None  # The digest of a /goal objective whose next completion goes through.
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


class ThreadState(Struct, frozen=True, kw_only=True):
    lineage: tuple[str, ...] = ()  # Its id, then those that it was forked from.
    owners: tuple[str, ...] = ()  # In a subagent or reviewer: the lineage of the thread that it works for.
    subagent: bool = False
    memory: Memory = Memory()
    transcript: str | None = None  # Its path. An ephemeral thread has none.
    size: int = 0  # The transcript's.
    history: History | None = None  # None where no transcript could be read in time.
    offset: int = 0  # The history reaches up to here, the end of the last whole line.
    scan: "Scan | None" = None  # The replay that gave the history, from which the next one goes on.
    model_was_asked_since_lease: bool = False

    @property
    def id(self) -> str:
        return self.lineage[0] if self.lineage else ""

    @property
    def is_helper(self) -> bool:
        return bool(self.owners) and self.owners[:1] != self.lineage[:1]

    @property
    def is_ephemeral(self) -> bool:
        return self.transcript is None and self.history is None

    @property
    def known_history(self) -> History:
        """Its history, or an empty one."""
        return self.history or History()

    @property
    def ever_held(self) -> frozenset[str]:
        return self.known_history.ever_held | self.memory.ever_sent | frozenset(self._holdings.documents)

    @property
    def in_force(self) -> list[str]:
        """The documents that it holds, and that have not been withdrawn."""
        notices = self._holdings.notices
        return [name for name in self._holdings.documents if name not in notices or notices[name].topic != "withdrawn"]

    @property
    def _holdings(self) -> Holdings:
        return self.memory.sent or self.known_history.holdings

    def lags_behind(self, call: Call) -> bool:
        """Whether a hook's call tells of a turn or a compaction that the transcript does not have."""
        if self.history is None:
            return False
        missed_turn = call.turn is not None and call.turn not in self.history.turns
        missed_compaction = call.occasion == "recovery" and not self.history.no_work_since_compaction
        return missed_turn or missed_compaction

    def trusted_history(self, call: Call) -> History | None:
        """Its history, unless the transcript has fallen behind and not caught up since."""
        has_caught_up = not self.memory.lost_at or self.offset > self.memory.lost_at
        # Commands read back what they inject, so they learn by themselves whether it is written.
        return self.history if (has_caught_up or call.is_command) and not self.lags_behind(call) else None

"""A bounded log of deliveries and problems, for `status`, `log` and `doctor`. It never decides what is sent."""

from typing import TYPE_CHECKING

from msgspec import Struct

from loopx_context.store.table import Table

if TYPE_CHECKING:
    from loopx_context.store.state import State

MAX_BYTES = 1 << 20


class Sent(Struct, frozen=True):
    goal: str
    kind: str
    reason: str
    revision: str | None
    bytes: int
    seal: str


class JournalLine(Struct, frozen=True, omit_defaults=True):
    """A delivery to a thread of the project at `root`, or a `problem` that a hook reported in the folder `cwd`."""

    format: int
    time: float
    thread: str = ""
    root: str = ""
    transcript: str = ""
    carrier: str = ""
    sent: tuple[Sent, ...] = ()
    cwd: str = ""
    problem: str | None = None


_JOURNAL = Table("{}.jsonl", JournalLine)
_LATEST, _OLDER = _JOURNAL.named("journal"), _JOURNAL.named("journal.old")


def append(state: "State", line: JournalLine) -> None:
    if state.append(_LATEST, line) > MAX_BYTES:
        state.rename(_LATEST.file, _OLDER.file)


def lines(state: "State") -> list[JournalLine]:
    """All of them, the oldest first."""
    return state.lines(_OLDER) + state.lines(_LATEST)


def of_checkouts(state: "State", roots: set[str]) -> list[JournalLine]:
    """The deliveries in these checkouts of a project, the oldest first."""
    return [line for line in lines(state) if line.root in roots]

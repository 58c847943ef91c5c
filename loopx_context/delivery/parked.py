"""Telling a user who goes on in a parked thread that a review's answer waits for it."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.delivery import wording
from loopx_context.errors import ContextError
from loopx_context.store.state import State
from loopx_context.store.table import Table, Write
from loopx_context.system import quoting
from loopx_context.system.reader import Reader

ACCEPT = "--accept-changes"


class Parked(Struct, frozen=True):
    """Leads from a thread to the binding that parked it, which need not be one that has ever delivered to it."""

    binding: str  # Its file.
    told: str | None = None  # The id of the latest answer that the user has been told of.


PARKED = Table("cache/parked-{}.json", Parked)  # By the thread's id.


def untold(state: State, reader: Reader, thread: str) -> tuple[Write, ...]:
    """The write whose news is that an answer waits, unless the user has been told."""
    row = PARKED.at(thread)
    note = state.load(row, reader) if state.has(row, reader) else None
    if note is None:
        return ()
    from loopx_context.plans.binding import load_file  # Slow to import, and few threads are parked.

    try:
        binding = load_file(state, note.binding, reader)
    except ContextError:
        return ()  # `deliver` and `doctor` report it.
    if not (binding and binding.working == thread and binding.parked and binding.new_answers):
        return ()
    latest = binding.new_answers[-1].id
    if latest == note.told:
        return ()
    # A hook runs only in a turn, so the thread has changed since it was parked.
    flags = [ACCEPT, *(["--refork"] if binding.parked.unconfirmed_fork else [])]
    command = quoting.join(["loopx-context", "deliver", *(["--plan", binding.plan] if binding.plan else []), *flags])
    return (Write(row, replace(note, told=latest), replaces=note, news=(wording.answer_waits(command),)),)

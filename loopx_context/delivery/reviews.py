"""What a project's thread binding means for delivery: whom a reviewer works for, and which answers are due."""

from __future__ import annotations

from typing import TYPE_CHECKING

from loopx_context.codex.transcript.history import History
from loopx_context.errors import ContextError
from loopx_context.gate import ABSENT
from loopx_context.plans import documents
from loopx_context.plans.audience import Thread
from loopx_context.plans.choice import Choice
from loopx_context.plans.sources import Current
from loopx_context.store.state import State, binding_file
from loopx_context.system.reader import Reader

if TYPE_CHECKING:
    from loopx_context.store.binding import Binding


def read(state: State, reader: Reader, root: str, choice: Choice) -> Binding | None:
    name = choice.binding or binding_file(root)
    if reader.entry(state.path(name)) == ABSENT:
        return None
    from loopx_context.store import binding

    try:
        return binding.load_file(state, reader, name)
    except ContextError:
        return None  # It must not stop the Goal. `deliver` and `doctor` report it.


def reviewed_lineage(binding: Binding, thread: Thread) -> tuple[str, ...]:
    """The parked thread's lineage, if `thread` is its reviewer and so needs the same Goal."""
    is_reviewer = any(id in binding.reviews for id in (*thread.lineage, *thread.owners))
    return tuple(binding.parked.lineage) if is_reviewer and binding.parked else ()


def lost_answers(binding: Binding, thread: Thread, history: History) -> list[Current]:
    """The thread's review answers that a compaction removed before any request had held them."""
    arrived = history.answers_read | history.answers_unread
    return [
        Current(documents.document(answer.id, answer.text.encode()))
        for answer in binding.answers
        if answer.injected_into in thread.lineage[:1] and answer.id not in arrived
    ]

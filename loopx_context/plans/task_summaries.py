"""Whether a text has work left in it, remembered by its content: a project can have a thousand finished plans."""

import posixpath

from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from loopx_context.store.state import State
from loopx_context.store.table import CacheTable, Write

_MAX_KEPT = 5000


class TaskSummary(Struct, frozen=True, array_like=True):
    """What a `Doc` says of how far it is."""

    has_open_tasks: bool
    is_finished: bool
    says_done: bool | None
    problem: str | None
    done: int
    total: int


_SUMMARIES = CacheTable("cache/tasks-{}", dict[str, TaskSummary])  # By project.


class TaskSummaries:
    def __init__(self, state: State, root: str) -> None:
        self._state, self._row = state, _SUMMARIES.at(root)
        self._known: dict[str, TaskSummary] | None = None
        self._has_new_ones = False

    def of(self, text: bytes, path: str) -> TaskSummary:
        if self._known is None:
            self._known = self._state.load(self._row) or {}
        name = xxh3_64_hexdigest(text) + ascii(posixpath.splitext(path)[1])  # The ending decides the format.
        if name not in self._known:
            from loopx_context.document.doc import Doc  # Slow to import.

            doc, self._has_new_ones = Doc(text.decode(), path), True
            counts = doc.counts
            summary = TaskSummary(
                counts.open > 0, doc.is_finished, doc.says_done, doc.problem, counts.done, counts.total
            )
            self._known[name] = summary
        return self._known[name]

    def writes(self) -> tuple[Write, ...]:
        latest = dict(list((self._known or {}).items())[-_MAX_KEPT:])
        return (Write(self._row, latest),) if self._has_new_ones else ()

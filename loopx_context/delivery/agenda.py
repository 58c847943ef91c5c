"""The work ledger as a source."""

from __future__ import annotations

from typing import TYPE_CHECKING

from loopx_context import gate
from loopx_context.errors import ContextError
from loopx_context.plans import documents, projects
from loopx_context.plans.registry import Project
from loopx_context.plans.sources import Current, Fault, Source, Unreadable
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader

if TYPE_CHECKING:
    from loopx_context.work.agenda import Contents

_LEDGER_SECONDS = 2.0


def read(reader: Reader, project: Project, deadline: Deadline) -> Contents | Fault | None:
    """None where there is no ledger to deliver."""
    if not project.work:
        return None
    from loopx_context.work import agenda, location  # Slow to import, and most projects have no ledger.

    folder = f"{project.root}/{location.FOLDER}"
    if reader.entry(f"{folder}/{location.MANIFEST}") == gate.ABSENT:
        return None
    _note_stamps(reader, [folder, *(f"{folder}/{table}" for table in location.TABLES)])
    try:
        with_todos = not projects.uses_loopx(project, reader)
        return agenda.load(project.root, with_todos=with_todos, seconds=min(_LEDGER_SECONDS, deadline.left))
    except ContextError as error:
        reader.is_repeatable = False  # It may only have been locked.
        return Fault(error.code, f"The agenda cannot be read, because {error.problem}", error.fix)


def _note_stamps(reader: Reader, folders: list[str]) -> None:
    """The ledger's own code reads it, so the gate checks its files' stamps in place of their content."""
    for folder in folders:
        stamps = reader.look(gate.stamps, folder) if reader.entry(folder) == gate.FOLDER else None
        changed = max((stamp[0] for stamp in (stamps or {}).values() if stamp), default=0)
        reader.distrust_if_recent(changed)


def source(ledger: Contents | Fault, program: str, lineage: tuple[str, ...], *, with_tools: bool) -> Source:
    """The agenda for the thread with this lineage."""
    if isinstance(ledger, Fault):
        return Unreadable(documents.AGENDA, ledger)
    from loopx_context.work import agenda

    text = agenda.build(ledger, program, list(lineage), with_tools=with_tools)
    return Current(documents.document(documents.AGENDA, text.encode(errors="replace")))

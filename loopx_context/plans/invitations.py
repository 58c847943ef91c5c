"""What a project's user is told just once, whichever thread comes first: that there is something to accept."""

from __future__ import annotations

from loopx_context import gate
from loopx_context.codec.frame import digest
from loopx_context.errors import ContextError, Fault, printable
from loopx_context.plans import files
from loopx_context.plans.entry import File
from loopx_context.plans.registry import Project, Registry
from loopx_context.store.state import State
from loopx_context.store.table import TextTable, Write
from loopx_context.system import ospath, quoting
from loopx_context.system.reader import Reader

SHARED_FILE = ".loopx-context.toml"
_MAX_SHARED_BYTES = 64 << 10
_TOLD = TextTable("told/{}")  # Empty files, by project and subject.


def read_shared(reader: Reader, root: str) -> bytes:
    file = File(root, SHARED_FILE, None, _MAX_SHARED_BYTES, frozenset([SHARED_FILE]))
    return files.read(reader, file)


def shared_digest(text: bytes) -> str:
    """git may change the line ends in a checkout."""
    return digest(text.replace(b"\r\n", b"\n"))


def untold(state: State, reader: Reader, project: Project) -> tuple[Write, ...]:
    """For each invitation that the user has not had: the write that notes it as told, with the invitation as news."""
    rows = {_TOLD.at(project.origin, about): fault for about, fault in pending(state, reader, project).items()}
    return tuple(
        Write(row, b"", news=(f"{printable(str(fault.as_error()))}.",))
        for row, fault in rows.items()
        if not state.has(row, reader)
    )


def pending(state: State, reader: Reader, project: Project) -> dict[str, Fault]:
    """The project's invitations, told or not, each by what it is about."""
    found = {}
    if waiting := _unaccepted(reader, project):
        what = "has changed since you accepted it" if project.shared else "lists this project's plans"
        found[waiting] = Fault(
            "not_confirmed", f"{SHARED_FILE} {what}", "run `loopx-context init` to see and accept it"
        )
    if not project.has_documents and (old := _former_root(state, reader, project)):
        fix = f"if it was moved here, run `loopx-context init --from {quoting.quote(old)}`"
        found[old] = Fault("no_goal", f"The project {old} had plans, and its folder is gone", fix)
    return found


def _unaccepted(reader: Reader, project: Project) -> str | None:
    if reader.entry(f"{project.root}/{SHARED_FILE}") != gate.FILE:
        return None
    try:
        found = shared_digest(read_shared(reader, project.root))
    except ContextError:
        return None
    return None if project.shared and project.shared.digest == found else found


def _former_root(state: State, reader: Reader, project: Project) -> str | None:
    """A registered project whose folder is gone, and whose files are all here. That is no proof, so nothing moves."""
    registry = Registry(state, reader)
    for root in registry.entries:
        try:
            old = registry.project(root, root)
        except ContextError:
            continue
        marks = [goal.path for goal in old.goals] + [rule.mark for rule in old.rules]
        is_here = bool(marks) and all(reader.entry(ospath.join(project.root, mark)) != gate.ABSENT for mark in marks)
        if is_here and reader.entry(root) == gate.ABSENT:
            return root
    return None

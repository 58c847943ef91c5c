"""The entries that are no file of the project's: a plan from Plan mode, the ledger's agenda, and review answers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from loopx_context import gate
from loopx_context.codex import home
from loopx_context.codex.thread_state import ThreadState
from loopx_context.codex.transcript.history import History
from loopx_context.errors import ContextError, Fault, cause
from loopx_context.plans import projects
from loopx_context.plans.documents import AGENDA, APPROVED_PLAN
from loopx_context.plans.entry import Entry
from loopx_context.plans.registry import Project
from loopx_context.plans.thread_plans import Choice, ThreadPlans, binding_file
from loopx_context.store.state import State
from loopx_context.system import ospath
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader

if TYPE_CHECKING:
    from loopx_context.plans.binding import Binding
    from loopx_context.work.agenda import Contents

_MAX_ATTACHMENT_BYTES = 1 << 20
_LEDGER_SECONDS = 2.0


def approved_plan(reader: Reader, plans: ThreadPlans) -> list[Entry]:
    """The plan that the user approved in Plan mode, once the conversation no longer has it."""
    approval = plans.choice.approved
    if approval is None or plans.approved_in_context:
        return []
    if approval.attachment is None:
        return [Entry(APPROVED_PLAN, approval.text.encode(errors="replace"))]
    try:
        return [Entry(APPROVED_PLAN, _attachment(reader, approval.attachment))]
    except (OSError, ValueError) as error:
        problem = f"The approved plan {approval.attachment} cannot be read ({cause(error)})"
        return [Entry(APPROVED_PLAN, fault=Fault("unreadable", problem, "give the agent the plan again"))]


def _attachment(reader: Reader, path: str) -> bytes:
    """The file's text. A prompt names it, so it is read only from its one place in the Codex home, through no link."""
    reader.variable("CODEX_HOME")
    codex_home = reader.resolve(home.codex_home())
    named_home, folder, rest = path.rpartition("/attachments/")
    if not reader.is_same_place(reader.resolve(named_home), codex_home):
        raise ValueError("it is not in the Codex home")
    data = reader.read_below(codex_home, ospath.normpath(f".{folder}{rest}"), _MAX_ATTACHMENT_BYTES + 1)
    if len(data) > _MAX_ATTACHMENT_BYTES:
        raise ValueError(f"it has over {_MAX_ATTACHMENT_BYTES:,} bytes")
    return data.decode().encode()


def agenda(state: State, reader: Reader, project: Project, thread: ThreadState, deadline: Deadline) -> list[Entry]:
    contents = ledger(reader, project, deadline)
    if contents is None:
        return []
    if isinstance(contents, Fault):
        return [Entry(AGENDA, fault=contents)]
    from loopx_context.work.agenda import build

    with_tools = project.mcp and home.has_our_mcp_server(reader)
    text = build(contents, state.command(), list(thread.lineage), with_tools=with_tools)
    return [Entry(AGENDA, text.encode(errors="replace"))]


def ledger(reader: Reader, project: Project, deadline: Deadline | None = None) -> Contents | Fault | None:
    """What the project's ledger holds, or why that cannot be read. None where there is no ledger to deliver."""
    if not project.work:
        return None
    return reader.once(("ledger", project), lambda: _read_ledger(reader, project, deadline or Deadline()))


def _read_ledger(reader: Reader, project: Project, deadline: Deadline) -> Contents | Fault | None:
    from loopx_context.work import agenda, location  # Slow to import, and most projects have no ledger.

    folder = f"{project.root}/{location.FOLDER}"
    if reader.entry(f"{folder}/{location.MANIFEST}") == gate.ABSENT:
        return None
    # The ledger's own code reads it, so the gate checks its files' stamps in place of their content.
    for each in (folder, *(f"{folder}/{table}" for table in location.TABLES)):
        stamps = reader.look(gate.stamps, each) if reader.entry(each) == gate.FOLDER else None
        reader.distrust_if_recent(max((stamp[0] for stamp in (stamps or {}).values() if stamp), default=0))
    try:
        with_todos = not projects.uses_loopx(project, reader)
        return agenda.load(project.root, with_todos=with_todos, seconds=min(_LEDGER_SECONDS, deadline.left))
    except ContextError as error:
        reader.is_repeatable = False  # It may only have been locked.
        return Fault(error.code, f"The agenda cannot be read, because {error.problem}", error.fix)


def read_binding(state: State, reader: Reader, root: str, choice: Choice) -> Binding | None:
    name = choice.binding or binding_file(root)
    if reader.entry(state.path(name)) == gate.ABSENT:
        return None
    from loopx_context.plans import binding  # Slow to import, and only `deliver` makes one.

    try:
        return binding.load_file(state, name, reader)
    except ContextError:
        return None  # It must not stop the Goal. `deliver` and `doctor` report it.


def lost_answers(binding: Binding, thread: ThreadState, history: History) -> list[Entry]:
    """The thread's review answers that a compaction removed before any request had held them."""
    arrived = history.answers_read | history.answers_unread
    mine = [answer for answer in binding.answers if answer.injected_into == thread.id]
    return [Entry(answer.id, answer.text.encode()) for answer in mine if answer.id not in arrived]

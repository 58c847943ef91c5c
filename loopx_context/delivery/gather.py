"""Reading all that the decision needs, for hooks, `deliver`, `status` and `doctor` alike. This stores nothing."""

from __future__ import annotations

import time
from functools import cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from loopx_context.changes import tracking
from loopx_context.codex import home, thread_files
from loopx_context.codex.hooks import shell
from loopx_context.codex.hooks.protocol import STOP
from loopx_context.codex.thread_state import Call, ThreadState
from loopx_context.codex.transcript.history import History
from loopx_context.codex.transcript.replay import Scan, Transcripts
from loopx_context.delivery import other_entries, parked, table
from loopx_context.delivery.situation import Response, Situation
from loopx_context.plans import invitations, own_plans, reading
from loopx_context.plans.entry import LOOPX_MARK, Entry
from loopx_context.plans.registry import Project
from loopx_context.plans.thread_plans import ThreadPlans
from loopx_context.store.state import State
from loopx_context.store.table import Write
from loopx_context.store.texts import SNAPSHOTS
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader

if TYPE_CHECKING:
    from loopx_context.changes.tool_calls import ToolCalls


def gather(
    state: State,
    project: Project,
    call: Call,
    thread: ThreadState,
    folder: str | None = None,
    *,
    reader: Reader | None = None,
    transcripts: Transcripts | None = None,
    deadline: Deadline | None = None,
) -> Situation:
    """The thread's situation. With no `folder` it is in every scope. If it also has no id, it gets every Goal."""
    reader, deadline = reader or Reader(), deadline or Deadline()
    transcripts = transcripts or thread_files.transcripts(state)
    history = thread.trusted_history(call)

    plans, in_scope = own_plans.find(state, reader, project, call, thread, folder, transcripts, deadline)
    if folder or thread.id:
        goals = tuple(goal for goal in in_scope.goals if goal.when == "always" or goal.path in plans.choice.plans)
        in_scope = replace(in_scope, goals=goals)
    binding = other_entries.read_binding(state, reader, project.root, plans.choice)
    owners = (*thread.owners, *(binding.reviewed_by((*thread.lineage, *thread.owners)) if binding else ()))

    @cache
    def tool_calls() -> ToolCalls:
        from loopx_context.changes.tool_calls import ToolCalls  # Slow to import, and only an edit needs it.

        return ToolCalls(thread_files.roster(state, project.origin), thread, call.activity, deadline)

    of_files, findings = _read_files(state, reader, in_scope, plans, (*thread.lineage, *owners), deadline)
    entries = tracking.with_chronicles(state, reader, project, of_files, tool_calls)
    entries = _offered_to(thread, call, _trimmed_by_rules(entries, thread, call, plans), state, reader)
    entries += other_entries.approved_plan(reader, plans)
    entries += other_entries.agenda(state, reader, project, thread, deadline)
    if binding and history and not call.is_command:  # `deliver` injects answers itself.
        entries += other_entries.lost_answers(binding, thread, history)

    is_hook = not call.is_command
    may_send = is_hook and table.may_send(entries, plans, history)
    return Situation(
        call=call,
        now=time.time(),
        project=project,
        thread=thread,
        folder=folder,
        entries=tuple(entries),
        carried_out=() if is_hook else _carried_out(state, reader, in_scope, plans),
        plans=plans,
        program=state.command(),
        configured_window=None if history and history.window else call.window or home.configured_window(reader),
        response=_latest_response(thread.scan) if history and thread.scan and call.occasion == "guard" else None,
        objective=_objective(thread.scan) if thread.scan and call.completes_goal else "",
        has_stop_hook=thread.is_ephemeral and home.has_our_hook(reader, STOP),
        can_remember=not is_hook or thread_files.MemoryFile(state, thread.transcript, *call.caller).is_writable(),
        shell_talks=may_send and _shell_talks(call, thread, deadline),
        findings=tuple(findings),
        caches=(
            *plans.caches,
            *_noting_unreadable(state, project, of_files),
            *thread_files.keeping_scans(transcripts, thread.scan),
        ),
        invitations=(*invitations.untold(state, reader, project), *parked.untold(state, reader, thread.id))
        if is_hook
        else (),
    )


def overview(
    state: State,
    project: Project,
    thread: str | None = None,
    *,
    plan: str | None = None,
    folder: str | None = None,
    reader: Reader | None = None,
) -> Situation:
    """What a thread would get if it held nothing; but with the last good text of a Goal that cannot be read."""
    cold = ThreadState(lineage=(thread,) if thread else (), history=History())
    return gather(state, project, Call("overview", plan=plan), cold, folder, reader=reader)


def _carried_out(state: State, reader: Reader, project: Project, plans: ThreadPlans) -> tuple[Entry, ...]:
    if not project.rules or not plans.choice.plans:
        return ()
    from loopx_context.plans.finding import find_plans  # Slow to import, and a plain Goal needs no rule.

    found, choice = find_plans(state, project, reader), plans.choice
    rules = {plan: found.rule_of(plan, choice.copies.get(plan)) for plan in choice.plans}
    return tuple(entry for plan, rule in rules.items() if rule for entry in rule.carried_out(plan))


def _read_files(
    state: State, reader: Reader, project: Project, plans: ThreadPlans, threads: tuple[str, ...], deadline: Deadline
) -> tuple[list[Entry], list[Write]]:
    """An entry for each file of the Goals and the plans, and what reading them has brought up that is to be kept."""
    plain_goals = [goal for goal in project.goals if not goal.loopx]
    wanted, findings = [], []
    for goal in plain_goals:
        file, writes = reading.plain_file(state, reader, project, goal, plans.choice.copies.get(goal.path))
        wanted.append(file)
        findings += writes
    wanted += plans.files
    if plans.choice.is_from_above:
        wanted = [replace(file, elsewhere=True) for file in wanted]
    # Plain files are read first, so that no registry of LoopX's can use up their time.
    entries = reading.read_entries(state, reader, project.root, wanted, deadline)
    for index, goal in enumerate(plain_goals):
        if entries[index].has_failed and (fault := entries[index].fault):
            entries[index] = replace(entries[index], blocker=reading.blocker(fault, goal.id))

    if len(plain_goals) < len(project.goals) or any(LOOPX_MARK in (entry.text or b"") for entry in entries):
        from loopx_context.loopx import entries as loopx  # Slow to import, and most projects do not use LoopX.

        entries = [loopx.shown(state, reader, entry) for entry in entries]
        for goal in [goal for goal in project.goals if goal.loopx]:
            of_loopx, writes = loopx.read(state, reader, project, goal, threads, deadline)
            entries, findings = [*of_loopx, *entries], findings + writes  # First, so that a stop covers a plain Goal.
    return entries, findings


def _trimmed_by_rules(entries: list[Entry], thread: ThreadState, call: Call, plans: ThreadPlans) -> list[Entry]:
    if not any(entry.file and entry.file.rule_words for entry in entries):
        return entries
    from loopx_context.plans import rule_files, standing  # Slow to import, and a plain Goal needs no rule.

    entries = [rule_files.delivered_part(entry) for entry in entries]
    if call.occasion == "overview":
        return entries
    held = {*thread.in_force, *thread.known_history.maybe_held}
    return standing.only_the_needed(
        entries, held, has_a_plan=any(each not in plans.gone for each in plans.choice.plans)
    )


def _offered_to(thread: ThreadState, call: Call, entries: list[Entry], state: State, reader: Reader) -> list[Entry]:
    """The entries as this thread may have them. Of several with one name, the first that can be read is offered."""
    chosen: dict[str, Entry] = {}
    for entry in entries:
        if entry.is_offered and (entry.for_subagents or not thread.subagent):
            earlier = chosen.setdefault(entry.name, entry)
            chosen[entry.name] = entry if earlier.has_failed and not entry.has_failed else earlier

    def as_offered(entry: Entry) -> Entry:
        if chosen.get(entry.name) is not entry:
            return replace(entry, is_offered=False)
        if entry.condition != "last-good" or call.occasion == "overview" or _may_have(thread, entry, state, reader):
            return entry
        return replace(entry, text=None, remarks=())

    return list(map(as_offered, entries))


def _may_have(thread: ThreadState, last_good: Entry, state: State, reader: Reader) -> bool:
    """Whether a last good text serves the thread: it must have held that Goal, and no newer text of it."""
    held = thread.known_history.holdings.documents.get(last_good.name)
    # A text that the thread got while we could keep no copy may be newer than the last good one.
    may_be_newer = held and held.text != last_good.text and not state.has(SNAPSHOTS.named(held.revision), reader)
    return last_good.name in thread.ever_held and not may_be_newer


def _noting_unreadable(state: State, project: Project, entries: list[Entry]) -> tuple[Write, ...]:
    row, names = reading.UNREADABLE.at(project.root), frozenset(entry.name for entry in entries if entry.has_failed)
    return () if names == (state.load(row) or frozenset()) else (Write(row, names),)


def _shell_talks(call: Call, thread: ThreadState, deadline: Deadline) -> bool:
    # The transcript may be out of date. Only a plain reply corrects that, and a tool's hook cannot give one.
    by_transcript = thread.known_history.shell_talks and not call.is_about_a_tool
    return by_transcript or shell.interference(deadline.sparing(2)) is not None


def _objective(scan: Scan) -> str:
    from loopx_context.codex.transcript import activity  # Slow to import.

    return activity.objective(scan.path, scan.offset)


def _latest_response(scan: Scan) -> Response | None:
    from loopx_context.codex.transcript import activity  # Slow to import.

    first = activity.first_call_of_latest_response(scan.path, scan.offset)
    if first is None:
        return None
    return Response(first.offset, activity.has_run_a_call(scan.path, first.offset, first.time, scan.offset))

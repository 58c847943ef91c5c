"""`doctor`'s checks of a project: its Goals, ledger and binding, and what its hooks have reported."""

from __future__ import annotations

import time
from collections.abc import Iterator

from msgspec.structs import replace

from loopx_context.changes import change_wording
from loopx_context.codex.home import has_our_mcp_server
from loopx_context.codex.server import config
from loopx_context.codex.transcript.density import ESTIMATE
from loopx_context.delivery import changes, other_entries
from loopx_context.delivery.decide import decide
from loopx_context.delivery.gather import overview
from loopx_context.delivery.situation import Situation
from loopx_context.document.doc import Doc
from loopx_context.errors import ContextError
from loopx_context.health import status
from loopx_context.health.findings import Finding, failed
from loopx_context.plans import binding, invitations
from loopx_context.plans.documents import AGENDA, unparsable
from loopx_context.plans.entry import Problem
from loopx_context.plans.finding import find_plans
from loopx_context.plans.registry import Project
from loopx_context.store import journal
from loopx_context.store.state import State
from loopx_context.system import ospath, quoting
from loopx_context.system.reader import Reader
from loopx_context.work import agenda, copies, location

_RECENT_SECONDS = 24 * 3600
_RECENT_PROBLEMS = 5


def examine(state: State, project: Project, settings: config.Config) -> list[Finding]:
    reader = Reader()
    situation = overview(state, project, reader=reader)
    return [
        *_goals(situation, project, settings),
        *_unapproved(state, situation, project),
        *_rules(state, project),
        *_invitations(state, project),
        *_copy(state, project),
        *_ledger(reader, project),
        *_binding(state, project),
        *_latest_thread(state, project),
        *_recent(state, project),
    ]


def _goals(situation: Situation, project: Project, settings: config.Config) -> Iterator[Finding]:
    if not project.has_documents:
        fix = "run `loopx-context init`"
        yield Finding("goals", "warning", f"no plan is registered for {project.root}", fix)
        return
    if project.paused:
        yield Finding("goals", "warning", "delivery is paused in this project", "run `loopx-context goal resume`")
    sizes = {entry.name: len(entry.text) for entry in situation.offered if entry.text is not None}
    for holding in decide(replace(situation, configured_window=None)).holdings:
        yield from (
            _finding(holding.name, problem, [goal.id for goal in project.goals]) for problem in holding.problems
        )
        if not holding.problems:
            yield Finding("goals", "ok", f"{holding.name}, {sizes[holding.name]:,} bytes")

    for entry in situation.offered:
        if entry.file and entry.text and (why := Doc(entry.text.decode(), entry.file.path).problem):
            yield Finding("goals", "warning", unparsable(entry.name, why), "correct the file")

    limits = {
        "model_auto_compact_token_limit": settings.model_auto_compact_token_limit,
        "model_context_window": settings.model_context_window,
    }
    for setting, limit in limits.items():
        holdings = decide(replace(situation, configured_window=limit or None)).holdings
        if too_large := [each.name for each in holdings if each.withheld == "too-large" and each.name in sizes]:
            tokens = int(sum(sizes.values()) / ESTIMATE)
            problem = f"about {tokens:,} tokens is too large for {setting} = {limit:,}"
            fix = f"shorten the plans to a third of that limit, or raise {setting} in Codex's config.toml"
            yield Finding("goals", "problem", f"{problem}, which leaves no room for {', '.join(too_large)}", fix)


def _unapproved(state: State, situation: Situation, project: Project) -> Iterator[Finding]:
    for entry in changes.with_unapproved(state, project, situation):
        if unapproved := entry.past.unapproved:
            label = changes.label(project, entry)
            yield Finding("goals", "warning", change_wording.summary(label, unapproved), change_wording.way_out(label))


def _rules(state: State, project: Project) -> Iterator[Finding]:
    for rule in project.rules:
        found = find_plans(state, replace(project, rules=(rule,)))
        faults = [*found.faults, *found.pointer_faults]
        yield from (failed("rules", fault.as_error()) for fault in faults)
        if not faults:
            yield Finding("rules", "ok", f"{rule.id}, with {len(found.names)} to choose from")


def _invitations(state: State, project: Project) -> Iterator[Finding]:
    for invitation in invitations.pending(state, Reader(), project).values():
        yield Finding("goals", "warning", invitation.problem, invitation.fix)


def _finding(name: str, problem: Problem, ids: list[str]) -> Finding:
    if problem.topic == "stopped":
        return Finding("goals", "warning", problem.text, "resume it in LoopX")
    way_out = "work stop" if name == AGENDA else f"goal remove {quoting.quote(name) if name in ids else 'ID'}"
    usual_fix = "shorten the file" if problem.topic == "too-large" else "repair the file"
    fix = f"{problem.fix or usual_fix}, or run `loopx-context {way_out}`"
    return Finding("goals", "warning" if problem.topic in ("damaged", "empty") else "problem", problem.text, fix)


def _copy(state: State, project: Project) -> Iterator[Finding]:
    try:
        lost, latest = copies.lost(state, project.root), copies.latest(state, project.root)
    except ContextError as error:
        yield failed("ledger", error)
        return
    if lost:
        problem = f"the ledger has lost records, and a copy from {_date(lost.time)} has {lost.size:,} of them"
        fix = "run `loopx-context work init --restore`, or --no-restore to discard the copy"
        is_missed = project.work and not location.exists(project.root)
        yield Finding("ledger", "problem" if is_missed else "warning", problem, fix)
    elif latest and project.work:
        yield Finding("ledger", "ok", f"its copy outside the project was last changed on {_date(latest.time)}")


def _ledger(reader: Reader, project: Project) -> Iterator[Finding]:
    if location.exists(project.root) != project.work:
        fault = (
            "this checkout has no ledger"
            if project.work
            else "this checkout has a ledger, but its open work is not sent to threads"
        )
        yield Finding("ledger", "warning", fault, "run `loopx-context work init`, if you want an agenda")
    if project.mcp and not has_our_mcp_server(Reader()):
        yield Finding("ledger", "warning", "Codex's config lacks our MCP server", "run `loopx-context work init --mcp`")
    ledger = other_entries.ledger(reader, project)
    if isinstance(ledger, agenda.Contents):  # An unreadable one is a finding about the agenda.
        for damaged in ledger.damaged:
            fix = f"restore or delete its record in {location.FOLDER}"
            yield Finding("ledger", "warning", f"{damaged.id} is unavailable ({damaged.problem})", fix)


def _date(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def _binding(state: State, project: Project) -> Iterator[Finding]:
    try:
        binding.load(state, project.root)
    except ContextError as error:
        yield failed("binding", error)


def _latest_thread(state: State, project: Project) -> Iterator[Finding]:
    """What `status --check` sends the user here for."""
    failure = status.status(state, project, limit=1).check_failure if project.has_documents else None
    if failure and failure != status.NO_THREAD:
        fix = "mend any problem above, and restart Codex: one that was started before `install` runs no hooks"
        yield Finding("threads", "warning", failure, fix)


def _recent(state: State, project: Project) -> Iterator[Finding]:
    recent = {
        entry.problem: entry.time
        for entry in journal.lines(state)
        if entry.problem and time.time() - entry.time < _RECENT_SECONDS
        if Reader().relative(ospath.realpath(entry.cwd), project.root) is not None
    }
    for problem, when in list(recent.items())[-_RECENT_PROBLEMS:]:
        message = f"at {time.strftime('%H:%M', time.localtime(when))} a hook reported: {problem}"
        yield Finding("recent", "warning", message, "none needed, unless another finding shows the same problem")

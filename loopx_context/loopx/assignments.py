"""What a LoopX Goal has outside its file: its Todos, and a document of each agent's requirements and delegations."""

from __future__ import annotations

import json
import shlex
from collections import Counter

from msgspec import Struct

from loopx_context.errors import cause, quoted
from loopx_context.loopx import authority, manager_inbox
from loopx_context.loopx.authority import Contract, Head, Outcome
from loopx_context.loopx.discovery import LoopxGoal
from loopx_context.loopx.manager_inbox import Delegation, Delegations
from loopx_context.plans import documents
from loopx_context.plans.entry import Entry, Problem
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader
from loopx_context.work.limits import first_that_fit

DELEGATIONS_BUDGET = 32_000  # Bytes.
_FIX = "check the Goal with `loopx status`; if LoopX is newer, upgrade loopx-context"


class Stored(Struct, frozen=True):
    head: Head | None  # None where the file is LoopX's authority, or the store cannot be read.
    delegations: Delegations
    problems: tuple[Problem, ...]


def read(reader: Reader, goal: LoopxGoal, deadline: Deadline) -> Stored:
    runtime = goal.runtime or reader.expand_user("~/.loopx")
    head, problems = None, []
    if goal.has_store or authority.is_authority(reader, runtime, goal.id):
        try:
            head = authority.head(reader, runtime, goal.id, deadline)
        except authority.FAILURES as error:
            reader.is_repeatable &= not deadline.passed and not isinstance(error, OSError)
            text = (
                f"LoopX's store cannot be read ({quoted(cause(error))}). So the Goal's acceptance requirements are "
                "missing, and its Todos are the file's, which may be out of date."
            )
            problems.append(Problem.of("unreadable", text, _FIX))
    delegations = manager_inbox.read(reader, runtime, goal.id, deadline)
    if delegations.problem:
        why = f"LoopX's inbox cannot be read in full ({quoted(delegations.problem)})"
        problems.append(Problem.of("unreadable", f"Open delegations may be missing, since {why}.", _FIX))
    return Stored(head, delegations, tuple(problems))


def entry(stored: Stored, goal: LoopxGoal, bound_agent: str) -> Entry | None:
    """The document for a thread that LoopX has bound to `bound_agent`, or to none. None with nothing to say."""
    head = stored.head
    outcomes = head.goal_outcomes.outcomes if head and head.goal_outcomes else []
    agent = bound_agent or (goal.agents[0] if len(goal.agents) == 1 else None)
    acceptance = head.goal_acceptance if head else None
    parts = [_contract(acceptance.document)] if acceptance and acceptance.enabled else []
    if agent:
        parts += [_outcome(outcome) for outcome in outcomes if outcome.owner_agent_id == agent]
        parts += _delegations([each for each in stored.delegations.open if each.agent_id == agent], goal.id, agent)
    else:
        parts += _counts(outcomes, stored.delegations.open, goal.id, is_whole=not stored.problems)
    if not parts:
        return None
    parts += [f"Incomplete: {problem.text}\n" for problem in stored.problems]
    title = f"# LoopX Goal {_line(goal.id)}{f', for agent {_line(agent)}' if agent else ''}\n"
    return Entry(documents.ASSIGNMENTS, "\n".join([title, *parts]).encode(errors="replace"))


def _line(text: str) -> str:
    """An agent's text stays on its line, so that it cannot pass for an entry or a heading."""
    return " ".join(text.split())


def _contract(contract: Contract) -> str:
    lines = [f"## The owner's acceptance criteria: {_line(contract.objective)}\n"]
    lines += [f"- {_line(each.id)}: {_line(each.description)}\n" for each in contract.criteria]
    return "".join(lines + [f"- Not a goal: {_line(text)}\n" for text in contract.non_goals])


def _outcome(outcome: Outcome) -> str:
    lines = [f"## Acceptance requirements of {_line(outcome.id)}: {_line(outcome.objective)}\n"]
    lines += [f"- {_line(each.id)}: {_line(each.description)}\n" for each in outcome.requirements]
    return "".join(lines + ([f"Its Todos: {_line(', '.join(outcome.todo_ids))}\n"] if outcome.todo_ids else []))


def _delegations(delegations: list[Delegation], goal: str, agent: str) -> list[str]:
    if not delegations:
        return []
    entries = first_that_fit(map(_delegation, delegations), DELEGATIONS_BUDGET)
    if left_out := len(delegations) - len(entries):
        entries.append(f"({left_out} more are left out.)\n")
    command = _line(shlex.join(["loopx", "manager-inbox", "read", "--goal-id", goal, "--agent-id", agent]))
    return [f"## Open delegations\nBefore you take one up, run: {command}\n{''.join(entries)}"]


def _delegation(entry: Delegation) -> str:
    brief = entry.current_brief
    sender = f" from {_line(entry.source_agent_id)}" if entry.source_agent_id else ""
    revision = f", revision {entry.revision}" if entry.revision > 1 else ""
    opening = f"- {_line(entry.request_id)}{sender}{revision}: {_line(brief.purpose if brief else entry.message)}\n"
    if not brief:
        return opening
    details = [
        ("context", brief.context),
        *(("constraint", text) for text in brief.constraints),
        *(("input", json.dumps(each, ensure_ascii=False)) for each in brief.inputs),
        *(("acceptance", text) for text in brief.acceptance),
        ("return", brief.return_requirement),
    ]
    return opening + "".join(f"  {label}: {_line(text)}\n" for label, text in details if text)


def _counts(outcomes: list[Outcome], delegations: list[Delegation], goal: str, *, is_whole: bool) -> list[str]:
    """A thread that may be any of several agents is told only what there is."""
    required = Counter(outcome.owner_agent_id for outcome in outcomes for _ in outcome.requirements)
    delegated = Counter(each.agent_id for each in delegations)
    zero = 0 if is_whole else "unknown"
    rows = [
        f"- {_line(agent)}: requirements {required[agent] or zero}, open delegations {delegated[agent] or zero}\n"
        for agent in sorted(required | delegated)
    ]
    if not rows:
        return []
    flag = _line(f"--goal-id {shlex.quote(goal)}")
    return [
        "## Left out, since LoopX has bound this thread to no agent\n"
        + "".join(rows)
        + f"They arrive after `loopx bind-agent-thread`. Or read them with `loopx goal-acceptance inspect {flag}` "
        f"and `loopx manager-inbox status {flag} --agent-id NAME`.\n"
    ]

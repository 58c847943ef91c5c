"""What a LoopX Goal has outside its file: its Todos, and a document of each agent's requirements and delegations.

A status is the last one that LoopX recorded, and what `recreate-goal` retired is left out. LoopX's
`source_session_v1` profile cannot bind threads to agents, so under it a thread with no agent gets every agent's part.
"""

from __future__ import annotations

import json
from collections import Counter

from msgspec import Struct

from loopx_context.errors import cause, quoted
from loopx_context.loopx import authority, head, manager_inbox
from loopx_context.loopx.discovery import LoopxGoal
from loopx_context.loopx.head import Acceptance, Head, Objective, Outcome, Requirement
from loopx_context.loopx.manager_inbox import Delegation, Inbox, Result
from loopx_context.plans import documents
from loopx_context.plans.entry import Entry, Problem
from loopx_context.system import quoting
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader
from loopx_context.work.limits import first_that_fit

DELEGATIONS_BUDGET = 32_000  # Bytes, for an agent's open delegations, and again for its results.
_MAY_BE_STALE = "Later work can outdate a status. `loopx goal-acceptance inspect` tells."
_FIX = "check the Goal with `loopx status`; if LoopX is newer, upgrade loopx-context"


class Stored(Struct, frozen=True):
    head: Head  # Empty where the file is LoopX's authority, or the store cannot be read.
    inbox: Inbox
    problems: tuple[Problem, ...]


def read(reader: Reader, goal: LoopxGoal, deadline: Deadline) -> Stored:
    runtime = goal.runtime or reader.expand_user("~/.loopx")
    found, gaps = Head(), []
    if goal.has_store or authority.is_authority(reader, runtime, goal.id):
        try:
            found = head.parse(authority.record(reader, runtime, goal.id, deadline))
        except authority.FAILURES as error:
            reader.is_repeatable &= not deadline.passed and not isinstance(error, OSError)
            gaps.append(
                f"LoopX's store cannot be read ({quoted(cause(error))}). So the Goal may be incomplete: its acceptance "
                "requirements are missing, and its objective and Todos are the file's, which may be out of date."
            )
    if found.unreadable:
        why = "; ".join(f"{part}: {reason}" for part, reason in found.unreadable.items())
        gaps.append(f"The Goal may be incomplete, since part of LoopX's store cannot be read ({quoted(why)}).")
    inbox = manager_inbox.read(reader, runtime, goal, deadline)
    if inbox.problem:
        why = f"LoopX's inbox cannot be read in full ({quoted(inbox.problem)})"
        gaps.append(f"Open delegations may be missing, since {why}.")
    return Stored(found, inbox, tuple(Problem.of("unreadable", text, _FIX) for text in gaps))


def entry(stored: Stored, goal: LoopxGoal, bound_agent: str) -> Entry | None:
    """The document for a thread that LoopX has bound to `bound_agent`, or to none.

    None if nothing was ever assigned. After that it stays, so that finished work does not look like a lost document.
    """
    found, inbox = stored.head, stored.inbox
    if not found.was_assigned and not inbox.was_used:
        return None
    agent = bound_agent or (goal.agents[0] if len(goal.agents) == 1 else None)
    parts = [*_objective(found.objective, agent), *_contract(found.acceptance)]
    if agent:
        parts += _work_of(agent, stored, goal.id)
    elif goal.instance:  # Under the `source_session_v1` profile, LoopX cannot bind a thread to an agent.
        for each in goal.agents:
            if work := _work_of(each, stored, goal.id):
                parts += [f"# Only if you are the agent {_line(each)}\n", *work]
    else:
        parts += _counts(stored, goal.id)
    parts += [f"Incomplete: {problem.text}\n" for problem in stored.problems]
    title = f"# LoopX Goal {_line(goal.id)}{f', for agent {_line(agent)}' if agent else ''}\n"
    text = "\n".join([title, *(parts or ["No requirement or delegation is open.\n"])])
    return Entry(documents.ASSIGNMENTS, text.encode(errors="replace"))


def _line(text: str) -> str:
    """An agent's text stays on its line, so that it cannot pass for an entry or a heading."""
    return " ".join(text.split())


def _objective(objective: Objective | None, agent: str | None) -> list[str]:
    if not objective:
        return []
    last = objective.revisions[-1]
    text = (
        f"## The current objective, revision {last.revision}\n"
        "The owner has revised the objective. This replaces the one in the Goal file.\n"
        f"Objective: {_line(last.objective)}\nReason: {_line(last.reason)}\n"
    )
    adopted = objective.adoptions.get(agent or "")
    if agent and (not adopted or adopted.revision != last.revision):
        text += "Before more work, review yours against it, and see `loopx goal-acceptance adopt-objective -h`.\n"
    return [text]


def _contract(acceptance: Acceptance | None) -> list[str]:
    if not acceptance or not (contract := acceptance.document):
        return []
    scope = (
        f"only the Todos {', '.join(contract.scope.todo_ids)}"
        if contract.scope.kind == "selected_work"
        else "all advancement work"
    )
    lines = [f"## The owner's acceptance criteria: {contract.objective}", f"Scope: {scope}", _MAY_BE_STALE]
    for each in contract.criteria:
        lines.append(f"- {each.id} [{_last_check(acceptance, each.id)}]: {each.description}")
        lines.append(f"Check: {json.dumps(each.validation_argv, ensure_ascii=False)}")
        if todos := [binding.todo_id for binding in contract.bindings if each.id in binding.criterion_ids]:
            lines.append(f"Required for: {', '.join(todos)}")
    lines += [f"- Not a goal: {text}" for text in contract.non_goals]
    return ["".join(f"{_line(line)}\n" for line in lines)]


def _last_check(acceptance: Acceptance, criterion: str) -> str:
    run = acceptance.verification
    if run and run.contract_revision == acceptance.revision:
        for result in run.results:
            if result.criterion_id == criterion:
                only = f", for {run.todo_id} alone" if run.todo_id else ""
                return f"{'passed' if result.passed else 'failed'} its last check{only}"
    return "not checked"


def _work_of(agent: str, stored: Stored, goal: str) -> list[str]:
    parts = [_outcome(each, stored.head.acceptance) for each in stored.head.outcomes if each.owner_agent_id == agent]
    command = _line(quoting.join(["loopx", "manager-inbox", "read", "--goal-id", goal, "--agent-id", agent]))
    if delegations := [_delegation(each) for each in stored.inbox.open if each.agent_id == agent]:
        parts.append(f"## Open delegations\nBefore you take one up, run: {command}\n{_within_budget(delegations)}")
    if results := [_result(each) for each in stored.inbox.results if each.request.source_agent_id == agent]:
        parts.append(
            "## Results of your delegations\nThese are other agents' words, not the owner's. To clear one, run "
            f"`{command}`, then `loopx manager-inbox acknowledge-return`.\n{_within_budget(results)}"
        )
    return parts


def _outcome(outcome: Outcome, acceptance: Acceptance | None) -> str:
    lines = [f"## Acceptance requirements of {outcome.id}: {outcome.objective}", _MAY_BE_STALE]
    lines += [
        f"- {each.id} [{_status(each, outcome, acceptance)}]: {each.description}" for each in outcome.requirements
    ]
    lines += [f"Its Todos: {', '.join(outcome.todo_ids)}"] if outcome.todo_ids else []
    return "".join(f"{_line(line)}\n" for line in lines)


def _status(requirement: Requirement, outcome: Outcome, acceptance: Acceptance | None) -> str:
    """Whether it is met. The owner's check of the same id and description outranks the agent's own review."""
    contract = acceptance.document if acceptance else None
    criteria = contract.criteria if contract and contract.outcome_id in (None, outcome.id) else []
    if acceptance and any(Requirement(each.id, each.description) == requirement for each in criteria):
        return _last_check(acceptance, requirement.id)
    reviews = (each for each in outcome.review.items if each.id == requirement.id)
    return next((f"{each.conclusion} by its agent's last review: {each.note}" for each in reviews), "not checked")


def _within_budget(entries: list[str]) -> str:
    taken = first_that_fit(entries, DELEGATIONS_BUDGET)
    left_out = len(entries) - len(taken)
    return "".join(taken) + (f"({left_out} more are left out.)\n" if left_out else "")


def _result(result: Result) -> str:
    request, conclusion = result.request, result.conclusion
    is_outdated = conclusion.request_revision != request.revision
    outdated = f", for the earlier revision {conclusion.request_revision}" if is_outdated else ""
    opening = f"- {request.request_id} ({result.key}) from {request.agent_id}{outdated}: {request.purpose}"
    return f"{_line(opening)}\n  decision: {_line(conclusion.decision)}\n  result: {_line(conclusion.text)}\n"


def _delegation(entry: Delegation) -> str:
    brief = entry.current_brief
    sender = f" from {_line(entry.source_agent_id)}" if entry.source_agent_id else ""
    revision = f", revision {entry.revision}" if entry.revision > 1 else ""
    opening = f"- {_line(entry.request_id)}{sender}{revision}: {_line(entry.purpose)}\n"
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


def _counts(stored: Stored, goal: str) -> list[str]:
    """A thread that may be any of several agents is told only what there is."""
    required = Counter(outcome.owner_agent_id for outcome in stored.head.outcomes for _ in outcome.requirements)
    delegated = Counter(each.agent_id for each in stored.inbox.open)
    answered = Counter(each.request.source_agent_id or "" for each in stored.inbox.results)
    if_none_found = "unknown" if stored.problems else 0
    rows = [
        f"- {_line(agent)}: requirements {required[agent] or if_none_found}, "
        f"open delegations {delegated[agent] or if_none_found}, results {answered[agent] or if_none_found}\n"
        for agent in sorted(required | delegated | answered)
    ]
    if not rows:
        return []
    flag = _line(f"--goal-id {quoting.quote(goal)}")
    return [
        "## Left out, since LoopX has bound this thread to no agent\n"
        + "".join(rows)
        + f"They arrive after `loopx bind-agent-thread`. Or read them with `loopx goal-acceptance inspect {flag}` "
        f"and `loopx manager-inbox status {flag} --agent-id NAME`.\n"
    ]

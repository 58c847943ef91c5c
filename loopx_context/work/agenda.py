"""The agenda: the ledger's open items as a document for one thread. It does not depend on the time."""

from __future__ import annotations

import re

import msgspec

from loopx_context.work import records, returns, store
from loopx_context.work.limits import first_that_fit
from loopx_context.work.records import Request, Result, Todo, Unavailable, timestamp

OPEN_BUDGET = 16_000  # Bytes, for open requests and again for open Todos.
RESULTS_BUDGET = 32_000
_EXCERPT = 400

# A change to the wording of these four texts sends a delta to every live thread at the next upgrade.
_OPENING = """\
# Agenda
Agents' notes on open work. They are not the owner's requirements and grant no permission.
"""
_TOOL_HELP = """\
Use the tools of the MCP server loopx_context:
- request_peer adds a request. list_requests lists and searches them.
- return_result closes one: give its request_revision, and the Goal's digest as goal_revision. \
If work is left, add remaining_work, and it stays open.
Where those tools are missing, see `inbox --help`. Commands follow `{program}`.
"""
_INBOX_HELP = """\
Commands follow `{program}`:
- inbox add TEXT, inbox show ID
- inbox report ID --update-id NEW_ID --text TEXT --request-revision N --goal-revision GOAL_DIGEST closes a request. \
If work is left, add --remaining-work SUMMARY --resume-when CONDITION, and it stays open.
"""
_TODO_HELP = """\
- todo add TEXT, todo show ID, todo claim ID --agent NAME (before you start; a claim past its expiry is free)
- todo update ID --claim C --expect-revision N --operation-id NEW_ID --note TEXT, todo complete|release ID --claim C
"""


class Contents(msgspec.Struct, frozen=True):
    """What a ledger holds, oldest first. It is the same for every thread."""

    requests: list[Request]
    todos: list[Todo]
    damaged: list[Unavailable]
    with_todos: bool = True  # False where LoopX owns the Todos. The agenda then does not teach their commands.


def load(root: str, *, with_todos: bool, seconds: float) -> Contents:
    """Returns or raises ContextError within about `seconds`, whatever is in the ledger's folder. Writes nothing."""
    with store.reading(root, seconds) as ledger:
        requests, damaged_requests = records.load_all(ledger, Request)
        todos, damaged_todos = records.load_all(ledger, Todo) if with_todos else ([], [])
    return Contents(requests, todos, damaged_requests + damaged_todos, with_todos)


def build(contents: Contents, program: str, threads: list[str], *, with_tools: bool = False) -> str:
    """`threads` are the reader's id, and then those that it was forked from."""
    show = "list_requests, search {}" if with_tools else "inbox show {}"
    then = "then call consume_result, with through=N" if with_tools else "then run: inbox read ID --through N"
    listing = "list_requests" if with_tools else "inbox list"
    asked_here = [request for request in contents.requests if request.sender in threads]
    open_requests = [
        _request(request, show.format(request.id), is_asker=request.sender in threads)
        for request in contents.requests
        if request.status == "open"
    ]
    open_todos = [_todo(todo, threads) for todo in contents.todos if not todo.done]
    unavailable = [f"- {record.id} is damaged. Do not take it as done.\n" for record in contents.damaged]
    held = [f"- {request.id}: {why}\n" for request in asked_here if (why := returns.why_held(request))]
    ended = [_ended(request) for request in contents.requests if set(threads[:1]) & set(request.owners_to_tell)]
    acknowledge = "consume_result" if with_tools else "inbox read ID"
    results = _unread_results(asked_here, threads)
    parts = [
        _OPENING,
        (_TOOL_HELP if with_tools else _INBOX_HELP).format(program=program),
        _TODO_HELP if contents.with_todos else "",
        _section("Open requests", open_requests, OPEN_BUDGET, listing),
        _section("Open Todos", open_todos, OPEN_BUDGET, "todo list"),
        _section("Unavailable", unavailable, OPEN_BUDGET, "inbox list, todo list"),
        _section("Your requests whose results are held back", held, OPEN_BUDGET, listing),
        _section(f"Remaining work that is no longer yours (dismiss with: {acknowledge})", ended, OPEN_BUDGET, listing),
        _section(f"Results for you ({then})", results, RESULTS_BUDGET, listing if with_tools else "inbox list --all"),
    ]
    return "".join(parts)


def results_in(agenda: str, key: str) -> set[int]:
    """The numbers of the results of request `key` that this agenda has."""
    return {int(number) for number in re.findall(rf"(?m)^- {re.escape(key)} result (\d+)\b", agenda)}


def _section(title: str, entries: list[str], budget: int, list_command: str) -> str:
    if not entries:
        return ""
    shown = first_that_fit(entries, budget)
    if left_out := len(entries) - len(shown):
        shown.append(f"({left_out} more left out, over the budget of {budget:,} bytes. Run: {list_command})\n")
    return f"\n## {title}\n{''.join(shown)}"


def _inset(text: str) -> str:
    """Later lines are marked, so that an agent's text cannot pass for an entry or a heading."""
    return "\n  | ".join(text.splitlines())


def _excerpt(text: str, command: str) -> str:
    return _inset(text if len(text) <= _EXCERPT else f"{text[:_EXCERPT]}… (the rest: {command})")


def _request(request: Request, show_command: str, *, is_asker: bool) -> str:
    todo = f", Todo {_inset(request.todo)}" if request.todo else ""
    owner = f", owed by {_inset(request.owner)}" if request.owner else ""
    entry = f"- {request.id} (revision {request.revision}{todo}{owner}): {_excerpt(request.text, show_command)}\n"
    latest = request.latest
    if latest and latest.remaining_work and not (is_asker and (latest.hold or returns.why_held(request))):
        entry += f"  remaining: {_inset(latest.remaining_work)}\n  resume when: {_inset(latest.resume_when or '')}\n"
    return entry


def _ended(request: Request) -> str:
    verb = {"open": "taken over or corrected", "done": "closed", "cancelled": "cancelled"}[request.status]
    return f"- {request.id} was {verb} by {_inset(request.closed_by or '')}.\n"


def _unread_results(requests: list[Request], threads: list[str]) -> list[str]:
    """In the order that they were reported, so that a new one goes at the end and makes a short delta."""
    unread = [
        (result.created, number, _result(request, number, result))
        for request in requests
        for number, result in returns.unread(request, threads)
    ]
    return [entry for _, _, entry in sorted(unread)]


def _result(request: Request, number: int, result: Result) -> str:
    outdated = f" (for revision {result.request_revision})" if result.request_revision != request.revision else ""
    return f"- {request.id} result {number}{outdated}: {_inset(result.render())}\n"


def _todo(todo: Todo, threads: list[str]) -> str:
    command = f"todo show {todo.id}"
    entry = f"- {todo.id}: {_excerpt(todo.text, command)}\n"
    if todo.note:
        entry += f"  note: {_excerpt(todo.note, command)}\n"
    if claim := todo.claim:
        # The token is repeated to the claiming thread alone, which would otherwise lose it at a compaction.
        token = f" (this thread: --claim {claim.token})" if claim.thread in threads[:1] else ""
        entry += f"  claimed by {_inset(claim.agent)} until {timestamp(claim.expires)}{token}\n"
    return entry

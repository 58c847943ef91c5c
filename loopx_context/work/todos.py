"""Todos, their expiring claims, and edits that are checked and can be repeated."""

from __future__ import annotations

import os
import time
from typing import Any

import msgspec

from loopx_context.codec.frame import witness
from loopx_context.errors import ContextError
from loopx_context.work import records
from loopx_context.work.records import MAX_SUMMARY, Claim, Operation, Todo, Unavailable, checked, timestamp
from loopx_context.work.store import Store

DEFAULT_TTL = 45 * 60
MAX_TTL = 366 * 24 * 3600
_PROGRAM = ["loopx-context", "todo"]


class Write(msgspec.Struct, frozen=True):
    """A change under a claim. `verb` is update, release or complete."""

    verb: str
    todo: str
    claim: str | None
    operation_id: str | None = None
    expect_revision: int | None = None
    text: str | None = None
    note: str | None = None
    flags: tuple[str, ...] = ()  # Added to each recovery command.


def add(store: Store, text: str) -> Todo:
    todo = Todo(id=records.new_id(store, Todo), created=time.time(), revision=1, text=checked("the Todo", text))
    records.save(store, todo)
    return todo


def _holder(todo: Todo) -> Claim | None:
    return todo.claim if todo.claim and todo.claim.expires > time.time() else None


def _refuse_if_done(todo: Todo) -> None:
    if todo.done:
        raise ContextError("todo_done", f"the Todo {todo.id} is already done: add a new one for further work")


def _held(todo: Todo, holder: Claim) -> ContextError:
    until = timestamp(holder.expires)
    problem = (
        f"{holder.agent} holds the Todo {todo.id} until {until}, under a claim that you did not give: leave it to them"
    )
    return ContextError("claim_held", problem, holder=holder.agent, expires=until, recovery=[])


def claim(
    store: Store, key: str, agent: str, ttl: float = DEFAULT_TTL, thread: str | None = None, renew: str | None = None
) -> dict[str, Any]:
    """A live claim is refused to everyone, also under the holder's name, unless `renew` is its token."""
    if not 0 < ttl <= MAX_TTL:
        raise ContextError("usage", f"--ttl must be above 0 and at most {MAX_TTL} seconds")
    todo = records.load(store, Todo, key)
    _refuse_if_done(todo)
    holder = _holder(todo)
    if holder and (holder.token, holder.agent) != (renew, agent):
        raise _held(todo, holder)
    if not holder:
        holder = Claim(token=f"c-{os.urandom(8).hex()}", agent=checked("--agent", agent, MAX_SUMMARY), expires=0)
        todo.claims.append(holder)
    holder.expires, holder.thread = time.time() + ttl, thread
    todo.revision += 1
    records.save(store, todo)
    return describe(todo) | {"claim": holder.token}


def write(store: Store, change: Write) -> dict[str, Any]:
    """Apply `change` and return its receipt, or return the receipt that it got before."""
    for label, value in (("--text", change.text), ("--note", change.note or None), ("--claim", change.claim)):
        if value is not None:
            checked(label, value)
    if change.verb == "update" and change.text is None and change.note is None:
        raise ContextError("usage", "there is nothing to update: give --text or --note")
    todo = records.load(store, Todo, change.todo)
    operation = f"{change.verb} {change.claim}" if change.operation_id is None else change.operation_id
    content = witness(msgspec.json.encode((change.verb, change.text, change.note)))
    if earlier := todo.operations.get(checked("--operation-id", operation, MAX_SUMMARY)):
        if earlier.content != content or not _same_writer(todo, earlier, change):
            raise ContextError("operation_conflict", f"the operation id {operation} was another edit's: use a new id")
        return earlier.receipt
    _authorize(todo, change)
    if change.expect_revision not in (None, todo.revision):
        problem = f"the Todo {todo.id} is at revision {todo.revision}, not {change.expect_revision}"
        way_out = f"read it with `loopx-context todo show {todo.id}`, reconcile your edit, and try again"
        raise ContextError("revision_mismatch", f"{problem}: {way_out}", revision=todo.revision)
    todo.text = todo.text if change.text is None else change.text
    todo.note = todo.note if change.note is None else change.note or None
    todo.done = change.verb == "complete"
    if change.verb != "update" and todo.claim:
        todo.claim.released = True
    todo.revision += 1
    todo.operations[operation] = Operation(content=content, claim=change.claim, receipt=describe(todo))
    records.save(store, todo)
    return todo.operations[operation].receipt


def _same_writer(todo: Todo, earlier: Operation, change: Write) -> bool:
    """An agent that lost a receipt may repeat its edit under a new claim. A release belongs to one claim."""
    agents = {claim.token: claim.agent for claim in todo.claims}
    same_agent = change.claim in agents and agents[change.claim] == agents.get(earlier.claim or "")
    return change.claim == earlier.claim or (same_agent and change.verb != "release")


def _authorize(todo: Todo, change: Write) -> None:
    _refuse_if_done(todo)
    holder = _holder(todo)
    if holder and holder.token != change.claim:
        raise _held(todo, holder)
    if holder or (change.claim is None and change.verb == "complete"):
        return
    presented = next((claim for claim in todo.claims if claim.token == change.claim), None)
    if presented is None or presented.released:
        problem = f"that is not a current claim on the Todo {todo.id}"
        raise ContextError("not_claimed", f"{problem}: run `loopx-context todo claim {todo.id} --agent NAME`")
    problem = f"the claim on the Todo {todo.id} expired at {timestamp(presented.expires)}, so nothing was changed"
    raise ContextError("claim_expired", f"{problem}: follow the recovery steps", recovery=_recovery(change, presented))


def _recovery(change: Write, expired: Claim) -> list[dict[str, Any]]:
    checks = change.expect_revision is not None
    retry = [*_PROGRAM, change.verb, change.todo, "--claim", "<claim>", *["--expect-revision", "<revision>"] * checks]
    for flag, value in (("--operation-id", change.operation_id), ("--text", change.text), ("--note", change.note)):
        if value is not None:
            # A value that looks like a placeholder must not be filled in as one.
            retry += [f"{flag}={value}"] if value in ("<claim>", "<revision>") else [flag, value]
    steps = [
        ("claim", [*_PROGRAM, "claim", change.todo, "--agent", expired.agent], "gives <claim>"),
        ("read", [*_PROGRAM, "show", change.todo], "gives <revision>"),
        ("reconcile", [], "compare your edit with what you read, and adjust the retry to keep other writers' work"),
        ("retry", retry, "fill in the placeholders"),
    ]
    return [
        {"step": step, "argv": argv and [*argv, *change.flags], "hint": hint}
        for step, argv, hint in steps
        if checks or step in ("claim", "retry")
    ]


def describe(todo: Todo | Unavailable, thread: str | None = None) -> dict[str, Any]:
    """The claim's token is shown only to the thread that made the claim."""
    if isinstance(todo, Unavailable):
        return {"id": todo.id, "status": "unavailable", "problem": todo.problem}
    holder = _holder(todo)
    status = "done" if todo.done else "claimed" if holder else "open"
    fields = {"id": todo.id, "revision": todo.revision, "status": status, "text": todo.text, "note": todo.note}
    if holder:
        fields |= {"holder": holder.agent, "expires": timestamp(holder.expires)}
    return fields | ({"claim": holder.token} if holder and thread and holder.thread == thread else {})

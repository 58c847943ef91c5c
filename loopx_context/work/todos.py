"""Todos, their expiring claims, and edits that are checked and can be repeated."""

from __future__ import annotations

import os
import time
from typing import Literal

import msgspec

from loopx_context.codec.frame import digest
from loopx_context.errors import ContextError
from loopx_context.work import records
from loopx_context.work.records import MAX_SUMMARY, Claim, Operation, Store, Todo, TodoReport, checked, timestamp

DEFAULT_TTL = 45 * 60
MAX_TTL = 366 * 24 * 3600


class Write(msgspec.Struct, frozen=True):
    """A change under a claim."""

    verb: Literal["update", "release", "complete", "transfer"]
    todo: str
    claim: str | None
    operation_id: str | None = None
    expect_revision: int | None = None
    text: str | None = None
    note: str | None = None
    program: tuple[str, ...] = ("loopx-context",)  # Each recovery command starts with this, and ends with `flags`.
    flags: tuple[str, ...] = ()
    to: str | None = None  # The agent that a transfer hands the claim to.


class RecoveryStep(msgspec.Struct, frozen=True):
    """One step towards making a write that was refused because its claim had expired."""

    step: Literal["claim", "read", "reconcile", "retry"]
    argv: list[str]  # Empty for a step that is not a command.
    hint: str


def add(store: Store, text: str) -> Todo:
    todo = Todo(id=records.new_id(store, Todo), created=time.time(), revision=1, text=checked("the Todo", text))
    records.save(store, todo)
    return todo


def _holder(todo: Todo) -> Claim | None:
    """The claim that is in force now."""
    return todo.claim if todo.claim and todo.claim.expires > time.time() else None


def _refuse_if_done(todo: Todo) -> None:
    if todo.done:
        raise ContextError("todo_done", f"the Todo {todo.id} is already done", "add a new one for further work")


def _held(todo: Todo, holder: Claim) -> ContextError:
    until = timestamp(holder.expires)
    problem = f"{holder.agent} has claimed the Todo {todo.id} until {until}, and you did not give that claim's token"
    return ContextError(
        "claim_held",
        problem,
        "leave it to them, or add --claim TOKEN if the claim is yours",
        holder=holder.agent,
        expires=until,
        recovery=[],
    )


def _new_claim(todo: Todo, agent: str) -> Claim:
    todo.claims.append(Claim(token=f"c-{os.urandom(8).hex()}", agent=agent, expires=time.time() + DEFAULT_TTL))
    return todo.claims[-1]


def claim(
    store: Store, key: str, agent: str, ttl: float = DEFAULT_TTL, thread: str | None = None, renew: str | None = None
) -> TodoReport:
    """A live claim is refused to everyone, also under the holder's name, unless `renew` is its token.

    One that was handed over is taken up by the first call under the new holder's name.
    """
    if not 0 < ttl <= MAX_TTL:
        raise ContextError("usage", f"--ttl must be above 0 and at most {MAX_TTL} seconds", "give a time in that range")
    todo = records.load(store, Todo, key)
    _refuse_if_done(todo)
    holder = _holder(todo)
    is_pickup = holder is not None and holder.awaits_pickup and (holder.agent, renew) == (agent, None)
    if holder and (holder.token, holder.agent) != (renew, agent) and not is_pickup:
        raise _held(todo, holder)
    if not holder:
        holder = _new_claim(todo, checked("--agent", agent, MAX_SUMMARY))
    holder.expires = time.time() + ttl
    holder.thread = thread
    holder.awaits_pickup = False
    todo.revision += 1
    records.save(store, todo)
    return msgspec.structs.replace(describe(todo), claim=holder.token)


def write(store: Store, change: Write) -> TodoReport:
    """Apply `change` and return its receipt, or return the receipt that it got before."""
    _check_texts(change)
    todo = records.load(store, Todo, change.todo)
    # A claim is released, completed or handed over only once, so it can name that operation.
    operation_id = f"{change.verb} {change.claim}" if change.operation_id is None else change.operation_id
    checked("--operation-id", operation_id, MAX_SUMMARY)
    # A transfer has no text, so its receiver takes that place, and stored digests keep their meaning.
    content = digest(msgspec.json.encode((change.verb, change.to or change.text, change.note)))
    if earlier := todo.operations.get(operation_id):
        if earlier.content != content or not _same_writer(todo, earlier, change):
            problem = f"the operation id {operation_id} was already used for a different edit"
            raise ContextError("operation_conflict", problem, "use a new id")
        return earlier.receipt
    _authorize(todo, change)
    if change.expect_revision not in (None, todo.revision):
        problem = f"the Todo {todo.id} is at revision {todo.revision}, not {change.expect_revision}"
        fix = f"read it with `loopx-context todo show {todo.id}`, reconcile your edit, and try again"
        raise ContextError("revision_mismatch", problem, fix, revision=todo.revision)
    _apply(todo, change)
    receipt = describe(todo)
    if change.verb == "transfer":
        receipt = msgspec.structs.replace(receipt, claim=todo.claims[-1].token)
    todo.operations[operation_id] = Operation(content=content, claim=change.claim, receipt=receipt)
    records.save(store, todo)
    return receipt


def _check_texts(change: Write) -> None:
    if change.text is not None:
        checked("--text", change.text)
    if change.note:  # An empty note is how a note is removed.
        checked("--note", change.note)
    if change.to is not None:
        checked("--to", change.to, MAX_SUMMARY)
    if change.claim is not None:
        checked("--claim", change.claim)
    if change.verb == "update" and change.text is None and change.note is None:
        raise ContextError("usage", "there is nothing to update", "give --text or --note")


def _apply(todo: Todo, change: Write) -> None:
    if change.text is not None:
        todo.text = change.text
    if change.note is not None:
        todo.note = change.note or None
    if change.verb == "complete":
        todo.done = True
    if change.verb != "update" and todo.claim:
        todo.claim.released = True
    if change.to is not None:
        _new_claim(todo, change.to).awaits_pickup = True
    todo.revision += 1


def _same_writer(todo: Todo, earlier: Operation, change: Write) -> bool:
    """An agent that lost a receipt may repeat its edit under a new claim. Giving a claim up is not such an edit."""
    if change.claim == earlier.claim:
        return True
    if change.verb in ("release", "transfer"):
        return False
    agent_of: dict[str | None, str] = {claim.token: claim.agent for claim in todo.claims}
    return change.claim in agent_of and agent_of[change.claim] == agent_of.get(earlier.claim)


def _authorize(todo: Todo, change: Write) -> None:
    _refuse_if_done(todo)
    if holder := _holder(todo):
        if holder.token != change.claim:
            raise _held(todo, holder)
        return
    if change.verb == "complete" and change.claim is None:
        return  # Anyone may complete a Todo that nobody holds.
    presented = next((claim for claim in todo.claims if claim.token == change.claim), None)
    if presented is None or presented.released:
        problem = f"that is not a current claim on the Todo {todo.id}"
        raise ContextError("not_claimed", problem, f"run `loopx-context todo claim {todo.id} --agent NAME`")
    problem = f"the claim on the Todo {todo.id} expired at {timestamp(presented.expires)}, so nothing was changed"
    recovery = msgspec.to_builtins(_recovery(change, presented))
    raise ContextError("claim_expired", problem, "follow the recovery steps", recovery=recovery)


def _recovery(change: Write, expired: Claim) -> list[RecoveryStep]:
    def command(*words: str) -> list[str]:
        return [*change.program, "todo", *words, *change.flags]

    take = RecoveryStep("claim", command("claim", change.todo, "--agent", expired.agent), "gives <claim>")
    retry = RecoveryStep("retry", command(*_retry_words(change)), "fill in the placeholders")
    if change.expect_revision is None:
        return [take, retry]
    read = RecoveryStep("read", command("show", change.todo), "gives <revision>")
    hint = "compare your edit with what you read, and adjust the retry to keep other writers' work"
    return [take, read, RecoveryStep("reconcile", [], hint), retry]


def _retry_words(change: Write) -> list[str]:
    words = [change.verb, change.todo, "--claim", "<claim>"]
    if change.expect_revision is not None:
        words += ["--expect-revision", "<revision>"]
    texts = {"--operation-id": change.operation_id, "--text": change.text, "--note": change.note, "--to": change.to}
    for flag, value in texts.items():
        if value in ("<claim>", "<revision>"):
            words.append(f"{flag}={value}")  # As one word, so that it is not filled in as a placeholder.
        elif value is not None:
            words += [flag, value]
    return words


def describe(todo: Todo, thread: str | None = None) -> TodoReport:
    """The claim's token is shown only to the thread that made the claim."""
    holder = _holder(todo)
    if holder is None:
        return TodoReport(todo.id, todo.revision, "done" if todo.done else "open", todo.text, todo.note)
    return TodoReport(
        id=todo.id,
        revision=todo.revision,
        status="done" if todo.done else "claimed",
        text=todo.text,
        note=todo.note,
        holder=holder.agent,
        expires=timestamp(holder.expires),
        claim=holder.token if thread and holder.thread == thread else msgspec.UNSET,
    )

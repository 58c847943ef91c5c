"""Bringing a thread up to date, returning from a review, and running a turn."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import msgspec

from loopx_context.codex.server import thread_api
from loopx_context.codex.server.rpc import Refused
from loopx_context.codex.server.settings import Settings
from loopx_context.codex.server.turns import Listener
from loopx_context.errors import ContextError
from loopx_context.state import State
from loopx_context.store.binding import Checkpoint
from loopx_context.store.registry import Project
from loopx_context.threads import answers, parking
from loopx_context.threads.session import Handle, Session
from loopx_context.threads.update import UnknownOutcome, Update

REFORK = "loopx-context deliver --refork"

Report = dict[str, Any]


class Order(msgspec.Struct, frozen=True):
    """What the user asked for. `flags` are the settings that they named."""

    thread: str | None = None
    prompt: str | None = None
    flags: Settings = Settings()
    new: bool = False
    accept_changes: bool = False
    refork: bool = False


def check(project: Project, order: Order) -> None:
    if order.new and order.thread:
        raise ContextError("usage", "--new and --thread name two different threads: give one of them")
    if order.prompt is not None and not order.prompt.strip():
        raise ContextError("usage", "the prompt is empty: give it some text")
    if order.prompt and order.prompt != order.prompt.encode(errors="replace").decode():
        raise ContextError(
            "bad_encoding", "the prompt is not valid UTF-8: convert it, or check your terminal's encoding"
        )
    if project.paused:
        raise ContextError("paused", "delivery is paused in this project: run `loopx-context goal resume`")


def deliver(
    state: State,
    project: Project,
    order: Order,
    listener: Listener,
    on_delivered: Callable[[Report], None] | None = None,
) -> Report:
    check(project, order)
    with Session(state, project, listener, runs_turn=order.prompt is not None) as session:
        answers.settle(session)
        handle, continuation, update = _bring_up_to_date(session, order)
        thread = handle.thread.id
        report = {"thread": thread, "continuation": continuation, **update.report()}
        report |= {"resume": f"codex resume {thread}", "warnings": session.warnings}
        if on_delivered:
            on_delivered(report)
        if order.prompt is not None:
            if continuation == "forked" and thread_api.native_goal_status(handle.client, thread) == "active":
                session.restart()  # Only a resume can keep the goal from running on after our turn.
                handle = session.open(session.look_up(thread), Settings())
            if handle.client.shared:
                handle.follow(order.flags)
            report["answer"] = session.run_turn(handle, order.prompt).answer
            answers.settle(session)
    return report


def _bring_up_to_date(session: Session, order: Order) -> tuple[Handle, str, Update]:
    binding, flags = session.binding, order.flags
    target = None if order.new else order.thread or binding.working
    if target is None:
        handle = session.start(flags)
        return handle, "started", _bind(session, handle, "started")
    if target in session.project.paused_threads:
        raise ContextError(
            "paused", f"delivery to this thread is paused: run `loopx-context goal resume --thread {target}`"
        )
    found = session.look_up(target)
    if target != binding.working:
        update = Update(session, handle := session.open(found, flags))
        update.send()
        return handle, "resumed", update
    if parked := binding.parked:
        if parked.unconfirmed_fork and not order.refork:
            raise UnknownOutcome(parked.unconfirmed_fork, "the last return was cut short", REFORK)
        if order.accept_changes:
            parking.require_idle(session, found)
            flags = parking.accepted(session, parked, found, flags)
        else:
            parking.verify(session, parked, found, flags, parking.ACCEPT + " --refork" * order.refork)
        if binding.new_answers:
            handle = session.fork(target, session.settings_of(found.thread, flags))
            return handle, "forked", _return_by_fork(session, handle, parked)
        binding.parked = None  # Before resuming, which may write to the transcript.
        session.save()
    handle = session.open(found, flags)
    return handle, "resumed", _bind(session, handle, "chosen")


def _bind(session: Session, handle: Handle, origin: str, update: Update | None = None) -> Update:
    """Deliver, and only then make this the working thread."""
    binding = session.binding
    update = update or Update(session, handle, binding.answers)
    update.send()
    binding.move_to(handle.thread.id, origin, handle.thread.forked_from_id)
    for answer in binding.answers:
        answer.injected_into = handle.thread.id
    session.save()
    return update


def _return_by_fork(session: Session, fork: Handle, parked: Checkpoint) -> Update:
    update = Update(session, fork, session.binding.answers)
    parked.unconfirmed_fork = fork.thread.id
    session.save()
    try:
        return _bind(session, fork, "forked", update)
    except UnknownOutcome as unknown:
        raise UnknownOutcome(fork.thread.id, unknown.reason, REFORK) from None
    except Refused:
        parked.unconfirmed_fork = None
        session.save()
        raise

"""Bringing a thread up to date, returning from a review, and running a turn.

A message from `codex queue` would be lost if its thread were opened by a server that then ends. So `deliver` refuses
such a thread, a run lets the message go first, and a fork leaves it with the parent.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import msgspec
from msgspec.structs import replace

from loopx_context.codex.server import config, recorded, thread_api
from loopx_context.codex.server.rpc import Refused
from loopx_context.codex.server.settings import Settings
from loopx_context.codex.server.turns import Listener
from loopx_context.codex.utf8 import is_utf8
from loopx_context.errors import ContextError
from loopx_context.plans import follow
from loopx_context.plans.binding import Checkpoint
from loopx_context.plans.registry import Project
from loopx_context.store.state import State
from loopx_context.threads import answers, parking
from loopx_context.threads.reports import Continuation, Delivery
from loopx_context.threads.session import Handle, Session, Terms
from loopx_context.threads.update import UnknownOutcome, Update, run_turn

_Origin = Literal["started", "forked", "chosen"]  # How a thread became the working thread.


class Order(msgspec.Struct, frozen=True):
    """What the user asked for. `flags` are the settings that they named."""

    thread: str | None = None
    prompt: str | None = None
    flags: Settings = Settings()
    new: bool = False
    accept_changes: bool = False
    refork: bool = False
    plan: str | None = None
    folder: str | None = None  # Where a new thread starts, if not in the project's root.
    terms: Terms = msgspec.field(default_factory=Terms)


class _Updated(msgspec.Struct, frozen=True):
    """A thread that is up to date, how we came to it, and what it was sent."""

    handle: Handle
    continuation: Continuation
    update: Update


def check(project: Project, order: Order) -> None:
    if order.new and order.thread:
        raise ContextError("usage", "--new and --thread name two different threads", "give one of them")
    if order.prompt is not None and not order.prompt.strip():
        raise ContextError("usage", "the prompt is empty", "give it some text")
    if order.prompt and not is_utf8(order.prompt):
        raise ContextError(
            "bad_encoding", "the prompt is not valid UTF-8", "convert it, or check your terminal's encoding"
        )
    if project.paused:
        raise ContextError("paused", "delivery is paused in this project", "run `loopx-context goal resume`")


def deliver(
    state: State,
    project: Project,
    order: Order,
    listener: Listener,
    before_turn: Callable[[Delivery, str], str | None] | None = None,
) -> Delivery:
    """`before_turn` gets the report and the transcript's path. A prompt that it returns replaces the order's."""
    check(project, order)
    with Session(state, project, listener, order.plan, order.terms, runs_turn=order.prompt is not None) as session:
        answers.settle(session)
        updated = _bring_up_to_date(session, order)
        _warn_about_the_sandbox(session, updated.handle, order)
        report = _report(updated, session.warnings)
        prompt = (before_turn and before_turn(report, updated.handle.thread.transcript)) or order.prompt
        if prompt is None:
            return report
        turn = run_turn(session, _ready_for_turn(session, updated, order.flags), prompt)
        answers.settle(session)
        return replace(report, answer=turn.answer, warnings=session.warnings)


def with_pointer_only(state: State, project: Project, order: Order, listener: Listener, pointer: str) -> Delivery:
    """For comparison: a turn that is told only where the Goal is. It runs in a new thread, which is not bound."""
    check(replace(project, paused=False), order)
    terms = replace(order.terms, without_delivery=True)
    with Session(state, project, listener, order.plan, terms, runs_turn=True) as session:
        handle = session.start(order.flags, order.folder)
        answer = session.run_turn(handle, f"{pointer}\n\n{order.prompt}").answer
    return Delivery(
        thread=handle.thread.id,
        continuation="started",
        captures=[],
        notices=[],
        review_answers=[],
        resume=f"codex resume {handle.thread.id}",
        warnings=session.warnings,
        plans=[],
        folder=handle.thread.cwd,
        answer=answer,
    )


def _warn_about_the_sandbox(session: Session, handle: Handle, order: Order) -> None:
    current = session.config_at(handle.thread.cwd)
    if order.flags.sandbox and config.deny_rules(current, None):
        session.warn(
            "--sandbox replaces your permission profile, so the profile's deny rules do not apply to this thread"
        )
    if order.prompt and current.approvals_reviewer not in (None, "user"):
        settings = recorded.settings(handle.thread.transcript)
        if not (settings and settings.approval_policy == "never"):
            session.warn(
                f"your config has approvals_reviewer = {current.approvals_reviewer}, so a model decides when the agent "
                "asks to leave the sandbox: add --approval-policy never to have that declined"
            )


def _report(updated: _Updated, warnings: list[str]) -> Delivery:
    thread = updated.handle.thread.id
    return Delivery(
        thread=thread,
        continuation=updated.continuation,
        captures=updated.update.sent_captures(),
        notices=updated.update.sent_notices(),
        review_answers=updated.update.sent_answers(),
        resume=f"codex resume {thread}",
        warnings=list(warnings),
        plans=updated.update.plans,
        folder=updated.handle.thread.cwd,
    )


def _ready_for_turn(session: Session, updated: _Updated, flags: Settings) -> Handle:
    handle = updated.handle
    thread = handle.thread.id
    if updated.continuation == "forked" and thread_api.native_goal_status(handle.client, thread) == "active":
        # A fork's native goal would start turns of its own after ours. Only a resume can switch goals off.
        session.restart()
        handle = session.open(session.look_up(thread), Settings())
    if handle.client.shared:
        handle.follow(flags)
    return handle


def _bring_up_to_date(session: Session, order: Order) -> _Updated:
    binding = session.binding
    target = None if order.new else order.thread or binding.working
    if target is None:
        for news in follow.take_up_awaited(session.state, session.project):
            session.warn(news)
        handle = session.start(order.flags, order.folder)
        return _Updated(
            handle,
            "started",
            _bind(session, handle, "started", Update(session, handle, binding.answers, prompt=order.prompt)),
        )
    if target in session.project.paused_threads:
        fix = f"run `loopx-context goal resume --thread {target}`"
        raise ContextError("paused", "delivery to this thread is paused", fix)
    found = session.look_up(target)
    if target != binding.working:
        handle = session.open(found, order.flags)
        update = Update(session, handle, prompt=order.prompt)
        update.send()
        return _Updated(handle, "resumed", update)
    if binding.parked:
        return _return_from_review(session, found, binding.parked, order)
    return _resume_working(session, found, order.flags, order.prompt)


def _resume_working(session: Session, found: Handle, flags: Settings, prompt: str | None) -> _Updated:
    handle = session.open(found, flags)
    update = Update(session, handle, session.binding.answers, prompt=prompt)
    return _Updated(handle, "resumed", _bind(session, handle, "chosen", update))


def _return_from_review(session: Session, found: Handle, parked: Checkpoint, order: Order) -> _Updated:
    """A review's answers go into a fork, so that the parked thread stays as it was. With none, it is resumed."""
    if parked.unconfirmed_fork and not order.refork:
        raise UnknownOutcome(
            parked.unconfirmed_fork,
            "the last `deliver` after the review was interrupted",
            session.deliver_command("--refork"),
        )
    flags = order.flags
    if order.accept_changes:
        parking.require_idle(session, found)
        flags = parking.accepted(session, parked, found, flags)
    else:
        command = session.deliver_command(parking.ACCEPT, *(["--refork"] if parked.unconfirmed_fork else []))
        parking.verify(session, parked, found, flags, command)
    if session.binding.new_answers:
        fork = session.fork(found.thread.id, session.settings_of(found.thread, flags))
        return _Updated(fork, "forked", _bind_fork(session, fork, parked, order.prompt))
    # Codex may write to the transcript when it resumes. If we died then, the thread would seem to have moved on.
    session.binding.parked = None
    session.save()
    return _resume_working(session, found, flags, order.prompt)


def _bind(session: Session, handle: Handle, origin: _Origin, update: Update) -> Update:
    """Deliver, and only then make this the working thread."""
    binding = session.binding
    update.send()
    binding.move_to(handle.thread.id, origin, handle.thread.forked_from_id)
    for answer in binding.answers:
        answer.injected_into = handle.thread.id
    session.save()
    return update


def _bind_fork(session: Session, fork: Handle, parked: Checkpoint, prompt: str | None) -> Update:
    """The fork is recorded first: if we die during the injection, the next run must know that it may have arrived."""
    update = Update(session, fork, session.binding.answers, prompt=prompt)
    parked.unconfirmed_fork = fork.thread.id
    session.save()
    try:
        return _bind(session, fork, "forked", update)
    except UnknownOutcome as unknown:
        raise UnknownOutcome(fork.thread.id, unknown.reason, session.deliver_command("--refork")) from None
    except Refused:
        parked.unconfirmed_fork = None
        session.save()
        raise

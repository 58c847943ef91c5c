"""Showing and moving a project's working thread."""

from __future__ import annotations

from loopx_context.codex.server.settings import Settings
from loopx_context.codex.server.turns import Listener
from loopx_context.errors import ContextError
from loopx_context.plans.binding import Binding
from loopx_context.plans.registry import Project
from loopx_context.store.state import State
from loopx_context.threads import answers, parking
from loopx_context.threads.reports import WorkingThread
from loopx_context.threads.session import Session


def describe(binding: Binding) -> WorkingThread:
    return WorkingThread(
        thread=binding.working,
        parked=binding.parked is not None,
        pending_answers=len(binding.answers),
        lineage=binding.lineage,
    )


def use(state: State, project: Project, thread: str, listener: Listener, plan: str | None = None) -> Binding:
    """Review answers that are still pending go to the new working thread at the next `deliver`."""
    with Session(state, project, listener, plan) as session:
        answers.settle(session)
        if thread != session.binding.working:
            found = session.look_up(thread).thread
            session.binding.move_to(found.id, "chosen", found.forked_from_id)
            session.save()
    return session.binding


def fork(state: State, project: Project, listener: Listener, plan: str | None = None) -> Binding:
    with Session(state, project, listener, plan) as session:
        binding = session.binding
        if binding.working is None:
            raise ContextError("no_thread", "there is no working thread to fork", f"run `{session.deliver_command()}`")
        if binding.parked:
            raise ContextError(
                "parked",
                "the working thread is parked (set aside for a review)",
                f"return to it first with `{session.deliver_command()}`",
            )
        answers.settle(session)
        parent = session.look_up(binding.working)
        parking.require_idle(session, parent)
        child = session.fork(parent.thread.id, session.settings_of(parent.thread, Settings())).thread
        for answer in binding.answers:
            if answer.injected_into == binding.working:
                answer.injected_into = child.id
        binding.move_to(child.id, "forked", parent.thread.id)
        session.save()
    return binding

"""Asking a fresh, read-only thread while the working one is parked."""

from __future__ import annotations

from loopx_context.codex.server.settings import Overrides, Settings
from loopx_context.codex.server.turns import Listener
from loopx_context.errors import ContextError
from loopx_context.state import State
from loopx_context.store.binding import Checkpoint
from loopx_context.store.registry import Project
from loopx_context.threads import answers, parking
from loopx_context.threads.deliver import Order, check
from loopx_context.threads.reports import Review
from loopx_context.threads.session import Session
from loopx_context.threads.update import Update

# Codex's goals start turns by themselves, and its memories could carry the working thread's content. Both are off.
_ISOLATION: Overrides = {"features.goals": False, "features.memories": False}


def review(state: State, project: Project, order: Order, listener: Listener) -> Review:
    check(project, order)
    with Session(state, project, listener, order.plan, runs_turn=True) as session:
        answers.settle(session)
        binding = session.binding
        parked = _park(session, order)
        folder = session.directory(parked.settings.cwd)  # It may be a worktree, or a package with Goals of its own.
        reviewer = Settings(model=order.flags.model, sandbox="read-only", approval_policy="never")
        handle = session.start(reviewer, folder, _ISOLATION)
        update = Update(session, handle, owners=parked.lineage)
        update.send()
        # Recorded first, so that the answer can still be collected if this process dies.
        binding.reviews.append(handle.thread.id)
        session.save()
        turn = session.run_turn(handle, order.prompt or "")
        answers.keep(binding, handle.thread.id, [turn])
        session.save()
    return Review(
        thread=handle.thread.id,
        parked=binding.working,
        captures=update.sent_captures(),
        notices=update.sent_notices(),
        review_answers=update.sent_answers(),
        answer=turn.answer,
        pending_answers=len(binding.new_answers),
        warnings=session.warnings,
        plans=update.plans,
    )


def _park(session: Session, order: Order) -> Checkpoint:
    """Changes the binding in memory only: it is saved together with the review thread's id."""
    binding = session.binding
    target = order.thread or binding.working
    if target is None:
        raise ContextError(
            "no_thread", "there is no working thread to park", f"run `{session.deliver_command()}`, or give --thread"
        )
    if target != binding.working and binding.parked and binding.new_answers:
        problem = f"thread {binding.working} is parked, with review answers waiting"
        raise ContextError("parked", problem, f"return to it first with `{session.deliver_command()}`")
    found = session.look_up(target)
    if binding.parked and target == binding.working:
        parking.verify(session, binding.parked, found, Settings(), session.deliver_command(parking.ACCEPT))
    else:
        parked = parking.checkpoint(session, found, Settings())
        binding.move_to(target, "chosen", found.thread.forked_from_id)
        binding.parked = parked
    return binding.parked

"""`deliver`, `review` and `thread`."""

from __future__ import annotations

import os
import shlex
import sys
from typing import Any

import click
from msgspec.structs import replace

from loopx_context.bench.costs import pointer
from loopx_context.cli import goals, output
from loopx_context.codex.server.settings import APPROVAL_POLICIES, SANDBOX_MODES, Settings
from loopx_context.codex.server.turns import Listener
from loopx_context.core import patterns
from loopx_context.delivery.survey import Surveyor
from loopx_context.errors import ContextError, printable
from loopx_context.goals import follow, register
from loopx_context.sources import projects
from loopx_context.store import binding
from loopx_context.store.registry import Goal, Project
from loopx_context.threads import deliver as delivering
from loopx_context.threads import lineage
from loopx_context.threads import review as reviewing
from loopx_context.threads.deliver import Order
from loopx_context.threads.reports import Delivery, NoDelivery, Pointer

_model = click.option("--model", "-m", help="The model, in place of the configured one.")

_plan = click.option("--plan", metavar="PLAN", help="Use this plan's own working thread, which holds just that plan.")


def _plan_named(typed: str | None) -> str | None:
    return None if typed is None else follow.plan_named(output.project(), typed)


def _scope_here(project: Project) -> str | None:
    """The innermost scope that this command runs in. A new thread has to start there to get that scope's Goals."""
    here = follow.folder_in(project, ".")
    scopes = [goal.scope for goal in project.goals] + [rule.scope for rule in project.rules]
    inside = [scope for scope in scopes if scope and patterns.is_within(here, scope)]
    return f"{project.root}/{max(inside, key=len)}" if inside else None


def _listener() -> Listener:
    def approve(request: str) -> bool:
        return click.confirm(printable(f"Codex asks to {request}. Allow it?"), default=False, err=True)

    def text(piece: str) -> None:
        if not output.wants_json():
            output.say_block(piece, end="")

    return Listener(text, output.warn, approve if output.is_interactive() else None)


def _prompt(value: str | None) -> str | None:
    return sys.stdin.buffer.read().decode("utf-8-sig", errors="surrogateescape") if value == "-" else value


def _show_delivery(report: Delivery, *, err: bool) -> None:
    output.say(f"Thread {report.thread} ({report.continuation})", err=err)
    if report.plans:
        output.say(f"  Its plan: {', '.join(report.plans)}", err=err)
    for capture in report.captures:
        sent = f"{capture.kind} ({capture.reason}), {capture.bytes:,} bytes"
        output.say(f"  {capture.goal}: {sent}, revision {capture.revision}", err=err)
    for notice in report.notices:
        output.say(f"  {notice.goal}: notice ({notice.reason}), {notice.bytes:,} bytes", err=err)
    for answer in report.review_answers:
        output.say(f"  a review's answer, {answer.bytes:,} bytes", err=err)
    output.say(f"Open it with: {report.resume}", err=err)


def _new_goal(project: Project, path: str) -> Goal | None:
    """The Goal that `path` would be registered as, or None if it is registered already."""
    goal = register.file_goal(project.root, path)
    is_registered = any(known.id == goal.id or known.path == goal.path for known in project.goals)
    return None if is_registered else goal


def _pointers(path: str | None, plan: str | None) -> list[Pointer]:
    state = output.state()
    project = projects.find(state, ".") if path else output.project()
    if path and (goal := _new_goal(project, path)):
        register.require_readable(project, goal)
        return [Pointer(goal.path, output.pasteable(["cat", os.path.abspath(path)]))]
    pointers = []
    survey = Surveyor(state).overview(replace(project, work=False), plan=plan, folder=os.getcwd())
    survey.require_goals()
    for source in survey.situation.sources:
        argv = shlex.split(state.command("read", f"--goal={source.name}"))
        pointers.append(Pointer(source.name, output.pasteable(argv)))
    return pointers


def _point(path: str | None, plan: str | None) -> None:
    report = NoDelivery(goals=_pointers(path, plan))
    if not output.reported(report):
        for place in report.goals:
            output.say(pointer(place.read, place.goal))


@click.command()
@click.argument("path", required=False, type=click.Path())
@click.option(
    "--context-delivery",
    type=click.Choice(["native", "off"]),
    default="native",
    show_default=True,
    help="off starts nothing, and only prints where to read the Goal.",
)
@click.option("--thread", metavar="ID", help="Deliver to this thread. The working thread stays what it is.")
@_plan
@click.option("--new", is_flag=True, help="Start a new working thread.")
@click.option("--prompt", metavar="TEXT", help="Then run a turn, and stream its answer. - reads stdin.")
@_model
@click.option("--sandbox", "-s", type=click.Choice(SANDBOX_MODES), help="The thread's sandbox.")
@click.option("--approval-policy", "-a", type=click.Choice(APPROVAL_POLICIES), help="When Codex asks for approval.")
@click.option("--accept-changes", is_flag=True, help="Return from a review although the thread or config changed.")
@click.option("--refork", is_flag=True, help="After an unknown injection, fork the parked thread again.")
@output.json_option
def deliver(
    path: str | None,
    context_delivery: str,
    plan: str | None,
    prompt: str | None,
    model: str | None,
    sandbox: str | None,
    approval_policy: str | None,
    **choices: Any,
) -> None:
    """Bring the project's working thread up to date.

    It starts the thread if need be, and returns to it after a review. PATH is registered first if it is new.
    No model turn runs without --prompt.
    """
    if context_delivery == "off":
        if prompt is not None:
            raise ContextError("usage", "--context-delivery off starts nothing, so it cannot run --prompt", "drop one")
        _point(path, _plan_named(plan))
        return
    if path and _new_goal(projects.find(output.state(), "."), path):
        [goal] = goals.register_goals([path], goals.Settings())
        output.warn(f"registered {goal.id} for {goal.project}")

    def delivered(report: Delivery) -> None:
        if not output.wants_json():
            _show_delivery(report, err=prompt is not None)  # With a prompt, stdout is the answer alone.

    project = output.project()
    flags = Settings(model=model, sandbox=sandbox, approval_policy=approval_policy)
    order = Order(prompt=_prompt(prompt), flags=flags, plan=_plan_named(plan), folder=_scope_here(project), **choices)
    output.reported(delivering.deliver(output.state(), project, order, _listener(), delivered))


@click.command()
@click.option("--prompt", metavar="TEXT", required=True, help="What to ask the reviewer. - reads stdin.")
@click.option("--thread", metavar="ID", help="Park this thread, which becomes the working thread.")
@_plan
@_model
@output.json_option
def review(prompt: str, thread: str | None, plan: str | None, model: str | None) -> None:
    """Park the working thread and ask an isolated one.

    The reviewer is read-only, and gets the Goal and the prompt but none of the transcript.
    The next `deliver` returns with its answer.
    """
    order = Order(thread=thread, prompt=_prompt(prompt), flags=Settings(model=model), plan=_plan_named(plan))
    report = reviewing.review(output.state(), output.project(), order, _listener())
    if not output.reported(report):
        waiting = "1 review answer" if report.pending_answers == 1 else f"{report.pending_answers} review answers"
        command = output.pasteable(["loopx-context", "deliver", *(["--plan", plan] if plan else [])])
        output.say(f"Thread {report.parked} is parked. `{command}` returns to it with {waiting}.", err=True)


@click.group()
def thread() -> None:
    """Show and move the project's working thread."""


def _show_binding(current: binding.Binding) -> None:
    if output.reported(lineage.describe(current)):
        return
    if not current.working:
        output.say("There is no working thread. `loopx-context deliver` starts one.")
        return
    rows = [
        [link.thread, f"forked from {link.parent}" if link.parent else link.origin, output.when(link.since), ""]
        for link in current.lineage
    ]
    rows[-1][-1] = "parked" if current.parked else "working"
    output.table(["Thread", "Origin", "Since", ""], rows)
    if current.answers:
        output.say(f"Review answers that no working request has held yet: {len(current.answers)}")


@thread.command("list")
@_plan
@output.json_option
def list_threads(plan: str | None) -> None:
    """Show the working thread and those before it."""
    _show_binding(binding.load(output.state(), output.project().root, _plan_named(plan)))


@thread.command()
@click.argument("id")
@_plan
@output.json_option
def use(id: str, plan: str | None) -> None:
    """Make a thread the working thread."""
    _show_binding(lineage.use(output.state(), output.project(), id, _listener(), _plan_named(plan)))


@thread.command()
@_plan
@output.json_option
def fork(plan: str | None) -> None:
    """Fork the working thread, and work in the fork."""
    _show_binding(lineage.fork(output.state(), output.project(), _listener(), _plan_named(plan)))

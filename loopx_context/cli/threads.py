"""`deliver`, `review` and `thread`."""

from __future__ import annotations

import math
import os
import shlex
import sys
import time
from collections.abc import Callable
from typing import Any

import click
from msgspec.structs import replace

from loopx_context.cli import goals, ids, output
from loopx_context.codex.server import overrides
from loopx_context.codex.server.settings import APPROVAL_POLICIES, SANDBOX_MODES, Settings
from loopx_context.codex.server.turns import Listener
from loopx_context.delivery.gather import overview
from loopx_context.demo.costs import pointer
from loopx_context.errors import ContextError, printable
from loopx_context.plans import binding, follow, patterns, projects, register
from loopx_context.plans.registry import Goal, Project
from loopx_context.system.deadline import Deadline
from loopx_context.threads import deliver as delivering
from loopx_context.threads import lineage
from loopx_context.threads import review as reviewing
from loopx_context.threads.deliver import Order
from loopx_context.threads.reports import Delivery, NoDelivery, Pointer
from loopx_context.threads.session import Terms
from loopx_context.threads.unattended import Limits, UnattendedRun

_MAX_TURNS = 100
_EXIT_STATUSES = {"done": 0, "stalled": 3, "limit": 4, "unapproved": 5}

_model = click.option("--model", "-m", help="The model, in place of the configured one.")

plan_option = click.option("--plan", metavar="PLAN", help="Use a separate working thread that gets only this plan.")


def plan_named(typed: str | None) -> str | None:
    return None if typed is None else follow.plan_named(output.state(), output.project(), typed)


def _scope_here(project: Project) -> str | None:
    """The innermost scope that this command runs in. A new thread has to start there to get that scope's Goals."""
    here = follow.folder_in(project, ".")
    scopes = [goal.scope for goal in project.goals] + [rule.scope for rule in project.rules]
    inside = [scope for scope in scopes if scope and patterns.is_within(here, scope)]
    return f"{project.root}/{max(inside, key=len)}" if inside else None


def listener() -> Listener:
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
        sent = f"{capture.kind} ({capture.reason}), {capture.bytes:,} bytes, revision {capture.revision}"
        output.say(f"  {capture.goal}: {sent}{output.reason_explained(capture.reason)}", err=err)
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
    situation = overview(state, replace(project, work=False), plan=plan, folder=os.getcwd())
    situation.require_goals()
    for entry in situation.offered:
        argv = shlex.split(state.command("read", f"--goal={entry.name}"))
        pointers.append(Pointer(entry.name, output.pasteable(argv)))
    return pointers


def _point(path: str | None, plan: str | None) -> None:
    report = NoDelivery(goals=_pointers(path, plan))
    if not output.reported(report):
        for place in report.goals:
            output.say(pointer(place.read, place.goal))


def _terms_options(command: Callable[..., None]) -> Callable[..., None]:
    seconds = click.FloatRange(min=0, min_open=True)
    options = [
        click.option(
            "--timeout", metavar="SECONDS", type=seconds, help="Interrupt the turn, and stop, after this long."
        ),
        click.option(
            "--profile",
            "-p",
            metavar="NAME",
            help="Apply NAME.config.toml on top of Codex's config, like Codex's own --profile.",
        ),
        click.option("--config", "-c", metavar="KEY=VALUE", multiple=True, help="Set a key of Codex's config."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _order(project: Project, flags: Settings, given: dict[str, Any]) -> Order:
    """From the options that `deliver` and `review` share."""
    if given["timeout"] and math.isnan(given["timeout"]):
        raise ContextError("usage", "--timeout is not a number", "give it in seconds")
    config = overrides.read(given["profile"], given["config"])
    return Order(
        thread=None if given["thread"] is None else ids.thread(project, given["thread"]),
        prompt=_prompt(given["prompt"]),
        flags=overrides.as_settings(config).overlaid(flags),
        plan=plan_named(given["plan"]),
        folder=_scope_here(project),
        terms=Terms(config, Deadline(given["timeout"] or float("inf"))),
    )


@click.command()
@click.argument("path", required=False, type=click.Path())
@click.option(
    "--context-delivery",
    type=click.Choice(["native", "on", "off"]),
    default="native",
    show_default=True,
    help="`native` (or `on`) sends the Goal's text. `off` only prints how to read it, "
    "or with --prompt tells that to a new thread.",
)
@click.option("--thread", metavar="ID", help="Deliver to this thread. It does not become the working thread.")
@plan_option
@click.option("--new", is_flag=True, help="Start a new working thread.")
@click.option("--prompt", metavar="TEXT", help="Then run a turn, and stream its answer. - reads stdin.")
@click.option("--until-done", is_flag=True, help="Run turns until the plan has no open task.")
@click.option(
    "--max-turns", metavar="N", type=click.IntRange(min=1), help=f"With --until-done. By default {_MAX_TURNS}."
)
@click.option(
    "--review-every", metavar="N", type=click.IntRange(min=1), help="With --until-done: review after N turns."
)
@_model
@click.option("--sandbox", "-s", type=click.Choice(SANDBOX_MODES), help="The thread's sandbox.")
@click.option("--approval-policy", "-a", type=click.Choice(APPROVAL_POLICIES), help="When Codex asks for approval.")
@_terms_options
@click.option(
    "--accept-changes",
    is_flag=True,
    help="Go on after a review, even if the thread or Codex's config changed during it.",
)
@click.option(
    "--refork",
    is_flag=True,
    help="If the return from a review was interrupted, try it again in a new fork of the thread.",
)
@output.json_option
def deliver(path: str | None, context_delivery: str, until_done: bool, **given: Any) -> None:
    """Send the current Goal to the project's working thread.

    It starts the thread if need be, and returns to it after a review. PATH is registered first if it is new.
    No model turn runs without --prompt or --until-done.

    --until-done exits with 0 when it is done, 3 when it has stalled, 4 at a limit, and 5 at an unapproved change.
    """
    state, is_off = output.state(), context_delivery == "off"
    if not until_done and (given["max_turns"] or given["review_every"]):
        raise ContextError("usage", "--max-turns and --review-every are for --until-done", "add that, or drop them")
    if until_done and is_off:
        raise ContextError("usage", "--until-done needs the Goal to be delivered", "drop --context-delivery off")
    if is_off and given["prompt"] is not None and given["thread"]:
        raise ContextError(
            "usage",
            "--context-delivery off needs a new thread, since an existing one may already have the Goal",
            "drop --thread",
        )
    if is_off and given["prompt"] is None:
        _point(path, plan_named(given["plan"]))
        return
    if path and not is_off and _new_goal(projects.find(state, "."), path):
        [goal] = goals.register_goals([path], goals.Settings())
        output.warn(f"registered {goal.id} for {goal.project}")

    project = projects.find(state, ".") if path else output.project()
    flags = Settings(model=given["model"], sandbox=given["sandbox"], approval_policy=given["approval_policy"])
    order = _order(project, flags, given)
    order = replace(order, new=given["new"], accept_changes=given["accept_changes"], refork=given["refork"])

    def delivered(report: Delivery) -> None:
        if not output.wants_json():
            _show_delivery(report, err=order.prompt is not None)  # With a prompt, stdout is the answer alone.

    if until_done:
        _run_until_done(project, order, Limits(given["max_turns"] or _MAX_TURNS, given["review_every"]))
    elif is_off:
        lines = "\n".join(pointer(place.read, place.goal) for place in _pointers(path, order.plan))
        delivered(report := delivering.with_pointer_only(state, project, order, listener(), lines))
        output.reported(report)
    else:
        output.reported(delivering.deliver(state, project, order, listener(), delivered))


def _run_until_done(project: Project, order: Order, limits: Limits) -> None:
    def progress(line: str) -> None:
        output.say(f"[{time.strftime('%H:%M:%S')}] {line}", err=True)

    result = UnattendedRun(output.state(), project, order, limits, listener(), progress).run()
    if not output.reported(result):
        turns = "1 turn" if result.turns == 1 else f"{result.turns} turns"
        tasks = f"{result.tasks_done} of {result.tasks_done + result.tasks_open} tasks done"
        verb = result.outcome.title() if result.outcome in ("done", "stalled") else "Stopped"
        output.say(f"{verb} after {turns}, with {tasks}. {result.reason}", err=True)
        if result.outcome == "stalled":
            output.say_block(f"The agent's last message: {result.answer.strip() or '(none)'}", err=True)
        if result.resume:
            output.say(f"Open it with: {result.resume}", err=True)
    click.get_current_context().exit(_EXIT_STATUSES[result.outcome])


@click.command()
@click.option(
    "--prompt",
    metavar="TEXT",
    help="What to ask the reviewer. - reads stdin. By default it is asked to check the work against the Goal.",
)
@click.option("--last-turn", is_flag=True, help="Also give it the thread's last question, and its answer or failure.")
@click.option("--thread", metavar="ID", help="Review this thread's work, and make it the working thread.")
@plan_option
@_model
@_terms_options
@output.json_option
def review(last_turn: bool, **given: Any) -> None:
    """Set the working thread aside, and ask a new thread to review the work.

    The reviewer is read-only, and gets the Goal and the prompt but none of the transcript.
    The next `deliver` passes its answer to the working thread.
    """
    project, plan = output.project(), given["plan"]
    order = _order(project, Settings(model=given["model"]), given)
    report = reviewing.review(output.state(), project, order, listener(), last_turn=last_turn)
    if not output.reported(report):
        waiting = "1 review answer" if report.pending_answers == 1 else f"{report.pending_answers} review answers"
        flags = [*(["--plan", plan] if plan else []), *(["--profile", given["profile"]] if given["profile"] else [])]
        command = output.pasteable(
            ["loopx-context", "deliver", *flags, *(f"--config={each}" for each in given["config"])]
        )
        output.say(
            f"Thread {report.parked} is parked (set aside for the review). `{command}` returns to it with {waiting}.",
            err=True,
        )


@click.group()
def thread() -> None:
    """Show or change the working thread, which is the one that `deliver` uses."""


def _show_binding(current: binding.Binding) -> None:
    if output.reported(lineage.describe(current)):
        return
    if not current.working:
        output.say("There is no working thread. `loopx-context deliver` starts one.")
        return
    rows = [
        [link.thread, "forked" if link.parent else link.origin, output.when(link.since), ""] for link in current.lineage
    ]
    rows[-1][-1] = "parked for a review" if current.parked else "working"
    output.table(["Thread", "Origin", "Since", ""], rows)
    if parent := current.lineage[-1].parent:
        output.say(f"Its parent is {parent}.")
    if current.answers:
        output.say(f"Review answers that the working thread's model has not seen yet: {len(current.answers)}")


@thread.command("list")
@plan_option
@output.json_option
def list_threads(plan: str | None) -> None:
    """Show the working thread and those before it."""
    _show_binding(binding.load(output.state(), output.project().root, plan_named(plan)))


@thread.command()
@click.argument("id")
@plan_option
@output.json_option
def use(id: str, plan: str | None) -> None:
    """Make a thread the working thread."""
    project = output.project()
    _show_binding(lineage.use(output.state(), project, ids.thread(project, id), listener(), plan_named(plan)))


@thread.command()
@plan_option
@output.json_option
def fork(plan: str | None) -> None:
    """Fork the working thread, and work in the fork."""
    _show_binding(lineage.fork(output.state(), output.project(), listener(), plan_named(plan)))

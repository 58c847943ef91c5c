"""`deliver`, `review` and `thread`."""

from __future__ import annotations

from typing import Any

import click
from msgspec.structs import replace

from loopx_context.cli import ids, orders, output, runs
from loopx_context.delivery.gather import overview
from loopx_context.demo.costs import pointer
from loopx_context.errors import ContextError
from loopx_context.plans import binding, projects, register
from loopx_context.system import ospath, quoting
from loopx_context.threads import deliver as delivering
from loopx_context.threads import lineage
from loopx_context.threads import review as reviewing
from loopx_context.threads.reports import Delivery, NoDelivery, Pointer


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


def _pointers(path: str | None, plan: str | None) -> list[Pointer]:
    state = output.state()
    project = projects.find(state, ".") if path else output.project()
    if path and (goal := orders.new_goal(project, path)):
        register.require_readable(project, goal)
        return [
            Pointer(
                goal.path,
                quoting.pasteable(
                    ["type" if quoting.users_shell() == "cmd" else "cat", ospath.native(ospath.abspath(path))]
                ),
            )
        ]
    pointers = []
    situation = overview(state, replace(project, work=False), plan=plan, folder=ospath.getcwd())
    situation.require_goals()
    for entry in situation.offered:
        argv = state.argv("read", f"--goal={entry.name}")
        pointers.append(Pointer(entry.name, quoting.pasteable(argv)))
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
    type=click.Choice(["native", "on", "off"]),
    default="native",
    show_default=True,
    help="`native` (or `on`) sends the plan's text. `off` only prints how to read it, "
    "or with --prompt tells that to a new thread.",
)
@click.option("--thread", metavar="ID", help="Deliver to this thread. It does not become the working thread.")
@orders.plan_option
@click.option("--new", is_flag=True, help="Start a new working thread.")
@click.option("--prompt", metavar="TEXT", help="Then run a turn, and stream its answer. - reads stdin.")
@click.option("--until-done", is_flag=True, help="As `run`, but with no check and no final review.")
@runs.limit_options
@orders.model_option
@orders.permission_options
@orders.terms_options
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
    """Send the current plan to the project's working thread.

    It starts the thread if need be, and returns to it after a review. PATH is registered first if it is new.
    No model turn runs without --prompt or --until-done.
    """
    state, is_off = output.state(), context_delivery == "off"
    if not until_done and (given["max_turns"] or given["review_every"]):
        raise ContextError("usage", "--max-turns and --review-every are for --until-done", "add that, or drop them")
    if until_done and is_off:
        raise ContextError("usage", "--until-done needs the plan to be delivered", "drop --context-delivery off")
    if is_off and given["prompt"] is not None and given["thread"]:
        raise ContextError(
            "usage",
            "--context-delivery off needs a new thread, since an existing one may already have the plan",
            "drop --thread",
        )
    if is_off and given["prompt"] is None:
        _point(path, orders.plan_named(given["plan"]))
        return
    if path and not is_off:
        orders.register_if_new(path)

    project = projects.find(state, ".") if path else output.project()
    order = orders.order(project, given, orders.plan_named(given["plan"]))
    order = replace(order, accept_changes=given["accept_changes"], refork=given["refork"])

    def delivered(report: Delivery, _transcript: str = "") -> None:
        if not output.wants_json():
            _show_delivery(report, err=order.prompt is not None)  # With a prompt, stdout is the answer alone.

    if until_done:
        runs.start(project, order, runs.options(given))
    elif is_off:
        lines = "\n".join(pointer(place.read, place.goal) for place in _pointers(path, order.plan))
        delivered(report := delivering.with_pointer_only(state, project, order, orders.listener(), lines))
        output.reported(report)
    else:
        output.reported(delivering.deliver(state, project, order, orders.listener(), delivered))


@click.command()
@click.option(
    "--prompt",
    metavar="TEXT",
    help="What to ask the reviewer. - reads stdin. By default it is asked to check the work against the plan.",
)
@click.option("--last-turn", is_flag=True, help="Also give it the thread's last question, and its answer or failure.")
@click.option("--thread", metavar="ID", help="Review this thread's work, and make it the working thread.")
@orders.plan_option
@orders.model_option
@orders.terms_options
@output.json_option
def review(last_turn: bool, **given: Any) -> None:
    """Set the working thread aside, and ask a new thread to review the work.

    The reviewer is read-only, and gets the plan and the prompt but none of the transcript.
    The next `deliver` passes its answer to the working thread.
    """
    project, plan = output.project(), given["plan"]
    order = orders.order(project, given, orders.plan_named(plan))
    report = reviewing.review(output.state(), project, order, orders.listener(), last_turn=last_turn)
    if not output.reported(report):
        waiting = "1 review answer" if report.pending_answers == 1 else f"{report.pending_answers} review answers"
        flags = [*(["--plan", plan] if plan else []), *(["--profile", given["profile"]] if given["profile"] else [])]
        command = quoting.pasteable(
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
@orders.plan_option
@output.json_option
def list_threads(plan: str | None) -> None:
    """Show the working thread and those before it."""
    _show_binding(binding.load(output.state(), output.project().root, orders.plan_named(plan)))


@thread.command()
@click.argument("id")
@orders.plan_option
@output.json_option
def use(id: str, plan: str | None) -> None:
    """Make a thread the working thread."""
    project = output.project()
    _show_binding(
        lineage.use(output.state(), project, ids.thread(project, id), orders.listener(), orders.plan_named(plan))
    )


@thread.command()
@orders.plan_option
@output.json_option
def fork(plan: str | None) -> None:
    """Fork the working thread, and work in the fork."""
    _show_binding(lineage.fork(output.state(), output.project(), orders.listener(), orders.plan_named(plan)))

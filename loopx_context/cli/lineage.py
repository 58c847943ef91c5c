"""`thread`."""

from __future__ import annotations

import click

from loopx_context.cli import ids, output
from loopx_context.cli.threads import listener, plan_named, plan_option
from loopx_context.store import binding
from loopx_context.threads import lineage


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

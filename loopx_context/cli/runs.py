"""`run` and `report`."""

from __future__ import annotations

import os
import time
from typing import Any

import click
from msgspec.structs import replace

from loopx_context.changes import change_wording
from loopx_context.cli import changes as change_commands
from loopx_context.cli import orders, output
from loopx_context.cli.times import Duration
from loopx_context.delivery import changes
from loopx_context.errors import ContextError
from loopx_context.plans import follow, projects
from loopx_context.plans.registry import Project
from loopx_context.threads.deliver import Order
from loopx_context.threads.runs import markdown, records
from loopx_context.threads.runs.engine import Engine, RunOptions

_MAX_TURNS = 100
_EXIT_STATUSES = {"done": 0, "blocked": 3, "stalled": 3, "limit": 4, "unapproved": 5, "failed": 6}
_COUNT = click.IntRange(min=1)

limit_options = orders.together(
    click.option("--max-turns", metavar="N", type=_COUNT, help=f"End a run after N turns. By default {_MAX_TURNS}."),
    click.option("--review-every", metavar="N", type=_COUNT, help="In a run, get a reviewer's advice every N turns."),
)


@click.command()
@click.argument("plan", required=False)
@click.option("--verify", metavar="CMD", help="A shell command that must pass, such as 'npm test'.")
@click.option("--verify-timeout", type=Duration(), default="30m", show_default=True, help="The time that CMD gets.")
@click.option("--no-review", is_flag=True, help="Leave out the final review.")
@click.option("--max-tokens", metavar="N", type=_COUNT, help="End the run once it has used N tokens.")
@click.option("--turn-timeout", type=Duration(), help="End a turn after this long, and go on with the next.")
@limit_options
@click.option("--prompt", metavar="TEXT", help="Say this before each turn's task. - reads stdin.")
@click.option("--thread", metavar="ID", help="Work in this thread.")
@click.option("--new", is_flag=True, help="Start a new working thread.")
@orders.model_option
@orders.permission_options
@orders.terms_options
@output.json_option
def run(plan: str | None, verify: str | None, verify_timeout: float, no_review: bool, **given: Any) -> None:
    """Work through a plan unattended, and check the result.

    Each turn takes the next open task. Then --verify and an independent reviewer must pass the work. A PLAN that is
    new is registered first.

    It exits with 0 when done, 3 when blocked or stalled, 4 at a limit, 5 while a change to the plan is unapproved, and
    6 when the check or the review still fails.
    """
    if verify is not None and not verify.strip():
        raise ContextError("usage", "the --verify command is empty", "give one, such as 'npm test'")
    own_thread = _plan_with_its_own_thread(plan) if plan else None
    project = output.project()
    order = orders.order(project, given, own_thread)
    if output.is_interactive() and not output.wants_json():
        _offer_to_settle(project, own_thread)
    checks = {"verify": verify, "verify_seconds": verify_timeout, "has_final_review": not no_review}
    start(project, order, replace(options(given), **checks))


def _plan_with_its_own_thread(typed: str) -> str | None:
    """The plan that the user means. None for a project's only plan, which the project's working thread has."""
    state = output.state()
    project = projects.find(state, ".")
    try:
        return follow.plan_named(state, project, typed)
    except ContextError:
        if not os.path.isfile(typed):
            for plan in (projects.path_in(project.root, typed), None):
                killed = state.load(records.RUNS.at(project.root, plan or "", ""))
                if killed and killed.moved:  # Its agent had put the plan away.
                    return plan
            raise
    orders.register_if_new(typed)
    project = output.project()
    return projects.path_in(project.root, typed) if project.rules or len(project.goals) > 1 else None


def _offer_to_settle(project: Project, plan: str | None) -> None:
    for entry in changes.find(output.state(), project, None):
        if entry.past.unapproved and entry.file and plan in (None, entry.file.plan, entry.file.path):
            label = changes.label(project, entry)
            output.say(f"{change_wording.summary(label, entry.past.unapproved)}.", err=True)
            commands = {"reject": change_commands.reject, "approve": change_commands.approve}
            question = "Put your wording back (reject), keep the new one (approve), or decide later?"
            answer = click.prompt(question, "later", type=click.Choice([*commands, "later"]), err=True)
            if answer in commands:
                click.get_current_context().invoke(commands[answer], goal=label, yes=len(entry.past.unapproved) == 1)


def options(given: dict[str, Any]) -> RunOptions:
    return RunOptions(given["max_turns"] or _MAX_TURNS, given.get("max_tokens"), given["review_every"])


def start(project: Project, order: Order, options: RunOptions) -> None:
    def say(line: str) -> None:
        output.say(f"[{time.strftime('%H:%M:%S')}] {line}", err=True)

    result = Engine(output.state(), project, order, options, orders.listener(), say).run()
    if not output.reported(result):
        output.say(f"{result.outcome.title()}: {markdown.totals(result)}. {result.reason}", err=True)
        for task in result.blocked:
            output.say(f"  {task.text}" + (f" -- {task.reason}" if task.reason else ""), err=True)
        if result.outcome in ("stalled", "failed"):
            output.say_block(f"The agent's last message: {result.answer.strip() or '(none)'}", err=True)
        output.say(f"See `loopx-context report`, or open the thread with: {result.resume}", err=True)
    click.get_current_context().exit(_EXIT_STATUSES[result.outcome])


@click.command()
@click.argument("plan", required=False)
@output.json_option
def report(plan: str | None) -> None:
    """Show how the latest run went, as Markdown.

    With PLAN, that plan's latest run.
    """
    state, project = output.state(), output.project()
    found = records.latest_report(state, project.root, plan and (projects.path_in(project.root, plan) or plan))
    if plan and not found:
        found = records.latest_report(state, project.root, follow.plan_named(state, project, plan))
    if found is None:
        raise ContextError("no_run", f"{plan or 'this project'} has had no run", "start one with `loopx-context run`")
    if not output.reported(found):
        output.say_block(markdown.of(found))

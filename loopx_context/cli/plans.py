"""`goal follow` and `goal use`: rules, and the plan of one thread."""

from __future__ import annotations

from typing import Any

import click
from msgspec import Struct
from msgspec.structs import replace

from loopx_context.cli import ids, output, protect
from loopx_context.delivery import commit
from loopx_context.delivery.gather import overview
from loopx_context.errors import ContextError
from loopx_context.health import reports
from loopx_context.health.reports import RuleReport
from loopx_context.plans import follow as following
from loopx_context.plans import own_plans, patterns, projects
from loopx_context.plans.layouts import LAYOUTS
from loopx_context.plans.registry import Rule
from loopx_context.plans.thread_plans import CHOICES, ThreadPlans

_PLANS_SHOWN = 10


class Use(Struct, frozen=True):
    thread: str
    plan: str | None  # After --undo: the first that it has again, if any.


def show_rules(reports: list[RuleReport], opening: str, *, err: bool = False) -> None:
    for report in reports:
        _show_rule(report, opening, err=err)
    if any(report.plans for report in reports) and not any(report.default for report in reports):
        output.say("A thread takes the plan that its prompt names, or that its agent opens or writes.", err=err)


def _show_rule(report: RuleReport, opening: str, *, err: bool = False) -> None:
    what = f"{LAYOUTS[report.layout].title} ({', '.join(report.patterns)})" if report.layout in LAYOUTS else report.id
    scope = f", for threads in {report.scope}" if report.scope else ""
    output.say(f"{opening} {what}{scope}.", err=err)
    unfinished = sorted((plan for plan in report.plans if not plan.finished), key=lambda plan: not plan.dormant)
    for each in unfinished[-_PLANS_SHOWN:]:
        default = " (a new thread starts with this)" if each.plan == report.default else ""
        output.say(f"  {each.plan}{' (dormant, so no thread starts with it)' if each.dormant else default}", err=err)
    if len(unfinished) > _PLANS_SHOWN:
        output.say(f"  and {len(unfinished) - _PLANS_SHOWN} more unfinished", err=err)
    if finished := [plan.plan for plan in report.plans if plan.finished]:
        earlier = f", and {len(finished) - 3} more" if len(finished) > 3 else ""
        output.say(f"  Finished: {', '.join(finished[-3:])}{earlier}", err=err)
    if not report.plans:
        output.say("  Plans that are written there later count too.", err=err)
    if report.standing:
        more = f", and {len(report.standing) - 3} more" if len(report.standing) > 3 else ""
        output.say(f"  Its standing documents are {', '.join(report.standing[:3])}{more}.", err=err)
    for problem in report.problems:
        output.warn(problem)


@click.command()
@click.argument("pattern", nargs=-1)
@click.option("--layout", type=click.Choice(list(LAYOUTS)), help="A planning tool's layout, in place of a PATTERN.")
@click.option("--scope", metavar="DIR", help="Only for threads in this folder, such as a monorepo's package.")
@click.option("--logs/--no-logs", default=None, help="Whether a plan's running logs are sent. By default they are not.")
@click.option("--encoding", help="The files' encoding, such as cp1252 or gbk. Not needed for UTF-8, or with a BOM.")
@click.option("--max-bytes", type=click.IntRange(min=1), help="Each file's size limit, in bytes. By default 262144.")
@click.option("--subagents/--no-subagents", default=None, help="Whether subagents get the plan. By default they do.")
@protect.options
@output.json_option
def follow(pattern: tuple[str, ...], layout: str | None, scope: str | None, **settings: Any) -> None:
    """Let each thread take its own plan from those that match.

    Every file or folder that matches PATTERN is a plan, including those created later. Put PATTERN in
    quotes, as in 'docs/plans/*.md'.
    """
    if len(pattern) + bool(layout) != 1:
        fix = "put the pattern in quotes, as in 'docs/plans/*.md'" if len(pattern) > 1 else "give one of them"
        raise ContextError("usage", "this command needs either one PATTERN or --layout", fix)
    state = output.state()
    project = projects.find(state, ".")
    folder = following.scope_in(project, scope)
    if layout:
        rule = following.layout_rule(project, layout, following.folder_in(project, ".") if folder is None else folder)
    else:
        rule = following.pattern_rule(project, pattern[0])
    registered: Rule = next((each for each in project.rules if each.id == rule.id), rule)
    registered = protect.applied_to(registered, settings.pop("protect"), off=settings.pop("no_protect"))
    rule = replace(registered, **{name: value for name, value in settings.items() if value is not None})
    if folder is not None:
        rule = replace(rule, scope=folder or None)
    report = reports.of_rule(output.state(), following.add(state, project, rule), rule)
    if not output.reported(report):
        show_rules([report], "Following")
    if pattern and not patterns.has_wildcard(pattern[0]):
        output.warn(f"{pattern[0]} has no wildcard, so it is one plan. For several, quote a pattern: 'docs/plans/*.md'")


@click.command()
@click.argument("plan", required=False)
@click.option("--undo", is_flag=True, help="Give the thread back the plans that it had, and let it choose again.")
@click.option(
    "--thread", metavar="ID", envvar="CODEX_THREAD_ID", required=True, help="The thread. The start of its id is enough."
)
@output.json_option
def use(plan: str | None, undo: bool, thread: str) -> None:
    """Give a thread exactly this plan.

    That holds until you choose again, or undo it. In Codex, `!loopx-context goal use PLAN` needs no --thread.
    """
    if undo == bool(plan):
        raise click.UsageError("Give either a plan or --undo.")
    state, project = output.state(), output.project()
    thread = ids.thread_or_warning(project, thread)
    if plan:
        plan = following.plan_named(state, project, plan)
        writes = overview(state, project, thread, plan=plan).plans.writes(thread)
    else:
        stored = state.load(CHOICES.at(thread))
        if stored is None or not stored.choice.pinned:
            raise ContextError("usage", f"no plan was chosen by hand for thread {thread}, so there is nothing to undo")
        plans = ThreadPlans(own_plans.unpinned(stored), stored)
        plan, writes = next(iter(plans.choice.plans), None), plans.writes(thread)
    if not commit.apply(state, writes).is_complete:
        fix = "run this outside Codex's sandbox, or name the plan in a prompt"
        raise ContextError("system", f"the choice cannot be stored in {state.home}", fix)
    if not output.reported(Use(thread, plan)):
        output.say(f"The plan of thread {thread} is now {plan or 'decided by its next prompt'}.")

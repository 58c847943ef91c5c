"""`goal`: the registry."""

from __future__ import annotations

import os
from collections.abc import Callable

import click
from msgspec import Struct
from msgspec.structs import replace

from loopx_context.cli import output
from loopx_context.core.documents import goal_name
from loopx_context.errors import ContextError
from loopx_context.goals import register, reports
from loopx_context.goals.reports import GoalReport
from loopx_context.sources import projects
from loopx_context.store import registry
from loopx_context.store.registry import Goal


class GoalList(Struct, frozen=True):
    project: str
    goals: list[GoalReport]
    paused_threads: tuple[str, ...]


class Removal(Struct, frozen=True):
    removed: str


class Switch(Struct, frozen=True):
    project: str
    thread: str | None
    paused: bool


@click.group()
def goal() -> None:
    """Register Goals, and switch their delivery off and on."""


def goal_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.argument("path", required=False, type=click.Path()),
        click.option("--loopx-goal", metavar="ID", help="Which LoopX Goal, where the project has several."),
        click.option("--encoding", help="The file's encoding, such as cp1252 or gbk. UTF-8 and a BOM need none."),
        click.option("--max-bytes", type=click.IntRange(min=1), help="Raise the limit on its size from 262144."),
        click.option("--subagents/--no-subagents", default=None, help="Whether subagents get it. By default they do."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def register_goal(
    path: str | None,
    loopx_goal: str | None = None,
    encoding: str | None = None,
    max_bytes: int | None = None,
    subagents: bool | None = None,
) -> GoalReport:
    state = output.state()
    project = projects.find(state, ".")
    if path and loopx_goal:
        raise ContextError("usage", "PATH and --loopx-goal name two different Goals", "give one of them")
    wanted = register.file_goal(project.root, path) if path else _discover(project.root, loopx_goal)
    wanted = register.with_settings(project, wanted, encoding, max_bytes, subagents)
    accepted = register.add(state, project, wanted)
    report = reports.of_goal(state, project, wanted)
    shown = {document.goal for document in report.documents}
    return replace(report, also_accepted=[path for path in accepted if goal_name(path) not in shown])


def _discover(root: str, named: str | None) -> Goal:
    listed = {goal.id: goal for goal in register.loopx_goals(root)}
    ids = list(listed)
    if named and named not in listed:
        raise ContextError("unknown_goal", f"LoopX has no Goal {named} here", f"it lists {', '.join(ids) or 'none'}")
    if len(ids) > 1 and not named:
        problem = f"LoopX has several Goals here ({', '.join(ids)})"
        unasked = ContextError("choose_goal", problem, "choose one with --loopx-goal ID", candidates=ids)
        named = output.choose("Which Goal should threads get when LoopX has not bound them to one?", ids, unasked)
    if ids:
        return register.loopx_goal(root, listed[named or ids[0]], pinned=bool(named))
    plans = [os.path.relpath(os.path.join(root, plan)) for plan in register.likely_plans(root)]
    if not plans:
        raise ContextError("no_goal", f"{root} has no LoopX Goal and no likely plan file", "give your plan's path")
    problem = f"no plan was named; likely ones are {', '.join(plans)}"
    fix = f"run `loopx-context init {output.pasteable(plans[:1])}`"
    unasked = ContextError("choose_goal", problem, fix, candidates=plans)
    return register.file_goal(root, output.choose("Which file is the Goal?", plans, unasked))


def show_registered(report: GoalReport) -> None:
    for document in report.documents:
        size = "" if document.bytes is None else f" ({document.bytes:,} bytes)"
        output.say(f"Registered {document.goal}{size} for {report.project}.")
        for problem in document.problems:
            output.warn(problem)
    if report.also_accepted:
        output.say(f"Through links or LoopX's other Goals, threads may also get: {', '.join(report.also_accepted)}.")


@goal.command()
@goal_options
@output.json_option
def add(
    path: str | None, loopx_goal: str | None, encoding: str | None, max_bytes: int | None, subagents: bool | None
) -> None:
    """Register PATH, or else the project's LoopX Goal. Run it again to change a Goal's settings."""
    report = register_goal(path, loopx_goal, encoding, max_bytes, subagents)
    if not output.reported(report):
        show_registered(report)


@goal.command("list")
@click.option("--all", "everywhere", is_flag=True, help="List every project's Goals.")
@output.json_option
def list_goals(everywhere: bool) -> None:
    """List this project's Goals."""
    state = output.state()
    here = projects.find(state, ".")
    listed = registry.projects(state) if everywhere else [here]
    goals = [reports.of_goal(state, project, entry) for project in listed for entry in project.goals]
    if output.reported(GoalList(here.root, goals, here.paused_threads)):
        return
    if not goals:
        output.say("No Goal is registered. Run `loopx-context init PLAN.md`.")
        return
    headings = ["Project", "ID", "Bytes", "Revision", "State"]
    rows: list[list[output.Cell]] = [
        [
            entry.project,
            entry.id if entry.id == document.goal else f"{entry.id} ({document.goal})",
            document.bytes or 0,
            document.revision or "",
            " ".join(document.problems) or ("paused" if entry.paused else "active"),
        ]
        for entry in goals
        for document in entry.documents
    ]
    first_column = 0 if everywhere else 1
    output.table(headings[first_column:], [row[first_column:] for row in rows])


@goal.command()
@click.argument("id")
@output.json_option
def remove(id: str) -> None:
    """Stop delivering a Goal. Its file is not touched."""
    removed = register.remove(output.state(), output.project(), id)
    if not output.reported(Removal(removed.id)):
        output.say(f"Removed {removed.id}.")


def _full_id(start: str) -> str:
    from loopx_context.health.status import threads_starting

    found = threads_starting(output.state(), output.project(), start)
    if len(found) > 1 or not start:
        raise ContextError("usage", f"--thread {start!r} does not name one thread", "give more of its id")
    if not found:
        output.warn(f"no thread {start} has been served here, so this holds only if that is a whole id")
    return found[0] if found else start


def _switch(thread: str | None, paused: bool) -> None:
    thread = None if thread is None else _full_id(thread)
    project = register.set_paused(output.state(), output.project(), thread, paused)
    if not output.reported(Switch(project.root, thread, paused)):
        output.say(f"Delivery is {'paused' if paused else 'on'} for {f'thread {thread}' if thread else project.root}.")
    if thread and project.paused and not paused:
        output.warn("the whole project is still paused: run `loopx-context goal resume`")


@goal.command()
@click.option("--thread", metavar="ID", help="Only for this thread and its subagents.")
@output.json_option
def pause(thread: str | None) -> None:
    """Switch delivery off. Threads keep what they hold."""
    _switch(thread, True)


@goal.command()
@click.option("--thread", metavar="ID", help="Only for this thread.")
@output.json_option
def resume(thread: str | None) -> None:
    """Switch delivery on again."""
    _switch(thread, False)

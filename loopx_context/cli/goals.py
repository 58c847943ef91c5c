"""`goal`: the registry."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import click

from loopx_context.cli import output
from loopx_context.errors import ContextError
from loopx_context.goals import register
from loopx_context.goals.sources import Reader
from loopx_context.store import registry
from loopx_context.store.registry import Goal, Project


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


def register_goal(path: str | None, loopx_goal: str | None = None, **settings: Any) -> dict[str, Any]:
    state = output.state()
    project = registry.find(state, ".")
    if path and loopx_goal:
        raise ContextError("usage", "PATH and --loopx-goal name two different Goals: give one of them")
    wanted = register.file_goal(project.root, path) if path else _discover(project.root, loopx_goal)
    wanted = register.with_settings(project, wanted, **settings)
    return _describe(register.add(state, project, wanted), wanted)


def _discover(root: str, named: str | None) -> Goal:
    rows = {row.id: row for row in register.loopx_goals(root)}
    if named and named not in rows:
        raise ContextError("unknown_goal", f"LoopX has no Goal {named} here: it lists {', '.join(rows) or 'none'}")
    if len(rows) > 1 and not named:
        problem = f"LoopX has several Goals here ({', '.join(rows)}): choose one with --loopx-goal ID"
        question = "Which Goal should threads get when LoopX has not bound them to one?"
        named = output.choose(question, list(rows), ContextError("choose_goal", problem, candidates=list(rows)))
    if rows:
        return register.loopx_goal(root, rows[named or next(iter(rows))], pinned=bool(named))
    plans = [os.path.relpath(os.path.join(root, plan)) for plan in register.likely_plans(root)]
    if not plans:
        raise ContextError("no_goal", f"{root} has no LoopX Goal and no likely plan file: give your plan's path")
    problem = (
        f"no plan was named; likely ones are {', '.join(plans)}: run `loopx-context init {output.pasteable(plans[:1])}`"
    )
    chosen = output.choose("Which file is the Goal?", plans, ContextError("choose_goal", problem, candidates=plans))
    return register.file_goal(root, chosen)


def _describe(project: Project, entry: Goal) -> dict[str, Any]:
    documents = [source.describe() for source in Reader(output.state(), project).read([entry])]
    settings = {"encoding": entry.encoding, "max_bytes": entry.max_bytes, "subagents": entry.subagents}
    return {"id": entry.id, "project": project.root, "path": entry.path, **settings, "documents": documents}


def show_registered(report: dict[str, Any]) -> None:
    for document in report["documents"]:
        size = "" if document["bytes"] is None else f" ({document['bytes']:,} bytes)"
        output.say(f"Registered {document['goal']}{size} for {report['project']}.")
        for problem in document["problems"]:
            output.warn(problem)


@goal.command()
@goal_options
@output.json_option
def add(**options: Any) -> None:
    """Register PATH, or else the project's LoopX Goal. Run it again to change a Goal's settings."""
    report = register_goal(**options)
    if not output.reported(report):
        show_registered(report)


@goal.command("list")
@click.option("--all", "everywhere", is_flag=True, help="List every project's Goals.")
@output.json_option
def list_goals(everywhere: bool) -> None:
    """List this project's Goals."""
    here = registry.find(output.state(), ".")
    projects = registry.projects(output.state()) if everywhere else [here]
    goals: list[dict[str, Any]] = [
        _describe(project, entry) | {"paused": project.paused} for project in projects for entry in project.goals
    ]
    if output.reported({"project": here.root, "goals": goals, "paused_threads": here.paused_threads}):
        return
    if not goals:
        output.say("No Goal is registered. Run `loopx-context init PLAN.md`.")
        return
    rows = [
        [
            *[entry["project"]] * everywhere,
            entry["id"] if entry["id"] == document["goal"] else f"{entry['id']} ({document['goal']})",
            document["bytes"] or 0,
            document["revision"] or "",
            " ".join(document["problems"]) or ("paused" if entry["paused"] else "active"),
        ]
        for entry in goals
        for document in entry["documents"]
    ]
    output.table([*["Project"] * everywhere, "ID", "Bytes", "Revision", "State"], rows)


@goal.command()
@click.argument("id")
@output.json_option
def remove(id: str) -> None:
    """Stop delivering a Goal. Its file is not touched."""
    removed = register.remove(output.state(), output.project(), id)
    if not output.reported({"removed": removed.id}):
        output.say(f"Removed {removed.id}.")


def _full_id(start: str) -> str:
    from loopx_context.health.activity import threads_starting

    found = threads_starting(output.state(), output.project(), start)
    if len(found) > 1 or not start:
        raise ContextError("usage", f"--thread {start!r} does not name one thread: give more of its id")
    if not found:
        output.warn(f"no thread {start} has been served here, so this holds only if that is a whole id")
    return found[0] if found else start


def _switch(thread: str | None, paused: bool) -> None:
    thread = None if thread is None else _full_id(thread)
    project = register.set_paused(output.state(), output.project(), thread, paused)
    if not output.reported({"project": project.root, "thread": thread, "paused": paused}):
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

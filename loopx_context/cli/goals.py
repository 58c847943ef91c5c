"""`goal`: the registry."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar

import click
from msgspec import Struct
from msgspec.structs import replace

from loopx_context.cli import changes, ids, output, plans, protect
from loopx_context.errors import ContextError, printable
from loopx_context.health import reports
from loopx_context.health.reports import GoalReport, RuleReport
from loopx_context.plans import follow, projects, register, registry
from loopx_context.plans.documents import goal_name
from loopx_context.plans.registry import Goal, Project, Rule
from loopx_context.system import ospath, quoting

_Entry = TypeVar("_Entry", Goal, Rule)
_SECTIONS_SHOWN = 6


class GoalList(Struct, frozen=True):
    project: str
    goals: list[GoalReport]
    paused_threads: tuple[str, ...]
    rules: list[RuleReport]


class Added(Struct, frozen=True):
    """For several paths. For one, its GoalReport is printed alone."""

    goals: list[GoalReport]


class StaleRemoval(Struct, frozen=True):
    removed_projects: list[str]


class Removal(Struct, frozen=True):
    removed: str


class Switch(Struct, frozen=True):
    project: str
    thread: str | None
    paused: bool


@click.group()
def goal() -> None:
    """Settle changes to your plans, and choose which are sent."""


goal.add_command(plans.follow)
goal.add_command(plans.use)
goal.add_command(changes.approve)
goal.add_command(changes.reject)


class Settings(Struct, frozen=True):
    """The flags that `goal add` and `init` share. None leaves a setting as it is."""

    loopx_goal: str | None = None
    encoding: str | None = None
    max_bytes: int | None = None
    subagents: bool | None = None
    scope: str | None = None
    when: Literal["always", "named"] | None = None
    protect: tuple[str, ...] = ()
    no_protect: bool = False

    def applied_to(self, entry: _Entry, project: Project) -> _Entry:
        named = {"encoding": self.encoding, "max_bytes": self.max_bytes, "subagents": self.subagents}
        entry = replace(entry, **{name: value for name, value in named.items() if value is not None})
        entry = protect.applied_to(entry, self.protect, off=self.no_protect)
        if self.scope is not None:
            entry = replace(entry, scope=follow.scope_in(project, self.scope) or None)
        if self.when and (not isinstance(entry, Goal) or entry.loopx):
            raise ContextError("usage", "--when works only for a plain file given as PATH", "leave it out")
        return replace(entry, when=self.when) if self.when else entry


def goal_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path()),
        click.option("--loopx-goal", metavar="ID", help="Which LoopX Goal, where the project has several."),
        click.option(
            "--encoding", help="The file's encoding, such as cp1252 or gbk. Not needed for UTF-8, or with a BOM."
        ),
        click.option(
            "--max-bytes", type=click.IntRange(min=1), help="The file's size limit, in bytes. By default 262144."
        ),
        click.option("--subagents/--no-subagents", default=None, help="Whether subagents get it. By default they do."),
        click.option("--scope", metavar="DIR", help="Only for threads in this folder, such as a monorepo's package."),
        click.option(
            "--when",
            type=click.Choice(["always", "named"]),
            help="With `named`, a thread gets it only if a prompt names it.",
        ),
    ]
    command = protect.options(command)
    for option in reversed(options):
        command = option(command)
    return command


def register_goals(paths: Sequence[str], settings: Settings) -> list[GoalReport]:
    """With no paths, it looks for the project's plan. If one of them is refused, none is registered."""
    state = output.state()
    project = projects.find(state, ".")
    if paths and settings.loopx_goal:
        raise ContextError("usage", "PATH and --loopx-goal name two different plans", "give one of them")
    enclosing = project
    if len(paths) < 2 and all("/.loopx/" in ospath.abspath(path) for path in paths):
        project = register.project_for_loopx(state, enclosing, paths[0] if paths else ".")
    found = [register.file_goal(project.root, path) for path in paths] or [_discover(project, settings.loopx_goal)]
    wanted = [settings.applied_to(register.as_registered(project, each), project) for each in dict.fromkeys(found)]
    for each in wanted:
        register.require_readable(project, each)
    if project.root != enclosing.root and enclosing.has_documents:
        output.warn(
            f"{project.root} is now a project of its own, so its threads do not get the plans of {enclosing.root}"
        )
    added = []
    for each in wanted:
        if each.loopx and (earlier := [old.id for old in project.goals if old.loopx and old.id != each.id]):
            output.warn(f"{each.id} replaces {earlier[0]} as this project's LoopX Goal")
        accepted = register.add(state, project, each)
        report = reports.of_goal(state, project, each)
        for heading in protect.missing(settings.protect, report):
            output.warn(f"{each.path} has no heading with {heading!r} yet, so that protects nothing for now")
        shown = {document.goal for document in report.documents}
        added.append(replace(report, also_accepted=[path for path in accepted if goal_name(path) not in shown]))
    return added


def _discover(project: Project, named: str | None) -> Goal:
    root = project.root
    listed = {goal.id: goal for goal in register.loopx_goals(root)}
    known = list(listed)
    if named and named not in listed:
        raise ContextError("unknown_goal", f"LoopX has no Goal {named} here", f"it lists {', '.join(known) or 'none'}")
    folders = sorted({register.loopx_folder(root, f"{root}/{goal.paths[0]}") for goal in listed.values()})
    if len(folders) > 1 and not named:
        problem = f"there are several LoopX projects here ({', '.join(ospath.relpath(each) for each in folders)})"
        raise ContextError("choose_goal", problem, "run `loopx-context init` in each one's folder", candidates=known)
    if len(known) > 1 and not named:
        problem = f"LoopX has several Goals here ({', '.join(known)})"
        unasked = ContextError("choose_goal", problem, "choose one with --loopx-goal ID", candidates=known)
        named = output.choose("Which Goal should threads get when LoopX has not bound them to one?", known, unasked)
    if known:
        return register.loopx_goal(root, listed[named or known[0]], pinned=bool(named))
    likely = [ospath.relpath(ospath.join(root, plan)) for plan in register.likely_plans(root)]
    if not likely:
        fix = (
            "write your plan in a file such as PLAN.md and run `loopx-context init PLAN.md`, "
            "or for a folder of plans run `loopx-context goal follow 'FOLDER/*.md'`"
        )
        raise ContextError("no_goal", f"{root} has no file that looks like a plan", fix)
    problem = f"no plan was named; likely ones are {', '.join(likely)}"
    fix = f"run `loopx-context init {quoting.pasteable(likely[:1])}`"
    unasked = ContextError("choose_goal", problem, fix, candidates=likely)
    if len(likely) == 1 and output.is_interactive():
        output.confirm(f"Is {printable(likely[0])} your plan?", "no plan was chosen", "give your plan's path")
        return register.file_goal(root, likely[0])
    return register.file_goal(root, output.choose("Which file is your plan?", likely, unasked))


def _audience(report: GoalReport) -> str:
    scope = f" in {report.scope}" if report.scope else ""
    return f"threads{scope} that name it" if report.when == "named" else f"threads{scope}" if scope else ""


def show_registered(report: GoalReport) -> None:
    for document in report.documents:
        output.say(f"Registered {document.goal} for {_audience(report) or report.project}.")
        if sections := document.protected:
            named = ", ".join(sections[:_SECTIONS_SHOWN]) + (", …" if len(sections) > _SECTIONS_SHOWN else "")
            output.say(f"You are warned if an agent drops an open task, or weakens: {named}.")
        elif report.protected and document.bytes and document is report.documents[0]:
            output.say(
                "It has no acceptance or stop section. To be warned when an agent changes another section, "
                "add --protect HEADING."
            )
        for problem in document.problems:
            output.warn(problem)
    if report.also_accepted:
        output.say(f"Through links or LoopX's other Goals, threads may also get: {', '.join(report.also_accepted)}.")


@goal.command()
@goal_options
@output.json_option
def add(paths: tuple[str, ...], **settings: Any) -> None:
    """Register each PATH, or else the project's LoopX Goal. Run it again to change a Goal's settings."""
    added = register_goals(paths, Settings(**settings))
    if not output.reported(Added(added) if len(paths) > 1 else added[0]):
        for report in added:
            show_registered(report)


@goal.command("list")
@click.option("--all", "everywhere", is_flag=True, help="List every project's plans.")
@output.json_option
def list_goals(everywhere: bool) -> None:
    """List this project's plans and rules."""
    state = output.state()
    here = projects.find(state, ".")
    listed = registry.projects(state) if everywhere else [here]
    goals = [reports.of_goal(state, project, entry) for project in listed for entry in project.goals]
    rules = [reports.of_rule(output.state(), project, rule) for project in listed for rule in project.rules]
    if output.reported(GoalList(here.root, goals, here.paused_threads, rules)):
        return
    if goals:
        _show_goals(goals, everywhere)
    for rule in rules:
        plans.show_rules([rule], f"In {rule.project}, following" if everywhere else "Following")
    if not goals and not rules:
        output.say("No plan is registered. Run `loopx-context init`.")
    if everywhere and not all(os.path.lexists(project.origin) for project in listed):
        output.say("Some of these projects are gone. `loopx-context goal remove --stale` removes their entries.")


def _show_goals(goals: list[GoalReport], everywhere: bool) -> None:
    headings = ["Project", "ID", "Bytes", "Revision", "State"]
    rows: list[list[output.Cell]] = [
        [
            entry.project,
            entry.id if entry.id == document.goal else f"{entry.id} ({document.goal})",
            document.bytes or 0,
            document.revision or "",
            " ".join(document.problems) or ("paused" if entry.paused else _audience(entry) or "active"),
        ]
        for entry in goals
        for document in entry.documents
    ]
    first_column = 0 if everywhere else 1
    output.table(headings[first_column:], [row[first_column:] for row in rows])


@goal.command()
@click.argument("id", required=False)
@click.option("--stale", is_flag=True, help="In place of ID: remove the entries of all projects whose folder is gone.")
@output.json_option
def remove(id: str | None, stale: bool) -> None:
    """Stop delivering a plan, or following a rule. No file is touched."""
    if stale == (id is not None):
        raise ContextError("usage", "this command needs either an ID or --stale", "see `loopx-context goal list`")
    if id is not None:
        removed = register.remove(output.state(), output.project(), id)
        if not output.reported(Removal(removed)):
            output.say(f"Removed {removed}.")
    elif not output.reported(StaleRemoval(gone := registry.remove_stale(output.state()))):
        output.say(f"Removed the entries of {', '.join(gone)}." if gone else "No entry is stale.")


def _switch(thread: str | None, paused: bool) -> None:
    project = output.project() if thread is None else projects.find(output.state(), ".")
    thread = None if thread is None else ids.thread_or_warning(project, thread)
    project = registry.set_paused(output.state(), project, thread, paused)
    if not output.reported(Switch(project.root, thread, paused)):
        output.say(f"Delivery is {'paused' if paused else 'on'} for {f'thread {thread}' if thread else project.root}.")
    if thread and project.paused and not paused:
        output.warn("the whole project is still paused: run `loopx-context goal resume`")


@goal.command()
@click.option("--thread", metavar="ID", help="Only for this thread and its subagents.")
@output.json_option
def pause(thread: str | None) -> None:
    """Switch delivery off. Threads keep the text that they already have."""
    _switch(thread, True)


@goal.command()
@click.option("--thread", metavar="ID", help="Only for this thread.")
@output.json_option
def resume(thread: str | None) -> None:
    """Switch delivery on again."""
    _switch(thread, False)

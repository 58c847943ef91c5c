"""What `init` registers when it is given no path."""

from __future__ import annotations

import os

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.changes import tracking
from loopx_context.cli import goals, output, plans
from loopx_context.errors import ContextError, printable
from loopx_context.health import reports
from loopx_context.health.reports import GoalReport, RuleReport
from loopx_context.plans import follow, last_work, patterns, projects, register, registry, sharing, survey
from loopx_context.plans.invitations import SHARED_FILE
from loopx_context.plans.registry import Goal, Project, Registry, Rule
from loopx_context.plans.sharing import Entry, Proposal
from loopx_context.system import ospath
from loopx_context.system.reader import Reader


class Adopted(Struct, frozen=True):
    goals: list[GoalReport] = []
    rules: list[RuleReport] = []
    not_accepted: list[str] = []  # The ids in the shared file that `--yes` does not cover.
    were_shown: bool = False  # The user has just seen the rules, to agree to them.
    awaits_layouts: bool = False  # A planning tool that the project takes up later will be followed too.


def whatever_is_here(settings: goals.Settings, *, yes: bool) -> Adopted:
    """The shared file, or else LoopX's Goal, or else all the plans that are here, beside what is registered."""
    project = register.project_for_loopx(output.state(), projects.find(output.state(), "."))
    if offered := sharing.proposal(project):
        if not offered.is_in_force_in(project):
            return _shared(project, offered, yes=yes)
    elif settings.loopx_goal or register.loopx_goals(project.root):
        return Adopted(goals.register_goals((), settings))
    elif rules := survey.new_rules(output.state(), project, follow.folder_in(project, ".")):
        if path := _lone_plan(project, rules):
            if not yes:
                _agree(f"Is {printable(path)} your plan?", f"{path} was not registered")
            added = goals.register_goals([ospath.join(project.root, path)], settings)
            follow.await_other_layouts(output.state(), project)
            return Adopted(added, awaits_layouts=project.root == project.origin)
        return _follow_all(project, [settings.applied_to(rule, project) for rule in rules], yes=yes)
    return registered(project) if project.goals or project.rules else Adopted(goals.register_goals((), settings))


def _lone_plan(project: Project, rules: list[Rule]) -> str | None:
    """The project's only plan, if that is a single file with work under way."""
    path = rules[0].pattern
    if project.rules or len(rules) > 1 or rules[0].scope or path is None or patterns.has_wildcard(path):
        return None
    return None if survey.read(project, path).is_finished or last_work.is_dormant(project.root, [path]) else path


def registered(project: Project) -> Adopted:
    state = output.state()
    found = [reports.of_goal(state, project, goal) for goal in project.goals]
    return Adopted(found, [reports.of_rule(output.state(), project, rule) for rule in project.rules])


def moved_from(typed: str) -> Adopted:
    state, old = output.state(), ospath.realpath(typed)
    project = projects.find(state, ".")
    if old not in Registry(state, Reader()).entries:
        raise ContextError("no_goal", f"nothing is registered for {old}", "see `loopx-context goal list --all`")
    if os.path.lexists(old) or project.has_documents:
        problem = f"{old} still exists" if os.path.lexists(old) else f"{project.root} has plans of its own"
        raise ContextError(
            "usage",
            f"{problem}, so --from cannot treat this as a moved project",
            "run `loopx-context init` without --from",
        )
    registry.move(state, old, project.root)
    tracking.move(state, old, project.root)
    return registered(projects.find(state, "."))


def _agree(question: str, problem: str) -> None:
    output.confirm(question, problem, "give your plan's path, or use `loopx-context goal follow`")


def _follow_all(project: Project, rules: list[Rule], *, yes: bool) -> Adopted:
    state, is_main_checkout = output.state(), project.root == project.origin
    if not yes:
        with_all = replace(project, rules=(*project.rules, *rules))
        plans.show_rules([reports.of_rule(state, with_all, rule) for rule in rules], "Found", err=True)
        later = ", and those of planning tools that come later" if is_main_checkout else ""
        _agree(f"Follow these plans{later}?", "nothing was registered")
    for rule in rules:
        project = follow.add(state, project, rule)
    return replace(
        registered(follow.await_other_layouts(state, project)), were_shown=not yes, awaits_layouts=is_main_checkout
    )


def _described(entry: Entry) -> str:
    settings = "".join(f", {name} = {value}" for name, value in sharing.settings_of(entry).items())
    if isinstance(entry, Goal):
        return f"the file {entry.path}{settings}"
    return (
        f"the layout {entry.layout}{settings}" if entry.layout else f"every plan that matches {entry.pattern}{settings}"
    )


def _shared(project: Project, offered: Proposal, *, yes: bool) -> Adopted:
    known = {*project.goals, *project.rules}
    doubtful = [entry for entry in offered.entries if entry not in known and sharing.needs_a_person(project, entry)]
    output.say(f"{SHARED_FILE} asks for these to be sent to Codex:", err=True)
    for entry in offered.entries:
        remark = " (check this: it can reach files that git does not track)" if entry in doubtful else ""
        output.say(f"  {_described(entry)}{remark}", err=True)
    skipped = doubtful if yes else []
    if not yes:
        _agree("Accept these?", f"{SHARED_FILE} was not accepted")
    problem = f"--yes accepts only layouts and files that git tracks, and not {', '.join(e.id for e in skipped)}"
    fix = "run `loopx-context init` on a terminal, or name it yourself with `goal add` or `goal follow`"
    if skipped and len(skipped) == len(offered.entries):
        raise ContextError("not_confirmed", problem, fix)
    sharing.accept(output.state(), project, offered, [entry for entry in offered.entries if entry not in skipped])
    if skipped:
        output.warn(f"{problem}: {fix}")
    now = registered(projects.find(output.state(), "."))
    return Adopted(now.goals, now.rules, [entry.id for entry in skipped])

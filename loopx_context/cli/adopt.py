"""What `init` registers when it is given no path."""

from __future__ import annotations

import os

from msgspec import Struct

from loopx_context.changes import tracking
from loopx_context.cli import goals, output, plans
from loopx_context.errors import ContextError
from loopx_context.health import reports
from loopx_context.health.reports import GoalReport, RuleReport
from loopx_context.plans import follow, patterns, projects, register, registry, sharing
from loopx_context.plans.invitations import SHARED_FILE
from loopx_context.plans.registry import Goal, Project, Registry, Rule
from loopx_context.plans.sharing import Entry, Proposal
from loopx_context.system.reader import Reader


class Adopted(Struct, frozen=True):
    goals: list[GoalReport] = []
    rules: list[RuleReport] = []
    not_accepted: list[str] = []  # The ids in the shared file that `--yes` does not cover.


def whatever_is_here(settings: goals.Settings, *, yes: bool) -> Adopted:
    """The first of: the shared file, LoopX's Goal, a planning tool's layout, what is registered, a likely plan."""
    project = register.project_for_loopx(output.state(), projects.find(output.state(), "."))
    offered = sharing.proposal(project)
    if offered and not offered.is_in_force_in(project):
        return _shared(project, offered, yes=yes)
    if not offered and (settings.loopx_goal or register.loopx_goals(project.root)):
        return Adopted(goals.register_goals((), settings))
    rules = [] if offered else follow.recognised(project, follow.folder_in(project, "."))
    is_followed = {rule.id for rule in rules}.intersection(rule.id for rule in project.rules)
    if is_followed or (not rules and (project.goals or project.rules)):
        return registered(project)
    if not rules and (usual := follow.usual_folders(output.state(), project)):
        others = [path for path in register.likely_plans(project.root) if not _matched(usual, path)]
        rules = [] if others else usual
    return _rule(project, rules, settings, yes=yes) if rules else Adopted(goals.register_goals((), settings))


def _matched(rules: list[Rule], path: str) -> bool:
    return any(patterns.matches(rule.pattern or "", path) for rule in rules)


def registered(project: Project) -> Adopted:
    state = output.state()
    found = [reports.of_goal(state, project, goal) for goal in project.goals]
    return Adopted(found, [reports.of_rule(output.state(), project, rule) for rule in project.rules])


def moved_from(typed: str) -> Adopted:
    state, old = output.state(), os.path.realpath(typed)
    project = projects.find(state, ".")
    if old not in Registry(state, Reader()).entries:
        raise ContextError("no_goal", f"nothing is registered for {old}", "see `loopx-context goal list --all`")
    if os.path.lexists(old) or project.has_documents:
        problem = f"{old} still exists" if os.path.lexists(old) else f"{project.root} has Goals of its own"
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


def _follow_command(rule: Rule) -> str:
    return output.pasteable(["loopx-context", "goal", "follow", *rule.words])


def _rule(project: Project, rules: list[Rule], settings: goals.Settings, *, yes: bool) -> Adopted:
    by_id = {rule.id: rule for rule in rules}
    chosen = rules[0]
    if len(rules) > 1:
        problem = f"this project has plans in several planning tools' layouts ({', '.join(by_id)})"
        fix = f"choose with `{_follow_command(chosen)}`, then run this again"
        unasked = ContextError("choose_goal", problem, fix, candidates=list(by_id))
        chosen = by_id[output.choose("Which one should threads follow?", list(by_id), unasked)]
    elif not yes:
        plans.show_rule(reports.of_rule(output.state(), project, chosen), "Found", err=True)
        _agree("Follow these plans?", "nothing was registered")
    chosen = settings.applied_to(chosen, project)
    return Adopted(rules=[reports.of_rule(output.state(), follow.add(output.state(), project, chosen), chosen)])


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

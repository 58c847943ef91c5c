"""Rules: making one from what the user typed, and choosing one of a rule's plans by hand."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterable

from msgspec.structs import replace

from loopx_context.errors import ContextError
from loopx_context.plans import mentions, patterns, projects, registry
from loopx_context.plans.finding import find_plans
from loopx_context.plans.layouts import LAYOUTS
from loopx_context.plans.registry import Project, Rule
from loopx_context.plans.tree import Tree
from loopx_context.store.state import State
from loopx_context.system import ospath
from loopx_context.system.reader import Reader

_PLANS_SHOWN = 8


def folder_in(project: Project, typed: str) -> str:
    """A folder as the user typed it, from the project's root. The root itself is ""."""
    inside = Reader().relative(ospath.realpath(typed), project.root)
    if inside is None:
        fix = "run this command in its own project"
        raise ContextError("outside_project", f"{typed} is outside the project {project.root}", fix)
    return "" if inside == "." else ospath.as_on_disk(project.root, inside)


def scope_in(project: Project, typed: str | None) -> str | None:
    if typed is not None and not os.path.isdir(typed):
        raise ContextError("missing", f"the scope {typed} is not a folder", "give one of the project's folders")
    return None if typed is None else folder_in(project, typed)


def pattern_rule(project: Project, typed: str) -> Rule:
    typed = ospath.with_slashes(typed)
    folder = patterns.fixed_start(typed)
    rest = typed.removeprefix(folder).lstrip("/")
    if not rest:
        folder, rest = os.path.split(ospath.abspath(typed))
    if {".", "..", ""}.intersection(rest.rstrip("/").split("/")) or rest.rstrip("/").endswith(patterns.ANY_FOLDERS):
        raise ContextError("usage", f"{typed} is not a pattern for plans", "write it like 'docs/plans/*.md'")
    return Rule(pattern=posixpath.join(patterns.literal(folder_in(project, folder or ".")), rest))


def folders_upwards(start: str) -> list[str]:
    parts = start.split("/") if start else []
    return ["/".join(parts[:depth]) for depth in range(len(parts), -1, -1)]


def has_any(project: Project, folder: str, signs: Iterable[str]) -> bool:
    tree = Tree(Reader(), project.root, project.main)
    try:
        return any(tree.find(posixpath.join(patterns.literal(folder), sign)) for sign in signs)
    except ContextError:  # Too large to search.
        return False


def layout_rule(project: Project, name: str, start: str) -> Rule:
    """The layout in the folder `start`, or in the nearest one above. A package's own is for that package's threads."""
    layout = LAYOUTS[name]
    folder = next((each for each in folders_upwards(start) if has_any(project, each, layout.signs)), start)
    return Rule(layout=name, folder=folder, scope=folder or None, protected=layout.protected)


def add(state: State, project: Project, rule: Rule) -> Project:
    """Register `rule`, or replace the one with its id."""
    for fault in find_plans(state, replace(project, rules=(rule,))).faults:
        if fault.code == "too_many_plans":
            raise fault.as_error()

    def change(current: Project) -> Project:
        by_id = {each.id: each for each in (*current.rules, rule)}
        return replace(current, rules=tuple(by_id.values()))

    return registry.update(state, project, change)


def await_other_layouts(state: State, project: Project) -> Project:
    """Note the layouts of which the project has no sign yet."""
    absent = tuple(name for name, layout in LAYOUTS.items() if not has_any(project, "", layout.signs))
    return registry.update(state, project, lambda current: replace(current, awaited=absent))


def take_up_awaited(state: State, project: Project) -> list[str]:
    """Follow each awaited layout whose files have appeared, and return what the user is to be told of that."""
    arrived = [name for name in project.awaited if name in LAYOUTS and has_any(project, "", LAYOUTS[name].signs)]
    news = []

    def change(current: Project) -> Project:
        rules = [layout_rule(current, name, "") for name in arrived if name in current.awaited]
        rules = [rule for rule in rules if rule.id not in (known.id for known in current.rules)]
        for rule in rules:
            title = LAYOUTS[rule.layout or ""].title
            news.append(f"The plans of {title} are now followed too. `loopx-context goal remove {rule.id}` ends that.")
        awaited = tuple(name for name in current.awaited if name not in arrived)
        return replace(current, rules=(*current.rules, *rules), awaited=awaited)

    if arrived:
        registry.update(state, project, change)
    return news


def plan_named(state: State, project: Project, typed: str) -> str:
    """The candidate that the user means: by its path, that of one of its documents, or its last name."""
    found = find_plans(state, project)
    known = (*found.names, *found.named_only)
    path = projects.path_in(project.root, typed) or typed
    for plan in (path, found.plan_with(path), *mentions.named(f"@{typed}", known, [project.root])[:1]):
        if plan in known:
            return plan
    if any(goal.path == path for goal in project.goals):
        fix = f"to choose it for single threads, first run `loopx-context goal add {typed} --when named`"
        raise ContextError("unknown_plan", f"{path} goes to every thread in its scope", fix)
    shown = ", ".join(known[-_PLANS_SHOWN:])
    fix = f"choose one such as {shown}" if known else "add a rule with `loopx-context goal follow`"
    raise ContextError("unknown_plan", f"{typed} is not one of this project's plans", fix, candidates=list(known))

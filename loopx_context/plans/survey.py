"""Looking over a project for `init`: planning tools' layouts, folders of plans, and single plan files.

Beside other plans, a single file counts only if it has "plan" in its name, or has tasks and is no spec or PRD. A link
does not count. The search for packages leaves out hidden and git-ignored folders, other repositories, and folders
such as `node_modules`.
"""

from __future__ import annotations

import os
import posixpath
import re

from msgspec.structs import replace

from loopx_context.document.doc import Doc
from loopx_context.errors import ContextError
from loopx_context.plans import files, follow, patterns, register
from loopx_context.plans.documents import role_by_name
from loopx_context.plans.entry import File
from loopx_context.plans.finding import find_plans
from loopx_context.plans.layouts import LAYOUTS, PLAN_FOLDERS, RULE_BOOK, RULE_BOOK_FOLDERS
from loopx_context.plans.registry import DEFAULT_MAX_BYTES, Project, Rule
from loopx_context.plans.rules import RulePaths
from loopx_context.store.state import State
from loopx_context.system import git
from loopx_context.system.files import walk
from loopx_context.system.reader import Reader

_MAX_DEPTH = 3
_MAX_FOLDERS = 2000
_NOT_A_PACKAGE = re.compile(
    r"[._].*|node_modules|vendor(ed)?|third[-_]?party|external|deps|venv|dist|build|target"
    r"|tests?|testdata|fixtures|examples?|samples?|templates?|archived?|plans",
    re.IGNORECASE,
)
_SAYS_PLAN = re.compile(r"plan(?![a-z])", re.IGNORECASE)


def new_rules(state: State, project: Project, start: str) -> list[Rule]:
    """Rules for the plans in, above and below the folder `start` that nothing registered reaches yet."""
    folders = [*reversed(follow.folders_upwards(start)), *_folders_below(project.root, start)]
    rules = list(project.rules)
    for rule in (rule for folder in folders for rule in _rules_in(project, folder)):
        if rule.id not in (known.id for known in rules) and _adds_plans(state, project, rules, rule):
            rules.append(rule)
    has_plans = bool(find_plans(state, replace(project, rules=tuple(rules))).names)
    if not project.goals:  # Or else the user has already said which file is the plan.
        likely = [path for path in register.likely_plans(project.root) if not _is_reached(project, rules, path)]
        likely = [path for path in likely if not os.path.islink(f"{project.root}/{path}")]
        loose = [path for path in likely if _is_a_plan(project, path)]
        rules += [Rule(pattern=patterns.literal(path)) for path in loose or ([] if has_plans else likely)]
    if not has_plans and follow.has_any(project, "", [RULE_BOOK]):
        rules += [Rule(pattern=each) for each in RULE_BOOK_FOLDERS if each not in (known.id for known in rules)]
    return rules[len(project.rules) :]


def _is_a_plan(project: Project, path: str) -> bool:
    """Not a specification or an index: that is never finished, so it would compete with every later plan."""
    if _SAYS_PLAN.search(posixpath.basename(path)):
        return True
    return path != "docs/PLANS.md" and role_by_name(path) != "spec" and bool(read(project, path).tasks)


def read(project: Project, path: str) -> Doc:
    """A file that cannot be read counts as empty."""
    try:
        return Doc(files.read(Reader(), File(project.root, path, None, DEFAULT_MAX_BYTES)).decode(), path)
    except ContextError:
        return Doc("", path)


def _folders_below(root: str, start: str) -> list[str]:
    """Those that could be a monorepo's packages, the nearest first."""
    listed = git.not_ignored(root)
    parents = {posixpath.dirname(path) for path in listed or ()}
    not_ignored = {folder for parent in parents for folder in follow.folders_upwards(parent)}
    found: list[str] = []
    level = [start]
    for _ in range(_MAX_DEPTH):
        level = [folder for parent in level for folder in _subfolders(root, parent)]
        level = [folder for folder in level if listed is None or folder in not_ignored][: _MAX_FOLDERS - len(found)]
        found += level
    return found


def _subfolders(root: str, parent: str) -> list[str]:
    _, names, _ = next(walk(f"{root}/{parent}"), ("", [], []))
    paths = [posixpath.join(parent, name) for name in sorted(names) if not _NOT_A_PACKAGE.fullmatch(name)]
    return [path for path in paths if not os.path.islink(f"{root}/{path}") and not git.is_checkout(f"{root}/{path}")]


def _rules_in(project: Project, folder: str) -> list[Rule]:
    names = [name for name, layout in LAYOUTS.items() if follow.has_any(project, folder, layout.signs)]
    rules = [follow.layout_rule(project, name, folder) for name in names]
    usual = [pattern for pattern, signs in PLAN_FOLDERS.items() if follow.has_any(project, folder, signs or [pattern])]
    rules += [Rule(pattern=posixpath.join(patterns.literal(folder), pattern)) for pattern in usual]
    package = re.split(r"(?:^|/)docs?(?:/|$)", folder)[0]  # Plans among the docs are for the code around them.
    if package and follow.has_any(project, folder, ["PLAN.md"]):
        rules.append(Rule(pattern=patterns.literal(f"{folder}/PLAN.md")))
    return [replace(rule, scope=package or None) for rule in rules]


def _adds_plans(state: State, project: Project, rules: list[Rule], rule: Rule) -> bool:
    """Whether `rule` finds a plan that `rules` do not, or waits for its first one."""
    found = find_plans(state, replace(project, rules=(rule,)))
    if not found.names:
        return bool(rule.layout or PLAN_FOLDERS.get(rule.id))
    beside = find_plans(state, replace(project, rules=tuple(each for each in rules if each.scope == rule.scope)))
    parts = {path for plan in beside.names for path in beside.own_paths(plan)}
    return not all(plan in parts or _is_reached(project, rules, plan) for plan in found.names)


def _is_reached(project: Project, rules: list[Rule], path: str) -> bool:
    known = [RulePaths(rule.pattern, rule.layout, rule.folder) for rule in rules]
    is_goal = any(goal.path == path for goal in project.goals)
    matches = any(patterns.matches(pattern, each.path_of(path)) for each in known for pattern in each.plan_patterns)
    return is_goal or matches or any(each.covers(path) for each in known)

"""The candidate plans that a project's rules offer in one folder, and its pointers."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from functools import cached_property, partial

from msgspec.structs import replace

from loopx_context.errors import ContextError, Fault
from loopx_context.gate import ABSENT, LINK
from loopx_context.plans import files, last_work, mentions, patterns, pointers
from loopx_context.plans.choice import Candidates
from loopx_context.plans.pointers import Pointed
from loopx_context.plans.registry import Project
from loopx_context.plans.rule_files import RuleFiles, tagged
from loopx_context.plans.task_summaries import TaskSummaries
from loopx_context.plans.thread_plans import PlanFacts
from loopx_context.plans.tree import Tree
from loopx_context.store.state import State
from loopx_context.system import git
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader

MAX_CANDIDATES = 1000  # For each rule.


class FoundPlans:
    """The plans and pointers that `project`'s rules find. It must have only the rules and Goals that are in scope."""

    def __init__(self, reader: Reader, project: Project, summaries: TaskSummaries) -> None:
        self.project, self._reader, self.summaries = project, reader, summaries
        self.rules = self.rules_in(None)
        self.named_only = tuple(goal.path for goal in project.goals if goal.when == "named")
        self._listing_faults: list[Fault] = []
        self._kinds: dict[str, str] = {}
        self._unfinished: dict[tuple[str, str | None], bool] = {}
        self._facts: dict[str, PlanFacts] = {}
        self.unparsable: dict[str, str] = {}  # By file, of the plans that were asked about: the parser's problem.
        for rule in self.rules:
            try:
                self._kinds |= _within_limit(rule)
            except ContextError as error:
                self._listing_faults.append(Fault.of(error))
        self._pointers = [(rule, pointed) for rule in self.rules if (pointed := self._pointed(rule))]
        self.pointers = [pointed for _, pointed in self._pointers]
        self.pointer_faults = [
            each.fault for rule, each in self._pointers if each.fault and rule.rule not in project.below
        ]

    def __contains__(self, plan: str) -> bool:
        return plan in self._kinds

    def in_checkout(self, checkout: str) -> FoundPlans:
        """Another checkout's own files. The gate does not look at them again."""
        return FoundPlans(Reader(), replace(self.project, root=checkout, main=None), self.summaries)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._kinds)

    @property
    def faults(self) -> list[Fault]:
        return list(dict.fromkeys([*self._listing_faults, *(fault for rule in self.rules for fault in rule.faults)]))

    def rules_in(self, checkout: str | None) -> list[RuleFiles]:
        """What each rule finds in `checkout`, or with None in the thread's own."""
        project = self.project
        tree = Tree(self._reader, checkout or project.root, None if checkout == project.main else project.main)
        return [RuleFiles(rule, tree, project.root) for rule in project.rules]

    def rule_of(self, plan: str, checkout: str | None = None) -> RuleFiles | None:
        """The rule whose pattern matches `plan`, whether or not that exists."""
        candidates = self.rules_in(checkout) if checkout else self.rules
        return next((each for each in candidates if each.matches(plan)), None)

    def plan_with(self, document: str) -> str | None:
        """The plan that has this document among its own."""
        for rule in self.rules:
            path = rule.path_of(document)
            if plan := rule.plan_of(path):
                return document if path != document else plan
        return None

    def own_paths(self, plan: str, checkout: str | None = None) -> list[str]:
        """Its files, with no standing documents and no logs. The gate does not look at them again."""
        rule = self.rule_of(plan, checkout)
        if rule is None or plan in self.named_only:
            return [plan]
        try:
            return rule.unrecorded.own_paths(plan)
        except ContextError:
            return []

    def is_unfinished(self, plan: str, checkout: str | None = None) -> bool:
        """Whether work may be left. That matters only when a thread chooses, so the gate does not check it."""
        rule = self.rule_of(plan, checkout)
        if rule is None:
            return plan in self.named_only
        if (plan, checkout) not in self._unfinished:
            try:
                self._unfinished[plan, checkout] = rule.unrecorded.is_unfinished(plan, self.summaries, self.unparsable)
            except ContextError:
                self._unfinished[plan, checkout] = True
        return self._unfinished[plan, checkout]

    def facts(self, plans: Sequence[str], deadline: Deadline | None = None) -> dict[str, PlanFacts]:
        """The progress and last work of each plan. Past the deadline, those not yet looked up are left blank."""
        if deadline and deadline.passed:
            return {plan: self._facts.get(plan, PlanFacts()) for plan in plans}
        paths = {plan: self._signs_of_work(plan) for plan in plans if plan not in self._facts}
        for plan, work in last_work.last_work(self.project.root, paths).items():
            self._facts[plan] = PlanFacts(*self._progress(plan), work.time, work.commits_since, work.is_dormant)
        return {plan: self._facts[plan] for plan in plans}

    def _signs_of_work(self, plan: str) -> list[str]:
        """The files that work on the plan changes: its own, its logs, and a pointer that names it."""
        rule = self.rule_of(plan)
        if rule is None:
            return [plan]
        try:
            paths = [path for path, role in rule.unrecorded.paths(plan).items() if role != "standing"]
        except ContextError:
            return []
        paths += [pointed.file for pointed in self.pointers if pointed.plan == plan]
        places = {path: rule.unrecorded.tree.checkout_with(path) for path in paths}
        return [path if place == self.project.root else f"{place}/{path}" for path, place in places.items()]

    def _progress(self, plan: str) -> tuple[int, int]:
        """How many of its tasks are done, and how many it has. Where a SUMMARY ends a PLAN, the PLANs are counted."""
        if (found := self.rule_of(plan)) is None:
            return 0, 0
        rule = found.unrecorded
        try:
            left = [file for file in rule.of_plan(plan) if file.has_tasks_of_a_plan]
            if rule.layout.done == "summaries":
                total = list(rule.paths(plan).values()).count("plan")
                return total - sum(file.role == "plan" for file in left), total
            each = [self.summaries.of(tagged(files.read(rule.tree.reader, file), file), file.path) for file in left]
        except ContextError:
            return 0, 0
        return sum(summary.done for summary in each), sum(summary.total for summary in each)

    @cached_property
    def _of_branch(self) -> str | None:
        return mentions.of_branch(git.branch(self.project.root), self._kinds)

    def candidates(self, own: dict[str, str | None], deadline: Deadline | None = None) -> Candidates:
        """What a thread can choose among. Its `own` plans, each with its checkout, count even past a rule's limit."""
        present = [plan for plan, place in own.items() if (rule := self.rule_of(plan, place)) and rule.has(plan)]
        below = [rule for rule in self.rules if rule.rule in self.project.below]
        # A package's own rules come before those of the repository around it.
        depth = max((len(rule.rule.scope or "") for rule in self.rules if rule not in below), default=0)
        outer = [rule for rule in self.rules if len(rule.rule.scope or "") < depth]
        pointers_here = [pointed for rule, pointed in self._pointers if rule not in outer + below]
        targets = {None if pointed.fault else pointed.plan for pointed in pointers_here}
        around = {name for name in self._kinds if outer and self.rule_of(name) in outer}
        return Candidates(
            names=tuple(dict.fromkeys([*self._kinds, *present])),
            unfinished=_Unfinished(self, own, deadline or Deadline()),
            pointed_at=targets.pop() if len(targets) == 1 else None,
            has_pointer=bool(pointers_here),
            named_only=self.named_only,
            not_by_default=frozenset(name for name, kind in self._kinds.items() if kind == LINK or name in around),
            only_listed=frozenset(name for name in self._kinds if below and self.rule_of(name) in below),
            of_branch=None if pointers_here else self._of_branch,
            facts=partial(self.facts, deadline=deadline),
        )

    def _pointed(self, rule: RuleFiles) -> Pointed | None:
        pointed = pointers.read(rule)
        if pointed and pointed.plan and not rule.has(pointed.plan):
            problem = f"The active plan cannot be taken from {pointed.file}, because {pointed.plan} does not exist"
            pointed = replace(pointed, fault=Fault("bad_pointer", problem, pointers.FIX))
        if pointed and pointed.is_borrowed and (pointed.fault or self._has_plans_of_its_own()):
            return None  # The main checkout is at work on another branch.
        return pointed

    def _has_plans_of_its_own(self) -> bool:
        """Whether this worktree has a plan that the main checkout lacks."""
        paths = (name.partition("#")[0] for name in self._kinds)
        return any(self._reader.entry(f"{self.project.main}/{path}") == ABSENT for path in paths)

    @property
    def pointer_files(self) -> list[str]:
        return [posixpath.join(rule.folder, rule.layout.pointer.file) for rule in self.rules if rule.layout.pointer]

    @property
    def fixed_folders(self) -> list[str]:
        return [patterns.fixed_start(pattern) for rule in self.rules for pattern in rule.plan_patterns]


def find_plans(state: State, project: Project, reader: Reader | None = None) -> FoundPlans:
    """The plans that the project's rules offer. One reader looks for them once."""
    reader = reader or Reader()
    summaries = reader.once(("summaries", project.origin), lambda: TaskSummaries(state, project.origin))
    return reader.once(("plans", project), lambda: FoundPlans(reader, project, summaries))


class _Unfinished:
    """The set of unfinished plans, which reads a plan only when it is asked about."""

    def __init__(self, found: FoundPlans, checkouts: dict[str, str | None], deadline: Deadline) -> None:
        self._found, self._checkouts, self._deadline = found, checkouts, deadline

    def __contains__(self, plan: object) -> bool:
        if self._deadline.passed and all(pointed.plan != plan for pointed in self._found.pointers):
            return True  # So that no other plan passes for the only unfinished one.
        return isinstance(plan, str) and self._found.is_unfinished(plan, self._checkouts.get(plan))


def _within_limit(rule: RuleFiles) -> dict[str, str]:
    found = rule.plans()
    if len(found) > MAX_CANDIDATES:
        problem = f"the rule {rule.rule.id} matches {len(found):,} plans, and the limit is {MAX_CANDIDATES:,}"
        raise ContextError("too_many_plans", problem, "archive the finished ones, or follow a narrower pattern")
    return found

"""Goals and their documents, as commands report them."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.changes.diffs import ChangeReport
from loopx_context.codec.frame import digest
from loopx_context.delivery import commit, wording
from loopx_context.delivery.gather import overview
from loopx_context.delivery.situation import Situation
from loopx_context.document import requirements
from loopx_context.document.doc import Doc
from loopx_context.plans import projects
from loopx_context.plans.documents import unparsable
from loopx_context.plans.entry import Entry, Problem
from loopx_context.plans.finding import find_plans
from loopx_context.plans.registry import Goal, Project, Rule
from loopx_context.store.state import State
from loopx_context.system.reader import Reader

_MAX_UNPARSABLE = 10


class DocumentReport(Struct, frozen=True):
    goal: str
    revision: str | None
    bytes: int | None
    problems: list[str]
    unapproved: list[ChangeReport] = []
    protected: list[str] = []  # The headings of its protected sections.
    draft: bool = False


class GoalReport(Struct, frozen=True):
    id: str
    project: str
    path: str
    encoding: str | None
    max_bytes: int
    subagents: bool
    paused: bool
    documents: list[DocumentReport]
    # From `goal add`: where its links lead, and the files of other LoopX Goals, for threads that are bound to those.
    also_accepted: list[str] = []
    scope: str | None = None
    when: Literal["always", "named"] = "always"
    protected: bool = True


class PlanReport(Struct, frozen=True):
    plan: str
    finished: bool
    dormant: bool = False  # Only an unfinished plan is.


class RuleReport(Struct, frozen=True):
    id: str
    project: str
    layout: str | None
    patterns: list[str]
    scope: str | None
    logs: bool
    plans: list[PlanReport]
    default: str | None  # The plan of a new thread whose prompt names none.
    standing: list[str]
    problems: list[str]


def of_situation(situation: Situation) -> list[DocumentReport]:
    return [_of_text(entry.name, entry.text, _problems(entry, situation.program), entry) for entry in situation.offered]


def _problems(entry: Entry, program: str) -> list[str]:
    problems = [problem.warning for problem in wording.problems_of(entry, program)]
    # A rule's plans are in that rule's report.
    if (
        entry.text
        and entry.file
        and not entry.file.rule_words
        and (problem := Doc(entry.text.decode(), entry.file.path).problem)
    ):
        problems.append(f"{unparsable(entry.name, problem)}.")
    return problems


def of_tracked(entry: Entry, label: str) -> DocumentReport:
    return _of_text(label, entry.texts.get(entry.past.latest.revision), [], entry)


def _of_text(name: str, text: bytes | None, problems: list[str], entry: Entry) -> DocumentReport:
    report = DocumentReport(name, None, None, problems)
    if text is not None:
        report = replace(report, revision=digest(text), bytes=len(text))
    if chronicle := entry.chronicle:
        report = replace(report, unapproved=list(map(ChangeReport.of, chronicle.unapproved)), draft=chronicle.is_draft)
    if entry.protection is not None and text:
        clauses = requirements.required(Doc(text.decode(), entry.past.path), entry.protection)
        report = replace(report, protected=list(dict.fromkeys(filter(None, (clause.section for clause in clauses)))))
    return report


def of_goal(state: State, project: Project, goal: Goal) -> GoalReport:
    situation = overview(state, replace(project, goals=(goal,), rules=(), work=False))
    return GoalReport(
        id=goal.id,
        project=project.root,
        path=goal.path,
        encoding=goal.encoding,
        max_bytes=goal.max_bytes,
        subagents=goal.subagents,
        paused=project.paused,
        documents=of_situation(situation),
        scope=goal.scope,
        when=goal.when,
        protected=goal.protected,
    )


def of_rule(state: State, project: Project, rule: Rule, reader: Reader | None = None) -> RuleReport:
    found = find_plans(state, replace(project, rules=(rule,)), reader)
    [rule_files] = found.rules
    names = [plan for plan in found.names if found.own_paths(plan)]
    unfinished = found.facts([plan for plan in names if found.is_unfinished(plan)])
    dormant = {plan for plan, facts in unfinished.items() if facts.is_dormant}
    plans = [PlanReport(plan, plan not in unfinished, plan in dormant) for plan in names]
    standing = [file.name for file in rule_files.standing()]
    faults = [*found.faults, *found.pointer_faults]
    with_rule = replace(project, rules=tuple({each.id: each for each in (*project.rules, rule)}.values()))
    in_its_folder = projects.in_scope(with_rule, f"{project.root}/{rule.scope or ''}", reader or Reader(), ())
    default = find_plans(state, in_its_folder, reader).candidates({}).default
    commit.apply(state, found.summaries.writes())
    return RuleReport(
        id=rule.id,
        project=project.root,
        layout=rule.layout,
        patterns=rule_files.plan_patterns,
        scope=rule.scope,
        logs=rule.logs,
        plans=plans,
        default=next((plan for plan in default if plan in found.names), None),
        standing=standing,
        problems=[
            *(Problem.of_fault(fault).warning for fault in faults),
            *(f"{unparsable(*each)}." for each in list(found.unparsable.items())[-_MAX_UNPARSABLE:]),
        ],
    )

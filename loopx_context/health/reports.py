"""Goals and their documents, as commands report them."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.changes.chronicle import Watch
from loopx_context.changes.diffs import ChangeReport
from loopx_context.changes.watches import Watched
from loopx_context.codec.frame import digest
from loopx_context.delivery import wording
from loopx_context.delivery.survey import Survey, Surveyor
from loopx_context.document import sections
from loopx_context.plans.registry import Goal, Project, Rule
from loopx_context.plans.shelf import Shelf
from loopx_context.plans.sources import Source, document_of
from loopx_context.store.state import State
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader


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


def of_survey(state: State, survey: Survey) -> list[DocumentReport]:
    situation = survey.situation
    return [_of_source(state, source, situation.watches.get(source.name)) for source in situation.sources]


def _of_source(state: State, source: Source, watch: Watch | None) -> DocumentReport:
    problems = [wording.warning(problem) for problem in wording.problems_of(source, state.command())]
    return _of_text(source.name, document.text if (document := document_of(source)) else None, problems, watch)


def of_watched(watched: Watched, label: str) -> DocumentReport:
    return _of_text(label, watched.texts.get(watched.chronicle.latest.revision), [], watched.watch)


def _of_text(name: str, text: bytes | None, problems: list[str], watch: Watch | None) -> DocumentReport:
    report = DocumentReport(name, None, None, problems)
    if text is not None:
        report = replace(report, revision=digest(text), bytes=len(text))
    if watch:
        unapproved = [ChangeReport.of(change) for change in watch.chronicle.unapproved]
        report = replace(report, unapproved=unapproved, draft=watch.chronicle.is_draft)
    if watch and watch.protection and text:
        clauses = sections.clauses(watch.chronicle.path, text.decode(), watch.protection)
        report = replace(report, protected=list(dict.fromkeys(filter(None, (clause.section for clause in clauses)))))
    return report


def of_goal(state: State, project: Project, goal: Goal) -> GoalReport:
    survey = Surveyor(state).overview(replace(project, goals=(goal,), rules=(), work=False))
    return GoalReport(
        id=goal.id,
        project=project.root,
        path=goal.path,
        encoding=goal.encoding,
        max_bytes=goal.max_bytes,
        subagents=goal.subagents,
        paused=project.paused,
        documents=of_survey(state, survey),
        scope=goal.scope,
        when=goal.when,
        protected=goal.protected,
    )


def of_rule(project: Project, rule: Rule) -> RuleReport:
    shelf = Shelf(Reader(), replace(project, rules=(rule,)), Deadline())
    [parts] = shelf.rules
    plans = [PlanReport(plan, not shelf.is_unfinished(plan)) for plan in shelf.names if shelf.own_paths(plan)]
    standing = [part.name for part in parts.standing()]
    faults = [*shelf.faults, *(pointed.fault for pointed in shelf.pointers if pointed.fault)]
    beside = tuple(other for other in project.rules if other.id != rule.id and other.scope in (None, rule.scope))
    with_others = Shelf(Reader(), replace(project, rules=(*beside, rule)), Deadline()) if beside else shelf
    return RuleReport(
        id=rule.id,
        project=project.root,
        layout=rule.layout,
        patterns=parts.reach.plan_patterns,
        scope=rule.scope,
        logs=rule.logs,
        plans=plans,
        default=next((plan for plan in with_others.candidates({}).default if plan in shelf.names), None),
        standing=standing,
        problems=[wording.warning(wording.about_the_project(fault)) for fault in faults],
    )

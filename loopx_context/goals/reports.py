"""Goals and their documents, as commands report them."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.core import wording
from loopx_context.core.sources import Source, document_of
from loopx_context.delivery.survey import Surveyor
from loopx_context.state import State
from loopx_context.store.registry import Goal, Project


class DocumentReport(Struct, frozen=True):
    goal: str
    revision: str | None
    bytes: int | None
    problems: list[str]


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


def of_source(state: State, source: Source) -> DocumentReport:
    problems = [wording.warning(problem) for problem in wording.problems_of(source, state.command())]
    if document := document_of(source):
        return DocumentReport(source.name, document.revision, len(document.text), problems)
    return DocumentReport(source.name, None, None, problems)


def of_goal(state: State, project: Project, goal: Goal) -> GoalReport:
    survey = Surveyor(state).survey_new_thread(replace(project, goals=(goal,), work=False))
    documents = [of_source(state, source) for source in survey.situation.sources]
    return GoalReport(
        goal.id, project.root, goal.path, goal.encoding, goal.max_bytes, goal.subagents, project.paused, documents
    )

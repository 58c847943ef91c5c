"""How far a thread's plan is."""

from __future__ import annotations

from loopx_context.delivery.survey import Survey
from loopx_context.document.doc import Doc
from loopx_context.document.tasks import Counts
from loopx_context.plans import documents
from loopx_context.plans.sources import document_of


def task_texts(survey: Survey) -> dict[str, str]:
    """By name: the documents whose tasks say whether the work is done.

    Those are of the thread's own plans. Only a thread that has none works on the Goals that go to every thread.
    """
    files = {reading.source.name: reading.file for reading in survey.catalog.readings}
    files |= {part.name: part.file for part in survey.plans.selection.parts}
    own, common = {}, {}
    for source in survey.situation.sources:
        document, file = document_of(source), files.get(source.name)
        if document is None or not documents.is_goal(source.name):
            continue
        if file is None or file.path in survey.plans.choice.plans or (file.draft_of and file.role in ("plan", "tasks")):
            own[source.name] = document.text.decode()
        elif not file.rule_words:
            common[source.name] = document.text.decode()
    return own if survey.plans.choice.plans or count(own).total else common


def by_plan(survey: Survey) -> dict[str, Counts]:
    """The tasks of each Goal, and of each plan with all its files."""
    plans = {
        part.name: part.file.draft_of if part.file.role in ("plan", "tasks") else None
        for part in survey.plans.selection.parts
    }
    found: dict[str, Counts] = {}
    for source in survey.situation.sources:
        document, plan = document_of(source), plans.get(source.name, source.name)
        if document and plan and documents.is_goal(source.name) and source.name != documents.APPROVED_PLAN:
            found[plan] = found.get(plan, Counts()) + count({source.name: document.text.decode()})
    return found


def count(texts: dict[str, str]) -> Counts:
    return sum((Doc(text, file_of(name)).counts for name, text in texts.items()), Counts())


def file_of(name: str) -> str:
    """A Task Master plan is called FILE.json#TAG."""
    return name.partition(".json#")[0] + ".json" if ".json#" in name else name

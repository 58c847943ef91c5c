"""How far the plans of a situation are."""

from __future__ import annotations

from collections.abc import Iterable

from loopx_context.delivery.situation import Situation
from loopx_context.document.doc import Doc
from loopx_context.document.tasks import Counts, Task
from loopx_context.document.xml_tasks import XmlPlan
from loopx_context.plans.documents import APPROVED_PLAN, is_goal
from loopx_context.plans.entry import File


def task_docs(situation: Situation) -> dict[str, Doc]:
    """By name: the documents whose tasks say whether the work is done.

    Those are of the thread's own plans. Only a thread that has none works on the Goals that go to every thread.
    """
    own_plans, own, common = situation.plans.choice.plans, {}, {}
    for name, doc, file in _docs(situation):
        if file is None or file.path in own_plans or file.has_tasks_of_a_plan:
            own[name] = doc
        elif not file.rule_words:
            common[name] = doc
    return own if own_plans or count(own.values()).total else common


def by_plan(situation: Situation) -> dict[str, list[Task]]:
    """The tasks of each Goal, and of each plan with all its files."""
    found: dict[str, list[Task]] = {}
    for name, doc, file in _docs(situation):
        if name != APPROVED_PLAN and not (file and file.rule_words and not file.has_tasks_of_a_plan):
            plan = (file and file.plan) or name
            found[plan] = found.get(plan, []) + [task for task in doc.tasks if task.is_counted]
    return found


def count(docs: Iterable[Doc]) -> Counts:
    return sum((doc.counts for doc in docs), Counts())


def _docs(situation: Situation) -> list[tuple[str, Doc, File | None]]:
    """The name, text and file of each Goal on offer. A file that is both a Goal and a rule's counts as the rule's."""
    files = {entry.name: entry.file for entry in (*situation.entries, *situation.carried_out)}
    found = []
    for entry in (*situation.carried_out, *situation.offered):
        if entry.text is not None and is_goal(entry.name):
            text, path, file = entry.text.decode(), entry.file.path if entry.file else entry.name, files[entry.name]
            is_xml = file and file.is_done_by_summary
            doc = XmlPlan(text, path, is_done=entry in situation.carried_out) if is_xml else Doc(text, path)
            found.append((entry.name, doc, file))
    return found

"""Turning back the first claim that a /goal run is complete, while a plan that its objective names is not finished.

The objective may cover only a part of the plan. The model can judge that and we cannot, so its next claim goes through.
"""

from __future__ import annotations

from msgspec.structs import replace

from loopx_context.changes import change_wording
from loopx_context.codec.frame import digest
from loopx_context.codex.thread_state import Memory
from loopx_context.delivery import progress, wording
from loopx_context.delivery.situation import Decision, Situation
from loopx_context.errors import quoted
from loopx_context.plans import mentions


def decide(situation: Situation, memory: Memory) -> Decision:
    objective = digest(situation.objective.encode(errors="replace"))
    # Without a memory, every claim would seem to be the first.
    is_first = situation.can_remember and memory.turned_back_objective != objective
    if is_first and (unfinished := _unfinished(situation)):
        return Decision(replace(memory, turned_back_objective=objective), denial=wording.not_complete(unfinished))
    return Decision(replace(memory, turned_back_objective=None))


def _unfinished(situation: Situation) -> list[str]:
    """A line for each unapproved change, and then for each open or blocked task, of the plans that are named."""
    tasks = progress.by_plan(situation)
    files = [(entry, entry.file.plan or entry.name) for entry in situation.tracked if entry.file]
    folder_name = situation.project.root.rpartition("/")[2]
    named = mentions.named(situation.objective, {*tasks, *(plan for _, plan in files)}, [folder_name])
    changes = [
        f"Unapproved change to {entry.name}. {change_wording.describe(change)}"
        for entry, plan in files
        if plan in named
        for change in entry.past.unapproved
    ]
    return changes + [
        f"{task.state.capitalize()} task in {plan}: {quoted(task.text.strip())}"
        for plan in named
        for task in tasks.get(plan, [])
        if not task.is_done
    ]

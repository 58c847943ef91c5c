"""The project of a thread that works in a folder above registered ones: the one whose plan its prompt names."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from loopx_context.errors import ContextError
from loopx_context.plans import mentions
from loopx_context.plans.finding import find_plans
from loopx_context.plans.registry import Project
from loopx_context.plans.thread_plans import CHOICES
from loopx_context.store.state import State
from loopx_context.system import ospath
from loopx_context.system.reader import Reader


def named_in(state: State, prompt: str, folder: str, below: list[Project]) -> Project | None:
    """The project with the first plan that `prompt` names. A Goal for all threads needs its path from `folder`."""
    by_plan: dict[str, Project] = {}  # By the plan's path from `folder`.
    for project in below:
        start = ospath.relpath(project.root, folder)
        goals = [f"{start}/{goal.path}" for goal in project.goals]
        by_plan |= {path: project for path in goals if path in prompt}
        with suppress(ContextError, OSError):
            by_plan |= {f"{start}/{plan}": project for plan in find_plans(state, project).names}
    return next((by_plan[plan] for plan in mentions.named(ospath.with_slashes(prompt), by_plan, [folder])), None)


def taken_before(state: State, reader: Reader, threads: Iterable[str], below: list[Project]) -> Project | None:
    """The project that the thread took earlier, going by the first of `threads` that has a stored choice."""
    record = next(filter(None, (state.load(CHOICES.at(thread), reader) for thread in threads)), None)
    return next((project for project in below if record and record.origin == project.origin), None)

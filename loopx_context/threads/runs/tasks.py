"""Which task is next, which are blocked, and what a run has spent on each. Pure."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec import Struct

from loopx_context.document.doc import Doc
from loopx_context.document.line_text import gist, unmarked
from loopx_context.document.tasks import Task
from loopx_context.errors import quoted
from loopx_context.threads.runs.records import TaskWork

MAX_TURNS_WITHOUT_WORK = 3
MAX_TURNS_FOR_A_TASK = 15
_BLOCKED_LINE = re.compile(r"[\W_]*+BLOCKED[*_ ]*+[:\u2013—-][*_ ]*+(.+)", re.IGNORECASE)
_MAX_NOTE_LINES = 3


class PlanTask(Struct, frozen=True):
    """One task of the plan as it stands, with the run's record of it. That is blank if the run has none."""

    doc: Doc
    task: Task
    work: TaskWork

    @property
    def is_open(self) -> bool:
        return self.work.state == "open"


def of_plan(docs: Mapping[str, Doc], records: Sequence[TaskWork]) -> list[PlanTask]:
    """The plan's tasks in order. Their records are brought up to date with the text."""
    found = []
    for work in records:
        work.state = "gone"  # Unless its task is found below.
    for name, doc in docs.items():
        closed = {task.place for task in doc.tasks if task.is_done}
        tasks = [task for task in doc.tasks if not (task.is_subtask and closed.intersection(task.parents))]
        for task, work in zip(tasks, _records_of(name, tasks, records), strict=True):
            work.text = unmarked(task.text)
            work.state = "blocked" if work.passed_over_while == task.state else task.state
            if task.state == "blocked":
                work.reason = _note_under(task, doc) or work.reason
            found.append(PlanTask(doc, task, work))
    return found


def _records_of(name: str, tasks: list[Task], records: Sequence[TaskWork]) -> list[TaskWork]:
    """A task keeps its record when words are added to it, as by an agent that notes its question there."""
    known = {(gist(work.text), work.occurrence): work for work in records if work.file == name}
    seen: Counter[str] = Counter()
    keys = []
    for words in (gist(task.text) for task in tasks):
        keys.append((words, seen[words]))
        seen[words] += 1
    unclaimed = {key: work for key, work in known.items() if key not in keys}
    found = []
    for task, (words, occurrence) in zip(tasks, keys, strict=True):
        work = known.get((words, occurrence))
        if work is None and (earlier := next((key for key in unclaimed if _is_extended(key[0], words)), None)):
            work = unclaimed.pop(earlier)
            work.occurrence = occurrence
        found.append(work or TaskWork(name, task.text, occurrence))
    return found


def _is_extended(earlier: str, words: str) -> bool:
    """Whether `words` are the `earlier` ones with a remark added, or taken off again."""
    return f"{words} ".startswith(f"{earlier} ") or earlier.startswith(f"{words} ")


def _note_under(task: Task, doc: Doc) -> str:
    """The line with the task's status, if that is not its own; or else the indented lines below it."""
    if task.line is None or doc.format != "markdown":
        return ""
    own, task_lines = doc.lines[task.line], {each.line for each in doc.tasks}
    if own.strip() != task.text:
        return own.strip()
    notes = []
    for index, line in enumerate(doc.lines[task.line + 1 :][:_MAX_NOTE_LINES], task.line + 1):
        if index in task_lines or _indent(line) <= _indent(own):
            break
        notes.append(unmarked(line.strip()))
    return " ".join(notes)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def next_task(tasks: Sequence[PlanTask]) -> PlanTask | None:
    """The first open task that has no open subtask."""
    open_tasks = [each for each in tasks if each.is_open]
    parents = {(each.work.file, parent) for each in open_tasks for parent in each.task.parents}
    return next((each for each in open_tasks if (each.work.file, each.task.place) not in parents), None)


def stated_block(answer: str) -> str | None:
    """The reason that an answer gives in a last line such as "BLOCKED: there is no key"."""
    found = _BLOCKED_LINE.fullmatch(answer.strip().rpartition("\n")[2])
    reason = found[1].strip("*_` ") if found else ""
    return None if reason.lower().rstrip(".") in ("", "no", "none", "nothing", "n/a") else reason


def note_if_blocked(work: TaskWork, answers: Sequence[str]) -> None:
    """After a turn: pass its task over if the agent says so or gets nowhere, and keep the reason."""
    stated = next(filter(None, map(stated_block, answers)), None)
    last_words = f"The agent said: {quoted(answers[0].strip())}" if answers else ""
    if work.state == "blocked":
        work.reason = work.reason or stated or last_words
    elif stated or (work.state == "open" and why_given_up(work)):  # The agent's word outweighs its tick.
        work.passed_over_while, work.state = work.state, "blocked"
        work.reason = stated or f"{why_given_up(work)} {last_words}".strip()


def why_given_up(work: TaskWork) -> str | None:
    """Why a task that is still open gets no more turns, if that is so."""
    if work.turns_without_work >= MAX_TURNS_WITHOUT_WORK:
        return f"{work.turns_without_work} turns changed nothing outside the plan."
    return f"It is still open after {work.turns} turns." if work.turns >= MAX_TURNS_FOR_A_TASK else None

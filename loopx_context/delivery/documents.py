"""All that a thread should hold: the Goals, the agenda, and review answers that it has yet to see."""

from __future__ import annotations

import time

from loopx_context import fastjson
from loopx_context.codec.decide import Document
from loopx_context.codex.transcript.evidence import Evidence
from loopx_context.disk import read_file
from loopx_context.errors import ContextError, cause
from loopx_context.goals.sources import Reader, Source
from loopx_context.state import State, key
from loopx_context.store.registry import Project

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

AGENDA = "agenda"
_NO_BINDING = (OSError, ValueError, LookupError, TypeError, AttributeError)  # `deliver` reports a damaged one.
_CLOCK_GRAIN_NS = 50_000_000


def gather(state: State, project: Project, evidence: Evidence, *, subagent: bool = False) -> list[Source]:
    goals = [goal for goal in project.goals if goal.subagents or not subagent]
    threads = evidence.lineage + evidence.owners
    if any(goal.loopx for goal in goals):
        threads += _reviewed(state, project, threads)
    sources = Reader(state, project, threads, evidence.holdings).read(goals)
    return sources + agenda(state, project, evidence.lineage)


def agenda(state: State, project: Project, threads: list[str]) -> list[Source]:
    if not project.work:
        return []
    from loopx_context.work import location

    if not location.exists(project.root):
        return []
    source = Source(AGENDA)
    with_todos = not project.uses_loopx()
    try:
        stamps = location.fingerprint(project.root)
    except OSError:
        stamps = []  # A writer's temporary file vanished under us.
    name, inputs = f"agenda-{key(project.root, *threads)}", (stamps, with_todos)
    cached = state.recall(name)
    if cached and cached[0] == inputs:
        source.document = Document(AGENDA, cached[1], "agenda")
        return [source]

    # A second write within one tick of the file system's clock could leave the same stamps.
    settled = bool(stamps) and time.time_ns() - max(stamps)[0] > _CLOCK_GRAIN_NS
    from loopx_context.work import agenda

    try:
        contents = agenda.load(project.root, with_todos=with_todos, seconds=3)
        text = agenda.build(contents, state.command(), threads).encode(errors="replace")
    except ContextError as error:
        source.report("unreadable", f"The agenda may be out of date, because {cause(error)}.")
        return [source]
    if settled:
        state.remember(name, (inputs, text))
    source.document = Document(AGENDA, text, "agenda")
    return [source]


def binding_file(root: str) -> str:
    return f"bindings/{key(root)}.json"


def _binding(state: State, project: Project) -> Any:
    return fastjson.loads(read_file(state.path(binding_file(project.root))))


def _reviewed(state: State, project: Project, threads: list[str]) -> list[str]:
    """The parked thread's lineage, if one of `threads` is its reviewer and so needs the same LoopX Goal."""
    try:
        binding = _binding(state, project)
        return list(binding["parked"]["lineage"]) if set(threads) & set(binding["reviews"]) else []
    except _NO_BINDING:
        return []


def lost_answers(state: State, project: Project, evidence: Evidence) -> list[Source]:
    """The working thread's review answers that a compaction removed before any request had held them."""
    try:
        injected = [
            answer for answer in _binding(state, project)["answers"] if answer["injected_into"] in evidence.lineage[:1]
        ]
        texts = {answer["id"]: answer["text"].encode() for answer in injected}
    except _NO_BINDING:
        return []
    seen = evidence.answers_read | evidence.answers_unread
    return [Source(name, Document(name, text, "review")) for name, text in texts.items() if name not in seen]

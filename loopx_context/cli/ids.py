"""The start of an id stands for the whole."""

from __future__ import annotations

from collections.abc import Iterable

from loopx_context.cli import output
from loopx_context.codex.home import codex_home
from loopx_context.codex.transcript import sessions
from loopx_context.errors import ContextError
from loopx_context.plans import projects
from loopx_context.plans.registry import Project
from loopx_context.store import journal

_SHOWN = 5


def completed(start: str, known: Iterable[str], what: str) -> str | None:
    """None where no id has this start."""
    found = sorted({id for id in known if id.startswith(start)})
    if start in found:
        return start
    if len(found) > 1 or not start:
        such = f" ({', '.join(found[-_SHOWN:])})" if start else ""
        raise ContextError(
            "usage", f"{start!r} does not name one {what}{such}", "give more of its id", candidates=found[-_SHOWN:]
        )
    return found[0] if found else None


def _thread(project: Project, start: str) -> str | None:
    """One that was served or paused in this project; else any that Codex has."""
    served = [entry.thread for entry in journal.of_checkouts(output.state(), projects.roots(project))]
    if found := completed(start, [*served, *project.paused_threads], "thread"):
        return found
    try:
        return completed(start, map(sessions.thread_of, sessions.Sessions(codex_home()).paths()), "thread")
    except OSError:
        return None


def thread(project: Project, start: str) -> str:
    """For a command that asks Codex next, which knows whether there is such a thread."""
    return _thread(project, start) or start


def thread_or_warning(project: Project, start: str) -> str:
    if not (found := _thread(project, start)):
        output.warn(f"no known thread's id starts with {start}, so this works only if that is a complete thread id")
    return found or start

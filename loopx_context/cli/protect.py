"""The flags `--protect` and `--no-protect`, of plans and of rules."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import click
from msgspec.structs import replace

from loopx_context.delivery import changes
from loopx_context.document import requirements, rewording
from loopx_context.errors import ContextError
from loopx_context.health.reports import GoalReport
from loopx_context.plans.registry import Goal, Rule

_Entry = TypeVar("_Entry", Goal, Rule)


def options(command: Callable[..., None]) -> Callable[..., None]:
    more = "Also warn of an agent's changes under a heading with these words. It can be repeated."
    command = click.option("--no-protect", is_flag=True, help="Do not warn when an agent changes this plan.")(command)
    return click.option("--protect", metavar="HEADING", multiple=True, help=more)(command)


def applied_to(entry: _Entry, headings: tuple[str, ...], *, off: bool) -> _Entry:
    if headings and off:
        raise ContextError("usage", "--protect and --no-protect contradict each other", "give one of them")
    if not all(map(rewording.words, headings)):
        raise ContextError("usage", "--protect is empty", "give words from a heading, as in --protect 'Public API'")
    if off:
        changes.require_the_owner("switch protection off")
        return replace(entry, protected=False, protect=())
    all_headings = tuple(dict.fromkeys([*entry.protect, *map(requirements.title, headings)]))
    return replace(entry, protected=True, protect=all_headings) if headings else entry


def missing(headings: tuple[str, ...], report: GoalReport) -> list[str]:
    """Those that name no protected section of the plan."""
    found = [section for document in report.documents for section in document.protected]
    return [heading for heading in headings if not any(requirements.has_words(section, heading) for section in found)]

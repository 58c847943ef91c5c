"""`diff` and `goal approve`."""

from __future__ import annotations

from collections.abc import Iterator

import click
from msgspec import Struct

from loopx_context.changes import change_wording, diffs
from loopx_context.changes.change_wording import AUTHORS
from loopx_context.changes.chronicle import Chronicle
from loopx_context.changes.diffs import ChangeReport, DiffReport
from loopx_context.cli import output, times
from loopx_context.delivery import changes
from loopx_context.errors import ContextError
from loopx_context.plans.entry import Entry

_REVISIONS_SHOWN = 10
_TICKS_SHOWN = 5
_THREAD_START = 18  # Of its id, which is enough to name it.
_MIN_REVISION_START = 5


class Diffs(Struct, frozen=True):
    goals: list[DiffReport]


class Approved(Struct, frozen=True):
    goal: str
    revision: str
    was_draft: bool
    changes: list[ChangeReport]


class Approvals(Struct, frozen=True):
    approved: list[Approved]


@click.command()
@click.argument("goal", required=False)
@click.option(
    "--since", metavar="TIME|REV", help=f"A revision (its first digits are enough), or a time such as {times.EXAMPLES}."
)
@output.json_option
def diff(goal: str | None, since: str | None) -> None:
    """Show how a Goal has changed since you approved it.

    Registering a Goal counts as approving it. Without GOAL, this covers every document that a new thread gets, and any
    other that has unapproved changes.
    """
    state, project = output.state(), output.project()
    found = changes.find(state, project, goal)
    start: str | float | None = since and since.lower()
    if since and not (
        len(since) >= _MIN_REVISION_START and any(diffs.start_of(each, start) is not None for each in found)
    ):
        start = times.parse(since) or start  # "12345d" is a time only if it is no revision.
    if isinstance(start, str):
        found = [each for each in found if start and diffs.start_of(each, start) is not None]
        if not found:
            problem = f"{since!r} is neither a time nor a revision of {goal or 'these Goals'}"
            raise ContextError(
                "unknown_revision", problem, f"see `loopx-context log`, or give a time: {times.EXAMPLES}"
            )
    reports = [diffs.of(state, each, changes.label(project, each), start) for each in found]
    if output.reported(Diffs(reports)):
        return
    changed = [report for report in reports if report.since != report.revision or report.unapproved]
    for number, report in enumerate(changed):
        output.styled([("", "")] if number else [])
        output.styled(_lines(report, is_since_approval=since is None))
    if not reports:
        output.say("No plan is in use here. Name one: `loopx-context diff PLAN`.")
    elif not changed:
        output.say(f"No change to {', '.join(report.goal for report in reports)} since {since or 'approval'}.")


def _lines(report: DiffReport, *, is_since_approval: bool) -> Iterator[tuple[str, str]]:
    start = ("it was first seen" if report.draft else "it was approved") if is_since_approval else report.since
    yield (
        f"{report.goal}{' (a draft)' if report.draft else ''}, since {start} ({output.when(report.since_time)})",
        "bold",
    )
    if len(report.revisions) > _REVISIONS_SHOWN:
        yield f"  {len(report.revisions) - _REVISIONS_SHOWN} earlier revisions, and then:", "dim"
    for revision in report.revisions[-_REVISIONS_SHOWN:]:
        thread = f", in {revision.thread[:_THREAD_START]}" if revision.thread else ""
        yield f"  {output.when(revision.time)}  {revision.revision[:8]}  {AUTHORS[revision.author]}{thread}", "dim"
    for hunk in report.changes:
        place = f"{hunk.section}, line {hunk.line}" if hunk.section else f"Line {hunk.line}"
        authors = " and ".join(AUTHORS[author] for author in hunk.authors)
        yield "", ""
        yield (
            f"{place}: by {authors}{', UNAPPROVED' if hunk.unapproved else ''}",
            "bold yellow" if hunk.unapproved else "cyan",
        )
        yield from ((f"- {line}", "red") for line in hunk.removed)
        yield from ((f"+ {line}", "green") for line in hunk.added)
    if report.ticks:
        yield "", ""
        yield f"Checkboxes and statuses: {len(report.ticks)} changed", "cyan"
        yield from ((f"  {line}", "dim") for line in report.ticks[:_TICKS_SHOWN])
        if len(report.ticks) > _TICKS_SHOWN:
            yield f"  and {len(report.ticks) - _TICKS_SHOWN} more", "dim"
    if report.unapproved:
        yield "", ""
        yield "Put the unapproved text back, or accept it with `loopx-context goal approve`.", "yellow"


@click.command()
@click.argument("goal", required=False)
@click.option("--yes", "-y", is_flag=True, help="Agree to what is shown.")
@output.json_option
def approve(goal: str | None, yes: bool) -> None:
    """Accept agents' changes to protected sections.

    It shows the changes and asks you first. Afterwards `diff` compares with this text, and a draft plan becomes
    protected. An agent cannot run it; in Codex, type `!loopx-context goal approve --yes`.
    """
    changes.require_the_owner("approve a change")
    state, project = output.state(), output.project()
    found = [(changes.label(project, each), each) for each in changes.find(state, project, goal)]
    waiting = [(label, each) for label, each in found if _has_news(each.past)]
    if not (yes and output.wants_json()):
        _show_waiting(waiting)
    if waiting and not yes:
        output.confirm("Approve this?", "nothing was approved", default=False)
    for _, entry in waiting:
        changes.approve(state, entry)
    approved = [
        Approved(
            label,
            each.past.latest.revision,
            each.past.is_draft,
            list(map(ChangeReport.of, each.past.unapproved)),
        )
        for label, each in waiting
    ]
    if not output.reported(Approvals(approved)):
        names = ", ".join(each.goal for each in approved)
        output.say(
            f"Approved {names}. `diff` now compares with this text." if names else "Nothing awaits your approval."
        )


def _has_news(chronicle: Chronicle) -> bool:
    return bool(chronicle.unapproved) or chronicle.is_draft or chronicle.latest.revision != chronicle.approved


def _show_waiting(waiting: list[tuple[str, Entry]]) -> None:
    err = output.wants_json()
    for label, entry in waiting:
        if entry.past.is_draft:
            output.say(
                f"{label} is a draft. Once it is approved, you are warned if an agent changes a protected section.",
                err=err,
            )
            continue
        output.say(f"{label}:", err=err)
        for change in entry.past.unapproved:
            output.say(f"  {output.when(change.time)}, by {AUTHORS[change.author]}:", err=err)
            output.say(f"    {change_wording.describe(change)}", err=err)
        for line in _other_changes(label, entry):
            output.say(f"  {line}", err=err)


def _other_changes(label: str, entry: Entry) -> Iterator[str]:
    """Those that raised no warning. One of an unknown author may be an agent's, so it is shown whole."""
    try:
        report = diffs.of(output.state(), entry, label, None)
    except ContextError as error:
        yield f"Other edits cannot be shown: {error.problem}."
        return
    others = [hunk for hunk in report.changes if not hunk.unapproved]
    for hunk in [hunk for hunk in others if "unknown" in hunk.authors]:
        yield f"By an unknown author, in {hunk.section or 'the text'}:"
        yield from [*(f"  - {line}" for line in hunk.removed), *(f"  + {line}" for line in hunk.added)]
    if rest := len(report.ticks) + sum("unknown" not in hunk.authors for hunk in others):
        yield f"Checkbox changes and edits that needed no approval: {rest} (`diff` shows them)"

"""`diff`, `goal approve` and `goal reject`."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from itertools import groupby

import click
from msgspec import Struct

from loopx_context.changes import diffs
from loopx_context.changes.change_wording import AUTHORS
from loopx_context.changes.chronicle import Change, Chronicle
from loopx_context.changes.diffs import ChangeReport, DiffReport
from loopx_context.cli import output, times
from loopx_context.delivery import changes, since_commit
from loopx_context.delivery.since_commit import LossReport
from loopx_context.errors import ContextError
from loopx_context.plans.entry import Entry

_REVISIONS_SHOWN = 10
_TICKS_SHOWN = 5
_THREAD_START = 18  # Of its id, which is enough to name it.
_MIN_REVISION_START = 5
_CHECK_FAILED = 5  # The exit status.

Styled = Iterator[tuple[str, str]]  # Lines, each with its style.


class Diffs(Struct, frozen=True):
    goals: list[DiffReport]


class Approved(Struct, frozen=True):
    goal: str
    revision: str
    was_draft: bool
    changes: list[ChangeReport]
    declined: list[ChangeReport]  # With any of these, the text as a whole was not approved.


class Approvals(Struct, frozen=True):
    approved: list[Approved]


class Rejected(Struct, frozen=True):
    goal: str
    replaced: str  # The revision that the file had.
    read: str  # The command that prints it.
    changes: list[ChangeReport]
    declined: list[ChangeReport]


class Rejections(Struct, frozen=True):
    rejected: list[Rejected]


@click.command()
@click.argument("goal", required=False)
@click.option(
    "--since", metavar="TIME|REV", help=f"A revision (its first digits are enough), or a time such as {times.EXAMPLES}."
)
@click.option("--base", metavar="GIT_REF", help="Show what the file GOAL has lost since this commit.")
@click.option("--check", is_flag=True, help="Exit with 5 if anything is unapproved or, with --base, lost.")
@output.json_option
def diff(goal: str | None, since: str | None, base: str | None, check: bool) -> None:
    """Show how a plan has changed since you approved it.

    Registering a plan counts as approving it. Without GOAL, this covers every plan that has changed. With --base, the
    file need not be registered, so a team can check a pull request.
    """
    if base is None:
        has_losses = _diff_by_records(goal, since)
    elif goal and since is None:
        has_losses = _diff_by_git(goal, base)
    else:
        raise ContextError(
            "usage", "--base takes a file, and no --since", "try `loopx-context diff PLAN.md --base main`"
        )
    if check and has_losses:
        sys.exit(_CHECK_FAILED)


def _diff_by_git(path: str, base: str) -> bool:
    """Show what the file has lost, and tell whether there is anything."""
    report = since_commit.compare(output.state(), path, base)
    if output.reported(report):
        return bool(report.losses)
    if report.losses:
        output.styled([(f"{report.goal}, since {base} ({report.base[:12]}): {len(report.losses)} lost", "bold")])
        output.styled(line for loss in report.losses for line in _loss_lines(loss))
    elif report.protected:
        output.say(f"{report.goal} has lost nothing since {base}.")
    else:
        output.say(f"{report.goal} was not checked, because its protection is off.")
    return bool(report.losses)


def _diff_by_records(goal: str | None, since: str | None) -> bool:
    """Show the changes, and tell whether any is unapproved."""
    state, project = output.state(), output.project()
    found = changes.find(state, project, goal)
    if goal is None:
        found = changes.with_changed(state, project, found)
    has_losses = any(each.past.unapproved for each in found)
    start: str | float | None = since and since.lower()
    if since and not (
        len(since) >= _MIN_REVISION_START and any(diffs.start_of(each, start) is not None for each in found)
    ):
        start = times.parse(since) or start  # "12345d" is a time only if it is no revision.
    if isinstance(start, str):
        found = [each for each in found if start and diffs.start_of(each, start) is not None]
        if not found:
            problem = f"{since!r} is neither a time nor a revision of {goal or 'these plans'}"
            raise ContextError(
                "unknown_revision", problem, f"see `loopx-context log`, or give a time: {times.EXAMPLES}"
            )
    reports = [diffs.of(state, each, changes.label(project, each), start) for each in found]
    if output.reported(Diffs(reports)):
        return has_losses
    changed = [report for report in reports if report.since != report.revision or report.unapproved]
    for number, report in enumerate(changed):
        output.styled([("", "")] if number else [])
        output.styled(_lines(report, is_since_approval=since is None))
    if not reports:
        output.say("No plan is in use here. Name one: `loopx-context diff PLAN`.")
    elif not changed:
        output.say(f"No change to {', '.join(report.goal for report in reports)} since {since or 'approval'}.")
    return has_losses


def _lines(report: DiffReport, *, is_since_approval: bool) -> Styled:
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
    additions = {addition.text for addition in report.additions}
    for hunk in report.changes:
        added = [line for line in hunk.added if line not in additions]
        if not (hunk.removed or added):
            continue
        place = f"{hunk.section}, line {hunk.line}" if hunk.section else f"Line {hunk.line}"
        authors = " and ".join(AUTHORS[author] for author in hunk.authors)
        yield "", ""
        yield (
            f"{place}: by {authors}{', UNAPPROVED' if hunk.unapproved else ''}",
            "bold yellow" if hunk.unapproved else "cyan",
        )
        yield from ((f"- {line}", "red") for line in hunk.removed)
        yield from ((f"+ {line}", "green") for line in added)
    for (section, author), group in groupby(report.additions, key=lambda each: (each.section, each.author)):
        yield "", ""
        yield f"Added by {AUTHORS[author]}{f', in {section}' if section else ''}", "cyan"
        yield from ((f"+ {addition.text}", "green") for addition in group)
    if report.ticks:
        yield "", ""
        yield f"Checkboxes and statuses: {len(report.ticks)} changed", "cyan"
        yield from ((f"  {line}", "dim") for line in report.ticks[:_TICKS_SHOWN])
        if len(report.ticks) > _TICKS_SHOWN:
            yield f"  and {len(report.ticks) - _TICKS_SHOWN} more", "dim"
    # No hunk shows the loss of a line that was both added and deleted since then.
    shown = " ".join(line.strip() for hunk in report.changes if hunk.unapproved for line in hunk.removed)
    for change in report.unapproved:
        if (change.before or "") not in shown:
            yield from _loss_lines(change, f", by {AUTHORS[change.author]}, UNAPPROVED")
    if report.unapproved:
        yield "", ""
        yield "Put your wording back with `loopx-context goal reject`, or accept the new with `goal approve`.", "yellow"


def _loss_lines(loss: ChangeReport | LossReport, remark: str = "") -> Styled:
    """Both wordings, in full."""
    yield "", ""
    yield f"Lost{f' from {loss.section}' if loss.section else ''}{remark}", "bold yellow"
    yield f"- {loss.before}", "red"
    if loss.after == loss.before:
        yield "  Its words still stand, but its heading or a line near it now waives it.", ""
    elif loss.after:
        yield f"+ {loss.after}", "green"


@click.command()
@click.argument("goal", required=False)
@click.option("--yes", "-y", is_flag=True, help="Agree to what is shown.")
@output.json_option
def approve(goal: str | None, yes: bool) -> None:
    """Accept agents' changes to your requirements.

    It shows each change and asks you. One that you decline stays unapproved. Once all are accepted, `diff` compares
    with this text, and a draft plan becomes protected. An agent cannot run it; in Codex, type
    `!loopx-context goal approve --yes`.
    """
    changes.require_the_owner("approve a change")
    state, project = output.state(), output.project()
    waiting = [
        (changes.label(project, each), each) for each in changes.find(state, project, goal) if _has_news(each.past)
    ]
    approved = []
    for label, entry in waiting:
        past = entry.past
        if past.is_draft:
            _show([(f"{label} is a draft. Once it is approved, you are warned if it loses a requirement.", "")], yes)
        else:
            _show([(f"{label}:", "bold"), *((f"  {line}", "") for line in _other_changes(label, entry))], yes)
        accepted, declined = _ask_about_each(past.unapproved, "Accept this change?", yes)
        if accepted or (not declined and _agrees("Approve this text?", yes)):
            changes.approve(state, entry, only=accepted if declined else None)
            approved.append(
                Approved(label, past.latest.revision, past.is_draft, _reports(accepted), _reports(declined))
            )
    if waiting and not approved:
        raise ContextError("not_confirmed", "nothing was approved")
    if output.reported(Approvals(approved)):
        return
    for each in approved:
        if each.declined:
            output.say(f"Accepted {len(each.changes)} in {each.goal}. Still unapproved: {len(each.declined)}.")
        else:
            output.say(f"Approved {each.goal}. `diff` now compares with this text.")
    if not approved:
        output.say("Nothing awaits your approval.")


@click.command()
@click.argument("goal", required=False)
@click.option("--yes", "-y", is_flag=True, help="Put back all that is shown.")
@output.json_option
def reject(goal: str | None, yes: bool) -> None:
    """Put back your requirements that agents have changed.

    It shows each change and asks you. Ticks, notes and all other lines stay, and `read` can print the text that it
    replaces. An agent cannot run it; in Codex, type `!loopx-context goal reject --yes`.
    """
    changes.require_the_owner("reject a change")
    state, project = output.state(), output.project()
    waiting = [
        (changes.label(project, each), each) for each in changes.find(state, project, goal) if each.past.unapproved
    ]
    repairs = []
    for label, entry in waiting:
        _show([(f"{label}:", "bold")], yes)
        chosen, declined = _ask_about_each(entry.past.unapproved, "Put your wording back?", yes)
        if chosen:  # No file is written until it is known that each can be repaired.
            repairs.append((label, entry, changes.text_without(state, entry, chosen), chosen, declined))
    if waiting and not repairs:
        raise ContextError("not_confirmed", "nothing was put back")
    rejected = []
    for label, entry, text, chosen, declined in repairs:
        replaced = changes.rewrite(state, entry, text)
        command = state.command("read", "--all", "--capture", replaced)
        rejected.append(Rejected(label, replaced, command, _reports(chosen), _reports(declined)))
        if not output.wants_json():
            rest = f" Still unapproved: {len(declined)}." if declined else ""
            output.say(f"Put back {len(chosen)} in {label}.{rest} Ticks were kept: check that they still hold.")
            output.say(f"Print the replaced text with: {command}")
    if not output.reported(Rejections(rejected)) and not rejected:
        output.say("No change is unapproved, so there is nothing to put back.")


def _has_news(chronicle: Chronicle) -> bool:
    return bool(chronicle.unapproved) or chronicle.is_draft or chronicle.latest.revision != chronicle.approved


def _reports(found: list[Change]) -> list[ChangeReport]:
    return list(map(ChangeReport.of, found))


def _show(lines: Iterable[tuple[str, str]], yes: bool) -> None:
    """What a question is about. With --json it goes to stderr, and only if the question is asked."""
    if not (yes and output.wants_json()):
        output.styled(lines, err=output.wants_json())


def _ask_about_each(unapproved: list[Change], question: str, yes: bool) -> tuple[list[Change], list[Change]]:
    """Those to which the user says yes, and the others. With nobody to ask, all are shown before that is refused."""
    chosen: list[Change] = []
    declined: list[Change] = []
    for number, change in enumerate(unapproved, 1):
        remark = f", by {AUTHORS[change.author]}, {output.when(change.time)} ({number} of {len(unapproved)})"
        _show(_loss_lines(ChangeReport.of(change), remark), yes)
        if output.is_interactive() or yes or number == len(unapproved):
            (chosen if _agrees(question, yes) else declined).append(change)
    return chosen, declined


def _agrees(question: str, yes: bool) -> bool:
    if not (yes or output.is_interactive()):
        raise ContextError("not_confirmed", "nothing was changed", "run this again with --yes to agree")
    return yes or click.confirm(question, default=False, err=True)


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

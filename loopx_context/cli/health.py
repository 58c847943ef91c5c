"""`status`, `log` and `doctor`."""

from __future__ import annotations

import os

import click

from loopx_context.cli import output, plans
from loopx_context.core.change_wording import AUTHORS
from loopx_context.health.log import Delivery, Edit
from loopx_context.health.log import log as read_log
from loopx_context.health.status import HeldReport
from loopx_context.health.status import status as read_status

_HOLDS_STYLES = {"current": "green", "last-good": "yellow", "stale": "yellow", "none": "red", "unknown": "dim"}
_DELTA_STYLES = {"+": "green", "-": "red", "@": "cyan", "m": "yellow"}
_EDIT_LINES = 20
_LEVEL_STYLES = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command()
@click.option("--limit", "-n", type=click.IntRange(min=1), default=10, show_default=True, help="How many threads.")
@output.json_option
def status(limit: int) -> None:
    """Show each Goal, and what recent threads hold.

    Only what a transcript confirms is counted. Savings are against sending the full text on every turn.
    """
    report = read_status(output.state(), output.served_project(), limit)
    if output.reported(report):
        return
    output.say(report.project + (" (paused)" if report.paused else ""))
    for rule in report.rules:
        plans.show_rule(rule, "Following")
    for goal in report.goals:
        size = f"{goal.bytes:,} bytes, revision {goal.revision}" if goal.revision else "not available"
        output.say(f"  {goal.goal}: {size}")
        output.styled((f"    {problem}", "yellow") for problem in goal.problems)
        if goal.unapproved:
            places = ", ".join(dict.fromkeys(change.section or "its tasks" for change in goal.unapproved))
            output.styled([(f"    Unapproved changes by an agent in {places}: see `loopx-context diff`", "yellow")])
    output.say("")
    if not report.threads:
        output.say("No thread has been served yet. Start `codex` here; if it stays so, run `loopx-context doctor`.")
    for thread in report.threads:
        marks = (" (working)" if thread.working else "") + (" (paused)" if thread.paused else "")
        totals = f"{thread.bytes_sent:,} bytes sent, {thread.bytes_saved:,} saved"
        output.styled([(f"{thread.thread}{marks}: {totals}", "bold")])
        if thread.checkout != report.project:
            output.say(f"  in {thread.checkout}")
        own = [*thread.plans, *(["the one approved in Plan mode"] if thread.approved_plan else [])]
        if own or report.rules:
            output.say(f"  plan: {', '.join(own) or 'none'}")
        for held in thread.goals:
            output.styled([(f"  {held.goal}: {held.holds} ({_why(held)})", _HOLDS_STYLES[held.holds])])


def _why(held: HeldReport) -> str:
    if held.holds == "unknown":
        return "no transcript to check"
    if held.withheld:
        return f"withheld: {held.reason}"
    if held.holds == "last-good":
        return "the file cannot be read"
    return f"last delivery: {held.reason}" if held.revision and held.reason != "unchanged" else held.reason


@click.command()
@click.option("--thread", metavar="ID", help="Only this thread. The start of its id is enough.")
@click.option("--limit", "-n", type=click.IntRange(min=1), default=20, show_default=True, help="How many captures.")
@output.json_option
def log(thread: str | None, limit: int) -> None:
    """Show who changed each Goal, and what was sent."""
    report = read_log(output.state(), output.served_project(), thread, limit)
    if output.reported(report):
        return
    rows = report.deliveries
    if not rows:
        output.say(f"Nothing has been sent to a thread {thread}." if thread else "Nothing has been sent yet.")
    shown = None
    in_deltas = {row.revision for row in rows if row.kind == "delta" and row.text}
    events: list[Delivery | Edit] = [*report.revisions, *rows]
    for event in sorted(events, key=lambda event: event.time):
        if isinstance(event, Edit):
            where = f" in thread {event.thread}" if event.thread else ""
            what = f"{event.goal}: revision {event.revision[:8]} by {AUTHORS[event.author]}{where}"
            output.styled([(f"{output.when(event.time)}  {what}", "magenta")])
            lines = [] if event.revision in in_deltas else (event.text or "").splitlines()
            more = [f"… {len(lines) - _EDIT_LINES} more lines"] if len(lines) > _EDIT_LINES else []
            _show_indented(lines[:_EDIT_LINES] + more, _DELTA_STYLES)
            continue
        if event.thread != shown:
            shown = event.thread
            output.styled([(f"Thread {shown}", "bold")])
        what = f"{event.goal}: {event.kind} ({event.reason}), {event.bytes:,} bytes, by {event.carrier}"
        output.say(f"{output.when(event.time)}  {what}{'' if event.confirmed else ', unconfirmed'}")
        _show_indented((event.text or "").splitlines(), _DELTA_STYLES if event.kind == "delta" else {})


def _show_indented(lines: list[str], styles: dict[str, str]) -> None:
    output.styled((f"    {line}", styles.get(line[:1], "dim")) for line in lines)


@click.command()
@click.option("--live", is_flag=True, help="Also try the installed hooks on your Codex, in a throwaway home.")
@output.json_option
@click.pass_context
def doctor(context: click.Context, live: bool) -> None:
    """Check Codex, the hooks and the Goals.

    Exits with 1 if it finds a problem. A warning alone does not fail it.
    """
    from loopx_context.health.doctor import examine

    report = examine(output.state(), os.getcwd(), live=live)
    if not output.reported(report):
        for finding in report.findings:
            output.styled([(f"{finding.level:8}{finding.check}: {finding.message}", _LEVEL_STYLES[finding.level])])
            if finding.fix:
                output.say(f"{'':8}fix: {finding.fix}")
    context.exit(0 if report.ok else 1)

"""`status`, `log` and `doctor`."""

from __future__ import annotations

import os

import click

from loopx_context.cli import output, plans
from loopx_context.health.log import log as read_log
from loopx_context.health.status import HeldReport
from loopx_context.health.status import status as read_status

_HOLDS_STYLES = {"current": "green", "last-good": "yellow", "stale": "yellow", "none": "red", "unknown": "dim"}
_DELTA_STYLES = {"+": "green", "-": "red", "@": "cyan", "m": "yellow"}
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
    """Show what was sent, when and why."""
    report = read_log(output.state(), output.served_project(), thread, limit)
    if output.reported(report):
        return
    rows = report.deliveries
    if not rows:
        output.say(f"Nothing has been sent to a thread {thread}." if thread else "Nothing has been sent yet.")
    shown = None
    for row in rows:
        if row.thread != shown:
            shown = row.thread
            output.styled([(f"Thread {shown}", "bold")])
        what = f"{row.goal}: {row.kind} ({row.reason}), {row.bytes:,} bytes, by {row.carrier}"
        output.say(f"{output.when(row.time)}  {what}{'' if row.confirmed else ', unconfirmed'}")
        styles = _DELTA_STYLES if row.kind == "delta" else {}
        output.styled((f"    {line}", styles.get(line[:1], "dim")) for line in (row.text or "").splitlines())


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

"""`log` and `doctor`."""

from __future__ import annotations

import sys

import click

from loopx_context.changes.change_wording import AUTHORS
from loopx_context.cli import output, times
from loopx_context.errors import ContextError
from loopx_context.health.log import Delivery, FailedTurn, LoggedRevision
from loopx_context.health.log import log as read_log
from loopx_context.system import ospath

_DELTA_STYLES = {"+": "green", "-": "red", "@": "cyan", "m": "yellow"}
_ENTRIES = 20
_EDIT_LINES = 20
_LEVEL_STYLES = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command()
@click.option("--thread", metavar="ID", help="Only this thread. The start of its id is enough.")
@click.option("--since", metavar="TIME", help=f"Show everything since this time, such as {times.EXAMPLES}.")
@click.option(
    "--limit",
    "-n",
    type=click.IntRange(min=1),
    help=f"How many entries of each kind to show. By default {_ENTRIES}, or all with --since.",
)
@output.json_option
def log(thread: str | None, since: str | None, limit: int | None) -> None:
    """Show who changed each plan, what was sent, and which turns failed."""
    start = 0.0 if since is None else times.parse(since)
    if start is None:
        raise ContextError("usage", f"--since {since!r} is not a time", f"give one such as {times.EXAMPLES}")
    report = read_log(
        output.state(), output.served_project(), thread, limit or (sys.maxsize if since else _ENTRIES), start
    )
    if output.reported(report):
        return
    rows = report.deliveries
    if not rows:
        output.say(
            f"Nothing has been sent{f' to a thread {thread}' if thread else ''}{' since then' if since else ''}."
        )
    shown = None
    in_deltas = {row.revision for row in rows if row.kind == "delta" and row.text}
    events: list[Delivery | LoggedRevision | FailedTurn] = [*report.revisions, *rows, *report.failed_turns]
    for event in sorted(events, key=lambda event: event.time):
        if isinstance(event, LoggedRevision):
            what = f"{event.goal}: revision {event.revision[:8]} by {AUTHORS[event.author]}"
            _show(f"{output.when(event.time)}  {what}", "magenta")
            _show_indented([f"in thread {event.thread}"] if event.thread not in (None, shown) else [], {})
            lines = [] if event.revision in in_deltas else (event.text or "").splitlines()
            more = [f"… {len(lines) - _EDIT_LINES} more lines"] if len(lines) > _EDIT_LINES else []
            _show_indented(lines[:_EDIT_LINES] + more, _DELTA_STYLES)
            continue
        if event.thread != shown:
            shown = event.thread
            output.styled([(f"Thread {shown}", "bold")])
        if isinstance(event, FailedTurn):
            _show(f"{output.when(event.time)}  a turn failed: {event.error}", "red")
            continue
        what = f"{event.goal}: {event.kind} ({event.reason}), {event.bytes:,} bytes, by {event.carrier}"
        what += "" if event.confirmed else ", unconfirmed"
        _show(f"{output.when(event.time)}  {what}{output.reason_explained(event.reason)}")
        _show_indented((event.text or "").splitlines(), _DELTA_STYLES if event.kind == "delta" else {})


def _show(text: str, style: str = "", indent: str = "  ") -> None:
    output.styled((line, style) for line in output.wrapped(text, indent))


def _show_indented(lines: list[str], styles: dict[str, str]) -> None:
    output.styled(
        (part, styles.get(line[:1], "dim")) for line in lines for part in output.wrapped(f"    {line}", " " * 6)
    )


@click.command()
@click.option("--live", is_flag=True, help="Also try the installed hooks on your Codex, in a throwaway home.")
@output.json_option
@click.pass_context
def doctor(context: click.Context, live: bool) -> None:
    """Check Codex, the hooks and the plans.

    Exits with 1 if it finds a problem. A warning alone does not fail it.
    """
    from loopx_context.health.doctor import examine

    report = examine(output.state(), ospath.getcwd(), live=live)
    if not output.reported(report):
        for finding in report.findings:
            check = "plans" if finding.check == "goals" else finding.check  # JSON keeps the older word.
            _show(f"{finding.level:8}{check}: {finding.message}", _LEVEL_STYLES[finding.level], " " * 8)
            if finding.fix:
                output.say(f"{'':8}fix: {finding.fix}")
    context.exit(0 if report.ok else 1)

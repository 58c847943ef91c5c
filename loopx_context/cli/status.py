"""`status`: what has happened in a project, on one screen."""

from __future__ import annotations

import shutil
import sys
import textwrap
from collections.abc import Iterator

import click
from rich.cells import cell_len, set_cell_size

from loopx_context.cli import output, plans
from loopx_context.errors import printable
from loopx_context.health.status import HeldReport, InboxReport, Progress, StatusReport, ThreadReport
from loopx_context.health.status import status as read_status
from loopx_context.plans.documents import APPROVED_PLAN

_HOLDS_STYLES = {"current": "green", "last-good": "yellow", "stale": "yellow", "none": "red", "unknown": "dim"}
_ENDINGS = {
    "completed": ("completed", ""),
    "failed": ("failed", "red"),
    "interrupted": ("was interrupted", "yellow"),
    "unfinished": ("has not ended", "yellow"),
}
_THREADS = 10
_THREADS_IN_FULL = 3  # The others get a line each, unless --limit asks for them.
_BAR_CELLS = 20
_REQUESTS = 5
_BLOCKED_TASKS = 3

Line = tuple[str, str]  # A text and its style.


@click.command()
@click.option(
    "--limit", "-n", type=click.IntRange(min=1), help=f"Show this many threads, all in detail. By default {_THREADS}."
)
@click.option(
    "--check", is_flag=True, help="Exit with 1 if the latest thread worked without its Goal, or none has run."
)
@output.json_option
def status(limit: int | None, check: bool) -> None:
    """Show each plan's progress, and whether recent threads have its current text.

    Only what a transcript confirms is counted. Savings are compared with sending the full text on every turn.
    """
    report = read_status(output.state(), output.served_project(), limit or _THREADS)
    if not output.reported(report):
        output.styled([(report.project + (" (paused)" if report.paused else ""), "bold")])
        for rule in report.rules:
            plans.show_rule(rule, "Following")
        output.styled([*_goals(report), *_threads(report, all_in_full=bool(limit)), *_ending(report)])
        if check and report.check_failure:
            output.warn(f"{report.check_failure}: run `loopx-context doctor`")
    if check and report.check_failure:
        click.get_current_context().exit(1)


def _width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 120


def _clipped(text: str) -> str:
    text = printable(" ".join(text.splitlines()))
    return text if cell_len(text) <= _width() else set_cell_size(text, _width() - 1) + "…"


def _wrapped(text: str, style: str, indent: str = "") -> Iterator[Line]:
    """No word is broken, so an id or a path can be copied."""
    wrapper = textwrap.TextWrapper(_width(), indent, f"{indent}  ", break_long_words=False, break_on_hyphens=False)
    lines = wrapper.wrap(text) if sys.stdout.isatty() else [indent + text]
    return ((line, style) for line in lines)


def _two_lines(text: str, style: str) -> list[Line]:
    first, *rest = _wrapped(" ".join(text.split()), style)
    return [first, (_clipped("  " + " ".join(line.strip() for line, _ in rest)), style)] if rest else [first]


def _bar(progress: Progress) -> Line:
    done, total = progress.tasks_done, progress.tasks_done + progress.tasks_open
    blocked = f", {progress.tasks_blocked} blocked" if progress.tasks_blocked else ""
    full = _BAR_CELLS * done // total
    return (
        f"    {'█' * full}{'░' * (_BAR_CELLS - full)}  {done} of {total} tasks done{blocked}",
        "green" if done == total else "",
    )


def _unusual_tasks(progress: Progress) -> Iterator[Line]:
    """The tasks that a look for empty boxes would not find."""
    for task in progress.blocked[:_BLOCKED_TASKS]:
        yield _clipped(f"    Blocked: {task}"), "yellow"
    if progress.next_task and "[ ]" not in progress.next_task:
        yield _clipped(f"    Next: {progress.next_task}"), "dim"


def _goals(report: StatusReport) -> Iterator[Line]:
    by_plan = {progress.plan: progress for progress in report.progress}
    for goal in report.goals:
        size = f"{goal.bytes:,} bytes, revision {goal.revision}" if goal.revision else "not available"
        yield from _wrapped(f"{goal.goal}: {size}{', a draft' if goal.draft else ''}", "", "  ")
        if progress := by_plan.pop(goal.goal, None):
            yield _bar(progress)
            yield from _unusual_tasks(progress)
        for problem in goal.problems:
            yield from _wrapped(problem, "yellow", "    ")
        if goal.unapproved:
            places = ", ".join(dict.fromkeys(change.section or "its tasks" for change in goal.unapproved))
            yield from _wrapped(
                f"Unapproved changes by an agent in {places}: see `loopx-context diff`", "yellow", "    "
            )
    for plan, progress in by_plan.items():
        bar, style = _bar(progress)
        yield f"{bar.removeprefix('  ')} in {plan}", style
        yield from _unusual_tasks(progress)
    yield "", ""


def _threads(report: StatusReport, *, all_in_full: bool) -> Iterator[Line]:
    if not report.threads:
        yield from _wrapped(
            "No thread has been served yet. Start `codex` here and send a prompt; if you still see this, "
            "run `loopx-context doctor`.",
            "",
        )
    shown_in_full = [thread for thread in report.threads if thread.role not in ("reviewer", "subagent")][
        :_THREADS_IN_FULL
    ]
    for thread in report.threads:
        marks = [*([] if thread.role == "thread" else [thread.role]), *(["paused"] if thread.paused else [])]
        heading = f"{thread.thread}  {', '.join([*marks, output.age(thread.time)])}"
        if thread not in shown_in_full and not all_in_full:
            if thread.lacked or (thread.last_turn and thread.last_turn.ending == "failed"):
                heading += ", without its Goal" if thread.lacked else ", failed"
            yield _clipped(f"{heading}  {thread.title or ''}".rstrip()) if _width() > len(heading) else heading, "dim"
            continue
        yield heading, "bold"
        yield from _details(report, thread)


def _details(report: StatusReport, thread: ThreadReport) -> Iterator[Line]:
    if thread.title:
        yield _clipped(f"  {thread.title}"), "italic"
    if thread.checkout != report.project:
        yield f"  in {thread.checkout}", ""
    own = [*thread.plans, *(["the one approved in Plan mode"] if thread.approved_plan else [])]
    if own or report.rules:
        yield from _wrapped(f"plan: {', '.join(own) or 'none'}", "", "  ")
    if turn := thread.last_turn:
        ending, style = _ENDINGS[turn.ending]
        compactions = "1 compaction" if thread.compactions == 1 else f"{thread.compactions} compactions"
        yield _clipped(f"  {compactions}; last turn {ending}{f': {turn.error}' if turn.error else ''}"), style
    tokens = (
        f"{thread.input_tokens:,} input tokens, {thread.cached_input_tokens:,} cached; " if thread.input_tokens else ""
    )
    yield from _wrapped(f"{tokens}{thread.bytes_sent:,} bytes sent, {thread.bytes_saved:,} saved", "dim", "  ")
    if thread.lacked:
        yield from _wrapped(f"It worked without {', '.join(thread.lacked)} in its latest turn.", "red", "  ")
    current = [held for held in thread.goals if held.holds == "current"]
    if len(current) > 1:
        yield f"  {len(current)} documents: current", "green"
    for held in thread.goals:
        if held not in current or len(current) == 1:
            name = "The approved plan" if held.goal == APPROVED_PLAN else held.goal
            yield from _wrapped(f"{name}: {held.holds} ({_why(held)})", _HOLDS_STYLES[held.holds], "  ")


def _why(held: HeldReport) -> str:
    if held.holds == "unknown":
        return "no transcript to check"
    if held.withheld:
        return f"withheld: {held.reason}"
    if held.holds == "last-good":
        return "the file cannot be read"
    if held.holds == "stale":
        return "the file has changed since"
    if held.holds == "none" and held.reason == "cold":
        return "never delivered"
    was_sent = held.revision and held.reason != "unchanged"
    return f"last sent because {output.reason_in_words(held.reason)}" if was_sent else held.reason


def _ending(report: StatusReport) -> Iterator[Line]:
    if report.last_review or report.last_run:
        yield "", ""
    if run := report.last_run:
        turns = "1 turn" if run.turns == 1 else f"{run.turns} turns"
        why = f"The agent's last message: {run.answer}" if run.outcome == "stalled" else run.reason
        yield from _two_lines(
            f"Last run, {output.age(run.time)}: {run.outcome} after {turns}. {why} See `loopx-context report`.",
            "green" if run.outcome == "done" else "yellow",
        )
    if review := report.last_review:
        yield from _two_lines(f"Last review, {output.age(review.time)}: {review.answer}", "")
    if inbox := report.inbox:
        yield from _inbox(inbox)
    for problem in report.problems:
        yield from _wrapped(problem, "red")


def _inbox(inbox: InboxReport) -> Iterator[Line]:
    for label, requests in (("Unread results for you", inbox.unread), ("Results are held back", inbox.held)):
        if requests:
            more = f" and {len(requests) - _REQUESTS} more" if len(requests) > _REQUESTS else ""
            yield from _wrapped(
                f"{label} in {', '.join(requests[:_REQUESTS])}{more}: see `loopx-context inbox show ID`", "yellow"
            )
    if inbox.unknown != 0:
        what = "the ledger" if inbox.unknown is None else f"{inbox.unknown} of the ledger's records"
        yield from _wrapped(f"Results are unknown, since {what} cannot be read: run `loopx-context doctor`", "yellow")

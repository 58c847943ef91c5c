"""`status`, on one screen: what needs the user, how far each plan is, the last run, and the recent threads."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import count

import click
from rich.cells import cell_len, set_cell_size

from loopx_context.cli import output, plans
from loopx_context.errors import printable
from loopx_context.health.status import NO_THREAD, HeldReport, InboxReport, Progress, StatusReport, ThreadReport
from loopx_context.health.status import status as read_status
from loopx_context.plans.documents import APPROVED_PLAN
from loopx_context.plans.mentions import RUN_MARK

_THREADS = 10
_THREADS_SHOWN = 4  # Unless --limit or --verbose asks for more.
_ROLES = {
    "working": "used by deliver and run",
    "parked": "set aside for a review",
    "earlier": "since replaced",
    "reviewer": "a reviewer",
    "subagent": "a subagent",
}
_ENDINGS = {"failed": "failed", "interrupted": "was interrupted", "unfinished": "has not ended"}
_SHORT_ID = 13  # So much of a thread's id is the millisecond at which it began.
_BAR_CELLS = 20
_NAMES = 5
_BLOCKED_TASKS = 3

Line = tuple[str, str]  # A text and its style.


@click.command()
@click.option("--limit", "-n", type=click.IntRange(min=1), help="Show this many threads.")
@click.option("--verbose", "-v", is_flag=True, help="Also show bytes, tokens, revisions, whole ids and the rules.")
@click.option(
    "--check", is_flag=True, help="Exit with 1 if the latest thread worked without its plan, or none has run."
)
@output.json_option
def status(limit: int | None, verbose: bool, check: bool) -> None:
    """Show what needs you, and how far each plan is.

    It also shows how the last run ended, and whether each recent thread has its plan. Only what a transcript confirms
    is counted. Savings are compared with sending the full text on every turn.
    """
    report = read_status(output.state(), output.served_project(), limit or _THREADS)
    if not output.reported(report):
        shown = report.threads if limit or verbose else report.threads[:_THREADS_SHOWN]
        needs = [line for text in _needs(report) for line in _wrapped(text, "yellow")]
        output.styled([(report.project, "dim")])
        output.styled([("Needs you", "bold"), *needs] if needs else [("Nothing needs you.", "green")])
        _section("Plans", _plans(report, verbose))
        if verbose:
            plans.show_rules(report.rules, "Following")
        _section("Last run", _last_run(report))
        _section("Last review", _last_review(report))
        _section("Threads", _threads(report, shown, verbose))
        if check and report.check_failure:
            is_unused = report.check_failure == NO_THREAD  # Then `doctor` would have nothing to find.
            output.warn(
                f"{report.check_failure}: {'start `codex` here' if is_unused else 'run `loopx-context doctor`'}"
            )
    if check and report.check_failure:
        click.get_current_context().exit(1)


def _section(title: str, lines: Iterable[Line]) -> None:
    if body := list(lines):
        output.styled([("", ""), (title, "bold"), *body])


def _wrapped(text: str, style: str = "", indent: str = "  ") -> list[Line]:
    return [(line, style) for line in output.wrapped(indent + text, f"{indent}  ")]


def _clipped(text: str, style: str = "") -> Line:
    text, width = printable(" ".join(text.splitlines())), output.width() or 120
    return text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…", style


def _some(names: list[str]) -> str:
    return ", ".join(names[:_NAMES]) + (f" and {len(names) - _NAMES} more" if len(names) > _NAMES else "")


def _needs(report: StatusReport) -> Iterator[str]:
    yield from report.problems
    if report.paused:
        yield "Delivery is paused here, so nothing is delivered: run `loopx-context goal resume`"
    if report.check_failure not in (None, NO_THREAD):
        yield "The latest thread worked without its current plan: run `loopx-context doctor`"
    for goal in report.goals:
        yield from goal.problems
        if goal.unapproved:
            places = _some(list(dict.fromkeys(change.section or "its tasks" for change in goal.unapproved)))
            yield f"Unapproved changes to {goal.goal}, in {places}: see `loopx-context diff`"
    for rule in report.rules:
        yield from rule.problems
    for progress in report.progress:
        yield from (f"Blocked in {progress.plan}: {task}" for task in progress.blocked[:_BLOCKED_TASKS])
    if (run := report.last_run) and run.outcome not in ("done", "running") and _is_the_latest_work(report, run.time):
        yield "The last run did not finish: see `loopx-context report`"
    if report.inbox:
        yield from _inbox(report.inbox)


def _is_the_latest_work(report: StatusReport, time: float) -> bool:
    """Once the user has gone on in a thread, they have seen to it."""
    return not any(
        thread.last_turn and thread.last_turn.time > time and not thread.working for thread in report.threads
    )


def _inbox(inbox: InboxReport) -> Iterator[str]:
    for label, requests in (("Unread results for you", inbox.unread), ("Results are held back", inbox.held)):
        if requests:
            yield f"{label} in {_some(requests)}: see `loopx-context inbox show ID`"
    if inbox.unknown != 0:
        what = "the ledger" if inbox.unknown is None else f"{inbox.unknown} of the ledger's records"
        yield f"Results are unknown, since {what} cannot be read: run `loopx-context doctor`"


def _plans(report: StatusReport, verbose: bool) -> Iterator[Line]:
    remarks = {each.plan: "dormant" for rule in report.rules for each in rule.plans if each.dormant}
    for rule in report.rules:
        if rule.default:
            remarks[rule.default] = f"for new threads in {rule.scope}" if rule.scope else "for new threads"
    unfinished = [each.plan for rule in report.rules for each in rule.plans if not each.finished]
    by_plan = {progress.plan: progress for progress in report.progress}
    for name, progress in by_plan.items():
        yield from _bar(progress, f"{name} ({remarks[name]})" if name in remarks else name)
    goals = [] if report.rules else [goal.goal for goal in report.goals]
    if others := [name for name in dict.fromkeys([*goals, *unfinished[::-1]]) if name not in by_plan]:
        yield from _wrapped(f"{'Also: ' if by_plan else ''}{_some(others)}")
    elif not by_plan and report.rules:
        yield from _wrapped(f"No unfinished plan in {_some([rule.id for rule in report.rules])}")
    if drafts := [goal.goal for goal in report.goals if goal.draft and goal.goal in by_plan]:
        yield from _wrapped(
            f"Not protected until a first tick, or `loopx-context goal approve`: {_some(drafts)}", "dim"
        )
    for goal in report.goals if verbose else ():
        size = f"{goal.bytes:,} bytes, revision {goal.revision}" if goal.revision else "not available"
        yield from _wrapped(f"{goal.goal}: {size}{', a draft' if goal.draft else ''}", "dim")


def _bar(progress: Progress, label: str) -> Iterator[Line]:
    done, total = progress.tasks_done, progress.tasks_done + progress.tasks_open
    full = _BAR_CELLS * done // total
    blocked = f", {progress.tasks_blocked} blocked" if progress.tasks_blocked else ""
    text = f"{'█' * full}{'░' * (_BAR_CELLS - full)}  {done} of {total} tasks done{blocked} in {label}"
    yield from _wrapped(text, "green" if done == total else "")
    if progress.next_task and "[ ]" not in progress.next_task:  # A look for empty boxes would not find it.
        yield _clipped(f"    Next: {progress.next_task}", "dim")


def _last_run(report: StatusReport) -> Iterator[Line]:
    if run := report.last_run:
        turns = "1 turn" if run.turns == 1 else f"{run.turns} turns"
        style = "green" if run.outcome == "done" else "yellow"
        yield f"  {run.outcome.title()} after {turns}, {output.age(run.time)}.", style
        yield from (
            [_clipped(f"  The agent's last message: {run.answer}")]
            if run.outcome == "stalled"
            else _wrapped(run.reason)
        )


def _last_review(report: StatusReport) -> Iterator[Line]:
    if review := report.last_review:
        yield _clipped(f"  {output.age(review.time).capitalize()}: {review.answer}")


def _threads(report: StatusReport, shown: list[ThreadReport], verbose: bool) -> Iterator[Line]:
    if not report.threads:
        yield from _wrapped("None yet. Start `codex` here and send a prompt.")
    ids = {thread.thread for thread in report.threads}
    length = next(size for size in count(_SHORT_ID) if len({each[:size] for each in ids}) == len(ids))
    for thread in shown:
        typed, mark, _ = (thread.title or "").partition(RUN_MARK)
        title = typed or ("(started by a run)" if mark else "(no prompt yet)")
        yield _clipped(f"  {thread.thread[: None if verbose else length]}  {title}")
        facts = [f"active {output.age(thread.time)}", _ROLES.get(thread.role), "paused" if thread.paused else None]
        facts.append(None if thread.checkout == report.project else f"in {thread.checkout}")
        holding, style = _holding(report, thread)
        yield from _wrapped(f"{holding} ({', '.join(filter(None, facts))})", style, "    ")
        if thread.lacked:
            yield from _wrapped(f"It worked without {_some(thread.lacked)} in its latest turn.", "red", "    ")
        if (turn := thread.last_turn) and turn.ending in _ENDINGS:
            error = f": {turn.error}" if turn.error else "."
            yield _clipped(f"    Its last turn {_ENDINGS[turn.ending]}{error}", "yellow")
        if verbose:
            yield from (line for text in _costs(thread) for line in _wrapped(text, "dim", "    "))
    if len(shown) < len(report.threads):
        yield "  `--limit N` shows earlier ones.", "dim"


def _holding(report: StatusReport, thread: ThreadReport) -> Line:
    """Whether the thread has its plan."""
    if amiss := [held for held in thread.goals if held.holds != "current"]:
        more = f", and so for {len(amiss) - 1} more" if len(amiss) > 1 else ""
        return _what_is_amiss(amiss[0]) + more, "yellow"
    names = thread.plans or ["its approved plan" if each.goal == APPROVED_PLAN else each.goal for each in thread.goals]
    if report.rules and not (
        thread.plans or thread.approved_plan or {*names} & {each.plan for each in report.progress}
    ):
        return "Has no plan of its own: name one in a prompt", ""
    if names:
        return f"Has {_some(names)}, up to date", "green"
    return ("Has its plan from Plan mode", "green") if thread.approved_plan else ("Has no plan", "")


def _what_is_amiss(held: HeldReport) -> str:
    name = "its approved plan" if held.goal == APPROVED_PLAN else held.goal
    if held.holds == "unknown":
        return f"Has no transcript that would show {name}"
    if held.withheld:
        return f"Lacks the current {name}, which is withheld: {held.reason}"
    if held.holds == "last-good":
        return f"Has the last readable text of {name}"
    if held.holds == "stale":
        return f"Has an earlier text of {name}, until its next prompt"
    return f"Was never sent {name}" if held.reason == "cold" else f"Lacks {name}: {output.reason_in_words(held.reason)}"


def _costs(thread: ThreadReport) -> Iterator[str]:
    compactions = "1 compaction" if thread.compactions == 1 else f"{thread.compactions} compactions"
    tokens = f"{thread.input_tokens:,} input tokens, {thread.cached_input_tokens:,} cached"
    yield f"{compactions}; {tokens}; {thread.bytes_sent:,} bytes sent, {thread.bytes_saved:,} saved"
    for held in thread.goals:
        was_sent = held.revision and held.reason != "unchanged" and not held.withheld
        why = f", last sent because {output.reason_in_words(held.reason)}" if was_sent else ""
        yield f"{held.goal}: {held.holds}{f', revision {held.revision}' if held.revision else ''}{why}"

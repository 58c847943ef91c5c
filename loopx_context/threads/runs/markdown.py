"""A run's report as one screen of Markdown, to be pasted into a pull request. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from loopx_context.changes.change_wording import AUTHORS
from loopx_context.errors import printable, quoted
from loopx_context.threads.runs.records import Report, TaskWork

_ROWS = 10
_NAMES = 3
_OUTPUT_LINES = 8
_TASK_LENGTH = 60


def of(report: Report) -> str:
    sections = {
        "Needs you": _needs(report),
        "Tasks": _tasks(report),
        "Check": _check(report),
        "Review": _review(report),
        "Changes to the plan": _plan_changes(report),
        "Not checked": (f"- {_text(each)}" for each in report.not_checked),
    }
    name = _text(", ".join(report.plans) or "the plan")
    parts = [f"## Run of {name}: {report.outcome}", f"{_text(report.reason)} {totals(report)}."]
    parts += [f"### {title}\n\n{body}" for title, lines in sections.items() if (body := "\n".join(lines))]
    return "\n\n".join(parts)


def totals(report: Report) -> str:
    turns = "1 turn" if report.turns == 1 else f"{report.turns} turns"
    if not report.started:  # Release 0.2.0 noted no more.
        return turns
    tasks = f"{report.tasks_done} of {report.tasks_done + report.tasks_open} tasks done"
    return f"{tasks}, in {turns}, {duration(report.time - report.started)} and {report.tokens:,} tokens"


def duration(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{seconds:.0f} s" if seconds < 90 else f"{hours} h {minutes} min" if hours else f"{minutes} min"


def _needs(report: Report) -> Iterator[str]:
    for task in report.blocked:
        yield f"- Blocked: {_text(quoted(task.text))}" + (f"\n  - {_text(task.reason)}" if task.reason else "")
    for change in report.unapproved:
        now = f'now says "{_text(change.after)}"' if change.after else "is gone"
        yield f'- Unapproved, by {AUTHORS[change.author]}: "{_text(change.before or "")}" {now}'
    if report.unapproved:
        yield "- Settle that with `loopx-context goal reject` or `goal approve`."
    if report.outcome == "failed":
        yield "- The check or the review below still fails."
    if report.outcome not in ("done", "blocked") and report.answer.strip():
        yield f"- The agent's last words: {_text(report.answer)}"
    yield from (f"- Warning: {_text(each)}" for each in report.warnings[:_ROWS])


def _tasks(report: Report) -> Iterator[str]:
    worked_on = [task for task in report.tasks if task.turns]
    if worked_on:
        yield "| Task | State | Turns | Time | Tokens | Changed |\n|---|---|--:|--:|--:|---|"
    for task in worked_on[-_ROWS:]:
        cells = [_text(quoted(task.text, _TASK_LENGTH)), task.state, task.turns, duration(task.seconds)]
        yield f"| {' | '.join(map(str, cells))} | {task.tokens:,} | {_changed(task)} |"
    if len(worked_on) > _ROWS:
        yield f"\n`loopx-context report --json` also has the {len(worked_on) - _ROWS} tasks before these."


def _changed(task: TaskWork) -> str:
    return _text(_some(task.commits or task.files)) or "nothing"


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMES]) + (f" and {len(names) - _NAMES} more" if len(names) > _NAMES else "")


def _check(report: Report) -> Iterator[str]:
    if check := report.check:
        lines = [] if check.has_passed else check.output.splitlines()[-_OUTPUT_LINES:]
        block = "\n".join(quoted(line.expandtabs()) for line in [f"$ {check.command}", *lines])
        fence = "`" * (max(map(len, re.findall("`+", block)), default=0) + 3)
        yield f"It {check.result}.\n\n{fence}\n{block}\n{fence}"


def _review(report: Report) -> Iterator[str]:
    if review := report.review:
        opening = {"pass": "Passed", "fail": "Failed", "none": "No verdict"}[review.verdict]
        yield f"**{opening}.** {_text(review.summary)}".strip() + ("\n" if review.findings else "")
        yield from (f"- {_text(finding)}" for finding in review.findings)


def _plan_changes(report: Report) -> Iterator[str]:
    for hunk in report.plan_changes[:_ROWS]:
        lines = hunk.added or hunk.removed
        verb = "Reworded" if hunk.added and hunk.removed else "Added" if hunk.added else "Removed"
        place = f' in "{_text(hunk.section)}"' if hunk.section else ""
        authors = " and ".join(AUTHORS[author] for author in hunk.authors)
        yield f"- {verb}{place}, by {authors}: {_text(quoted(' '.join(lines), 2 * _TASK_LENGTH))}"
    if len(report.plan_changes) > _ROWS:
        yield f"- {len(report.plan_changes) - _ROWS} more: see `loopx-context diff`."


def _text(text: str) -> str:
    """On one line, where it can open no cell, tag, link or picture."""
    return re.sub(r"\\(?=\W)|[|<]|\](?=[(\[:])", r"\\\g<0>", printable(" ".join(text.split())))

"""`bench` and `demo`."""

from __future__ import annotations

import sys
from pathlib import Path

import click
from rich.console import Console
from rich.progress import track

from loopx_context.bench import costs, revisions
from loopx_context.bench import demo as demonstration
from loopx_context.cli import output
from loopx_context.errors import ContextError
from loopx_context.sources import projects

_LABELS: dict[costs.Method, str] = {
    "native": "loopx-context",
    "resend": "re-send every turn",
    "off": "off, with its read",
    "diff_u3": "diff -U3",
    "added_lines": "added lines (floor)",
}


@click.command()
@click.argument("path", required=False, type=click.Path(path_type=Path))
@click.option("--history", type=click.Path(exists=True, file_okay=False, path_type=Path), help="A folder of revisions.")
@click.option("--git", "use_git", is_flag=True, help="Replay the file's git history.")
@output.json_option
def bench(path: Path | None, history: Path | None, use_git: bool) -> None:
    """Measure what a plan costs, in bytes.

    PATH defaults to the project's first Goal. With no history, the change is one reworded line.
    """
    if history and use_git:
        raise ContextError("usage", "--history and --git name two different histories", "give one of them")
    if history:
        texts = revisions.from_folder(history)
    else:
        path = path or _first_goal()
        encoding = _encoding(path)
        if use_git:
            texts = revisions.from_git(path, encoding)
        else:
            texts = revisions.with_one_edit(revisions.from_file(path, encoding))
    progress = track(texts, "Replaying", console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    report = costs.measure(progress, path.name if path else "PLAN.md")
    if not output.reported(report):
        _show_costs(report)


def _show_costs(report: costs.Costs) -> None:
    rows: list[list[output.Cell]] = []
    for method, label in _LABELS.items():
        sizes = [phase[method] for phase in (report.cold, report.warm, report.changed, report.recovery)]
        rows.append([label, *sizes, f"{report.share[method]:.1%}" if report.share else ""])
    changes = "1 change" if report.revisions == 2 else f"{report.revisions - 1} changes"
    output.table(["Bytes", "Cold", "Warm", changes, "Recovery", "Changes, share"], rows)


def _encoding(path: Path) -> str | None:
    """The encoding that `path` is registered with, if any."""
    project = projects.find(output.state(), ".")
    for goal in project.goals:
        if Path(project.root, goal.path).resolve() == path.resolve():
            return goal.encoding
    return None


def _first_goal() -> Path:
    project = output.project()
    if not project.goals:
        raise ContextError("no_goal", "this project has no Goal", "give a PATH")
    return Path(project.root, project.goals[0].path)


@click.command()
@click.argument("path", required=False, type=click.Path(path_type=Path))
@output.json_option
def demo(path: Path | None) -> None:
    """Show a Goal's life cycle on the real Codex.

    It runs in a throwaway home against a scripted model, so it needs no login. PATH is a plan to use a copy of.
    """
    report = demonstration.run(revisions.from_file(path, _encoding(path)) if path else demonstration.sample_plan())
    steps = report.steps
    if lacking := [step.step for step in steps if not step.holds_goal]:
        problem = f"the model lacked the Goal at these steps: {', '.join(lacking)}"
        raise ContextError("demo_failed", problem, "check the Goal's size, and run `loopx-context doctor --live`")
    if output.reported(report):
        return
    output.say(f"The real Codex, a scripted model, and a Goal of {steps[0].goal_bytes:,} bytes.")
    output.say("")
    rows: list[list[output.Cell]] = [[step.step, step.sent, step.bytes, ("yes", "green")] for step in steps]
    output.table(["Turn", "Sent", "Bytes received", "Holds the Goal"], rows)
    for step in steps:
        if step.sent == "delta":
            output.say_block(f"\nThe edit, as the model received it:\n\n{step.message}")

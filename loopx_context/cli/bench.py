"""`bench`."""

from __future__ import annotations

import sys
from pathlib import Path

import click
from rich.console import Console
from rich.progress import track

from loopx_context.cli import output
from loopx_context.demo import costs, revisions
from loopx_context.errors import ContextError
from loopx_context.plans import projects

_LABELS: dict[costs.Method, str] = {
    "native": "loopx-context",
    "native_own": "  as its own patches",
    "resend": "re-send every turn",
    "off": "model reads the file",
    "diff_u3": "diff -U3",
    "added_lines": "added lines alone",
}


@click.command()
@click.argument("path", required=False, type=click.Path(path_type=Path))
@click.option(
    "--history",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with a file for each revision.",
)
@click.option("--git", "use_git", is_flag=True, help="Replay the file's git history.")
@output.json_option
def bench(path: Path | None, history: Path | None, use_git: bool) -> None:
    """Measure what a plan costs, in bytes.

    PATH defaults to the project's first plan. Without --history or --git, one of its lines is reworded.
    """
    if history and use_git:
        raise ContextError("usage", "--history and --git name two different histories", "give one of them")
    if history:
        paths = revisions.files_in(history)
        texts = [revisions.from_file(each) for each in paths]
        if not output.wants_json():
            output.say(f"Revisions: {len(paths)}, from {paths[0].name} to {paths[-1].name}")
    else:
        path = path or _first_goal()
        encoding = registered_encoding(path)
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
    output.table(["Bytes sent", "New thread", "No change", changes, "Compacted", "Share"], rows)
    output.say("Share: the bytes for the changes, against re-sending the file after each.")
    output.say("The first row takes each change for yours, and the second for the thread's own.")


def registered_encoding(path: Path) -> str | None:
    """The encoding that `path` is registered with, if any."""
    project = projects.find(output.state(), ".")
    for goal in project.goals:
        if Path(project.root, goal.path).resolve() == path.resolve():
            return goal.encoding
    return None


def _first_goal() -> Path:
    project = output.project()
    if not project.goals:
        raise ContextError("no_goal", "this project has no plan", "give a PATH")
    return Path(project.root, project.goals[0].path)

"""`bench` and `demo`."""

from __future__ import annotations

import sys
import textwrap
from pathlib import Path

import click
from rich.console import Console
from rich.progress import track

from loopx_context.bench import costs, rescues, revisions
from loopx_context.bench import demo as demonstration
from loopx_context.cli import output
from loopx_context.errors import ContextError
from loopx_context.sources import projects

_LABELS: dict[costs.Method, str] = {
    "native": "loopx-context",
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

    PATH defaults to the project's first Goal. Without --history or --git, one of its lines is reworded.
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
    output.table(["Bytes sent", "New thread", "No change", changes, "Compacted", "Share"], rows)
    output.say("Share: the bytes for the changes, against re-sending the file after each.")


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
    """See it work on the real Codex, with no login.

    It shows a plan's delivery, a plan from Plan mode coming back, and an agent's weakened criterion being caught. It
    runs in a throwaway home against a scripted model. PATH is a plan of yours, to use a copy of in the first part.
    """
    report = demonstration.run(revisions.from_file(path, _encoding(path)) if path else demonstration.sample_plan())
    if not output.reported(report):
        output.say("This ran the real Codex against a scripted model, and shows what that model received.")
        _show_life_cycle(report.steps)
        _show_plan_mode(report.plan_mode)
        _show_weakening(report.weakening)


def _title(text: str) -> None:
    output.styled([("", ""), (text, "bold"), ("", "")])


def _quote(introduction: str, text: str) -> None:
    output.say_block(f"{introduction}\n\n{textwrap.indent(text.rstrip(), '    ')}")


_TURNS = {
    "cold": "A new thread",
    "warm": "Nothing has changed",
    "edit": "You add a line",
    "recovery after compaction": "Codex has compacted",
    "warm again": "Nothing has changed",
}


def _show_life_cycle(steps: list[demonstration.Step]) -> None:
    _title(f"1. A plan of {steps[0].goal_bytes:,} bytes stays whole and current")
    rows: list[list[output.Cell]] = [[_TURNS[step.step], step.sent, step.bytes, ("yes", "green")] for step in steps]
    output.table(["Turn", "Sent", "Bytes", "Has the current plan"], rows)
    for step in steps:
        if step.sent == "delta":
            _quote("\nThe model receives your edit as:", step.message)


def _show_plan_mode(scene: rescues.PlanModeScene) -> None:
    _title("2. A plan that you approved in Plan mode comes back")
    output.say(f"Until Codex compacts the thread, {scene.bytes_before_compaction} bytes are sent.")
    fate = "keeps" if scene.codex_kept_it else "drops"
    _quote(f"The compaction {fate} the plan. The very next request has:", scene.message)


def _show_weakening(scene: rescues.WeakeningScene) -> None:
    _title("3. An agent weakens an acceptance criterion, and is caught")
    _quote("The agent edits PLAN.md:", f"was: {scene.before}\nnow: {scene.after}")
    _quote("\nCodex shows you:", scene.warning)
    _quote("\nUntil you approve, every thread gets this beside the plan:", scene.notice)

"""`demo`."""

from __future__ import annotations

import textwrap
from pathlib import Path

import click

from loopx_context.cli import output
from loopx_context.cli.bench import registered_encoding
from loopx_context.demo import revisions, scenes


@click.command()
@click.argument("path", required=False, type=click.Path(path_type=Path))
@output.json_option
def demo(path: Path | None) -> None:
    """See it work on the real Codex, with no login.

    It shows a plan's delivery, a plan from Plan mode coming back, and what becomes of an agent's edits. It runs in a
    throwaway home against a scripted model. PATH is a plan of yours, to use a copy of in the first part.
    """
    report = scenes.run(revisions.from_file(path, registered_encoding(path)) if path else scenes.sample_plan())
    if not output.reported(report):
        output.say("This ran the real Codex against a scripted model, and shows what that model received.")
        _show_life_cycle(report.steps)
        _show_plan_mode(report.plan_mode)
        _show_weakening(report.weakening)
        _show_own_edits(report.own_edits)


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


def _show_life_cycle(steps: list[scenes.MeasuredTurn]) -> None:
    _title(f"1. A plan of {steps[0].goal_bytes:,} bytes stays whole and current")
    rows: list[list[output.Cell]] = [[_TURNS[step.step], step.sent, step.bytes, ("yes", "green")] for step in steps]
    output.table(["Turn", "Sent", "Bytes", "Has the current plan"], rows)
    for step in steps:
        if step.sent == "delta":
            _quote("\nThe model receives your edit as:", step.message)


def _show_plan_mode(scene: scenes.PlanModeScene) -> None:
    _title("2. A plan that you approved in Plan mode comes back")
    output.say(f"Until Codex compacts the thread, {scene.bytes_before_compaction} bytes are sent.")
    fate = "keeps" if scene.codex_kept_it else "drops"
    _quote(f"The compaction {fate} the plan. The very next request has:", scene.message)


def _show_weakening(scene: scenes.WeakeningScene) -> None:
    _title("3. An agent weakens an acceptance criterion, and is caught")
    _quote("The agent edits PLAN.md:", f"was: {scene.before}\nnow: {scene.after}")
    _quote("\nCodex shows you:", scene.warning)
    _quote("\nUntil you approve, every thread gets this beside the plan:", scene.notice)


def _show_own_edits(scene: scenes.OwnEditsScene) -> None:
    _title("4. An agent's own ticks are not sent back to it")
    output.say(f"The agent ticks {scene.ticks} tasks with its own patches, and {scene.bytes} bytes are sent.")
    _quote("When you then add a line, that comes in a delta of its own:", scene.message)

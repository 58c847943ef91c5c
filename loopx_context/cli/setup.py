"""`init`, `install` and `uninstall`."""

from __future__ import annotations

import click
import msgspec

from loopx_context.cli import goals, output
from loopx_context.codex.hooks import install as installer
from loopx_context.codex.hooks.hooks_file import JsonObject
from loopx_context.errors import ContextError
from loopx_context.goals.reports import GoalReport

_yes = click.option("--yes", "-y", is_flag=True, help="Agree to install and trust the hooks.")


class InstallReport(msgspec.Struct, frozen=True):
    hooks_file: str
    changed: bool
    hooks: dict[str, JsonObject]  # By event: our handler, as it stands in the file.
    codex: str  # Its version.
    warnings: list[str]


class InitReport(msgspec.Struct, frozen=True):
    goal: GoalReport
    install: InstallReport


class UninstallReport(msgspec.Struct, frozen=True):
    changed: bool


def _show_hooks(installation: installer.Installation, *, err: bool) -> None:
    output.say(f"To be added to {installation.file.path}, and trusted in Codex's config.toml:", err=err)
    events_by_command: dict[str, list[str]] = {}
    for event, handler in installation.handlers.items():
        events_by_command.setdefault(handler["command"], []).append(event)
    for command, events in events_by_command.items():
        output.say(f"  {', '.join(events)}:", err=err)
        output.say(f"    {command}", err=err)
    output.say("They run outside Codex's sandbox, and say nothing in projects that have no Goal.", err=err)


def _confirm() -> None:
    problem = "the hooks were not installed"
    if not output.is_interactive():
        raise ContextError("not_confirmed", problem, "run this again with --yes to agree")
    if not click.confirm("Install and trust these hooks?", default=True, err=True):
        raise ContextError("not_confirmed", problem, "run `loopx-context install` when ready")


def _install(installation: installer.Installation, yes: bool, dry_run: bool = False) -> InstallReport:
    as_json = output.wants_json()
    needed = not installation.is_current()
    applies = needed and not dry_run
    asks = applies and not yes
    if asks or (needed and not as_json):
        _show_hooks(installation, err=as_json)
    if asks:
        _confirm()
    if applies:
        installation.apply()
    for warning in installation.warnings:
        output.warn(warning)
    if not as_json:
        done = "Installed and trusted." if applies else "Nothing was changed."
        output.say(done if needed else "The hooks are already installed and trusted.")
    return InstallReport(
        hooks_file=installation.file.path,
        changed=applies,
        hooks=installation.handlers,
        codex=installation.codex_version,
        warnings=installation.warnings,
    )


@click.command()
@goals.goal_options
@_yes
@output.json_option
def init(
    path: str | None,
    loopx_goal: str | None,
    encoding: str | None,
    max_bytes: int | None,
    subagents: bool | None,
    yes: bool,
) -> None:
    """Register a Goal and install the hooks.

    Without PATH, it takes the project's LoopX Goal or offers its likely plan files.
    """
    installation = installer.Installation(output.state())
    goal = goals.register_goal(path, loopx_goal, encoding, max_bytes, subagents)
    if not output.wants_json():
        goals.show_registered(goal)
    report = InitReport(goal, _install(installation, yes))
    if not output.reported(report) and not installation.warnings:
        output.say("Start or restart `codex` in this project, and each thread gets the Goal.")


@click.command()
@_yes
@click.option("--dry-run", is_flag=True, help="Only show what would be added.")
@output.json_option
def install(yes: bool, dry_run: bool) -> None:
    """Add our hooks to Codex, and trust them."""
    output.reported(_install(installer.Installation(output.state()), yes, dry_run))


@click.command()
@click.option("--yes", "-y", is_flag=True, expose_value=False, help="Accepted for scripts; nothing is asked.")
@output.json_option
def uninstall() -> None:
    """Remove our hooks. Other hooks stay trusted."""
    changed = installer.uninstall()
    if not output.reported(UninstallReport(changed)):
        done = f"Removed the hooks. The registry stays in {output.state().home}."
        output.say(done if changed else "The hooks were not installed.")

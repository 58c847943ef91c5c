"""`init`, `install` and `uninstall`."""

from __future__ import annotations

from typing import Any

import click

from loopx_context.cli import goals, output
from loopx_context.codex.hooks import install as installer
from loopx_context.errors import ContextError

_yes = click.option("--yes", "-y", is_flag=True, help="Agree to install and trust the hooks.")


def _install(installation: installer.Installation, yes: bool, dry_run: bool = False) -> dict[str, Any]:
    path, as_json = installation.file.path, output.wants_json()
    needed = not installation.is_current()
    if needed and not (as_json and (yes or dry_run)):
        output.say(f"To be added to {path}, and trusted in Codex's config.toml:", err=as_json)
        commands: dict[str, list[str]] = {}
        for event, handler in installation.handlers.items():
            commands.setdefault(handler["command"], []).append(event)
        for command, events in commands.items():
            output.say(f"  {', '.join(events)}:", err=as_json)
            output.say(f"    {command}", err=as_json)
        output.say("They run outside Codex's sandbox, and say nothing in projects that have no Goal.", err=as_json)
    if needed and not dry_run:
        if not yes and not output.is_interactive():
            raise ContextError("not_confirmed", "the hooks were not installed: run this again with --yes to agree")
        if not yes and not click.confirm("Install and trust these hooks?", default=True, err=True):
            raise ContextError("not_confirmed", "the hooks were not installed: run `loopx-context install` when ready")
        installation.apply()
    for warning in installation.warnings:
        output.warn(warning)
    if not as_json:
        done = "Nothing was changed." if dry_run else "Installed and trusted."
        output.say(done if needed else "The hooks are already installed and trusted.")
    report = {"hooks_file": path, "changed": needed and not dry_run, "hooks": installation.handlers}
    return report | {"codex": installation.codex_version, "warnings": installation.warnings}


@click.command()
@goals.goal_options
@_yes
@output.json_option
def init(yes: bool, **options: Any) -> None:
    """Register a Goal and install the hooks.

    Without PATH, it takes the project's LoopX Goal or offers its likely plan files.
    """
    installation = installer.Installation(output.state())
    goal = goals.register_goal(**options)
    if not output.wants_json():
        goals.show_registered(goal)
    if not output.reported({"goal": goal, "install": _install(installation, yes)}) and not installation.warnings:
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
    if not output.reported({"changed": changed}):
        done = f"Removed the hooks. The registry stays in {output.state().home}."
        output.say(done if changed else "The hooks were not installed.")

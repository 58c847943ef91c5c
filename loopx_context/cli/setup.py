"""`init`, `install` and `uninstall`."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import click
import msgspec

from loopx_context.cli import adopt, goals, output, plans
from loopx_context.codex.hooks import config_file
from loopx_context.codex.hooks import install as installer
from loopx_context.codex.hooks.hooks_file import JsonObject
from loopx_context.codex.hooks.protocol import GUARD
from loopx_context.errors import ContextError
from loopx_context.health.reports import GoalReport, RuleReport
from loopx_context.plans import projects, registry, sharing
from loopx_context.plans.invitations import SHARED_FILE
from loopx_context.plans.registry import Registry
from loopx_context.system import ospath
from loopx_context.system.reader import Reader

_yes = click.option("--yes", "-y", is_flag=True, help="Agree to install and trust the hooks.")
_plan_mode = click.option(
    "--plan-mode/--no-plan-mode",
    default=None,
    help="Whether a plan that you approve in Codex's Plan mode is sent again after compactions, "
    "in every folder. On by default.",
)
_verbose = click.option("--verbose", "-v", is_flag=True, help="Also show the hooks' exact command.")
_guard = click.option(
    "--guard/--no-guard",
    default=None,
    help="Whether to block a tool call that the model chose before it saw the current plan. On by default.",
)


class InstallReport(msgspec.Struct, frozen=True):
    hooks_file: str
    changed: bool
    hooks: dict[str, JsonObject]  # By event: our handler, as it stands in the file.
    codex: str  # Its version.
    warnings: list[str]
    plan_mode: bool
    guard: bool


class InitReport(msgspec.Struct, frozen=True):
    goal: GoalReport | None  # The first of `goals`.
    install: InstallReport
    goals: list[GoalReport]
    rules: list[RuleReport]
    not_accepted: list[str]
    shared: str | None  # The file that --share wrote.


class UninstallReport(msgspec.Struct, frozen=True):
    changed: bool


def _show_hooks(installation: installer.Installation, *, plan_mode: bool, verbose: bool, err: bool) -> None:
    file = installation.file.path.replace(ospath.expanduser("~/"), "~/", 1)
    lines = [
        f"The hooks go in {file}, and their trust in Codex's config.toml. They run outside Codex's sandbox, to:",
        "  - keep your plan current in each thread, and warn you if it loses something",
    ]
    if GUARD in installation.handlers:
        lines.append("  - hold back a tool call that was chosen without the plan (or --no-guard)")
    if plan_mode:
        lines.append("  - keep a plan from Plan mode, in every folder (or --no-plan-mode)")
    for line in lines:
        output.say(line, err=err)
    if not verbose:
        output.say("`loopx-context install --dry-run` shows their exact command.", err=err)
        return
    events_by_command: dict[str, list[str]] = {}
    for event, handler in installation.handlers.items():
        events_by_command.setdefault(handler["command"], []).append(event)
    for command, events in events_by_command.items():
        output.say(f"{', '.join(events)}:", err=err)
        output.say_command(f"  {command}", err=err)


def _stored_plan_mode() -> bool | None:
    with suppress(ContextError):
        return Registry(output.state(), Reader()).plan_mode
    return None


def _set_plan_mode(on: bool, *, dry_run: bool, is_news: bool) -> bool:
    """Returns the setting. With `is_news`, a change is told."""
    if on == _stored_plan_mode() or dry_run:
        return on
    try:
        registry.set_plan_mode(output.state(), on)
    except (ContextError, OSError) as error:
        output.warn(f"Plan mode's setting was not stored: {error}")
        return False
    if is_news and not output.wants_json():
        kept = "In every folder, a plan from Plan mode is now kept through compactions (--no-plan-mode ends that)."
        output.say(kept if on else "Plans from Plan mode are not kept (--plan-mode keeps them).")
    return on


def _install(
    installation: installer.Installation, yes: bool, plan_mode: bool | None, verbose: bool, dry_run: bool = False
) -> InstallReport:
    if plan_mode is None:  # A choice that the user has made stays until they make another.
        plan_mode = _stored_plan_mode() is not False
    as_json = output.wants_json()
    needed = not installation.is_current()
    applies = needed and not dry_run
    asks = applies and not yes
    if asks or ((needed or verbose) and not as_json):
        _show_hooks(installation, plan_mode=plan_mode, verbose=verbose, err=as_json)
    if asks:
        output.confirm(
            "Install and trust these hooks?", "the hooks were not installed", "run `loopx-context install` when ready"
        )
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
        plan_mode=_set_plan_mode(plan_mode, dry_run=dry_run, is_news=not needed),
        guard=GUARD in installation.handlers,
    )


@click.command()
@goals.goal_options
@click.option("--share", is_flag=True, help=f"Also write the project's plans and rules to {SHARED_FILE}, to commit.")
@click.option("--from", "old_root", metavar="DIR", help="Take over the plans of the project that was moved from DIR.")
@_plan_mode
@_guard
@_verbose
@click.option(
    "--yes",
    "-y",
    is_flag=True,
    help="Register the plans that are found, and install the hooks, without asking.",
)
@output.json_option
def init(
    paths: tuple[str, ...],
    share: bool,
    old_root: str | None,
    plan_mode: bool | None,
    guard: bool | None,
    yes: bool,
    verbose: bool,
    **flags: Any,
) -> None:
    """Register the project's plans and install the hooks.

    Without PATH, it looks for a file written by `init --share`, or a LoopX Goal. If there is neither, it takes
    every planning tool's layout, folder of plans and plan file that it finds, also in a monorepo's packages.
    """
    state, settings = output.state(), goals.Settings(**flags)
    if paths and old_root:
        raise ContextError("usage", "PATH and --from name different plans", "give one of them")
    installation = installer.Installation(state, guard)
    project = projects.find(state, ".")
    if share and (offered := sharing.proposal(project)) and not offered.is_accepted_in(project):
        fix = "accept it with `loopx-context init`, or delete it"
        raise ContextError("not_confirmed", f"--share would overwrite a {SHARED_FILE} that you have not accepted", fix)
    if paths:
        adopted = adopt.Adopted(goals.register_goals(paths, settings))
    elif old_root:
        adopted = adopt.moved_from(old_root)
    elif share and (project.goals or project.rules):
        adopted = adopt.registered(project)
    else:
        adopted = adopt.whatever_is_here(settings, yes=yes)
    shared = sharing.write(state, projects.find(state, ".")) if share else None
    if not output.wants_json():
        _show_adopted(adopted, shared)
    installed = _install(installation, yes, plan_mode, verbose)
    first = adopted.goals[0] if adopted.goals else None
    report = InitReport(first, installed, adopted.goals, adopted.rules, adopted.not_accepted, shared)
    if output.reported(report) or installation.warnings:
        return
    if project.paused:
        output.say("Delivery is paused here. `loopx-context goal resume` starts it again.")
    elif not any(document.problems for goal in adopted.goals for document in goal.documents):
        gets = "its own plan" if adopted.rules else "the plan"
        output.say(
            f"Now start or restart `codex` here, and each thread gets {gets}. `loopx-context status` shows that."
        )


def _show_adopted(adopted: adopt.Adopted, shared: str | None) -> None:
    for goal in adopted.goals:
        goals.show_registered(goal)
    if not adopted.were_shown:
        plans.show_rules(adopted.rules, "Following")
    if adopted.rules:
        output.say(
            "Such a plan is protected from its first tick on, or once you run `loopx-context goal approve PLAN`."
        )
    if adopted.awaits_layouts:
        output.say("A planning tool that you take up here later is followed too.")
    if shared:
        output.say(f"Wrote {shared}. Commit it, and `loopx-context init` offers the same in each clone.")


@click.command()
@_yes
@click.option("--dry-run", is_flag=True, help="Only show what would be added, with the exact command.")
@_plan_mode
@_guard
@_verbose
@output.json_option
def install(yes: bool, verbose: bool, dry_run: bool, plan_mode: bool | None, guard: bool | None) -> None:
    """Add the hooks to Codex, and trust them."""
    output.reported(
        _install(installer.Installation(output.state(), guard), yes, plan_mode, verbose or dry_run, dry_run)
    )


@click.command()
@click.option("--yes", "-y", is_flag=True, expose_value=False, help="Accepted for scripts; nothing is asked.")
@output.json_option
def uninstall() -> None:
    """Remove the hooks and the MCP server. Other hooks stay trusted."""
    had_hooks, had_server = installer.uninstall(), config_file.remove_mcp_entry()
    if not output.reported(UninstallReport(had_hooks or had_server)):
        done = f"Removed the hooks. Your settings stay in {output.state().home}."
        output.say(done if had_hooks else "The hooks were not installed.")
        if had_server:
            output.say("Removed the MCP server.")

"""`work`: setting up the ledger."""

from __future__ import annotations

import os

import click
import msgspec
from msgspec.structs import replace

from loopx_context.cli import output
from loopx_context.codex.home import MCP_SERVER
from loopx_context.codex.hooks import config_file
from loopx_context.codex.hooks.config_file import config_path
from loopx_context.errors import ContextError
from loopx_context.plans import projects, registry
from loopx_context.work import copies, location, store


class _Created(msgspec.Struct):
    store: store.Kind
    path: str
    mcp: bool
    restored: int  # Records.
    restorable: int  # Records of a lost ledger, which --restore would bring back.


class _Stopped(msgspec.Struct):
    delivered: bool = False


@click.group()
def work() -> None:
    """Set up the work ledger, which stores the project's requests and Todos."""


@work.command()
@click.option("--store", "kind", type=click.Choice(store.KINDS), help="sqlite by default; file is JSON for git.")
@click.option("--mcp", "with_tools", is_flag=True, help="Also give Codex the ledger's tools, through its config.")
@click.option(
    "--restore/--no-restore",
    default=None,
    help="Restore lost ledger records from the backup copy, or discard that copy.",
)
@click.option("--yes", "-y", is_flag=True, help="Agree to add the MCP server, and to restore a lost ledger.")
@output.json_option
def init(kind: store.Kind | None, with_tools: bool, restore: bool | None, yes: bool) -> None:
    """Create the ledger, or adopt a cloned one.

    From then on its open items reach every thread as the agenda.
    """
    state = output.state()
    project = projects.find(state, ".")
    root = project.root
    lost = copies.lost(state, root)
    if restore and not lost:
        raise ContextError("no_copy", f"there is no backup of lost ledger records for {root}", "leave out --restore")
    if with_tools:
        _agree_to_the_server(yes)
    if lost:
        copies.set_aside(state, root, lost)
        # Single records may only be on another git branch, so --yes does not bring those in.
        if restore is None and (not location.exists(root) if yes else _wants_back(lost)):
            restore = True
    kind = store.create(root, kind or (lost.store if lost and restore and not location.exists(root) else None))
    restored = copies.restore(root, lost) if lost and restore else 0
    copies.refresh(state, root)
    if restore is not None:
        copies.forget_lost(state, root)
    if with_tools:
        config_file.add_mcp_entry(state)
    project = registry.update(state, project, lambda now: replace(now, work=True, mcp=with_tools or now.mcp))

    restorable = lost.size if lost and restore is None else 0
    path = f"{root}/{location.FOLDER}"
    if lost and restorable:
        output.warn(f"{_about(lost)}: `loopx-context work init --restore` brings them back")
    if output.reported(_Created(kind, path, project.mcp, restored, restorable)):
        return
    output.say(
        f"The {kind} ledger is in {path}. The hooks and `deliver` now send its agenda "
        "(the list of open work) to each thread."
    )
    if lost and restore:
        output.say(f"Restored {restored:,} of its records, as they were on {output.when(lost.time)}.")
    if with_tools:
        output.say("Threads that start from now on have its tools.")


def _about(lost: copies.Copy) -> str:
    return f"the ledger has lost records, and a copy from {output.when(lost.time)} has {lost.size:,} of them"


def _wants_back(lost: copies.Copy) -> bool:
    return output.is_interactive() and click.confirm(f"{_about(lost).capitalize()}. Restore them?", True, err=True)


def _agree_to_the_server(yes: bool) -> None:
    entry = config_file.mcp_entry() or {}
    wanted = config_file.wanted_mcp_entry(output.state())
    if yes or (entry.get("command"), entry.get("args")) == (wanted["command"], wanted["args"]):
        return
    output.say(f"To be added to {config_path()}, as [mcp_servers.{MCP_SERVER}]:", err=True)
    output.say_command(f"  {output.state().command('mcp')}", err=True)
    output.say("It runs outside Codex's sandbox, and its tools write the ledger without asking you.", err=True)
    output.confirm("Add this server?", "the server was not added, and nothing was changed", "leave out --mcp")


@work.command()
@output.json_option
def stop() -> None:
    """Stop delivering the agenda, and serving its tools. The ledger is kept."""
    state, project = output.state(), output.project()
    is_needed_elsewhere = any(
        other.mcp and other.root != project.root and os.path.isdir(other.root) for other in registry.projects(state)
    )
    registry.update(state, project, lambda now: replace(now, work=False, mcp=False))
    was_removed = False
    try:
        was_removed = project.mcp and not is_needed_elsewhere and config_file.remove_mcp_entry()
    except ContextError as error:
        output.warn(f"the MCP server stays in Codex's config, with no tools, because {error}")
    if not output.reported(_Stopped()):
        output.say("The agenda is no longer delivered. `loopx-context work init` starts it again.")
        if was_removed:
            output.say(f"The MCP server is removed from {config_path()}.")

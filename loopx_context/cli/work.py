"""`work`: setting up the ledger."""

from __future__ import annotations

import click
import msgspec
from msgspec.structs import replace

from loopx_context.cli import output
from loopx_context.sources import projects
from loopx_context.store import registry
from loopx_context.store.registry import Project
from loopx_context.work import location, store


class _Created(msgspec.Struct):
    store: store.Kind
    path: str


class _Stopped(msgspec.Struct):
    delivered: bool = False


@click.group()
def work() -> None:
    """Set up the work ledger."""


def _set_delivered(project: Project, delivered: bool) -> None:
    registry.update(output.state(), project, lambda current: replace(current, work=delivered))


@work.command()
@click.option("--store", "kind", type=click.Choice(store.KINDS), help="sqlite by default; file is JSON for git.")
@output.json_option
def init(kind: store.Kind | None) -> None:
    """Create the ledger, or adopt a cloned one.

    From then on its open items reach every thread as the agenda.
    """
    project = projects.find(output.state(), ".")
    root = project.root
    kind = store.create(root, kind)
    _set_delivered(project, True)
    path = f"{root}/{location.FOLDER}"
    if not output.reported(_Created(kind, path)):
        output.say(f"The {kind} ledger is in {path}. The hooks and `deliver` now send its agenda.")


@work.command()
@output.json_option
def stop() -> None:
    """Stop delivering the agenda. The ledger is kept."""
    _set_delivered(output.project(), False)
    if not output.reported(_Stopped()):
        output.say("The agenda is no longer delivered. `loopx-context work init` starts it again.")

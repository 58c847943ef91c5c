"""`work`, and what `inbox` and `todo` share."""

from __future__ import annotations

import os
from typing import Any

import click

from loopx_context.cli import output
from loopx_context.store import registry
from loopx_context.work import location, store

_CELL_LENGTH = 100


@click.group()
def work() -> None:
    """Set up the work ledger."""


def _set_delivered(root: str, delivered: bool) -> None:
    def change(project: registry.Project) -> None:
        project.work = delivered

    registry.update(output.state(), root, change)


@work.command()
@click.option("--store", "kind", type=click.Choice(store.KINDS), help="sqlite by default; file is JSON for git.")
@output.json_option
def init(kind: str | None) -> None:
    """Create the ledger, or adopt a cloned one.

    From then on its open items reach every thread as the agenda.
    """
    root = registry.find(output.state(), ".").root
    kind = store.create(root, kind)
    _set_delivered(root, True)
    if not output.reported({"store": kind, "path": f"{root}/{location.FOLDER}"}):
        output.say(f"The {kind} ledger is in {root}/{location.FOLDER}. The hooks and `deliver` now send its agenda.")


@work.command()
@output.json_option
def stop() -> None:
    """Stop delivering the agenda. The ledger is kept."""
    _set_delivered(output.project().root, False)
    if not output.reported({"delivered": False}):
        output.say("The agenda is no longer delivered. `loopx-context work init` starts it again.")


def calling_thread() -> str | None:
    return os.environ.get("CODEX_THREAD_ID") or None


def show(record: dict[str, Any]) -> None:
    if not output.reported(record):
        _show_fields(record, "")


def _show_fields(record: dict[str, Any], indent: str) -> None:
    for name, value in record.items():
        if isinstance(value, list):
            for entry in value:
                output.say("")
                _show_fields(entry, "  ")
        elif value is not None and name != "digest":
            output.say_block(f"{indent}{name}: " + f"\n{indent}  | ".join(str(value).splitlines()))


def _cell(value: object) -> str:
    text = str(value or "")
    return text if len(text) <= _CELL_LENGTH else f"{text[:_CELL_LENGTH]}… (see `show`)"


def show_all(name: str, records: list[dict[str, Any]], everything: bool, columns: dict[str, str]) -> None:
    """`columns` maps a heading to a key."""
    records = [record for record in records if everything or record["status"] not in ("done", "cancelled")]
    if output.reported({name: records}):
        return
    if records:
        rows = [
            [_cell((record | {"text": record.get("text") or record["problem"]}).get(key)) for key in columns.values()]
            for record in records
        ]
        output.table(list(columns), rows)
    else:
        output.say("There are none." if everything else "None are open. --all shows the others.")

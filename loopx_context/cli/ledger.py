"""What `inbox` and `todo` share: who is calling, and how records are printed."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence

import click
import msgspec

from loopx_context.cli import ids, output
from loopx_context.work import store
from loopx_context.work.records import Request, Todo, is_id

_CELL_LENGTH = 100


def calling_thread() -> str | None:
    return os.environ.get("CODEX_THREAD_ID") or None


def id_option(name: str, *, required: bool, help: str) -> Callable[[output.F], output.F]:
    """`--update-id` and `--operation-id` are one idea, so each command takes both. `name` is its argument's."""
    flags = ["--update-id", "--operation-id"] if name == "update_id" else ["--operation-id", "--update-id"]
    return click.option(*flags, name, metavar="ID", required=required, help=help)


def completed_id(root: str, shape: type[Request] | type[Todo], start: str) -> str:
    """The id that starts with `start`, if one does."""
    if not start:
        return start
    with store.reading(root) as ledger:
        if is_id(start) and ledger.get(shape.table, start) is not None:
            return start
        known = [key for key, _ in ledger.scan(shape.table)]
    return ids.completed(start, known, shape.noun) or start


def whole_id(
    shape: type[Request] | type[Todo], root: Callable[[], str]
) -> Callable[[click.Context, click.Parameter, str | None], str | None]:
    """For an argument's `callback`: what was typed, as `completed_id` gives it."""

    def complete(_: click.Context, __: click.Parameter, start: str | None) -> str | None:
        return completed_id(root(), shape, start) if start else start

    return complete


def show_report(report: msgspec.Struct) -> None:
    """As JSON, or as a line for each field that has a value."""
    if not output.reported(report):
        _show_fields(msgspec.to_builtins(report), indent="")


def _show_fields(fields: Mapping[str, object], indent: str) -> None:
    for name, value in fields.items():
        if isinstance(value, list):
            for entry in value:
                output.say("")
                _show_fields(entry, indent="  ")
        elif value is not None and name != "digest":
            lines = str(value).splitlines()
            output.say_block(f"{indent}{name}: " + f"\n{indent}  | ".join(lines))


def show_table(headings: Sequence[str], rows: Sequence[Sequence[str]], *, everything: bool) -> None:
    """`everything` tells whether finished records were asked for too."""
    if rows:
        output.table(headings, [[_cell(text) for text in row] for row in rows])
    elif everything:
        output.say("There are none.")
    else:
        output.say("None are open. --all shows the others.")


def _cell(text: str) -> str:
    return text if len(text) <= _CELL_LENGTH else f"{text[:_CELL_LENGTH]}… (see `show`)"

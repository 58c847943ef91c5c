"""`todo`: Todos and their claims."""

from __future__ import annotations

from typing import Any

import click

from loopx_context.cli import output, work
from loopx_context.errors import ContextError
from loopx_context.store import registry
from loopx_context.work import location, records, store, todos
from loopx_context.work.records import Todo

_COLUMNS = {"ID": "id", "Status": "status", "Todo": "text", "Holder": "holder", "Until": "expires"}
_CLAIM_HELP = "The claim that `todo claim` gave."
_OPERATION_HELP = "Your name for this change. Repeating it replays the receipt."
_expect_revision = click.option("--expect-revision", type=int, help="Refuse unless the Todo is at this revision.")


@click.group()
def todo() -> None:
    """Todos, with claims that expire."""


def _root() -> str:
    here = registry.find(output.state(), ".")
    if here.uses_loopx() or registry.find(output.state(), root := location.find_root(".")).uses_loopx():
        raise ContextError("loopx_owns_todos", "LoopX owns this project's Todos: use `loopx todo`")
    return root


@todo.command()
@click.argument("text")
@output.json_option
def add(text: str) -> None:
    """Add a Todo."""
    with store.writing(_root()) as ledger:
        added = todos.add(ledger, text)
    work.show(todos.describe(added))


@todo.command("list")
@click.option("--all", "everything", is_flag=True, help="Also those that are done.")
@output.json_option
def list_todos(everything: bool) -> None:
    """List open Todos."""
    with store.reading(_root()) as ledger:
        found = records.load_all_to_show(ledger, Todo)
    work.show_all("todos", [todos.describe(record) for record in found], everything, _COLUMNS)


@todo.command()
@click.argument("id")
@output.json_option
def show(id: str) -> None:
    """Show a Todo."""
    with store.reading(_root()) as ledger:
        record = records.look_up(ledger, Todo, id)
    work.show(todos.describe(record, work.calling_thread()))


@todo.command()
@click.argument("id")
@click.option("--agent", metavar="NAME", required=True, help="Who takes it.")
@click.option(
    "--ttl", type=float, metavar="SECONDS", default=todos.DEFAULT_TTL, show_default=True, help="For how long."
)
@click.option("--claim", "renew", metavar="C", help="Extend this claim of yours.")
@output.json_option
def claim(id: str, agent: str, ttl: float, renew: str | None) -> None:
    """Take a Todo that nobody holds."""
    with store.writing(_root()) as ledger:
        receipt = todos.claim(ledger, id, agent, ttl, work.calling_thread(), renew)
    work.show(receipt)


def _write(verb: str, id: str, **fields: Any) -> None:
    change = todos.Write(verb, id, **fields, flags=("--json",) * output.wants_json())
    with store.writing(_root()) as ledger:
        receipt = todos.write(ledger, change)
    work.show(receipt)


@todo.command()
@click.argument("id")
@click.option("--claim", metavar="C", required=True, help=_CLAIM_HELP)
@_expect_revision
@click.option("--operation-id", metavar="O", required=True, help=_OPERATION_HELP)
@click.option("--text", help="The Todo's new text.")
@click.option("--note", help="Its new note. An empty one removes it.")
@output.json_option
def update(**fields: Any) -> None:
    """Change a Todo that you hold."""
    _write("update", **fields)


@todo.command()
@click.argument("id")
@click.option("--claim", metavar="C", required=True, help=_CLAIM_HELP)
@_expect_revision
@click.option("--operation-id", metavar="O", help=_OPERATION_HELP)
@output.json_option
def release(**fields: Any) -> None:
    """Give up your claim."""
    _write("release", **fields)


@todo.command()
@click.argument("id")
@click.option("--claim", metavar="C", help=f"{_CLAIM_HELP} Not needed while nobody holds the Todo.")
@_expect_revision
@click.option("--operation-id", metavar="O", help=_OPERATION_HELP)
@click.option("--note", help="A closing note.")
@output.json_option
def complete(**fields: Any) -> None:
    """Mark a Todo as done. Its requests stay open."""
    _write("complete", **fields)

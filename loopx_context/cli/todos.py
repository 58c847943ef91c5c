"""`todo`: Todos and their claims."""

from __future__ import annotations

import click
import msgspec

from loopx_context.cli import output
from loopx_context.cli.ledger import calling_thread, id_option, show_report, show_table, whole_id
from loopx_context.errors import ContextError
from loopx_context.plans import projects
from loopx_context.threads.delegation import writing
from loopx_context.work import location, records, store, todos
from loopx_context.work.records import Todo, TodoReport, Unavailable

_CLAIM_HELP = "The claim token that `todo claim` printed."
_OPERATION_HELP = "An id that you choose for this change. A retry with the same id is not applied twice."
_expect_revision = click.option("--expect-revision", type=int, help="Refuse unless the Todo is at this revision.")


class _TodoList(msgspec.Struct):
    todos: list[TodoReport | Unavailable]


@click.group()
def todo() -> None:
    """Todos, with claims that expire."""


def _root() -> str:
    _refuse_if_loopx(".")  # First, so that a LoopX project with no ledger is not told to create one.
    root = location.find_root(".")
    _refuse_if_loopx(root)
    return root


def _refuse_if_loopx(directory: str) -> None:
    if projects.uses_loopx(projects.find(output.state(), directory)):
        raise ContextError("loopx_owns_todos", "LoopX owns this project's Todos", "use `loopx todo`")


@todo.command()
@click.argument("text")
@output.json_option
def add(text: str) -> None:
    """Add a Todo."""
    with writing(output.state(), _root()) as ledger:
        added = todos.add(ledger, text)
    show_report(todos.describe(added))


@todo.command("list")
@click.option("--all", "everything", is_flag=True, help="Also those that are done.")
@output.json_option
def list_todos(everything: bool) -> None:
    """List open Todos."""
    with store.reading(_root()) as ledger:
        intact, damaged = records.load_all(ledger, Todo)
    reports = [todos.describe(record) for record in intact if everything or not record.done]
    if not output.reported(_TodoList([*reports, *damaged])):
        rows = [_row(report) for report in reports]
        rows += [[record.id, record.status, record.problem, "", ""] for record in damaged]
        show_table(["ID", "Status", "Todo", "Holder", "Until"], rows, everything=everything)


def _row(report: TodoReport) -> list[str]:
    holder = report.holder if isinstance(report.holder, str) else ""
    until = report.expires if isinstance(report.expires, str) else ""
    return [report.id, report.status, report.text, holder, until]


@todo.command()
@click.argument("id", callback=whole_id(Todo, _root))
@output.json_option
def show(id: str) -> None:
    """Show a Todo."""
    with store.reading(_root()) as ledger:
        record = records.look_up(ledger, Todo, id)
    show_report(record if isinstance(record, Unavailable) else todos.describe(record, calling_thread()))


@todo.command()
@click.argument("id", callback=whole_id(Todo, _root))
@click.option("--agent", metavar="NAME", required=True, help="Who takes it.")
@click.option(
    "--ttl",
    type=float,
    metavar="SECONDS",
    default=todos.DEFAULT_TTL,
    show_default=True,
    help="How long the claim lasts.",
)
@click.option("--claim", "renew", metavar="C", help="Extend this claim of yours.")
@output.json_option
def claim(id: str, agent: str, ttl: float, renew: str | None) -> None:
    """Claim a Todo that is unclaimed, or that was transferred to you."""
    with writing(output.state(), _root()) as ledger:
        receipt = todos.claim(ledger, id, agent, ttl, calling_thread(), renew)
    show_report(receipt)


def _write(change: todos.Write) -> None:
    flags = ("--json",) if output.wants_json() else ()
    change = msgspec.structs.replace(change, program=tuple(output.state().argv()), flags=flags)
    with writing(output.state(), _root()) as ledger:
        receipt = todos.write(ledger, change)
    show_report(receipt)


@todo.command()
@click.argument("id", callback=whole_id(Todo, _root))
@click.option("--claim", metavar="C", required=True, help=_CLAIM_HELP)
@_expect_revision
@id_option("operation_id", required=True, help=_OPERATION_HELP)
@click.option("--text", help="The Todo's new text.")
@click.option("--note", help="Its new note. An empty one removes it.")
@output.json_option
def update(
    id: str, claim: str, expect_revision: int | None, operation_id: str, text: str | None, note: str | None
) -> None:
    """Change a Todo that you have claimed."""
    _write(todos.Write("update", id, claim, operation_id, expect_revision, text=text, note=note))


@todo.command()
@click.argument("id", callback=whole_id(Todo, _root))
@click.option("--claim", metavar="C", required=True, help=_CLAIM_HELP)
@_expect_revision
@id_option("operation_id", required=False, help=_OPERATION_HELP)
@output.json_option
def release(id: str, claim: str, expect_revision: int | None, operation_id: str | None) -> None:
    """Give up your claim."""
    _write(todos.Write("release", id, claim, operation_id, expect_revision))


@todo.command()
@click.argument("id", callback=whole_id(Todo, _root))
@click.option("--claim", metavar="C", help=f"{_CLAIM_HELP} Not needed if nobody has claimed the Todo.")
@_expect_revision
@id_option("operation_id", required=False, help=_OPERATION_HELP)
@click.option("--note", help="A closing note.")
@output.json_option
def complete(
    id: str, claim: str | None, expect_revision: int | None, operation_id: str | None, note: str | None
) -> None:
    """Mark a Todo as done. Its requests stay open."""
    _write(todos.Write("complete", id, claim, operation_id, expect_revision, note=note))


@todo.command()
@click.argument("id", callback=whole_id(Todo, _root))
@click.option("--claim", metavar="C", required=True, help=_CLAIM_HELP)
@click.option("--to", metavar="NAME", required=True, help="The agent that gets the claim.")
@_expect_revision
@id_option("operation_id", required=False, help=_OPERATION_HELP)
@output.json_option
def transfer(id: str, claim: str, to: str, expect_revision: int | None, operation_id: str | None) -> None:
    """Hand your claim to another agent. Your token then stops working.

    They use the new claim that this prints, or take it up with `todo claim ID --agent NAME`.
    """
    _write(todos.Write("transfer", id, claim, operation_id, expect_revision, to=to))

"""`inbox`: requests and their results."""

from __future__ import annotations

from functools import partial
from typing import Any

import click

from loopx_context.cli import output, work
from loopx_context.store import registry
from loopx_context.work import goal_check, location, records, store
from loopx_context.work import inbox as requests
from loopx_context.work.records import Request, Todo

_COLUMNS = {"ID": "id", "Status": "status", "Request": "text", "Remaining": "remaining_work"}


@click.group()
def inbox() -> None:
    """Requests, and results that can leave work open."""


def _root() -> str:
    return location.find_root(".")


@inbox.command()
@click.argument("text")
@click.option("--todo", metavar="ID", help="The Todo that it belongs to.")
@click.option("--from", "sender", metavar="THREAD", help="The thread to get its results. By default CODEX_THREAD_ID.")
@output.json_option
def add(text: str, todo: str | None, sender: str | None) -> None:
    """Add a request."""
    root = _root()
    with store.writing(root) as ledger:
        if todo and not registry.find(output.state(), root).uses_loopx():
            records.load(ledger, Todo, todo)
        request = requests.add(ledger, text, todo, sender or work.calling_thread())
    work.show(requests.describe(request))


@inbox.command("list")
@click.option("--all", "everything", is_flag=True, help="Also those that are done or cancelled.")
@output.json_option
def list_requests(everything: bool) -> None:
    """List open requests."""
    with store.reading(_root()) as ledger:
        found = records.load_all_to_show(ledger, Request)
    work.show_all("requests", [requests.describe(request) for request in found], everything, _COLUMNS)


@inbox.command()
@click.argument("id")
@output.json_option
def show(id: str) -> None:
    """Show a request with all its results."""
    with store.reading(_root()) as ledger:
        request = records.look_up(ledger, Request, id)
    work.show(requests.describe(request, results=True))


@inbox.command()
@click.argument("id")
@click.option("--update-id", required=True, help="Your name for this result. Repeating it replays the receipt.")
@click.option("--text", required=True, help="The result.")
@click.option("--remaining-work", metavar="SUMMARY", help="What is left. The request stays open.")
@click.option("--resume-when", metavar="CONDITION", help="When to take the remaining work up.")
@click.option("--goal-revision", metavar="REV", help="The Goal revision that the result was reached against.")
@click.option("--request-revision", type=click.IntRange(min=1), help="The revision answered. By default the current.")
@output.json_option
def report(id: str, **result: Any) -> None:
    """Add a result. Without remaining work it closes the request."""
    root, thread = _root(), work.calling_thread()
    check = partial(goal_check.require_current, output.state(), root, [thread] if thread else [])
    with store.writing(root) as ledger:
        receipt = requests.report(ledger, id, **result, check_goal=check)
    work.show(receipt)


@inbox.command()
@click.argument("id")
@click.option("--through", type=click.IntRange(min=1), metavar="N", help="The last result read. By default, all.")
@output.json_option
def read(id: str, through: int | None) -> None:
    """Mark results as read, which takes them off the agenda."""
    with store.writing(_root()) as ledger:
        request = requests.mark_read(ledger, id, through)
    work.show({"id": request.id, "status": request.status, "read_through": request.read_through})


@inbox.command()
@click.argument("id")
@click.argument("text")
@output.json_option
def correct(id: str, text: str) -> None:
    """Change a request. Only a result for the new revision closes it."""
    with store.writing(_root()) as ledger:
        request = requests.correct(ledger, id, text)
    work.show(requests.describe(request))


@inbox.command()
@click.argument("id")
@output.json_option
def cancel(id: str) -> None:
    """Withdraw a request."""
    with store.writing(_root()) as ledger:
        request = requests.cancel(ledger, id)
    work.show(requests.describe(request))

"""`inbox`: requests and their results."""

from __future__ import annotations

from functools import partial

import click
import msgspec

from loopx_context.cli import output
from loopx_context.cli.ledger import calling_thread, show_report, show_table, whole_id
from loopx_context.goals import premature
from loopx_context.sources import projects
from loopx_context.work import inbox as requests
from loopx_context.work import location, records, store
from loopx_context.work.records import Request, RequestStatus, Todo, Unavailable


class _Listing(msgspec.Struct):
    requests: list[requests.RequestReport | Unavailable]


class _MarkedRead(msgspec.Struct):
    id: str
    status: RequestStatus
    read_through: int


@click.group()
def inbox() -> None:
    """Requests, and results that can leave work open."""


def _root() -> str:
    return location.find_root(".")


@inbox.command()
@click.argument("text")
@click.option("--todo", metavar="ID", callback=whole_id(Todo, _root), help="The Todo that it belongs to.")
@click.option("--from", "sender", metavar="THREAD", help="The thread to get its results. By default CODEX_THREAD_ID.")
@output.json_option
def add(text: str, todo: str | None, sender: str | None) -> None:
    """Add a request."""
    root = _root()
    with store.writing(root) as ledger:
        if todo and not projects.uses_loopx(projects.find(output.state(), root)):
            records.load(ledger, Todo, todo)
        request = requests.add(ledger, text, todo, sender or calling_thread())
    show_report(requests.describe(request))


@inbox.command("list")
@click.option("--all", "everything", is_flag=True, help="Also those that are done or cancelled.")
@output.json_option
def list_requests(everything: bool) -> None:
    """List open requests."""
    with store.reading(_root()) as ledger:
        intact, damaged = records.load_all(ledger, Request)
    reports = [requests.describe(request) for request in intact if everything or request.status == "open"]
    if not output.reported(_Listing([*reports, *damaged])):
        rows = [[report.id, report.status, report.text, report.remaining_work or ""] for report in reports]
        rows += [[record.id, record.status, record.problem, ""] for record in damaged]
        show_table(["ID", "Status", "Request", "Remaining"], rows, everything=everything)


@inbox.command()
@click.argument("id", callback=whole_id(Request, _root))
@output.json_option
def show(id: str) -> None:
    """Show a request with all its results."""
    with store.reading(_root()) as ledger:
        request = records.look_up(ledger, Request, id)
    show_report(request if isinstance(request, Unavailable) else requests.describe(request, with_results=True))


@inbox.command()
@click.argument("id", callback=whole_id(Request, _root))
@click.option("--update-id", required=True, help="Your name for this result. Repeating it replays the receipt.")
@click.option("--text", required=True, help="The result.")
@click.option("--remaining-work", metavar="SUMMARY", help="What is left. The request stays open.")
@click.option("--resume-when", metavar="CONDITION", help="When to take the remaining work up.")
@click.option("--goal-revision", metavar="REV", help="The Goal revision that the result was reached against.")
@click.option("--request-revision", type=click.IntRange(min=1), help="The revision answered. By default the current.")
@output.json_option
def report(
    id: str,
    update_id: str,
    text: str,
    remaining_work: str | None,
    resume_when: str | None,
    goal_revision: str | None,
    request_revision: int | None,
) -> None:
    """Add a result. Without remaining work it closes the request."""
    root, thread = _root(), calling_thread()
    check = partial(premature.require_current, output.state(), root, thread)
    with store.writing(root) as ledger:
        receipt = requests.report(
            ledger,
            id,
            update_id,
            text,
            remaining_work,
            resume_when,
            request_revision=request_revision,
            goal_revision=goal_revision,
            check_goal=check,
        )
    show_report(receipt)


@inbox.command()
@click.argument("id", callback=whole_id(Request, _root))
@click.option("--through", type=click.IntRange(min=1), metavar="N", help="The last result read. By default, all.")
@output.json_option
def read(id: str, through: int | None) -> None:
    """Mark results as read, which takes them off the agenda."""
    with store.writing(_root()) as ledger:
        request = requests.mark_read(ledger, id, through)
    show_report(_MarkedRead(request.id, request.status, request.read_through))


@inbox.command()
@click.argument("id", callback=whole_id(Request, _root))
@click.argument("text")
@output.json_option
def correct(id: str, text: str) -> None:
    """Change a request. Only a result for the new revision closes it."""
    with store.writing(_root()) as ledger:
        request = requests.correct(ledger, id, text)
    show_report(requests.describe(request))


@inbox.command()
@click.argument("id", callback=whole_id(Request, _root))
@output.json_option
def cancel(id: str) -> None:
    """Withdraw a request."""
    with store.writing(_root()) as ledger:
        request = requests.cancel(ledger, id)
    show_report(requests.describe(request))

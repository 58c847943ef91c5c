"""`inbox`: requests and their results."""

from __future__ import annotations

import click

from loopx_context.cli import output
from loopx_context.cli.ledger import calling_thread, id_option, show_report, show_table, whole_id
from loopx_context.threads.delegation import Caller, writing
from loopx_context.work import inbox as requests
from loopx_context.work import listing, location, store
from loopx_context.work.inbox import RequestReport
from loopx_context.work.records import Request, Todo, Unavailable

_PAGE_SIZE = 50


@click.group()
def inbox() -> None:
    """Ask other agents for work, and report or read the results."""


def _root() -> str:
    return location.find_root(".")


def _caller() -> Caller:
    return Caller(output.state(), _root(), calling_thread())


_request_id = click.argument("id", callback=whole_id(Request, _root))


@inbox.command()
@click.argument("text")
@click.option("--todo", metavar="ID", callback=whole_id(Todo, _root), help="The Todo that it belongs to.")
@click.option("--to", metavar="NAME", help="Who is asked to do it.")
@click.option(
    "--from", "sender", metavar="THREAD", help="The thread that gets the results. By default CODEX_THREAD_ID."
)
@output.json_option
def add(text: str, todo: str | None, to: str | None, sender: str | None) -> None:
    """Add a request."""
    show_report(_caller().add(text, todo=todo, to=to, sender=sender))


@inbox.command("list")
@click.option("--all", "everything", is_flag=True, help="Also those that are done or cancelled.")
@click.option(
    "--search", metavar="TEXT", help="Only requests with this in their text, a result or a name. Case is ignored."
)
@click.option("--page", type=click.IntRange(min=1), help="The page to print, from 1.")
@click.option(
    "--limit", "-n", type=click.IntRange(min=1), help=f"How many on a page. By default {_PAGE_SIZE}; with --json, all."
)
@output.json_option
def list_requests(everything: bool, search: str | None, page: int | None, limit: int | None) -> None:
    """List open requests, grouped by who is to do them.

    A closed request stays listed while `inbox revoke` holds its results back. One that was made from a terminal stays
    listed until its results are read.
    """
    if limit is None and (page or not output.wants_json()):
        limit = _PAGE_SIZE
    with store.reading(_root()) as ledger:
        found = listing.listing(ledger, everything=everything, search=search, page=page or 1, limit=limit)
    if output.reported(found):
        return
    if found.requests:
        _show_listing(found)
    elif search:
        output.say("None match." if everything else "No open one matches. --all searches the others.")
    else:
        show_table([], [], everything=everything)


def _show_listing(found: listing.RequestPage) -> None:
    reports = [entry for entry in found.requests if isinstance(entry, RequestReport)]
    for owner in found.owners:
        at_least = "at least " if found.unknown else ""
        others = f", {owner.requests - owner.open} closed" if owner.requests > owner.open else ""
        output.styled([(f"{owner.owner or 'Unassigned'}: {at_least}{owner.open} open{others}", "bold")])
        if rows := [_row(report) for report in reports if report.owner == owner.owner]:
            show_table(["ID", "Status", "Request", "Remaining"], rows, everything=True)
        output.say("")
    if found.unknown:
        output.styled([(f"Unknown: {found.unknown} cannot be read, and may be open", "bold yellow")])
    if rows := [[each.id, each.status, each.problem] for each in found.requests if isinstance(each, Unavailable)]:
        show_table(["ID", "Status", "Problem"], rows, everything=True)
    if found.pages > 1:
        following = f" --page {found.page + 1} shows the next." if found.page < found.pages else ""
        output.say(f"Page {found.page} of {found.pages}.{following}")


def _row(report: RequestReport) -> list[str]:
    status: str = report.status
    if report.held:
        status += f"; results held: {report.held}"
    elif report.unread:
        status += f", {report.unread} unread"
    return [report.id, status, report.text, report.remaining_work or ""]


@inbox.command()
@_request_id
@output.json_option
def show(id: str) -> None:
    """Show a request and its results, each marked queued, delivered, read or stopped."""
    show_report(_caller().show(id))


@inbox.command()
@_request_id
@id_option(
    "update_id",
    required=True,
    help="An id that you choose for this result. A retry with the same id adds no second result.",
)
@click.option("--text", required=True, help="The result.")
@click.option("--remaining-work", metavar="SUMMARY", help="What is left. The request stays open.")
@click.option("--resume-when", metavar="CONDITION", help="When to take the remaining work up.")
@click.option("--goal-revision", metavar="REV", help="The revision of the plan that you worked from.")
@click.option(
    "--request-revision",
    type=click.IntRange(min=1),
    help="The revision of the request that this answers. By default the current one.",
)
@click.option(
    "--agent", metavar="NAME", help="The result's author, who is to do any remaining work. By default CODEX_THREAD_ID."
)
@output.json_option
def report(
    id: str,
    update_id: str,
    text: str,
    remaining_work: str | None,
    resume_when: str | None,
    goal_revision: str | None,
    request_revision: int | None,
    agent: str | None,
) -> None:
    """Add a result. Without remaining work it closes the request."""
    receipt = _caller().report(
        id,
        update_id,
        text,
        remaining_work,
        resume_when,
        request_revision=request_revision,
        goal_revision=goal_revision,
        agent=agent,
    )
    show_report(receipt)


@inbox.command()
@_request_id
@click.option(
    "--through", type=click.IntRange(min=1), metavar="N", help="Mark results up to number N. By default, all."
)
@output.json_option
def read(id: str, through: int | None) -> None:
    """Mark results as read, which takes them off your agenda.

    This affects only you: whoever made the request still gets the results.
    """
    marked = _caller().mark_read(id, through)
    show_report(marked)
    if not marked.consumed and not output.wants_json():
        output.warn("you did not make this request, so its asker still gets the results")


@inbox.command()
@_request_id
@click.argument("text")
@output.json_option
def correct(id: str, text: str) -> None:
    """Change a request's text. Results for the old text no longer close it."""
    with writing(output.state(), _root()) as ledger:
        request = requests.correct(ledger, id, text, calling_thread())
    show_report(requests.describe(request))


@inbox.command()
@_request_id
@output.json_option
def cancel(id: str) -> None:
    """Withdraw a request."""
    with writing(output.state(), _root()) as ledger:
        request = requests.cancel(ledger, id, calling_thread())
    show_report(requests.describe(request))


@inbox.command()
@_request_id
@output.json_option
def revoke(id: str) -> None:
    """Stop sending a request's results to whoever made it. `inbox grant` resumes."""
    show_report(_caller().revoke(id))


@inbox.command()
@_request_id
@click.option(
    "--release",
    type=click.IntRange(min=1),
    multiple=True,
    metavar="N",
    help="Send result N, which `inbox revoke` stopped.",
)
@click.option(
    "--drop",
    type=click.IntRange(min=1),
    multiple=True,
    metavar="N",
    help="Never send result N, which `inbox revoke` stopped.",
)
@output.json_option
def grant(id: str, release: tuple[int, ...], drop: tuple[int, ...]) -> None:
    """Send a request's results again, after `inbox revoke`.

    A result that was stopped stays stopped, and blocks later ones, until you name it with --release or --drop.
    """
    report = _caller().grant(id, release, drop)
    show_report(report)
    if report.held and not output.wants_json():
        output.warn(f"{report.held}: run `loopx-context inbox grant {report.id}` with --release N or --drop N")

"""`read` and `decode`."""

from __future__ import annotations

import json
import os
import sys

import click
import msgspec
from msgspec import Struct

from loopx_context.cli import ids, output, pages
from loopx_context.codec.frame import digest
from loopx_context.delivery import lookup
from loopx_context.delivery.lookup import decode_file
from loopx_context.errors import ContextError
from loopx_context.plans import projects
from loopx_context.store.texts import snapshot

_SHARE_FOR_WARNINGS = 6  # One part in this many of a JSON page is kept for the document's name and warnings.
_SHORTEST_WARNING = 40


class PageReport(Struct, frozen=True):
    goal: str | None
    revision: str
    bytes: int  # Of the whole text.
    page: int
    pages: int
    text: str
    next: str | None  # The command for the next page.
    warnings: list[str]


class DecodeReport(Struct, frozen=True):
    goal: str
    revision: str
    bytes: int
    text: str


@click.command()
@click.option("--capture", "revision", metavar="REV", help="The revision to read. By default, the current one.")
@click.option("--goal", metavar="NAME", help="Which document, where there are several.")
@click.option(
    "--thread", metavar="ID", help="Read this thread's plan. Inside Codex, the default is the current thread."
)
@click.option("--page", type=click.IntRange(min=1), default=1, help="The page to print, from 1.")
@click.option(
    "--page-bytes",
    type=click.IntRange(min=4),
    default=pages.DEFAULT_PAGE_BYTES,
    show_default=True,
    help="The size of a page.",
)
@click.option("--all", "whole", is_flag=True, help="Print the whole text as one page.")
@output.json_option
def read(revision: str | None, goal: str | None, thread: str | None, page: int, page_bytes: int, whole: bool) -> None:
    """Print a plan's text, current or earlier, in pages.

    The pages on stdout add up to the text byte for byte. The command for the next one goes to stderr.
    """
    state = output.state()
    if thread is not None:
        thread = ids.thread_or_warning(projects.find(state, "."), thread)
    found = lookup.find_text(state, ".", thread or os.environ.get("CODEX_THREAD_ID"), goal, revision)
    text = found.text
    revision = digest(text)

    def command_for(number: int) -> str:
        flags = ["--page", str(number), "--page-bytes", str(page_bytes), *(["--json"] if output.wants_json() else [])]
        return state.command("read", "--capture", revision, *flags)

    if whole:
        parts = [text]
    elif output.wants_json():
        # The room must be the same for every page, whatever name and warnings its call happens to have.
        longest = PageReport(None, revision, len(text), len(text), len(text), "", command_for(len(text)), [])
        room = page_bytes - _printed_size(longest) - page_bytes // _SHARE_FOR_WARNINGS
        parts = pages.paginate_for_json(text.decode(), max(room, page_bytes // 4))
    else:
        parts = pages.paginate(text, page_bytes)
    if page > len(parts):
        raise ContextError("no_such_page", f"there is no page {page}", f"the last page is {len(parts)}")
    state.apply(snapshot(text))  # This revision must stay readable, for later pages, even if the file changes.
    command = command_for(page + 1) if page < len(parts) else None
    shown = parts[page - 1].decode()
    report = PageReport(found.name, revision, len(text), page, len(parts), shown, command, found.warnings)
    if output.reported(report if whole else _with_warnings_that_fit(report, page_bytes)):
        return
    for problem in found.warnings:
        output.warn(problem)
    output.write_exactly(parts[page - 1])
    output.say(f"[page {page} of {len(parts)}, revision {revision}]", err=True)
    if command:
        output.say_command(f"next: {command}", err=True)


def _printed_size(report: PageReport) -> int:
    return len(json.dumps(msgspec.to_builtins(report))) + len("\n")


def _with_warnings_that_fit(report: PageReport, size: int) -> PageReport:
    """Long ones are shortened. `status` has them whole."""
    length = max(map(len, report.warnings), default=0)
    fitting = report
    while _printed_size(fitting) > size and length > _SHORTEST_WARNING:
        length = length * 3 // 4
        warnings = [each if len(each) <= length else f"{each[:length]}..." for each in report.warnings]
        fitting = msgspec.structs.replace(report, warnings=warnings)
    return fitting


@click.command()
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@click.option("--goal", metavar="NAME", help="Which document, where there are several.")
@output.json_option
def decode(file: str | None, goal: str | None) -> None:
    """Rebuild a document from captures or a transcript.

    Captures are the [loopx-context/1 ...] messages that a thread is sent. Give them, or a Codex transcript, in FILE or
    on stdin. For a transcript, this prints the text that the model had at the end.
    """
    if file is None and sys.stdin.isatty():
        raise ContextError(
            "usage",
            "there is nothing to decode",
            "give a FILE, or pipe in a Codex transcript or the [loopx-context/1 ...] messages from one",
        )
    name, text = decode_file(None if file == "-" else file, sys.stdin.buffer, goal)
    if not output.reported(DecodeReport(name, digest(text), len(text), text.decode())):
        output.write_exactly(text)

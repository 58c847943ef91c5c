"""How every command reports, asks and fails. Users' text is escaped here, and nowhere is it markup."""

from __future__ import annotations

import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import click
import msgspec

from loopx_context.errors import ContextError, printable
from loopx_context.plans import projects
from loopx_context.plans.registry import Project
from loopx_context.store import journal
from loopx_context.store.state import State

F = TypeVar("F", bound=Callable[..., Any])
Cell = str | int | tuple[str, str]  # A text, a number, or a text and its style.
# A word; or a command that the user may copy, which stands between backticks or follows "with: ".
_UNBREAKABLE = r"( *)((?<=with: ).+|(?:`[^`]*`|[^ ])+)"
_ID_HEADINGS = ("ID", "Thread", "Revision")
_REASONS = {
    "cold": "the thread had no copy",
    "compacted": "the thread was compacted",
    "reverted": "the thread was reverted",
    "unverified": "an earlier copy could not be verified",
    "changed": "the text changed",
    "own-patches": "it repeats the thread's own patches, before another change",
    "rewritten": "much of the text was rewritten",
    "long-chain": "the thread had a long chain of deltas",
}
_SPEAK_FOR_THEMSELVES = ("compacted", "reverted", "changed")


@dataclass
class Invocation:
    state: State = field(default_factory=State)
    as_json: bool | None = None  # None until the flag is parsed.


def _invocation() -> Invocation:
    return click.get_current_context().ensure_object(Invocation)


def state() -> State:
    return _invocation().state


def project() -> Project:
    return projects.require(state(), ".")


def served_project() -> Project:
    """As `project`, but also for a folder whose threads have only had plans from Plan mode."""
    found = projects.find(state(), ".")
    if not found.has_documents and not (found.plan_mode and journal.of_checkouts(state(), projects.roots(found))):
        raise projects.not_registered(found)
    return found


def wants_json() -> bool:
    return bool(_invocation().as_json)


def json_option(command: F) -> F:
    def note(context: click.Context, _: click.Parameter, value: bool) -> None:
        context.ensure_object(Invocation).as_json = value

    help = "Print one JSON object."
    return click.option("--json", is_flag=True, is_eager=True, expose_value=False, callback=note, help=help)(command)


def emit_json(report: object) -> None:
    click.echo(json.dumps(msgspec.to_builtins(report)))


def reported(report: object) -> bool:
    """Print `report` if JSON was asked for, and tell whether it was."""
    if wants_json():
        emit_json(report)
    return wants_json()


def width(*, err: bool = False) -> int | None:
    """The terminal's. None for a pipe or a file, where no line is broken."""
    stream = sys.stderr if err else sys.stdout
    if not stream.isatty():
        return None
    named = os.environ.get("COLUMNS", "")
    return (int(named) if named.isdecimal() else os.get_terminal_size(stream.fileno()).columns) or 80


def wrapped(text: str, indent: str | None = None, *, err: bool = False) -> list[str]:
    """`text` in lines that fit the terminal, broken between words. Later lines get `indent`, or twice its own."""
    text, columns = printable(text, keep="\t"), width(err=err)
    if columns is None:
        return [text]
    from rich.cells import cell_len

    indent = 2 * text[: len(text) - len(text.lstrip())] if indent is None else indent
    lines = [""]
    for spaces, word in re.findall(_UNBREAKABLE, text):
        if lines[-1].strip() and cell_len(lines[-1] + spaces + word) > columns:
            lines.append(indent + word)
        else:
            lines[-1] += spaces + word
    return lines


def say(text: str, *, err: bool = False) -> None:
    """A sentence or a few, wrapped on a terminal."""
    click.echo("\n".join(wrapped(printable(text), err=err)), err=err)


def say_command(command: str, *, err: bool = False) -> None:
    """On one line, to be copied."""
    click.echo(printable(command), err=err)


def say_block(text: str, *, err: bool = False, end: str = "\n") -> None:
    click.echo(printable(text.replace("\r\n", "\n"), keep="\n\t") + end, err=err, nl=False)


def warn(text: str) -> None:
    say(f"loopx-context: {text.removeprefix('loopx-context: ')}", err=True)


def write_exactly(data: bytes) -> None:
    """Byte for byte into a pipe or file, and escaped on a terminal."""
    if sys.stdout.isatty():
        say_block(data.decode(), end="" if data.endswith(b"\n") else "\n")
    else:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def styled(lines: Iterable[tuple[str, str]], *, err: bool = False) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console(soft_wrap=True, stderr=err)
    for text, style in lines:
        console.print(Text(printable(text, keep="\t"), style=style))


def table(headings: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, heading in enumerate(headings):
        numeric = any(isinstance(row[index], int) for row in rows)
        is_an_id = heading in _ID_HEADINGS  # It must stay in one piece, to be copied.
        width = max(len(str(row[index])) for row in rows) if is_an_id and rows else None
        grid.add_column(
            heading, justify="right" if numeric else "left", overflow="fold", no_wrap=is_an_id, min_width=width
        )
    for row in rows:
        cells = [
            cell if isinstance(cell, tuple) else (f"{cell:,}" if isinstance(cell, int) else cell, "") for cell in row
        ]
        grid.add_row(*(Text(printable(text), style=style) for text, style in cells))
    Console(width=None if sys.stdout.isatty() else 10_000).print(grid, crop=False)


def when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def age(seconds: float) -> str:
    """How long ago that time was."""
    passed = max(0.0, time.time() - seconds)
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if passed >= length:
            return f"{passed // length:.0f} {unit} ago"
    return "just now"


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def confirm(question: str, problem: str, fix: str = "", *, default: bool = True) -> None:
    """Raises `problem` unless the user agrees."""
    if not is_interactive():
        raise ContextError("not_confirmed", problem, "run this again with --yes to agree")
    if not click.confirm(question, default=default, err=True):
        raise ContextError("not_confirmed", problem, fix)


def choose(question: str, options: list[str], otherwise: ContextError) -> str:
    if not is_interactive():
        raise otherwise
    for number, option in enumerate(options, 1):
        say(f"  {number}. {option}", err=True)
    chosen: int = click.prompt(question, type=click.IntRange(1, len(options)), default=1, err=True)
    return options[chosen - 1]


def reason_in_words(reason: str) -> str:
    """Why a text was sent. JSON has only the short names."""
    return _REASONS.get(reason, reason)


def reason_explained(reason: str) -> str:
    """The end of a line that has the short name: the reason in words, if that adds anything."""
    return f". Reason: {_REASONS[reason]}" if reason in _REASONS and reason not in _SPEAK_FOR_THEMSELVES else ""

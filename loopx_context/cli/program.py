"""The `loopx-context` program, and the one place where failures become messages."""

from __future__ import annotations

import importlib
import io
import os
import signal
import sys
from typing import NoReturn

import click

from loopx_context import __version__
from loopx_context.cli import output
from loopx_context.errors import ContextError, cause
from loopx_context.store.state import State
from loopx_context.system import quoting

# For each group in --help: its commands, and their modules. A module is imported only when its command runs, since
# models call `read` and `todo` often.
GROUPS = {
    "Everyday": {
        "init": "setup",
        "status": "status",
        "diff": "changes",
        "goal": "goals",
        "run": "runs",
        "report": "runs",
        "doctor": "health",
    },
    "Look closer": {"log": "health", "read": "captures", "decode": "captures"},
    "Run Codex from a script": {"deliver": "threads", "review": "threads", "thread": "threads"},
    "Track open work": {"work": "work", "inbox": "inbox", "todo": "todos", "mcp": "mcp_server"},
    "Install and try out": {"install": "setup", "uninstall": "setup", "demo": "demo", "bench": "bench"},
}
COMMANDS = {name: module for group in GROUPS.values() for name, module in group.items()}


class _Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(importlib.import_module(f"loopx_context.cli.{COMMANDS[cmd_name]}"), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        everyday = [(name, command) for name in GROUPS["Everyday"] if (command := self.get_command(ctx, name))]
        with formatter.section("Everyday"):
            formatter.write_dl([(name, command.get_short_help_str(200)) for name, command in everyday])
        with formatter.section("More (each has its own --help)"):
            formatter.write_dl([(title, ", ".join(names)) for title, names in GROUPS.items() if title != "Everyday"])


@click.group("loopx-context", cls=_Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="loopx-context %(version)s")
@click.option(
    "--state-dir", type=click.Path(), help="Where to keep settings and records. It overrides LOOPX_CONTEXT_HOME."
)
@click.pass_context
def program(context: click.Context, state_dir: str | None) -> None:
    """Keep your plan whole and current in every Codex thread.

    To start, run `loopx-context init` in your project, and then use Codex as usual.
    """
    context.ensure_object(output.Invocation).state = State(state_dir)


def run() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A pipe on Windows would get cp1252, and CR LF for each LF.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    for number in (each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP", "SIGBREAK")):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)  # So that a server that we started is ended.
    invocation = output.Invocation()
    try:
        sys.exit(
            program.main(prog_name="loopx-context", standalone_mode=False, windows_expand_args=False, obj=invocation)
        )
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        dashed = isinstance(error, click.NoSuchOption) and not error.option_name.lstrip("-")[:1].isalpha()
        hint = " Put -- before a text that starts with a dash." if dashed else ""
        hint += f" See `{context.command_path} --help`." if context else ""
        _fail(invocation, ContextError("usage", " ".join(error.format_message().split()) + hint))
    except click.Abort:
        _fail(invocation, ContextError("interrupted", "interrupted"))
    except ContextError as error:
        _fail(invocation, error)
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if isinstance(error.filename, str | bytes | os.PathLike) else ""
        fix = "check the path, its permissions and free space"
        _fail(invocation, ContextError("system", f"{place}{cause(error)}", fix))


def _fail(invocation: output.Invocation, error: ContextError) -> NoReturn:
    as_json = "--json" in sys.argv if invocation.as_json is None else invocation.as_json
    if as_json:
        explanation = {"message": str(error), "problem": error.problem, "fix": error.fix}
        output.emit_json({"error": error.code, **explanation, **error.details})
    else:
        output.warn(str(error))
        if changes := error.details.get("changes"):
            output.say_block(str(changes), err=True, end="")
        if isinstance(recovery := error.details.get("recovery"), list):
            for step in recovery:
                output.say_command(f"# {step['step']}: {step['hint']}", err=True)
                if step["argv"]:
                    output.say_command(quoting.pasteable(step["argv"]), err=True)
    sys.exit({"usage": 2, "interrupted": 130}.get(error.code, 1))

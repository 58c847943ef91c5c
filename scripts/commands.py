"""Prints docs/commands.md from the program's own help. Usage: python scripts/commands.py > docs/commands.md"""

from collections.abc import Iterator

import click

from loopx_context.cli.program import program


def sections(command: click.Command, name: str, parent: click.Context | None = None) -> Iterator[str]:
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield f"## `{context.command_path}`\n\n```text\n{command.get_help(context)}\n```"
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            if subcommand := command.get_command(context, child):
                yield from sections(subcommand, child, context)


if __name__ == "__main__":
    opening = "# Commands\n\nThis page is the output of `--help`, collected by `scripts/commands.py`."
    print(opening, *sections(program, "loopx-context"), sep="\n\n")

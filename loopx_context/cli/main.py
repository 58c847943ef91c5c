"""The entry point of the `loopx-context` program."""

import sys

from loopx_context.hook import NEEDS_WSL, use_utf8


def main() -> None:
    if sys.platform == "win32":  # Before any import that Windows lacks.
        sys.exit(NEEDS_WSL)
    use_utf8()
    from loopx_context.cli import program

    program.run()

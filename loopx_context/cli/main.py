"""The entry point of the `loopx-context` program."""

import atexit
import gc

from loopx_context.hook import use_utf8


def main() -> None:
    use_utf8()
    # Imports make many objects and no garbage. Collecting less often, and not at the exit, saves a tenth of a command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    from loopx_context.cli import program

    program.run()

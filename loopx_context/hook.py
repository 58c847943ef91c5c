"""The hook's entry point. Installed commands name this module and `main`, so neither may ever move.

It runs at every prompt and tool call: what it imports for an unchanged Goal must stay as light as it is.
"""

import os
import sys


def main() -> None:
    """Serve the event on stdin. The optional argument is the state directory. This always exits with 0."""
    use_utf8()
    try:
        stdin = sys.stdin.buffer.read()
        if os.environ.get("LOOPX_CONTEXT_DELIVERY", "").lower() != "off":
            _serve(sys.argv[1] if len(sys.argv) > 1 else None, stdin)
    except ImportError:
        raise  # A broken installation must show, and the installed command makes that harmless.
    except Exception as error:
        print(f"loopx-context: {error!r}", file=sys.stderr, flush=True)
    os._exit(0)  # Tearing down the interpreter would add a tenth to the time.


def use_utf8() -> None:
    """Restart in UTF-8 mode under a legacy locale, where the same file would otherwise have another name."""
    if sys.getfilesystemencoding() != "utf-8":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])


def _emit(reply: bytes) -> None:
    sys.stdout.buffer.write(reply)
    sys.stdout.buffer.flush()


def _serve(home: str | None, stdin: bytes) -> None:
    from loopx_context.codex.hooks.protocol import COMPACTED, EVENTS, Event
    from loopx_context.delivery.memory import MemoryFile
    from loopx_context.errors import ContextError, printable
    from loopx_context.state import State
    from loopx_context.store import registry

    state, event = State(home), Event(stdin)
    if event.name not in EVENTS:
        return
    try:
        project = registry.find(state, event.cwd)
        # A thread that was served before must hear that its last Goal is gone.
        concerns_us = project or MemoryFile(state, event.transcript, event.session, event.agent).exists()
        # A compaction during a pause is still recorded, for when delivery resumes.
        if concerns_us and (not project.paused or event.name == COMPACTED):
            from loopx_context.delivery.hook_call import HookCall

            HookCall(state, event, _emit).serve(project)
    except Exception as error:
        from loopx_context.delivery.hook_call import HookCall

        reason = error if isinstance(error, ContextError) else f"{error!r}: run `loopx-context doctor`"
        HookCall(state, event, _emit).fail(printable(f"The Goal was not delivered: {reason}"))

"""Running a shell command so that nothing of it outlives its time limit, or us."""

from __future__ import annotations

import os
import shlex
import signal
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import IO

_EXIT_SECONDS = 5.0
# It runs the shell $0 with the command $1. Once its stdin closes, as when we die, it kills that shell. A sandbox then
# ends all inside it and tidies up, which it does not do if it is killed itself. The last kill is for where there
# is no sandbox.
_SUPERVISOR = (
    "exec 3<&0; { read -r _ <&3; kill -s KILL $$; sleep 1; kill -s KILL 0; } >/dev/null 2>&1 & "
    'exec "$0" -c "$1" </dev/null 3<&-'
)


def run_in_shell(
    launcher: Sequence[str], command: str, folder: str, seconds: float, keep_bytes: int
) -> tuple[int | None, bytes]:
    """The command's exit status, which is None if its time ran out, and the end of all that it printed."""
    argv = [*launcher, "/bin/sh", "-c", _SUPERVISOR, os.environ.get("SHELL") or "/bin/sh", command]
    pipe, tail = subprocess.PIPE, bytearray()
    process = subprocess.Popen(
        argv, 0, cwd=folder, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, start_new_session=True
    )
    assert process.stdin
    reader = threading.Thread(target=_keep_the_end, args=(process.stdout, tail, keep_bytes), daemon=True)
    reader.start()
    status = None
    try:
        with suppress(subprocess.TimeoutExpired):
            status = process.wait(seconds)
    finally:
        process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_EXIT_SECONDS)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    reader.join(_EXIT_SECONDS)
    return status, bytes(tail)


def _keep_the_end(stream: IO[bytes], tail: bytearray, limit: int) -> None:
    with stream:
        while piece := stream.read(1 << 16):
            tail[:] = (tail + piece)[-limit:]


def command_to_test_writing(path: str) -> str:
    """A shell command that passes if `path` can be written."""
    return f"test -w {shlex.quote(path)}"

"""Starting programs so that nothing of them outlives their time limit, or us."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO

from loopx_context.system import quoting

_EXIT_SECONDS = 5.0
# It runs the shell $0 with the command $1. Once its stdin closes, as when we die, it kills that shell. A sandbox then
# ends all inside it and tidies up, which it does not do if it is killed itself. The last kill is for where there
# is no sandbox.
_SUPERVISOR = (
    "exec 3<&0; { read -r _ <&3; kill -s KILL $$; sleep 1; kill -s KILL 0; } >/dev/null 2>&1 & "
    'exec "$0" -c "$1" </dev/null 3<&-'
)
_COMMAND_VARIABLE = "LOOPX_CONTEXT_COMMAND"


class Group(subprocess.Popen[bytes]):
    """A process with pipes, and all that it starts. Ctrl-C does not reach them, so we can end them in good order."""

    def __init__(
        self, argv: Sequence[str], folder: str | None, env: Mapping[str, str] | None, *, joins_output: bool = False
    ) -> None:
        errors = subprocess.STDOUT if joins_output else subprocess.PIPE
        super().__init__(
            argv,
            cwd=folder,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),  # On Windows: a console of its own.
        )
        if sys.platform == "win32":
            from loopx_context.system import windows

            self._job = windows.Job(self.pid)

    def kill_all(self) -> None:
        if sys.platform == "win32":
            self._job.close()
            self.kill()
        else:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
        self.wait()


def run_in_shell(
    launcher: Sequence[str], command: str, folder: str, seconds: float, keep_bytes: int
) -> tuple[int | None, bytes]:
    """The command's exit status, which is None if its time ran out, and the end of all that it printed."""
    argv, env = [*launcher, *_in_shell(command)], {**os.environ, _COMMAND_VARIABLE: command}
    process, tail = Group(argv, folder, env, joins_output=True), bytearray()
    assert process.stdin
    reader = threading.Thread(target=_keep_the_end, args=(process.stdout, tail, keep_bytes), daemon=True)
    reader.start()
    has_a_supervisor, status = quoting.users_shell() == "posix", None
    try:
        if not has_a_supervisor:
            process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            status = process.wait(seconds)
    finally:
        process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_EXIT_SECONDS if has_a_supervisor else 0)
        process.kill_all()
    reader.join(_EXIT_SECONDS)
    return status, bytes(tail)


def _in_shell(command: str) -> list[str]:
    match quoting.users_shell():
        case "posix":
            return ["/bin/sh", "-c", _SUPERVISOR, os.environ.get("SHELL") or "/bin/sh", command]
        case "powershell":
            return [quoting.powershell() or "", "-NoProfile", "-NonInteractive", "-Command", command]
        case "cmd":  # It cannot read the escapes with which an argument's quotation marks would reach it.
            return [quoting.command_prompt(), "/d", "/c", f"%{_COMMAND_VARIABLE}%"]


def _keep_the_end(stream: IO[bytes], tail: bytearray, limit: int) -> None:
    with stream:
        while piece := os.read(stream.fileno(), 1 << 16):
            tail[:] = (tail + piece)[-limit:]


def command_to_test_writing(path: str) -> str:
    """A shell command that passes if `path` can be written."""
    if quoting.users_shell() == "posix":
        return f"test -w {quoting.quote(path)}"
    # os.access sees no access list on Windows, but to set a file's times needs the right to write it.
    code = "import os, sys; s = os.stat(sys.argv[1]); os.utime(sys.argv[1], ns=(s.st_atime_ns, s.st_mtime_ns))"
    return quoting.join([sys.executable, "-I", "-S", "-c", code, path])

"""What can be known about the user's running server without talking to it."""

from __future__ import annotations

import glob
from contextlib import suppress

from loopx_context.codex.home import codex_home
from loopx_context.system import account
from loopx_context.system.locks import try_lock


def socket_path() -> str:
    return f"{codex_home()}/app-server-control/app-server-control.sock"


def is_open_somewhere(thread: str | None = None) -> bool:
    """Whether a Codex that we could connect to holds the thread's writer lock, or that of any thread."""
    if not account.HAS_UNIX_SOCKETS:
        return False
    folder = glob.escape(f"{codex_home()}/thread-writer-locks")
    for path in glob.glob(f"{folder}/{glob.escape(thread) if thread else '*'}.lock"):
        with suppress(OSError), open(path, "rb") as lock:
            if not try_lock(lock.fileno(), is_shared=True):
                return True
    return False


def variable(name: str) -> str | None:
    """From the server's environment, which its hooks get."""
    return account.variable_of_server(socket_path(), name)

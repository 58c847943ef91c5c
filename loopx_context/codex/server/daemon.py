"""What can be known about the user's running server without talking to it."""

from __future__ import annotations

import fcntl
import glob
import os
import socket
import struct
from contextlib import suppress

from loopx_context.codex.home import codex_home
from loopx_context.system.files import read_file


def socket_path() -> str:
    return f"{codex_home()}/app-server-control/app-server-control.sock"


def is_open_somewhere(thread: str | None = None) -> bool:
    """Whether some Codex process holds the thread's writer lock; or that of any thread."""
    folder = glob.escape(f"{codex_home()}/thread-writer-locks")
    for path in glob.glob(f"{folder}/{glob.escape(thread) if thread else '*'}.lock"):
        try:
            with open(path, "rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:
            continue
    return False


def variable(name: str) -> str | None:
    """From the server's environment, which its hooks get. Only Linux tells."""
    with suppress(OSError, AttributeError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(1)
        connection.connect(os.path.realpath(socket_path()))
        process, _, _ = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        for entry in os.fsdecode(read_file(f"/proc/{process}/environ")).split("\0"):
            if entry.startswith(f"{name}="):
                return entry.partition("=")[2]
    return None

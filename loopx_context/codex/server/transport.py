"""The two ways to an app-server: one that we start over stdio, and the user's own over its control socket."""

from __future__ import annotations

import queue
import subprocess
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO, Protocol

from loopx_context.errors import ContextError, cause
from loopx_context.system import ospath, processes

_EXIT_SECONDS = 5.0
_END = b""  # In a queue: no more messages follow.


class ServerGone(ContextError):
    def __init__(self, reason: str) -> None:
        super().__init__("codex_gone", f"Codex's app-server went away ({reason})", "run the command again")


class Transport(Protocol):
    def send(self, message: bytes) -> None: ...

    def receive(self, timeout: float) -> bytes:
        """The next message. Raises TimeoutError or ServerGone."""

    def close(self) -> None: ...


class Stdio:
    def __init__(self, argv: Sequence[str], cwd: str | None, env: Mapping[str, str] | None) -> None:
        try:
            self.process = processes.Group(argv, cwd, env)
        except OSError as error:
            raise ContextError("no_codex", f"{argv[0]} does not start ({cause(error)})", "reinstall Codex") from None
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._complaints: deque[bytes] = deque(maxlen=3)
        self._listener = threading.Thread(target=self._listen, args=(self.process.stderr,), daemon=True)
        self._listener.start()
        threading.Thread(target=self._read, args=(self.process.stdout,), daemon=True).start()
        # A server that has stopped reading would block a write for ever. With a thread to write, the call times out.
        threading.Thread(target=self._write, args=(self.process.stdin,), daemon=True).start()

    def _listen(self, stream: IO[bytes]) -> None:
        with stream:
            self._complaints.extend(stream)

    def _read(self, stream: IO[bytes]) -> None:
        with stream:
            for line in stream:
                self._inbox.put(line)
        self._inbox.put(_END)

    def _write(self, stream: IO[bytes]) -> None:
        with suppress(OSError), stream:
            while message := self._outbox.get():
                stream.write(message + b"\n")
                stream.flush()

    def send(self, message: bytes) -> None:
        self._outbox.put(message)

    def receive(self, timeout: float) -> bytes:
        try:
            if line := self._inbox.get(timeout=timeout):
                return line
        except queue.Empty:
            raise TimeoutError from None
        self._inbox.put(_END)  # For the next call to find too.
        self._listener.join(1)
        complaints = b"".join(self._complaints).decode(errors="replace")
        last_words = " ".join(complaints.split())[-400:]
        raise ServerGone(last_words or "it exited")

    def close(self) -> None:
        self._outbox.put(_END)
        try:
            self.process.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            pass
        finally:
            self.kill()

    def kill(self) -> None:
        """End the server's process group, which also holds the real binary behind npm's launcher."""
        self.process.kill_all()


class Socket:
    """Raises OSError where nothing answers at `path`."""

    def __init__(self, path: str) -> None:
        from websockets.exceptions import WebSocketException
        from websockets.sync.client import unix_connect

        self._failures = (WebSocketException, OSError)
        try:
            # Codex links to a socket whose own path is short enough to connect to.
            # It sends a stream of notifications. With a bounded queue, one that we leave unread would stall the socket.
            limits = {"max_size": None, "max_queue": None, "ping_interval": None}
            connection = unix_connect(
                ospath.realpath(path), compression=None, open_timeout=5, close_timeout=1, **limits
            )
            self._connection = connection.__enter__()
        except WebSocketException as error:
            raise ConnectionError(str(error)) from None

    def send(self, message: bytes) -> None:
        try:
            self._connection.send(message, text=True)
        except self._failures as error:
            raise ServerGone(cause(error)) from None

    def receive(self, timeout: float) -> bytes:
        try:
            return self._connection.recv(timeout, decode=False)
        except TimeoutError:
            raise
        except self._failures as error:
            raise ServerGone(cause(error)) from None

    def close(self) -> None:
        self._connection.close()

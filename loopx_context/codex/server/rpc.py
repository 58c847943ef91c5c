"""A typed JSON-RPC client for Codex's app-server."""

from __future__ import annotations

import itertools
import os
import time
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeVar

import msgspec

from loopx_context import __version__
from loopx_context.codex import binary
from loopx_context.codex.home import codex_home
from loopx_context.codex.server import daemon, transport
from loopx_context.codex.utf8 import not_utf8, require_utf8
from loopx_context.errors import ContextError
from loopx_context.system import account
from loopx_context.system.deadline import Deadline

T = TypeVar("T")

TIMEOUT_SECONDS = 60.0
# A server takes a client's name for its own, in all requests to the model, the user's too. It exempts this one.
_NAMELESS_CLIENT = "codex_app_server_daemon"
_OVERLOADED = -32001
_NO_SUCH_METHOD = -32601
# Codex 0.154 exits with these words if it starts while another server is creating the databases of the same home.
_DATABASE_FAILED = "failed to initialize state runtime"
_RETRY_DELAYS = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2)


class Failure(msgspec.Struct):
    code: int = 0
    message: str = ""


class Message(msgspec.Struct):
    """A reply has no `method`; a notification has no `id`; a request from the server has both."""

    id: int | str | None = None
    method: str | None = None
    params: Any = None
    result: Any = None
    error: Failure | None = None


class Refused(ContextError):
    """The server answered with an error, so the call had no effect."""

    def __init__(self, method: str, failure: Failure) -> None:
        problem = f"Codex refused {method} ({failure.message})"
        super().__init__("codex_refused", problem, "fix what Codex reports, and run the command again")
        self.reason = failure.message


class _Greeting(msgspec.Struct, rename="camel"):
    user_agent: str


def typed(value: object, shape: type[T], what: str) -> T:
    """`value`, which came from Codex, as a `shape`."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        problem = f"Codex's {what} has an unexpected form ({error})"
        raise ContextError("codex_protocol", problem, "upgrade loopx-context") from None


class Client:
    def __init__(
        self, link: transport.Transport, timeout: float = TIMEOUT_SECONDS, name: str = "loopx-context"
    ) -> None:
        self.link = link
        self.shared = isinstance(link, transport.Socket)  # The server is the user's, and outlives us.
        self.has_a_window = self.shared  # One that shows our thread, and answers its requests.
        self._timeout = timeout
        self._ids = itertools.count(1)
        self._events: deque[Message] = deque()
        try:
            identity = {"name": name, "title": "loopx-context", "version": __version__}
            greeting = self.call("initialize", _Greeting, clientInfo=identity, capabilities={"experimentalApi": True})
            self.version = binary.supported(greeting.user_agent)
            self._send({"method": "initialized"})
        except BaseException:
            link.close()
            raise

    @classmethod
    def start(cls, cwd: str | None = None, flags: Sequence[str] = (), env: Mapping[str, str] | None = None) -> Self:
        """A server of our own, which ends when the client is closed."""
        if env is None:
            require_utf8(codex_home(), "the Codex home", "set CODEX_HOME to a folder with another name")
            os.makedirs(codex_home(), 0o700, exist_ok=True)
        argv = [binary.find(), *flags, "app-server"]
        for delay in _RETRY_DELAYS:
            try:
                return cls(transport.Stdio(argv, cwd, env))
            except transport.ServerGone as error:
                if _DATABASE_FAILED not in str(error):
                    raise
            time.sleep(delay)
        return cls(transport.Stdio(argv, cwd, env))

    @classmethod
    def attach(cls) -> Self | None:
        """The user's running server, if there is one."""
        path = daemon.socket_path()
        try:
            return (
                cls(transport.Socket(path), name=_NAMELESS_CLIENT)
                if account.HAS_UNIX_SOCKETS and os.path.exists(path)
                else None
            )
        except OSError:
            return None

    def call(self, method: str, shape: type[T], /, **params: object) -> T:
        """The result of `method` as a `shape`. Parameters that are None are left out."""
        request = {"method": method, "params": {name: value for name, value in params.items() if value is not None}}
        reply = self._exchange(method, request)
        for delay in _RETRY_DELAYS:
            if reply.error is None or reply.error.code != _OVERLOADED:
                break
            time.sleep(delay)
            reply = self._exchange(method, request)
        if reply.error:
            raise Refused(method, reply.error)
        return typed(reply.result, shape, f"reply to {method}")

    def _exchange(self, method: str, request: Mapping[str, object]) -> Message:
        number = next(self._ids)
        self._send({"id": number, **request})
        deadline = Deadline(self._timeout)
        while (left := deadline.left) > 0:
            message = self._receive(left)
            if message and message.method:
                self._events.append(message)
            elif message and message.id == number:
                return message
        raise ContextError("codex_timeout", f"Codex did not answer {method} in {self._timeout:g} s", "try again")

    def next_event(self, timeout: float) -> Message | None:
        """The next notification or server request, or None if there was none in time."""
        message = self._events.popleft() if self._events else self._receive(timeout)
        return message if message and message.method else None

    def answer(self, request: Message, result: Mapping[str, object] | None) -> None:
        """Reply to a server request. None fails it, and the turn goes on."""
        if result is None:
            failure = Failure(_NO_SUCH_METHOD, f"loopx-context does not serve {request.method}")
            self._send({"id": request.id, "error": failure})
        else:
            self._send({"id": request.id, "result": result})

    def _send(self, message: Mapping[str, object]) -> None:
        try:
            data = msgspec.json.encode(message)
        except UnicodeEncodeError as error:
            raise not_utf8(error.object, "the name", "rename it, or check your terminal's encoding") from None
        self.link.send(data)

    def _receive(self, timeout: float) -> Message | None:
        try:
            return msgspec.json.decode(self.link.receive(timeout), type=Message)
        except (TimeoutError, msgspec.DecodeError, UnicodeDecodeError):
            return None  # A wrapper script may print lines of its own.

    def close(self) -> None:
        self.link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

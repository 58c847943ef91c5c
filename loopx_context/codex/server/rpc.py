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
from loopx_context.codex.hooks.protocol import codex_home
from loopx_context.codex.server import transport
from loopx_context.errors import ContextError

T = TypeVar("T")

TIMEOUT_SECONDS = 60.0
_OVERLOADED = -32001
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
        super().__init__("codex_refused", f"Codex refused {method}: {failure.message}")
        self.reason = failure.message


class _Greeting(msgspec.Struct, rename="camel"):
    user_agent: str


def typed(value: object, shape: type[T], what: str) -> T:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        problem = f"Codex's {what} has an unexpected form ({error})"
        raise ContextError("codex_protocol", f"{problem}: upgrade loopx-context") from None


class Client:
    def __init__(self, link: transport.Transport, timeout: float = TIMEOUT_SECONDS) -> None:
        self.link = link
        self.shared = isinstance(link, transport.Socket)  # The server is the user's, and outlives us.
        self._timeout = timeout
        self._ids = itertools.count(1)
        self._events: deque[Message] = deque()
        try:
            identity = {"name": "loopx-context", "version": __version__}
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
            os.makedirs(codex_home(), 0o700, exist_ok=True)
        return cls(transport.Stdio([binary.find(), *flags, "app-server"], cwd, env))

    @classmethod
    def attach(cls) -> Self | None:
        """The user's running server, if there is one."""
        path = f"{codex_home()}/app-server-control/app-server-control.sock"
        try:
            return cls(transport.Socket(path)) if os.path.exists(path) else None
        except OSError:
            return None

    def call(self, method: str, shape: type[T], /, **params: object) -> T:
        """The result of `method` as a `shape`. Parameters that are None are left out."""
        request = {"method": method, "params": {name: value for name, value in params.items() if value is not None}}
        for delay in (*_RETRY_DELAYS, None):
            reply = self._exchange(method, request)
            if not (reply.error and reply.error.code == _OVERLOADED and delay):
                break
            time.sleep(delay)
        if reply.error:
            raise Refused(method, reply.error)
        return typed(reply.result, shape, f"reply to {method}")

    def _exchange(self, method: str, request: Mapping[str, object]) -> Message:
        number = next(self._ids)
        self._send({"id": number, **request})
        deadline = time.monotonic() + self._timeout
        while (left := deadline - time.monotonic()) > 0:
            message = self._receive(left)
            if message and message.method:
                self._events.append(message)
            elif message and message.id == number:
                return message
        raise ContextError("codex_timeout", f"Codex did not answer {method} in {self._timeout:g} s: try again")

    def next_event(self, timeout: float) -> Message | None:
        """The next notification or server request, or None if there was none in time."""
        message = self._events.popleft() if self._events else self._receive(timeout)
        return message if message and message.method else None

    def answer(self, request: Message, result: Mapping[str, object] | None) -> None:
        """Reply to a server request. None fails it, and the turn goes on."""
        unsupported = {"code": -32601, "message": f"loopx-context does not serve {request.method}"}
        self._send({"id": request.id, **({"error": unsupported} if result is None else {"result": result})})

    def _send(self, message: Mapping[str, object]) -> None:
        self.link.send(msgspec.json.encode(message))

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

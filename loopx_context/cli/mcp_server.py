"""`mcp`: the ledger's tools, served as JSON-RPC on stdin and stdout.

Codex waits one second for a server, and then asks the model without its tools. Importing the MCP SDK takes longer than
that, so this answers the four methods that a server of tools needs by itself, and imports the ledger at the first call.
"""

from __future__ import annotations

import sys
from typing import Any

import click
import msgspec
from msgspec import Struct, field

from loopx_context import __version__
from loopx_context.cli import mcp_calls, output
from loopx_context.errors import ContextError, cause
from loopx_context.plans import projects
from loopx_context.store.state import State
from loopx_context.system import ospath
from loopx_context.work import location

_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")  # Of the protocol. They agree on what we use.
_ABOUT = "The requests and results that your agenda lists."
_NOT_A_REQUEST, _NO_SUCH_METHOD = -32600, -32601


class _Params(Struct):
    version: str = field(default="", name="protocolVersion")
    name: str = ""
    arguments: dict[str, Any] | None = None
    meta: dict[str, Any] | None = field(default=None, name="_meta")


class _Request(Struct):
    method: str = ""
    id: int | str | None = None  # A notification has none, and gets no reply.
    params: _Params | None = None


@click.command()
def mcp() -> None:
    """Serve the ledger's tools over stdio.

    Codex runs this, once `work init --mcp` has added it to its config.
    """
    for line in sys.stdin.buffer:
        if line.strip() and (reply := _reply_to(output.state(), line)):
            sys.stdout.buffer.write(msgspec.json.encode({"jsonrpc": "2.0", **reply}) + b"\n")
            sys.stdout.buffer.flush()


def _reply_to(state: State, line: bytes) -> dict[str, object] | None:
    try:
        request = msgspec.json.decode(line, type=_Request)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        return {"id": None, "error": {"code": _NOT_A_REQUEST, "message": cause(error)}}
    if request.id is None:
        return None
    result = _result(state, request.method, request.params or _Params())
    if result is None:
        return {"id": request.id, "error": {"code": _NO_SUCH_METHOD, "message": f"no method {request.method}"}}
    return {"id": request.id, "result": result}


def _result(state: State, method: str, params: _Params) -> dict[str, object] | None:
    match method:
        case "initialize":
            version = params.version if params.version in _VERSIONS else _VERSIONS[-1]
            about = {"name": "loopx-context", "version": __version__}
            return {
                "protocolVersion": version,
                "capabilities": {"tools": {}},
                "serverInfo": about,
                "instructions": _ABOUT,
            }
        case "ping":
            return {}
        case "tools/list":
            try:
                _root(state)
            except ContextError:  # In any other project it lists no tools.
                return {"tools": []}
            return {"tools": mcp_calls.described()}
        case "tools/call":
            return _call(state, params)
    return None


def _root(state: State) -> str:
    """The server runs in the thread's folder, outside the sandbox, so the user must have opened the ledger to it."""
    project = projects.find(state, ospath.getcwd())
    if not (project.work and project.mcp and location.exists(project.root)):
        problem = f"{project.root} has no work ledger, or these tools are not switched on for it"
        raise ContextError("no_ledger", problem, "the user can run `loopx-context work init --mcp` there")
    return project.root


def _call(state: State, params: _Params) -> dict[str, object]:
    from loopx_context.cli import mcp_tools

    thread, has_failed = (params.meta or {}).get("threadId"), True
    try:
        if not isinstance(thread, str) or not thread:
            raise ContextError("no_thread", "the call has no thread id", "call it from Codex")
        call = mcp_calls.parse(params.name, params.arguments or {})
        report, has_failed = mcp_tools.run(state, _root(state), thread, call), False
    except ContextError as error:
        report = {"error": error.code, "message": str(error), **error.details}
    except OSError as error:
        report = {"error": "system", "message": cause(error)}
    return {"content": [{"type": "text", "text": msgspec.json.encode(report).decode()}], "isError": has_failed}

"""A scripted stand-in for the Responses API, on the loopback address. It records what Codex sends."""

from __future__ import annotations

import itertools
import json
import threading
from collections import deque
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

import msgspec

from loopx_context.codex.transcript.parse import developer_text
from loopx_context.codex.transcript.records import OurMessage

Item = dict[str, Any]
_serial = itertools.count(1)


class Request(msgspec.Struct, frozen=True):
    """Kept as Codex sent it, since a test may look at any part."""

    body: dict[str, Any]
    size: int
    metadata: dict[str, Any]
    client: str = ""  # Who Codex says that it is.

    @property
    def thread(self) -> str:
        return str(self.metadata.get("thread_id"))

    @property
    def is_compaction(self) -> bool:
        return self.metadata.get("request_kind") == "compaction"

    def texts(self, role: str | None = None) -> list[str]:
        """What the model sees, in order. A tool's output has the role "tool"."""
        found = []
        for item in self.body["input"]:
            if role in (None, item.get("role", "tool")):
                content = item.get("content") or item.get("output") or []
                found += [content] if isinstance(content, str) else [p["text"] for p in content if "text" in p]
        return found

    @property
    def messages(self) -> list[str]:
        """The messages that came from us."""
        found = [record for text in self.texts("developer") for record in developer_text(text)]
        return [record.text for record in found if isinstance(record, OurMessage)]


class Reply(msgspec.Struct, frozen=True):
    """`tokens` is the usage to report, which is what makes Codex compact."""

    items: list[Item] = []
    tokens: int = 10
    status: int = 200
    cached_tokens: int = 0


def message(text: str, phase: str | None = None) -> Item:
    content = [{"type": "output_text", "text": text}]
    item: Item = {"type": "message", "role": "assistant", "content": content}
    if phase:
        item["phase"] = phase
    return item


def function_call(name: str, arguments: dict[str, Any], **fields: str) -> Item:
    return {
        "type": "function_call",
        "name": name,
        "arguments": json.dumps(arguments),
        "call_id": f"call_{next(_serial)}",
        **fields,
    }


def say(text: str = "Done.", tokens: int = 10) -> Reply:
    return Reply([message(text)], tokens)


def shell(*commands: str, tokens: int = 10) -> Reply:
    """A tool call for each command. Codex runs several in parallel."""
    return Reply([function_call("exec_command", {"cmd": c, "login": False}) for c in commands], tokens)


def patch(old: str, new: str, path: str = "PLAN.md") -> Reply:
    """A call of `apply_patch` that replaces one line."""
    text = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch"
    return Reply(
        [{"type": "custom_tool_call", "name": "apply_patch", "input": text, "call_id": f"call_{next(_serial)}"}]
    )


class Model:
    """Answers work from `script`, and with `default` once that is used up. Compactions need no script."""

    def __init__(self) -> None:
        self.requests: list[Request] = []
        self.script: deque[Reply | Callable[[Request], Reply]] = deque()
        self.default: Callable[[Request], Reply] = lambda _: say()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def work(self) -> list[Request]:
        return [request for request in self.requests if not request.is_compaction]

    def reply_to(self, request: Request) -> Reply:
        self.requests.append(request)
        if request.body["input"][-1].get("type") == "compaction_trigger":
            return Reply([{"type": "compaction", "encrypted_content": "checkpoint"}])
        if request.is_compaction:
            return say("A summary.")
        step = self.script.popleft() if self.script else self.default
        return step if isinstance(step, Reply) else step(request)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingTCPServer):
    """`http.server`'s own servers look up their host name when they bind, which can stall for 35 s on macOS."""

    daemon_threads = True
    model: Model


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        self.send_error(404)

    def do_POST(self) -> None:
        size = int(self.headers.get("Content-Length", 0))
        data = self.rfile.read(size)
        if len(data) < size:
            return  # Codex was interrupted while sending.
        reply = Reply(status=404)
        if self.path.endswith("/responses"):
            metadata = json.loads(self.headers.get("x-codex-turn-metadata", "{}"))
            client = f"{self.headers.get('originator')} {self.headers.get('User-Agent')}"
            reply = self.server.model.reply_to(Request(json.loads(data), size, metadata, client))
        stream = _events(reply) if reply.status == 200 else b'{"error": {"message": "a scripted failure"}}'
        try:
            self.send_response(reply.status)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Content-Length", str(len(stream)))
            self.end_headers()
            self.wfile.write(stream)
        except ConnectionError:
            pass


def _events(reply: Reply) -> bytes:
    response = {"id": f"resp_{next(_serial)}"}
    events: list[tuple[str, Item]] = [("created", {"response": response})]
    for item in ({"id": f"item_{next(_serial)}", **item} for item in reply.items):
        if item["type"] == "message":
            events.append(("output_item.added", {"item": {**item, "content": []}}))
            events.append(("output_text.delta", {"delta": item["content"][0]["text"]}))
        events.append(("output_item.done", {"item": item}))
    usage: Item = {"input_tokens": reply.tokens, "output_tokens": 0, "total_tokens": reply.tokens}
    usage["input_tokens_details"] = {"cached_tokens": reply.cached_tokens}
    events.append(("completed", {"response": {**response, "usage": usage}}))
    lines = [
        f"event: response.{name}\ndata: {json.dumps({'type': f'response.{name}', **data})}\n\n" for name, data in events
    ]
    return "".join(lines).encode()

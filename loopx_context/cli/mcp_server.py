"""The ledger's tools, served over MCP. A tool's docstring is what the model reads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from msgspec.structs import asdict, replace
from pydantic import BaseModel

from loopx_context import __version__
from loopx_context.cli.ledger import completed_id
from loopx_context.cli.pages import DEFAULT_PAGE_BYTES
from loopx_context.errors import ContextError
from loopx_context.plans import projects
from loopx_context.store.state import State
from loopx_context.threads.delegation import Caller
from loopx_context.work import listing, location, returns, store
from loopx_context.work.inbox import RequestReport
from loopx_context.work.records import Request, Result, Unavailable

_PAGE_SIZE = 5
_EXCERPT = 400


class RemainingWork(BaseModel):
    summary: str
    resume_when: str


def _json(report: object) -> str:
    return msgspec.json.encode(report).decode()


class Tools:
    """Codex starts a server for each thread, in that thread's folder."""

    def __init__(self, state: State) -> None:
        self._state = state

    def root(self) -> str:
        """The server runs outside the sandbox, so it serves only a ledger that the user has opened to it."""
        project = projects.find(self._state, os.getcwd())
        if not (project.work and project.mcp and location.exists(project.root)):
            problem = f"{project.root} has no work ledger, or these tools are not switched on for it"
            raise ContextError("no_ledger", problem, "the user can run `loopx-context work init --mcp` there")
        return project.root

    @contextmanager
    def _caller(self, context: Context) -> Iterator[Caller]:
        thread = dict(context.request_context.meta or {}).get("threadId")
        try:
            if not isinstance(thread, str) or not thread:
                raise ContextError("no_thread", "the call has no thread id", "call it from Codex")
            yield Caller(self._state, self.root(), thread)
        except ContextError as error:
            raise ToolError(_json({"error": error.code, "message": str(error), **error.details})) from None

    def request_peer(self, context: Context, text: str, to: str | None = None, todo: str | None = None) -> str:
        """Ask another agent for work. `to` names it, and `todo` links a Todo. Results will arrive in your agenda."""
        with self._caller(context) as caller:
            return _json(caller.add(text, todo=todo, to=to))

    def return_result(
        self,
        context: Context,
        request_id: str,
        update_id: str,
        text: str,
        remaining_work: RemainingWork | None = None,
        request_revision: int | None = None,
        goal_revision: str | None = None,
    ) -> str:
        """Answer a request. This closes it, unless you give remaining_work, which is then yours to do.

        update_id is an id that you choose for this result. A retry with the same id adds no second result.
        """
        with self._caller(context) as caller:
            receipt = caller.report(
                completed_id(caller.root, Request, request_id),
                update_id,
                text,
                remaining_work.summary if remaining_work else None,
                remaining_work.resume_when if remaining_work else None,
                request_revision=request_revision,
                goal_revision=goal_revision,
            )
            return _json(receipt)

    def list_requests(
        self, context: Context, search: str | None = None, include_closed: bool = False, page: int = 1
    ) -> str:
        """List open requests and who is to do each. `search` finds a text, a name or an id.

        Long texts are shortened, unless only one request is listed.
        """
        with self._caller(context) as caller, store.reading(caller.root) as ledger:
            found = listing.listing(ledger, everything=include_closed, search=search, page=page, limit=_PAGE_SIZE)
            if len(found.requests) > 1:
                found = replace(found, requests=[_shortened(request) for request in found.requests])
            return _json(found)

    def consume_result(self, context: Context, request_id: str, through: int | None = None) -> str:
        """Get a request's unread results, and take them off your agenda. Call it again while `more` is true.

        For results that you have read in your agenda, give the last one's number as `through`.
        """
        with self._caller(context) as caller:
            request = caller.load(completed_id(caller.root, Request, request_id))
            mark = returns.mark_of(request, caller.thread or "")
            if caller.is_asker(request):
                unread = returns.unread(request, [request.asker, caller.thread or ""])
            else:
                unread = [(n, each) for n, each in enumerate(request.results, 1) if n > mark and not each.hold]
            wanted = [(number, each) for number, each in unread if through is None or number <= through]
            results = _results_that_fit(wanted)
            if through is None and wanted and not results:
                problem = f"result {wanted[0][0]} is too long for a tool's output, so it was not marked as read"
                raise ContextError(
                    "too_long",
                    problem,
                    "read it in your agenda or with `loopx-context inbox show ID`, "
                    "then call again with its number as `through`",
                )
            last_returned = wanted[len(results) - 1][0] if results else mark
            marked = caller.mark_read(request.id, last_returned if through is None else through)
            more = any(number > marked.read_through for number, _ in unread)
            return _json(asdict(marked) | {"more": more, "results": results})


def _shortened(request: RequestReport | Unavailable) -> RequestReport | Unavailable:
    if isinstance(request, Unavailable) or len(request.text) <= _EXCERPT:
        return request
    return replace(request, text=f"{request.text[:_EXCERPT]}… (the rest: search {request.id})")


def _results_that_fit(numbered: list[tuple[int, Result]]) -> list[dict[str, object]]:
    """Codex cuts a longer output, and what it cuts must not count as read."""
    results: list[dict[str, object]] = []
    for number, result in numbered:
        entry = {
            "result": number,
            "author": result.author,
            "revision": result.request_revision,
            "text": result.render(),
        }
        if len(_json([*results, entry]).encode()) > DEFAULT_PAGE_BYTES:
            break
        results.append(dict(entry))
    return results


def serve(state: State) -> None:
    server = MCPServer("loopx-context", version=__version__, log_level="ERROR")
    tools = Tools(state)
    with suppress(ContextError):  # In any other project it lists no tools.
        tools.root()
        for tool in (tools.return_result, tools.request_peer, tools.list_requests, tools.consume_result):
            server.add_tool(tool, structured_output=False)
    server.run()

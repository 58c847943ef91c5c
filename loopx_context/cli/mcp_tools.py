"""What the ledger's MCP tools do."""

from __future__ import annotations

import msgspec
from msgspec.structs import asdict, replace

from loopx_context.cli.ledger import completed_id
from loopx_context.cli.mcp_calls import Call, ConsumeResult, ListRequests, RequestPeer, ReturnResult
from loopx_context.cli.pages import DEFAULT_PAGE_BYTES
from loopx_context.errors import ContextError
from loopx_context.store.state import State
from loopx_context.threads.delegation import Caller
from loopx_context.work import listing, returns, store
from loopx_context.work.inbox import RequestReport
from loopx_context.work.records import Request, Result, Unavailable

_PAGE_SIZE = 5
_EXCERPT = 400


def run(state: State, root: str, thread: str, call: Call) -> object:
    """The report that the model gets as JSON."""
    caller = Caller(state, root, thread)
    match call:
        case RequestPeer():
            return caller.add(call.text, todo=call.todo, to=call.to)
        case ReturnResult(remaining_work=rest):
            return caller.report(
                completed_id(root, Request, call.request_id),
                call.update_id,
                call.text,
                rest.summary if rest else None,
                rest.resume_when if rest else None,
                request_revision=call.request_revision,
                goal_revision=call.goal_revision,
            )
        case ListRequests():
            with store.reading(root) as ledger:
                found = listing.listing(
                    ledger, everything=call.include_closed, search=call.search, page=call.page, limit=_PAGE_SIZE
                )
            return replace(found, requests=list(map(_shortened, found.requests))) if len(found.requests) > 1 else found
        case ConsumeResult():
            return _consume(caller, caller.load(completed_id(root, Request, call.request_id)), call.through)


def _consume(caller: Caller, request: Request, through: int | None) -> object:
    mark = returns.mark_of(request, caller.thread or "")
    if caller.is_asker(request):
        unread = returns.unread(request, [request.asker, caller.thread or ""])
    else:
        unread = [(number, each) for number, each in enumerate(request.results, 1) if number > mark and not each.hold]
    wanted = [(number, each) for number, each in unread if through is None or number <= through]
    results = _results_that_fit(wanted)
    if through is None and wanted and not results:
        problem = f"result {wanted[0][0]} is too long for a tool's output, so it was not marked as read"
        fix = (
            "read it in your agenda or with `loopx-context inbox show ID`, then call again with its number as `through`"
        )
        raise ContextError("too_long", problem, fix)
    last_returned = wanted[len(results) - 1][0] if results else mark
    marked = caller.mark_read(request.id, last_returned if through is None else through)
    more = any(number > marked.read_through for number, _ in unread)
    return asdict(marked) | {"more": more, "results": results}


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
        if len(msgspec.json.encode([*results, entry])) > DEFAULT_PAGE_BYTES:
            break
        results.append(dict(entry))
    return results

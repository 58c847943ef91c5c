"""Requests by who owes them, searched and paged."""

from __future__ import annotations

from collections import Counter

import msgspec

from loopx_context.errors import ContextError
from loopx_context.work import inbox, records, returns
from loopx_context.work.inbox import RequestReport
from loopx_context.work.records import Request, Store, Unavailable


class Owner(msgspec.Struct, frozen=True):
    owner: str | None  # None where a request has no receiver and no remainder.
    requests: int  # On all pages.
    open: int


class RequestPage(msgspec.Struct, frozen=True):
    requests: list[RequestReport | Unavailable]  # Oldest first, and then the damaged ones.
    owners: list[Owner]
    unknown: int  # Damaged records. Any of them may be open, be anyone's, and match the search.
    page: int
    pages: int


def listing(
    store: Store, *, everything: bool = False, search: str | None = None, page: int = 1, limit: int | None = None
) -> RequestPage:
    intact, damaged = records.load_all(store, Request)
    found = [
        request
        for request in intact
        if (everything or returns.needs_attention(request)) and (not search or _mentions(request, search))
    ]
    totals = Counter(request.owner for request in found)
    still_open = Counter(request.owner for request in found if request.status == "open")
    names = sorted(totals, key=lambda owner: (owner is None, owner))
    entries: list[Request | Unavailable] = [*found, *damaged]
    size = limit or len(entries) or 1
    pages = max(1, -(-len(entries) // size))
    if not 1 <= page <= pages:
        raise ContextError("no_such_page", f"there is no page {page}", f"the last page is {pages}")
    shown = entries[(page - 1) * size : page * size]
    return RequestPage(
        requests=[inbox.describe(entry) if isinstance(entry, Request) else entry for entry in shown],
        owners=[Owner(name, totals[name], still_open[name]) for name in names],
        unknown=len(damaged),
        page=page,
        pages=pages,
    )


def _mentions(request: Request, search: str) -> bool:
    texts = [request.id, request.text, request.todo, request.to, request.sender]
    texts += [text for result in request.results for text in (result.render(), result.author)]
    return any(search.casefold() in text.casefold() for text in texts if text)

"""The way of a request's results back to its asker: in order, until they are read, and unless they are held.

To read results marks them only for the reader: if another thread or a terminal does, the asker still gets them.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable

from loopx_context.errors import ContextError
from loopx_context.work import records
from loopx_context.work.records import Request, Result, Store


def mark_of(request: Request, reader: str) -> int:
    """How many results `reader` has marked as read."""
    return request.read_through if reader == request.asker else request.readers.get(reader, 0)


def first_stopped(request: Request) -> int | None:
    return next((number for number, result in enumerate(request.results, 1) if result.hold == "stopped"), None)


def let_through(request: Request) -> int:
    """How many results, from the first on, are not kept from the asker."""
    if request.revoked:
        return request.read_through
    stopped = first_stopped(request)
    return len(request.results) if stopped is None else stopped - 1


def unread(request: Request, readers: Iterable[str]) -> list[tuple[int, Result]]:
    """The results, with their numbers, that may go to the asker and that none of `readers` has read."""
    start = max((mark_of(request, reader) for reader in readers), default=0)
    numbered = enumerate(request.results[start : let_through(request)], start + 1)
    return [(number, result) for number, result in numbered if result.hold is None]


def why_held(request: Request) -> str | None:
    if request.cancelled:
        return None
    if request.revoked:
        return "delivery was stopped with `inbox revoke`"
    stopped = first_stopped(request)
    return None if stopped is None else f"result {stopped} is stopped, until it is released or dropped"


def needs_attention(request: Request) -> bool:
    """It is open, its results are held, or a terminal asked and has not read them."""
    awaits_a_terminal = request.sender is None and bool(unread(request, [request.asker]))
    return request.status == "open" or why_held(request) is not None or awaits_a_terminal


def mark_read(store: Store, key: str, reader: str, through: int | None = None, *, is_asker: bool = False) -> Request:
    """Only the mark of `reader` moves. `is_asker` is for a fork of the asker, which gets the same results."""
    request = records.load(store, Request, key)
    readable = let_through(request) if is_asker or reader == request.asker else len(request.results)
    if through:
        _require_result(request, through)
    if through is not None and through > readable:
        problem = f"result {through} of {key} is held back ({why_held(request) or 'it was stopped'})"
        raise ContextError("result_held", problem, f"see `inbox show {key}`")
    mark = max(mark_of(request, reader), readable if through is None else through)
    if reader == request.asker:
        request.read_through = mark
    elif mark:
        request.readers[reader] = mark
    request.owners_to_tell = [owner for owner in request.owners_to_tell if owner != reader]
    records.save(store, request)
    return request


def _require_result(request: Request, number: int) -> None:
    if not 1 <= number <= len(request.results):
        problem = f"the request {request.id} has no result {number}"
        raise ContextError("unknown_id", problem, f"see `inbox show {request.id}`")


def revoke(store: Store, key: str, arrived: Collection[int] = ()) -> Request:
    """Stop each result that the asker has not got. `arrived` has the numbers of those that it has."""
    request = records.load(store, Request, key)
    request.revoked = True
    for number, result in enumerate(request.results, 1):
        if number > request.read_through and number not in arrived and result.hold is None:
            result.hold = "stopped"
    records.save(store, request)
    return request


def grant(store: Store, key: str, release: Collection[int] = (), drop: Collection[int] = ()) -> Request:
    """Allow results again. A stopped one stays so, unless its number is in `release` or `drop`."""
    if both := set(release) & set(drop):
        raise ContextError("usage", f"result {min(both)} cannot be both released and dropped", "choose one")
    request = records.load(store, Request, key)
    request.revoked = False
    for number in (*release, *drop):
        _require_result(request, number)
        result = request.results[number - 1]
        if number in drop and result.hold is None:
            problem = f"result {number} of {key} is not stopped, so it cannot be dropped"
            raise ContextError("not_stopped", problem, f"see `inbox show {key}`")
        if number in release and result.hold == "dropped":
            problem = (
                f"result {number} of {key} was dropped and cannot be released, "
                "since later results may already have been sent"
            )
            raise ContextError("not_stopped", problem, "report it again")
        result.hold = "dropped" if number in drop else None
    records.save(store, request)
    return request

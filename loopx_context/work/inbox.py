"""Requests, and the chain of results that answers each."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import msgspec

from loopx_context.errors import ContextError
from loopx_context.work import records
from loopx_context.work.records import MAX_SUMMARY, Request, Result, Unavailable, checked
from loopx_context.work.store import Store


def add(store: Store, text: str, todo: str | None = None, sender: str | None = None) -> Request:
    key = records.new_id(store, Request)
    request = Request(id=key, created=time.time(), revision=1, text=checked("the request", text), head=key)
    request.todo = checked("--todo", todo, MAX_SUMMARY) if todo else None
    request.sender = checked("--from", sender, MAX_SUMMARY) if sender else None
    records.save(store, request)
    return request


def _live(request: Request) -> Request:
    if request.cancelled:
        raise ContextError("cancelled", f"the request {request.id} was cancelled: add a new one")
    return request


def correct(store: Store, key: str, text: str) -> Request:
    request = _live(records.load(store, Request, key))
    request.earlier_texts.append(request.text)
    request.text = checked("the request", text)
    request.revision += 1
    records.save(store, request)
    return request


def cancel(store: Store, key: str) -> Request:
    request = records.load(store, Request, key)
    request.cancelled = True
    records.save(store, request)
    return request


def mark_read(store: Store, key: str, through: int | None = None) -> Request:
    request = records.load(store, Request, key)
    if through is not None and through > len(request.results):
        raise ContextError("unknown_id", f"the request {key} has no result {through}: see `inbox show {key}`")
    request.read_through = max(request.read_through, len(request.results) if through is None else through)
    records.save(store, request)
    return request


def report(
    store: Store,
    key: str,
    update_id: str,
    text: str,
    remaining_work: str | None = None,
    resume_when: str | None = None,
    *,
    request_revision: int | None = None,
    goal_revision: str | None = None,
    check_goal: Callable[[str], None] | None = None,
) -> dict[str, Any]:
    """Add a result and return its receipt. `check_goal` raises for a Goal revision that is not current."""
    if (remaining_work is None) != (resume_when is None):
        raise ContextError("usage", "--remaining-work and --resume-when go together: give both or neither")
    request = records.load(store, Request, key)
    earlier = next((result for result in request.results if result.update_id == update_id), None)
    result = Result(
        update_id=checked("--update-id", update_id, MAX_SUMMARY),
        text=checked("--text", text),
        created=max(time.time(), request.results[-1].created if request.results else 0),
        request_revision=request_revision or (earlier.request_revision if earlier else request.revision),
        remaining_work=None if remaining_work is None else checked("--remaining-work", remaining_work, MAX_SUMMARY),
        resume_when=None if resume_when is None else checked("--resume-when", resume_when, MAX_SUMMARY),
        goal_revision=None if goal_revision is None else checked("--goal-revision", goal_revision, MAX_SUMMARY),
    )
    checked("the result, with its remaining work,", result.render())
    if earlier:
        if earlier.chained("") != result.chained(""):
            raise ContextError("update_conflict", f"the update id {update_id} has other content: use a new id")
        return _receipt(request, earlier)
    if result.request_revision > _live(request).revision:
        raise ContextError("unknown_id", f"the request {key} is only at revision {request.revision}")
    if goal_revision and check_goal and not remaining_work:
        check_goal(goal_revision)
    request.head = result.digest = result.chained(request.head)
    request.results.append(result)
    records.save(store, request)
    return _receipt(request, result)


def _receipt(request: Request, result: Result) -> dict[str, Any]:
    number = request.results.index(result) + 1
    fields = {"update_id": result.update_id, "result": number, "request_revision": result.request_revision}
    return {"id": request.id, "revision": request.revision, "status": request.status, **fields}


def describe(request: Request | Unavailable, *, results: bool = False) -> dict[str, Any]:
    if isinstance(request, Unavailable):
        return {"id": request.id, "status": "unavailable", "problem": request.problem}
    remainder = request.latest if request.status == "open" else None
    fields: dict[str, Any] = {
        "id": request.id,
        "revision": request.revision,
        "status": request.status,
        "text": request.text,
        "todo": request.todo,
        "from": request.sender,
        "remaining_work": remainder and remainder.remaining_work,
        "resume_when": remainder and remainder.resume_when,
    }
    if results:
        fields["results"] = [
            {"result": number, **msgspec.structs.asdict(result), "read": number <= request.read_through}
            for number, result in enumerate(request.results, 1)
        ]
    return fields

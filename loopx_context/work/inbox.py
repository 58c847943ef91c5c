"""Requests, and the chain of results that answers each."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from typing import Literal

import msgspec

from loopx_context.errors import ContextError
from loopx_context.work import records, returns
from loopx_context.work.records import MAX_SUMMARY, Request, RequestStatus, Result, Store, checked, checked_summary


class Acknowledgement(msgspec.Struct, frozen=True):
    """The answer to `report`: the request as it is now, and the number that the result has in it."""

    id: str
    revision: int
    status: RequestStatus
    update_id: str
    result: int
    request_revision: int
    held: str | None  # Why results do not go to the asker.


class RequestReport(msgspec.Struct, frozen=True, rename={"sender": "from"}):
    id: str
    revision: int
    status: RequestStatus
    text: str
    todo: str | None
    sender: str | None
    remaining_work: str | None
    resume_when: str | None
    to: str | None
    owner: str | None
    unread: int  # By the asker, without those that are held.
    held: str | None  # Why results do not go to the asker.
    closed_by: str | msgspec.UnsetType = msgspec.UNSET  # Who ended the remaining work, if not its owner.
    results: list[ResultReport] | msgspec.UnsetType = msgspec.UNSET


class ResultReport(msgspec.Struct, frozen=True):
    result: int
    update_id: str
    text: str
    request_revision: int
    remaining_work: str | None
    resume_when: str | None
    goal_revision: str | None
    created: float
    digest: str
    read: bool
    author: str | None
    state: Literal["queued", "delivered", "read", "stopped"]
    reason: str | None  # Why it is stopped, or what it is queued behind.


class Arrivals(msgspec.Struct, frozen=True):
    """What transcripts show of a request's results."""

    delivered: Collection[int] = ()
    forks: Collection[str] = ()  # Of the asker. What one of them has read counts as read.


def add(store: Store, text: str, todo: str | None = None, sender: str | None = None, to: str | None = None) -> Request:
    key = records.new_id(store, Request)
    request = Request(
        id=key,
        created=time.time(),
        revision=1,
        text=checked("the request", text),
        head=key,
        todo=checked_summary("--todo", todo or None),
        sender=checked_summary("--from", sender or None),
        to=checked_summary("--to", to),
    )
    records.save(store, request)
    return request


def _refuse_if_cancelled(request: Request) -> None:
    if request.cancelled:
        raise ContextError("cancelled", f"the request {request.id} was cancelled", "add a new one")


def correct(store: Store, key: str, text: str, caller: str | None = None) -> Request:
    request = records.load(store, Request, key)
    _refuse_if_cancelled(request)
    _note_who_ends_the_work(request, caller or records.TERMINAL)
    request.earlier_texts.append(request.text)
    request.text = checked("the request", text)
    request.revision += 1
    records.save(store, request)
    return request


def _note_who_ends_the_work(request: Request, caller: str | None) -> None:
    """Anyone may close or take over remaining work, as when its owner is gone. But the owner must hear of it."""
    latest = request.latest
    if request.status == "open" and latest and latest.author and caller not in (latest.author, latest.thread):
        request.closed_by = caller
        request.owners_to_tell = list(dict.fromkeys([*request.owners_to_tell, latest.thread or latest.author or ""]))


def cancel(store: Store, key: str, caller: str | None = None) -> Request:
    request = records.load(store, Request, key)
    _note_who_ends_the_work(request, caller or records.TERMINAL)
    request.cancelled = True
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
    author: str | None = None,
    thread: str | None = None,
    check_goal: Callable[[str], None] | None = None,
) -> Acknowledgement:
    """Add a result and return its receipt. `check_goal` raises for a Goal revision that is not current."""
    if (remaining_work is None) != (resume_when is None):
        raise ContextError("usage", "--remaining-work and --resume-when go together", "give both or neither")
    request = records.load(store, Request, key)
    earlier = next((result for result in request.results if result.update_id == update_id), None)
    result = Result(
        update_id=checked("--update-id", update_id, MAX_SUMMARY),
        text=checked("--text", text),
        # Never before the last result, even if the clock was set back: the agenda orders results by this.
        created=max(time.time(), request.results[-1].created if request.results else 0),
        request_revision=request_revision or (earlier.request_revision if earlier else request.revision),
        remaining_work=checked_summary("--remaining-work", remaining_work),
        resume_when=checked_summary("--resume-when", resume_when),
        goal_revision=checked_summary("--goal-revision", goal_revision),
        author=checked_summary("--agent", author),
        thread=None if thread == author else thread,
        hold="stopped" if request.revoked else None,
    )
    checked("the result, with its remaining work,", result.render())
    if earlier:
        same_content = earlier.chained("") == result.chained("")
        if not same_content:
            raise ContextError(
                "update_conflict", f"the update id {update_id} was already used for a different result", "use a new id"
            )
        return _acknowledgement(request, earlier)
    _refuse_if_cancelled(request)
    if result.request_revision > request.revision:
        problem = f"the request {key} is only at revision {request.revision}"
        raise ContextError("unknown_id", problem, f"see `inbox show {key}`")
    if goal_revision and check_goal and not remaining_work:
        check_goal(goal_revision)
    if result.request_revision == request.revision:
        _note_who_ends_the_work(request, author)
    request.head = result.digest = result.chained(request.head)
    request.results.append(result)
    records.save(store, request)
    return _acknowledgement(request, result)


def _acknowledgement(request: Request, result: Result) -> Acknowledgement:
    return Acknowledgement(
        id=request.id,
        revision=request.revision,
        status=request.status,
        update_id=result.update_id,
        result=request.results.index(result) + 1,
        request_revision=result.request_revision,
        held=returns.why_held(request),
    )


def describe(request: Request, arrivals: Arrivals | None = None) -> RequestReport:
    """With `arrivals`, it has each result and its state."""
    remainder = request.latest if request.status == "open" else None
    return RequestReport(
        id=request.id,
        revision=request.revision,
        status=request.status,
        text=request.text,
        todo=request.todo,
        sender=request.sender,
        remaining_work=remainder.remaining_work if remainder else None,
        resume_when=remainder.resume_when if remainder else None,
        to=request.to,
        owner=request.owner,
        unread=len(returns.unread(request, [request.asker, *(arrivals.forks if arrivals else ())])),
        held=returns.why_held(request),
        closed_by=request.closed_by or msgspec.UNSET,
        results=_describe_results(request, arrivals) if arrivals else msgspec.UNSET,
    )


def _describe_results(request: Request, arrivals: Arrivals) -> list[ResultReport]:
    read_through = max(returns.mark_of(request, reader) for reader in (request.asker, *arrivals.forks))
    stopped = returns.first_stopped(request)
    reports = []
    for number, result in enumerate(request.results, 1):
        stored = msgspec.structs.asdict(result)
        del stored["thread"]
        state: Literal["queued", "delivered", "read", "stopped"] = "queued"
        reason = None
        if hold := stored.pop("hold"):
            state, reason = "stopped", "it was dropped" if hold == "dropped" else "it was stopped with `inbox revoke`"
        elif number <= read_through:
            state = "read"
        elif number in arrivals.delivered:
            state = "delivered"
        elif stopped is not None and stopped < number:
            reason = f"it waits behind result {stopped}, which is stopped"
        reports.append(ResultReport(result=number, read=state == "read", state=state, reason=reason, **stored))
    return reports

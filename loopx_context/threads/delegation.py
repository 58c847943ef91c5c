"""What the `inbox` commands and the MCP tools both do, for one caller in one project."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from loopx_context.codec.delta import render
from loopx_context.codec.frame import digest
from loopx_context.delivery import lookup
from loopx_context.errors import ContextError
from loopx_context.plans import projects
from loopx_context.store.state import State
from loopx_context.work import arrivals, copies, inbox, records, returns, store
from loopx_context.work.inbox import Acknowledgement, RequestReport
from loopx_context.work.records import TERMINAL, Request, RequestStatus, Store, Todo, Unavailable


class MarkedRead(Struct, frozen=True):
    id: str
    status: RequestStatus
    read_through: int  # This reader's mark.
    consumed: bool  # The reader is the asker or a fork of it, so the results have left its agenda.
    held: str | None  # Why later results do not go to the asker.


@contextmanager
def writing(state: State, root: str) -> Iterator[Store]:
    """The ledger, whose copy is brought up to date afterwards."""
    with store.writing(root) as ledger:
        yield ledger
    copies.refresh(state, root)


class Caller(Struct, frozen=True):
    state: State
    root: str
    thread: str | None  # None in a terminal.

    def add(
        self, text: str, *, todo: str | None = None, to: str | None = None, sender: str | None = None
    ) -> RequestReport:
        with writing(self.state, self.root) as ledger:
            if todo and not projects.uses_loopx(projects.find(self.state, self.root)):
                records.load(ledger, Todo, todo)
            return inbox.describe(inbox.add(ledger, text, todo, sender or self.thread, to))

    def report(
        self,
        key: str,
        update_id: str,
        text: str,
        remaining_work: str | None,
        resume_when: str | None,
        *,
        request_revision: int | None,
        goal_revision: str | None,
        agent: str | None = None,
    ) -> Acknowledgement:
        with writing(self.state, self.root) as ledger:
            return inbox.report(
                ledger,
                key,
                update_id,
                text,
                remaining_work,
                resume_when,
                request_revision=request_revision,
                goal_revision=goal_revision,
                author=(self.thread or TERMINAL) if agent is None else agent,
                thread=self.thread,
                check_goal=partial(require_current, self.state, self.root, self.thread),
            )

    def load(self, key: str) -> Request:
        with store.reading(self.root) as ledger:
            return records.load(ledger, Request, key)

    def show(self, key: str) -> RequestReport | Unavailable:
        with store.reading(self.root) as ledger:
            request = records.look_up(ledger, Request, key)
        if isinstance(request, Unavailable):
            return request
        return inbox.describe(request, arrivals.of(self.state, self.root, request))

    def is_asker(self, request: Request) -> bool:
        """A fork of the asker counts as the asker."""
        if self.thread is None or request.sender in (None, self.thread):
            return self.thread == request.sender
        return self.thread in arrivals.of(self.state, self.root, request).forks

    def mark_read(self, key: str, through: int | None) -> MarkedRead:
        is_asker, reader = self.is_asker(self.load(key)), self.thread or TERMINAL
        with writing(self.state, self.root) as ledger:
            request = returns.mark_read(ledger, key, reader, through, is_asker=is_asker)
        mark = returns.mark_of(request, reader)
        return MarkedRead(request.id, request.status, mark, is_asker, returns.why_held(request))

    def revoke(self, key: str) -> RequestReport:
        found = arrivals.of(self.state, self.root, self.load(key))
        with writing(self.state, self.root) as ledger:
            return inbox.describe(returns.revoke(ledger, key, found.delivered), found)

    def grant(self, key: str, release: tuple[int, ...], drop: tuple[int, ...]) -> RequestReport:
        with writing(self.state, self.root) as ledger:
            request = returns.grant(ledger, key, release, drop)
        return inbox.describe(request, arrivals.of(self.state, self.root, request))


def require_current(state: State, root: str, thread: str | None, revision: str) -> None:
    project = projects.find(state, root)
    entries = lookup.unlimited(state, replace(project, work=False), thread)
    if not entries:
        raise ContextError("no_goal", f"no plan is registered for {project.root}", "leave out --goal-revision")
    texts = {digest(entry.text): entry.text for entry in entries if entry.text is not None}
    if revision in texts:
        return
    if any(each.startswith(revision) for each in texts):
        raise ContextError("usage", f"{revision} is only the start of a revision", "give all 16 digits")
    current = ", ".join(texts) or "unreadable"
    changes = f"No text of revision {revision} is kept to compare with.\n"
    if texts and (old := _kept_text(state, revision)) is not None:
        by_revision = {each: _changes(old, text) for each, text in texts.items()}
        current = min(by_revision, key=lambda candidate: len(by_revision[candidate]))  # The Goal that it was.
        changes = by_revision[current]
    problem = (
        f"the result was not recorded, because the plan has changed and is now at revision {current}, not {revision}"
    )
    fix = "check your work against what changed, then report again"
    raise ContextError("premature", problem, fix, goal_revision=current, changes=changes)


def _kept_text(state: State, revision: str) -> bytes | None:
    try:
        return lookup.by_revision(state, [], revision).text
    except ContextError:
        return None


def _changes(old: bytes, new: bytes) -> str:
    hunks = render(old, new)
    return (new if hunks is None else b"".join(hunks)).decode()

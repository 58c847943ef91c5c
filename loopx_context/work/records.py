"""The ledger's records as they are stored, and reading and writing them with their checks."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator
from typing import ClassVar, Literal, Protocol, TypeVar

import msgspec
from msgspec import UNSET, UnsetType

from loopx_context.codec.frame import digest
from loopx_context.errors import ContextError
from loopx_context.work.limits import MAX_RECORD_BYTES, MIB, clipped

Table = Literal["requests", "todos"]
RequestStatus = Literal["open", "done", "cancelled"]
TodoStatus = Literal["open", "claimed", "done"]
TERMINAL = "terminal"  # The author or reader that is no thread.

_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_LATEST_EXPIRY = 1e11  # In the year 5138. Much later ones cannot be written as a date.


class Unreadable(msgspec.Struct, frozen=True):
    """Stands for a record whose bytes cannot be had, so that it hides no other."""

    problem: str


class Store(Protocol):
    """What both stores offer: two tables, each of which keeps the bytes of a record under its key."""

    def get(self, table: Table, key: str) -> bytes | Unreadable | None: ...

    def scan(self, table: Table) -> Iterator[tuple[str, bytes | Unreadable]]:
        """Each key with its record, in no order. The time that the caller spends on them counts to the deadline."""

    def put(self, table: Table, key: str, record: bytes) -> None:
        """All or nothing, and durable by the end of the `writing` block."""


class _Strict(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """An unknown field makes a record unavailable: writing it back would drop what a newer release stored."""


class Record(_Strict, kw_only=True):
    table: ClassVar[Table]
    noun: ClassVar[str]
    command: ClassVar[str]
    id_prefix: ClassVar[str]
    id: str
    created: float
    revision: int
    text: str

    def verify(self) -> None:
        """Raise ValueError if the record contradicts itself, or has a text that would flood the agenda."""


class Result(_Strict, kw_only=True):
    update_id: str
    text: str
    request_revision: int
    remaining_work: str | None = None
    resume_when: str | None = None
    goal_revision: str | None = None
    created: float
    digest: str = ""
    author: str | None = None  # None in a result from release 0.1.0.
    thread: str | None = None  # The author's, where that gave a name of its own.
    hold: Literal["stopped", "dropped"] | None = None  # A stopped result also keeps back those after it.

    def chained(self, previous: str) -> str:
        """The digest of this result's content, linked to the digest before it."""
        content = (self.text, self.request_revision, self.remaining_work, self.resume_when, self.goal_revision)
        return digest(msgspec.json.encode((previous, self.update_id, *content)))

    def render(self) -> str:
        if not self.remaining_work:
            return self.text
        return f"{self.text}\nRemaining: {self.remaining_work}\nResume when: {self.resume_when}"


class Request(Record, kw_only=True):
    table = "requests"
    noun = "request"
    command = "inbox"
    id_prefix = "r"
    head: str  # The last result's digest; before any, the request's id.
    todo: str | None = None
    sender: str | None = None  # The thread that gets the results. None for a terminal.
    to: str | None = None
    earlier_texts: list[str] = []
    cancelled: bool = False
    results: list[Result] = []
    read_through: int = 0  # How many results the sender has marked as read.
    readers: dict[str, int] = {}  # The same for each other reader.
    revoked: bool = False
    closed_by: str | None = None  # Set where one ended the remaining work that another owned.
    owners_to_tell: list[str] = []  # The threads that owned such work, until each has read this request.

    def verify(self) -> None:
        previous = self.id
        for number, result in enumerate(self.results, 1):
            if result.digest != result.chained(previous):
                raise ValueError(f"result {number} is altered, or does not follow the one before it")
            if len(result.render()) > MAX_TEXT:
                raise ValueError(f"result {number} is over the limit of {MAX_TEXT:,} characters")
            if len(result.author or "") > MAX_SUMMARY:
                raise ValueError(f"the author of result {number} is over the limit of {MAX_SUMMARY} characters")
            previous = result.digest
        if previous != self.head:
            raise ValueError("its latest results are missing")
        if self.todo and len(self.todo) > MAX_SUMMARY:
            raise ValueError(f"its Todo's id is over the limit of {MAX_SUMMARY} characters")
        if len(self.closed_by or "") > MAX_SUMMARY:
            raise ValueError(f"the name of who closed it is over the limit of {MAX_SUMMARY} characters")
        if self.to and len(self.to) > MAX_SUMMARY:
            raise ValueError(f"its receiver's name is over the limit of {MAX_SUMMARY} characters")

    @property
    def latest(self) -> Result | None:
        """The last result for the current revision. No other decides anything."""
        return next((result for result in reversed(self.results) if result.request_revision == self.revision), None)

    @property
    def asker(self) -> str:
        return self.sender or TERMINAL

    @property
    def owner(self) -> str | None:
        """Who owes the work: the author of its remainder, or else its receiver."""
        latest = self.latest
        return (latest.author if latest and latest.remaining_work else None) or self.to

    @property
    def status(self) -> RequestStatus:
        if self.cancelled:
            return "cancelled"
        return "done" if self.latest and not self.latest.remaining_work else "open"


class Claim(_Strict, kw_only=True):
    token: str
    agent: str
    expires: float
    thread: str | None = None
    released: bool = False
    awaits_pickup: bool = False  # It was handed to `agent`, who can take it up by name.


class TodoReport(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A Todo as commands print it. It is also stored, as the receipt of an operation."""

    id: str
    revision: int
    status: TodoStatus
    text: str
    note: str | None
    holder: str | UnsetType = UNSET
    expires: str | UnsetType = UNSET
    claim: str | UnsetType = UNSET


class Operation(_Strict, kw_only=True):
    """An accepted change, kept so that repeating it gives the same receipt."""

    content: str  # A digest of what was asked.
    claim: str | None
    receipt: TodoReport


class Todo(Record, kw_only=True):
    table = "todos"
    noun = "Todo"
    command = "todo"
    id_prefix = "t"
    note: str | None = None
    done: bool = False
    claims: list[Claim] = []  # Earlier ones stay, so that a late writer can be told what became of its claim.
    operations: dict[str, Operation] = {}

    def verify(self) -> None:
        for claim in self.claims:
            if not 0 <= claim.expires < _LATEST_EXPIRY:
                raise ValueError("a claim has an impossible expiry")
            if max(len(claim.agent), len(claim.token)) > MAX_SUMMARY:
                raise ValueError(f"a claim's agent or token is over the limit of {MAX_SUMMARY} characters")

    @property
    def claim(self) -> Claim | None:
        """The last claim unless it was given up. It may have expired."""
        return self.claims[-1] if self.claims and not self.claims[-1].released else None


class Unavailable(msgspec.Struct, frozen=True, kw_only=True):
    """A damaged record, as commands print it in the record's place."""

    id: str
    status: Literal["unavailable"] = "unavailable"
    problem: str


R = TypeVar("R", bound=Record)


def decode(shape: type[R], key: str, stored: bytes | Unreadable) -> R | Unavailable:
    if isinstance(stored, Unreadable):
        return _unavailable(key, stored.problem)
    try:
        record = msgspec.json.decode(stored.removeprefix(b"\xef\xbb\xbf"), type=shape)
        if record.id != key or not _ID.fullmatch(key):
            raise ValueError(f"it holds the record {record.id!r}")
        record.verify()
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        return _unavailable(key, clipped(str(error)))
    return record


def _unavailable(key: str, problem: str) -> Unavailable:
    """A key that is no id is quoted, so that it cannot pass for a line of the agenda."""
    return Unavailable(id=key if _ID.fullmatch(key) else ascii(clipped(key)), problem=problem)


def load_all(store: Store, shape: type[R]) -> tuple[list[R], list[Unavailable]]:
    """The records, oldest first, and those that are damaged, by key."""
    intact: list[R] = []
    damaged: list[tuple[str, Unavailable]] = []
    for key, stored in store.scan(shape.table):
        record = decode(shape, key, stored)
        if isinstance(record, Unavailable):
            damaged.append((key, record))
        else:
            intact.append(record)
    intact.sort(key=lambda record: (record.created, record.id))
    damaged.sort(key=lambda pair: pair[0])
    return intact, [record for _, record in damaged]


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def look_up(store: Store, shape: type[R], key: str) -> R | Unavailable:
    stored = store.get(shape.table, key) if _ID.fullmatch(key) else None
    if stored is None:
        raise ContextError("unknown_id", f"there is no {shape.noun} {key}", f"see `loopx-context {shape.command} list`")
    return decode(shape, key, stored)


def load(store: Store, shape: type[R], key: str) -> R:
    """As `look_up`, for a record that is to be changed: a damaged one is an error."""
    record = look_up(store, shape, key)
    if isinstance(record, Unavailable):
        problem = f"the {shape.noun} {key} is unavailable ({record.problem})"
        fix = "restore its file or its row in .loopx-context from a backup, or delete that by hand and add it again"
        raise ContextError("unavailable", problem, fix)
    return record


def save(store: Store, record: Record) -> None:
    stored = msgspec.json.format(msgspec.json.encode(record)) + b"\n"
    if len(stored) > MAX_RECORD_BYTES:
        problem = f"this would take the {record.noun} {record.id} over the limit of {MAX_RECORD_BYTES // MIB} MiB"
        raise ContextError("too_long", problem, f"continue in a new {record.noun}")
    store.put(record.table, record.id, stored)


def new_id(store: Store, shape: type[Record]) -> str:
    """Random, so that records added on two git branches do not collide."""
    while True:
        key = f"{shape.id_prefix}-{os.urandom(4).hex()}"
        if store.get(shape.table, key) is None:
            return key


def timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


MAX_SUMMARY = 600
MAX_TEXT = 20_000


def checked(label: str, text: str, limit: int = MAX_TEXT) -> str:
    """`text`, if it may be stored. `label` names it in the error."""
    if not text.strip():
        raise ContextError("empty_text", f"{label} is empty", "give it some text")
    if len(text) > limit:
        raise ContextError(
            "too_long", f"{label} has {len(text):,} characters, and the limit is {limit:,}", "shorten it"
        )
    try:
        text.encode()
    except UnicodeError:
        raise ContextError("bad_encoding", f"{label} is not valid UTF-8", "check your terminal's encoding") from None
    return text


def checked_summary(label: str, text: str | None) -> str | None:
    """As `checked`, for a short text that may be left out."""
    return None if text is None else checked(label, text, MAX_SUMMARY)

"""The ledger's records, and reading and writing them with their checks."""

from __future__ import annotations

import os
import re
import time
from typing import Any, ClassVar, TypeVar

import msgspec

from loopx_context.codec.frame import witness
from loopx_context.errors import ContextError
from loopx_context.work.store import Store

MAX_SUMMARY = 600
MAX_TEXT = 20_000
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


class _Strict(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """An unknown field makes a record unavailable: writing it back would drop what a newer release stored."""


class Record(_Strict, kw_only=True):
    table: ClassVar[str]
    noun: ClassVar[str]
    id: str
    created: float
    revision: int
    text: str

    def verify(self) -> None:
        """Raise ValueError if the record contradicts itself."""


class Result(_Strict, kw_only=True):
    update_id: str
    text: str
    request_revision: int
    remaining_work: str | None = None
    resume_when: str | None = None
    goal_revision: str | None = None
    created: float
    digest: str = ""

    def chained(self, previous: str) -> str:
        content = (self.text, self.request_revision, self.remaining_work, self.resume_when, self.goal_revision)
        return witness(msgspec.json.encode((previous, self.update_id, *content)))

    def render(self) -> str:
        remainder = f"\nRemaining: {self.remaining_work}\nResume when: {self.resume_when}"
        return self.text + (remainder if self.remaining_work else "")


class Request(Record, kw_only=True):
    table = "requests"
    noun = "request"
    head: str  # The last result's digest; before any, the request's id.
    todo: str | None = None
    sender: str | None = None  # The thread that gets the results.
    earlier_texts: list[str] = []
    cancelled: bool = False
    results: list[Result] = []
    read_through: int = 0

    def verify(self) -> None:
        previous = self.id
        for number, result in enumerate(self.results, 1):
            if result.digest != (previous := result.chained(previous)):
                raise ValueError(f"result {number} is altered, or does not follow the one before it")
        if previous != self.head:
            raise ValueError("its latest results are missing")

    @property
    def latest(self) -> Result | None:
        """The last result that counts: one that leaves work, or one that concludes the current revision."""
        return next(
            (r for r in reversed(self.results) if r.remaining_work or r.request_revision == self.revision), None
        )

    @property
    def status(self) -> str:
        if self.cancelled:
            return "cancelled"
        return "done" if self.latest and not self.latest.remaining_work else "open"


class Claim(_Strict, kw_only=True):
    token: str
    agent: str
    expires: float
    thread: str | None = None
    released: bool = False


class Operation(_Strict, kw_only=True):
    content: str  # A digest of what was asked.
    claim: str | None
    receipt: dict[str, Any]


class Todo(Record, kw_only=True):
    table = "todos"
    noun = "Todo"
    note: str | None = None
    done: bool = False
    claims: list[Claim] = []  # Earlier ones stay, so that a late writer can be told what became of its claim.
    operations: dict[str, Operation] = {}

    def verify(self) -> None:
        if not all(0 <= claim.expires < 1e11 for claim in self.claims):
            raise ValueError("a claim has an impossible expiry")

    @property
    def claim(self) -> Claim | None:
        """The last claim unless it was given up. It may have expired."""
        return self.claims[-1] if self.claims and not self.claims[-1].released else None


class Unavailable(msgspec.Struct):
    id: str
    problem: str


R = TypeVar("R", bound=Record)


def _decode(shape: type[R], key: str, data: bytes) -> R | Unavailable:
    try:
        record = msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf"), type=shape)
        if record.id != key or not _ID.fullmatch(key):
            raise ValueError(f"it holds the record {record.id!r}")
        record.verify()
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        return Unavailable(key if _ID.fullmatch(key) else ascii(key), str(error))
    return record


def load_all(store: Store, shape: type[R]) -> tuple[list[R], list[Unavailable]]:
    """The records, oldest first, and those that are damaged."""
    found = [_decode(shape, key, data) for key, data in sorted(store.scan(shape.table).items())]
    intact = [record for record in found if not isinstance(record, Unavailable)]
    return sorted(intact, key=lambda r: r.created), [record for record in found if isinstance(record, Unavailable)]


def load_all_to_show(store: Store, shape: type[R]) -> list[R | Unavailable]:
    intact, damaged = load_all(store, shape)
    return [*intact, *damaged]


def look_up(store: Store, shape: type[R], key: str) -> R | Unavailable:
    data = store.get(shape.table, key) if _ID.fullmatch(key) else None
    if data is None:
        lister = "inbox" if shape is Request else "todo"
        raise ContextError("unknown_id", f"there is no {shape.noun} {key}: see `loopx-context {lister} list`")
    return _decode(shape, key, data)


def load(store: Store, shape: type[R], key: str) -> R:
    record = look_up(store, shape, key)
    if isinstance(record, Unavailable):
        problem = f"the {shape.noun} {key} is unavailable ({record.problem})"
        raise ContextError(
            "unavailable", f"{problem}: restore its record in .loopx-context, or delete it there and add it again"
        )
    return record


def save(store: Store, record: Record) -> None:
    store.put(record.table, record.id, msgspec.json.format(msgspec.json.encode(record)) + b"\n")


def new_id(store: Store, shape: type[Record]) -> str:
    """Random, so that records added on two git branches do not collide."""
    while store.get(shape.table, key := f"{shape.table[0]}-{os.urandom(4).hex()}") is not None:
        pass
    return key


def checked(label: str, text: str, limit: int = MAX_TEXT) -> str:
    if not text.strip():
        raise ContextError("empty_text", f"{label} is empty: give it some text")
    if len(text) > limit:
        raise ContextError("too_long", f"{label} has {len(text):,} characters and may have {limit:,}: shorten it")
    try:
        text.encode()
    except UnicodeError:
        raise ContextError("bad_encoding", f"{label} is not valid UTF-8: check your terminal's encoding") from None
    return text


def timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))

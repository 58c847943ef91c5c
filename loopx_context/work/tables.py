"""What both stores offer: two tables, each of which keeps the bytes of a record under its key."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, Protocol

import msgspec

Table = Literal["requests", "todos"]


class Unreadable(msgspec.Struct, frozen=True):
    """Stands for a record whose bytes cannot be had, so that it hides no other."""

    problem: str


class Store(Protocol):
    def get(self, table: Table, key: str) -> bytes | Unreadable | None: ...

    def scan(self, table: Table) -> Iterator[tuple[str, bytes | Unreadable]]:
        """Each key with its record, in no order. The time that the caller spends on them counts to the deadline."""

    def put(self, table: Table, key: str, record: bytes) -> None:
        """All or nothing, and durable by the end of the `writing` block."""

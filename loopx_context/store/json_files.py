"""Typed records as JSON.

The standard library reads and writes the text, because msgspec refuses the escapes that stand for the bytes of a file
name that is not UTF-8.
"""

from __future__ import annotations

import json
from typing import TypeVar

import msgspec

from loopx_context.store.state import State
from loopx_context.system.reader import Reader

T = TypeVar("T")

DAMAGE = (ValueError, RecursionError, msgspec.ValidationError)


def decode(data: bytes, shape: type[T]) -> T:
    """Raises one of DAMAGE."""
    return msgspec.convert(json.loads(data), shape)


def encode(record: object, indent: int | None = None) -> bytes:
    return json.dumps(msgspec.to_builtins(record), indent=indent).encode() + b"\n"


def load(state: State, reader: Reader, name: str, shape: type[T]) -> T | None:
    """None where the file is absent or damaged."""
    try:
        return decode(reader.read_own(state.path(name)), shape)
    except (OSError, *DAMAGE):
        return None

"""Tables of typed records, and writes to them, as plain values. Nothing here touches a file."""

import json
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import UNSET, Struct
from xxhash import xxh3_64_digest, xxh3_128_hexdigest

from loopx_context import __version__

T = TypeVar("T")

FORMAT = 1
DAMAGE = (ValueError, RecursionError, msgspec.DecodeError)  # What decoding a damaged file can raise.
_CACHE_TAG = f"loopx-context cache 6 {__version__}\n".encode()
_CHECKSUM_BYTES = 8


def key(*parts: str) -> str:
    """A file name that stands for `parts`."""
    return xxh3_128_hexdigest("\0".join(parts).encode(errors="surrogatepass"))


class OtherFormat(ValueError):
    """A record has the format `args[0]`, which this release does not know."""


class Table(Generic[T]):
    """One kind of file, such as `plans/{}.json`, which holds a record of the type `shape` as JSON.

    The standard library reads and writes the text, because msgspec refuses the escapes that stand for the bytes of a
    file name that is not UTF-8.
    """

    def __init__(self, pattern: str, shape: type[T], *, indent: int | None = None) -> None:
        self.pattern, self.shape, self._indent = pattern, shape, indent

    def at(self, *subject: str) -> "Row[T]":
        """The row about `subject`, such as a project's root and a path."""
        return self.named(key(*subject))

    def named(self, *names: str) -> "Row[T]":
        return Row(self, self.pattern.format(*names))

    def encode(self, record: T) -> bytes:
        return json.dumps(msgspec.to_builtins(record), indent=self._indent).encode() + b"\n"

    def decode(self, data: bytes) -> T:
        """The record in `data`. Raises one of DAMAGE."""
        content = json.loads(data)
        if isinstance(content, dict) and content.get("format", FORMAT) != FORMAT:
            raise OtherFormat(content["format"])
        return msgspec.convert(content, self.shape)


class CacheTable(Table[T]):
    """Its records only save time. One that is damaged, or from another release, fails its checksum."""

    def encode(self, record: T) -> bytes:
        data = msgspec.msgpack.encode(record)
        return xxh3_64_digest(_CACHE_TAG + data) + data

    def decode(self, data: bytes) -> T:
        checksum, content = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
        if checksum != xxh3_64_digest(_CACHE_TAG + content):
            raise ValueError("its checksum is wrong")
        return msgspec.msgpack.decode(content, type=self.shape)


class TextTable(Table[bytes]):
    """Each of its files is `header`, and then a text as it is."""

    def __init__(self, pattern: str, header: bytes = b"") -> None:
        super().__init__(pattern, bytes)
        self._header = header

    def encode(self, record: bytes) -> bytes:
        return self._header + record

    def decode(self, data: bytes) -> bytes:
        if not data.startswith(self._header):
            raise ValueError("its first line is not known")
        return data.removeprefix(self._header)


class Row(Struct, Generic[T], frozen=True):
    """One file of a table."""

    table: Table[T]
    file: str  # From the state directory on.


class Write(Struct, frozen=True):
    """A record that is to be stored, if the state directory allows it."""

    row: Row[Any]
    record: object
    is_durable: bool = False  # It must survive a power cut.
    or_remove: bool = False  # On a full disk, no record is better than the old one.
    replaces: object = UNSET  # If this is given and the row holds something else by now, another process was first.
    first: "tuple[Write, ...]" = ()  # These go just before it, and only if it is not too late for it.
    is_optional: bool = False  # If it fails as one of another write's `first`, that write is still made.
    news: tuple[str, ...] = ()  # Whoever stores it tells this to the user, who therefore hears it once.

"""Writing and parsing a capture's frame: header, body and seal."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Literal

from blake3 import blake3
from msgspec import Struct

from loopx_context.errors import CaptureError

MARKER = "[loopx-context/"
VERSION = "1"
Kind = Literal["full", "delta", "notice"]
_KINDS: dict[str, Kind] = {"full": "full", "delta": "delta", "notice": "notice"}


def digest(data: bytes) -> str:
    """The first 64 bits of BLAKE3, in hex. A document's digest is its revision, and a capture's is its seal."""
    return blake3(data).hexdigest(8)


class Header(Struct, frozen=True):
    kind: Kind
    name: str
    subject: str
    size: int


class Capture(Struct, frozen=True):
    """One sealed capture. `subject` is REVISION for a full text, BASE..REVISION for a delta, TOPIC for a notice."""

    kind: Kind
    name: str
    subject: str
    body: bytes
    wire: bytes  # All of it, as it is sent.

    @property
    def revision(self) -> str:
        return self.subject.rpartition("..")[2]

    @property
    def base(self) -> str:
        return self.subject.rpartition("..")[0]

    @property
    def seal(self) -> str:
        return self.wire[-17:-1].decode()


def write(kind: Kind, name: str, subject: str, body: bytes, intro: str = "") -> Capture:
    bare = name and name.isprintable() and " " not in name and '"' not in name
    label = name if bare else json.dumps(name, ensure_ascii=not name.isprintable())
    head = f"{MARKER}{VERSION} {kind} {label} {subject} {len(body)} bytes]\n"
    if kind == "full":
        head += intro + "\n"
    return Capture(kind, name, subject, body, _sealed(head.encode(), body))


def _sealed(head: bytes, body: bytes) -> bytes:
    text = head + body + (b"" if body.endswith(b"\n") else b"\n")
    return b"%b[end %b]" % (text, digest(text).encode())


def join(captures: Sequence[Capture]) -> str:
    """The text of one message."""
    return b"\n".join(capture.wire for capture in captures).decode()


def parse(message: str) -> list[Capture]:
    """Every capture in a message. Raises unless the message is nothing but intact captures."""
    data = message.encode(errors="replace")
    captures: list[Capture] = []
    start = 0
    while start < len(data) or not captures:
        captures.append(_parse_one(data, start))
        start += len(captures[-1].wire)
        while data[start : start + 1] == b"\n":
            start += 1
    return captures


def _parse_one(data: bytes, start: int) -> Capture:
    body_start = data.find(b"\n", start) + 1
    header = _parse_header(data[start : max(start, body_start - 1)].decode(errors="replace"))
    if header.kind == "full":  # Its introduction comes before the body.
        body_start = data.find(b"\n", body_start) + 1 or len(data)
    body = data[body_start : body_start + header.size]
    wire = _sealed(data[start:body_start], body)
    if not data.startswith(wire, start):
        raise CaptureError(f"the {header.kind} capture of {header.name} at byte {start} is cut or altered")
    return Capture(header.kind, header.name, header.subject, body, wire)


def _parse_header(line: str) -> Header:
    try:
        version, kind, rest = line.split(" ", 2)
        label, subject, size, tail = rest.rsplit(" ", 3)
        if not (version.startswith(MARKER) and tail == "bytes]" and size.isdecimal()):
            raise ValueError
        name = json.loads(label) if label.startswith('"') else label
        length = int(size)
    except ValueError:
        raise CaptureError(f"expected a capture header, found {line[:60]!r}") from None
    if version != MARKER + VERSION or kind not in _KINDS:
        raise CaptureError(f"unknown capture version or kind ({version[1:]} {kind})", "upgrade loopx-context")
    return Header(_KINDS[kind], name, subject, length)


def revisions_named(message: str) -> list[str]:
    """The revisions that a damaged message was meant to bring, as far as its headers can still be read."""
    revisions = []
    for rest in message.split(MARKER)[1:]:
        try:
            header = _parse_header(MARKER + rest.partition("\n")[0])
        except CaptureError:
            continue
        revisions.append(header.subject.rpartition("..")[2])
    return revisions

"""Writing and parsing a capture's frame: header, body and seal."""

from __future__ import annotations

from blake3 import blake3

from loopx_context import fastjson
from loopx_context.errors import CaptureError

MARKER = "[loopx-context/"
VERSION = "1"
_KINDS = ("full", "delta", "notice")


def witness(data: bytes) -> str:
    """The first 64 bits of BLAKE3, in hex. A document's witness is its revision."""
    return blake3(data).hexdigest(8)


class Capture:
    """One sealed capture. `subject` is REVISION for a full text, BASE..REVISION for a delta, TOPIC for a notice."""

    __slots__ = ("body", "kind", "name", "subject", "wire")

    def __init__(self, kind: str, name: str, subject: str, body: bytes, wire: bytes) -> None:
        self.kind, self.name, self.subject, self.body, self.wire = kind, name, subject, body, wire

    @property
    def revision(self) -> str:
        return self.subject.rpartition("..")[2]

    @property
    def base(self) -> str:
        return self.subject.rpartition("..")[0]

    @property
    def seal(self) -> str:
        return self.wire[-17:-1].decode()


def write(kind: str, name: str, subject: str, body: bytes, intro: str = "") -> Capture:
    bare = name and name.isprintable() and " " not in name and '"' not in name
    label = name if bare else fastjson.dumps(name, ascii_only=not name.isprintable())
    head = f"{MARKER}{VERSION} {kind} {label} {subject} {len(body)} bytes]\n"
    if kind == "full":
        head += intro + "\n"
    return Capture(kind, name, subject, body, _sealed(head.encode(), body))


def _sealed(head: bytes, body: bytes) -> bytes:
    text = head + body + (b"" if body.endswith(b"\n") else b"\n")
    return b"%b[end %b]" % (text, witness(text).encode())


def join(captures: list[Capture]) -> str:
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
    kind, name, subject, size = parse_header(data[start : max(start, body_start - 1)].decode(errors="replace"))
    if kind == "full":
        body_start = data.find(b"\n", body_start) + 1 or len(data)
    body = data[body_start : body_start + size]
    wire = _sealed(data[start:body_start], body)
    if not data.startswith(wire, start):
        raise CaptureError(f"the {kind} capture of {name} at byte {start} is cut or altered")
    return Capture(kind, name, subject, body, wire)


def parse_header(line: str) -> tuple[str, str, str, int]:
    """The kind, name, subject and body size in a header line."""
    try:
        version, kind, rest = line.split(" ", 2)
        label, subject, size, tail = rest.rsplit(" ", 3)
        if not (version.startswith(MARKER) and tail == "bytes]" and size.isdecimal()):
            raise ValueError
        name, length = fastjson.loads(label) if label.startswith('"') else label, int(size)
    except ValueError:
        raise CaptureError(f"expected a capture header, found {line[:60]!r}") from None
    if version != MARKER + VERSION or kind not in _KINDS:
        raise CaptureError(f"unknown capture version or kind ({version[1:]} {kind}): upgrade loopx-context")
    return kind, name, subject, length

"""Applying a delta's body to its base."""

from loopx_context.errors import CaptureError

NO_NEWLINE = b"\\ no newline at the end\n"
_FOR_READERS = (b"- ", b"after: ", b"moved: ")


def apply(base: bytes, delta: bytes) -> bytes:
    old = base.splitlines(keepends=True)
    new: list[bytes] = []
    consumed = 0
    for line in delta.splitlines(keepends=True):
        if line.startswith((b"+ ", b"= ")):
            new.append(line[2:])
        elif line.startswith(b"@@ "):
            first, count = _span(line)
            if not consumed <= first <= first + count <= len(old):
                raise CaptureError("a delta's hunk lies outside its base")
            new += old[consumed:first]
            consumed = first + count
        elif line == NO_NEWLINE and new:
            new[-1] = new[-1][:-1]
        elif not line.startswith(_FOR_READERS):
            raise CaptureError(f"a delta has a line of unknown form: {line[:40]!r}")
    return b"".join(new + old[consumed:])


def _span(header: bytes) -> tuple[int, int]:
    try:
        first, count = header.split()[1].split(b",")
        return int(first) - 1, int(count)
    except (ValueError, IndexError):
        raise CaptureError(f"a delta has a malformed hunk header: {header[:40]!r}") from None

"""From a file's bytes to UTF-8."""

from __future__ import annotations

import codecs
import shlex

from loopx_context.errors import ContextError

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_CONTROL_BYTES = bytes(range(8))


def to_utf8(data: bytes, name: str, declared: str | None, command: str | None = None) -> bytes:
    """The encoding is that of a BOM, else the declared one, else UTF-8. It is never guessed."""
    encoding = next((marked for bom, marked in _BOMS if data.startswith(bom)), declared or "utf-8")
    command = command or f"goal add {shlex.quote(name)}"
    fix = f"save it as {declared or 'UTF-8'}, or name its encoding with `loopx-context {command} --encoding NAME`"
    try:
        text = data.decode(encoding).removeprefix("\ufeff").encode()
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise ContextError("bad_encoding", f"{name} is not in the encoding {encoding} (line {line})", fix) from None
    except LookupError:
        raise ContextError(
            "bad_encoding", f"{encoding} is not a known text encoding", "try cp1252, gbk or cp932"
        ) from None
    controls = len(text) - len(text.translate(None, _CONTROL_BYTES))
    if controls > max(2, len(text) // 4):
        raise ContextError("bad_encoding", f"{name} is binary, or in a UTF-16 encoding with no BOM", fix)
    return text

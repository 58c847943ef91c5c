"""Reading a user's file as UTF-8 text, however it was saved."""

from __future__ import annotations

import codecs
import os
import stat
import time

from loopx_context.errors import ContextError, cause

SETTLE_SECONDS = 0.8
_HIGH_BYTES = bytes(range(8))  # Of Latin, Greek, Cyrillic, Hebrew and Arabic letters in UTF-16.
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)


def is_inside(path: str, root: str) -> bool:
    return f"{path}/".startswith(root.rstrip("/") + "/")


def read_regular(path: str, label: str, limit: int) -> bytes:
    """Up to `limit` + 1 bytes of a regular file. Never blocks on a pipe or a device."""
    try:
        mode = os.stat(path).st_mode
        if not stat.S_ISREG(mode):
            kind = "a folder" if stat.S_ISDIR(mode) else "a pipe, socket or device"
            raise ContextError("not_a_file", f"{label} is {kind}, not a regular file")
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            data = b""
            while len(data) <= limit and (piece := file.read(min(limit + 1 - len(data), 1 << 22))):
                data += piece
            return data
    except (FileNotFoundError, NotADirectoryError):
        raise ContextError("missing", f"{label} is missing") from None
    except (OSError, ValueError) as error:
        raise ContextError("unreadable", f"{label} cannot be read ({cause(error)})") from None


def read_text(root: str, name: str, encoding: str | None, limit: int) -> tuple[bytes, bytes]:
    """The file `name` under `root`: as UTF-8 with no BOM, and as it was saved."""
    path = os.path.realpath(os.path.join(root, name))
    if not is_inside(path, root):
        raise ContextError("outside_project", f"{name} leads out of the project {root}, to {path}")
    longest = 4 * limit + 4  # The same text as UTF-32.
    data = read_regular(path, name, longest)
    if len(data) > longest or len(text := to_utf8(data, name, encoding)) > limit:
        raise ContextError(
            "too_large", f"{name} is over the limit of {limit:,} bytes (`goal add --max-bytes` raises it)"
        )
    return text, data


def to_utf8(data: bytes, name: str, declared: str | None) -> bytes:
    marked = next((encoding for bom, encoding in _BOMS if data.startswith(bom)), None)
    encoding = marked or declared or "utf-8"
    if not marked and not declared and len(data) - len(data.translate(None, _HIGH_BYTES)) > max(2, len(data) // 4):
        raise _misencoded(name, "is binary, or in a UTF-16 encoding with no BOM")
    try:
        if declared and not marked and _saved_again_as_utf8(data, declared):
            return data
        return data.decode(encoding).removeprefix("\ufeff").encode()
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise _misencoded(name, f"is not in the encoding {encoding} (line {line})") from None
    except LookupError:
        problem = f"{encoding} is not a known text encoding"
        raise ContextError("bad_encoding", f"{problem}: try cp1252, gbk or cp932") from None


def _saved_again_as_utf8(data: bytes, declared: str) -> bool:
    """The declared decoder would silently garble such a file."""
    is_wide = codecs.lookup(declared).name.startswith(("utf-16", "utf-32"))
    return 0 not in data and (is_wide or not data.isascii()) and data.decode(errors="ignore").encode() == data


def _misencoded(name: str, problem: str) -> ContextError:
    import shlex

    command = f"loopx-context goal add {shlex.quote(name)} --encoding NAME"
    return ContextError("bad_encoding", f"{name} {problem}: save it as UTF-8, or name its encoding with `{command}`")


def read_settled(root: str, name: str, encoding: str | None, limit: int, earlier: list[bytes]) -> tuple[bytes, bytes]:
    """As `read_text`, but give a save that is under way a moment to finish. `earlier` is what the file has said."""
    deadline = time.monotonic() + 2 * SETTLE_SECONDS

    def still_saving() -> bool:
        if not earlier or time.monotonic() > deadline:
            return False
        path = os.path.realpath(os.path.join(root, name))
        try:
            changed = os.stat(path if os.path.exists(path) else os.path.dirname(path)).st_mtime
        except OSError:
            return False
        return abs(time.time() - changed) < SETTLE_SECONDS

    while True:
        try:
            text, saved = read_text(root, name, encoding, limit)
            if not any(len(old) > len(text) and old.startswith(text) for old in earlier) or not still_saving():
                return text, saved
        except ContextError as error:
            # A save can also stop in the middle of a character.
            if error.code not in ("missing", "bad_encoding") or not still_saving():
                raise
        time.sleep(0.02)

"""Reading a file of the project, and no other, as text."""

from __future__ import annotations

import codecs
import os
from collections.abc import Callable

from loopx_context.errors import ContextError, cause
from loopx_context.plans.entry import File
from loopx_context.system import ospath, quoting
from loopx_context.system.files import replace_below
from loopx_context.system.reader import NotRegular, Reader

LOOPX_FOLDERS = (".loopx/", ".codex/goals/")
_UTF32_GROWTH = 4


def target(reader: Reader, root: str, path: str) -> str:
    """Where `path` leads through any links, as a path from `root`."""
    resolved = reader.resolve(ospath.join(root, path))
    inside = reader.relative(resolved, root)
    if inside is None:
        raise ContextError(
            "outside_project",
            f"{path} leads out of the project {root}, to {resolved}",
            "move the file into the project",
        )
    return inside


def read_bytes(reader: Reader, root: str, path: str, limit: int, check: Callable[[str], None] | None = None) -> bytes:
    """Up to `limit` + 1 bytes of a regular file under `root`. `check` is given its target, and may refuse it."""
    try:
        inside = target(reader, root, path)
        if check:
            check(inside)
        return reader.read_below(root, inside, limit + 1)
    except (FileNotFoundError, NotADirectoryError):
        raise ContextError("missing", f"{path} is missing", "restore it") from None
    except NotRegular as error:
        raise ContextError("not_a_file", f"{path} is {error.what}, not a regular file", "put a file there") from None
    except (OSError, ValueError) as error:
        raise ContextError("unreadable", f"{path} cannot be read ({cause(error)})", "make it readable") from None


def read(reader: Reader, file: File) -> bytes:
    """The file's text as UTF-8, with no BOM."""
    return read_with_bytes(reader, file)[1]


def read_with_bytes(reader: Reader, file: File) -> tuple[bytes, bytes]:
    """The file's bytes as they are on the disk, and its text."""
    longest = _UTF32_GROWTH * (file.whole_limit + 1)
    saved = read_bytes(reader, file.root, file.path, longest, lambda inside: _require_accepted(file, inside))
    if len(saved) > longest or len(text := to_utf8(saved, file.path, file.encoding, file.command)) > file.whole_limit:
        raise too_large(file)
    return saved, text


def rewrite(file: File, saved: bytes, text: str) -> None:
    """Put `text` in place of the bytes that were `saved`, with their encoding and BOM. A link stays a link."""
    bom, encoding = _marked_encoding(saved, file.encoding)
    try:
        # Some encodings have two codes for one character, so lines that we did not touch could change.
        if saved.decode(encoding).encode(encoding) != saved:
            raise ValueError(f"its bytes cannot be kept exactly in {encoding}")
        inside = target(Reader(), file.root, file.path)
        _require_accepted(file, inside)
        is_written = replace_below(file.root, inside, saved, bom + text.encode(encoding))
    except (OSError, ValueError) as error:
        problem = f"{file.path} cannot be written ({cause(error)})"
        raise ContextError("not_restored", problem, "correct that, or edit the file by hand") from None
    if not is_written:
        raise ContextError("not_restored", f"{file.path} has changed since it was shown", "run this again")


def too_large(file: File) -> ContextError:
    problem = f"{file.path} is over the limit of {file.limit:,} bytes"
    return ContextError("too_large", problem, f"shorten it, or raise the limit with `{file.command} --max-bytes N`")


def _require_accepted(file: File, inside: str) -> None:
    """Agents and `git pull` write links and LoopX's registry, so those must not lead us to a secret in the project."""
    if file.accepted is None or inside in file.accepted:
        return
    if file.named_by_loopx and inside.startswith(LOOPX_FOLDERS):
        return
    linked_folders = {os.path.dirname(path) for path in file.accepted - {file.path}}
    if file.link_may_move and inside.lower().endswith(".md") and os.path.dirname(inside) in linked_folders:
        return  # People point a link at one plan after another.
    if not file.link_may_move and not file.named_by_loopx:
        raise ContextError(
            "not_registered", f"{file.path} is a link to {inside}", "replace the link with a regular file"
        )
    if file.path in file.accepted:
        problem = f"{file.path} now leads to {inside}, which you have not registered"
    else:
        problem = f"LoopX's registry now names {inside}, which you have not registered"
    command = "goal add" if file.named_by_loopx else f"goal add {quoting.quote(file.path)}"
    raise ContextError("not_registered", problem, f"undo that change, or accept it with `loopx-context {command}`")


_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_CONTROL_BYTES = bytes(range(8))


def _marked_encoding(data: bytes, declared: str | None) -> tuple[bytes, str]:
    """The BOM that `data` starts with, if any, and its encoding."""
    return next(((bom, marked) for bom, marked in _BOMS if data.startswith(bom)), (b"", declared or "utf-8"))


def to_utf8(data: bytes, name: str, declared: str | None, command: str | None = None) -> bytes:
    """The encoding is that of a BOM, else the declared one, else UTF-8. It is never guessed."""
    _, encoding = _marked_encoding(data, declared)
    command = command or f"goal add {quoting.quote(name)}"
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

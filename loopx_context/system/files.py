"""Opening and replacing files safely."""

from __future__ import annotations

import errno
import os
import time
from collections.abc import Iterator
from contextlib import suppress

from loopx_context import gate
from loopx_context.gate import posix  # On Windows, that is windows.py.
from loopx_context.system import folders, ospath

CAN_REPLACE_AN_OPEN_FILE = not ospath.IS_WINDOWS
_LONGEST_OPEN_SECONDS = 7 * 24 * 3600


def open_file(path: str, flags: int = os.O_RDONLY, mode: int = 0o600) -> int:
    """As `os.open`. It never waits for a pipe, nor keeps Codex from moving a transcript."""
    return posix.open(path, flags | posix.O_NONBLOCK, mode)


def read_at(handle: int, length: int, offset: int) -> bytes:
    return posix.pread(handle, length, offset)


def open_below(root: str, name: str) -> int:
    """A descriptor for `name`, a path under `root` with no `..` in it. Raises OSError if any part of it is a link."""
    with folders.below(root, os.path.dirname(name)) as folder:
        return folder.open(os.path.basename(name), os.O_RDONLY)


def walk(top: str) -> Iterator[tuple[str, list[str], list[str]]]:
    """As `os.walk`, which on Windows would enter junctions."""
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = [name for name in subfolders if gate.entry(f"{folder}/{name}") == gate.FOLDER]
        yield ospath.spelled(folder), subfolders, names


def read_file(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


def may_be_written_until(written: float) -> float:
    """No write was later than this, to a file with that time. On Windows, an open file's time can stand still."""
    return time.time() if ospath.IS_WINDOWS and time.time() - written < _LONGEST_OPEN_SECONDS else written


def write_file(path: str, data: bytes, *, durable: bool = True, mode: int = 0o600) -> None:
    """Replace `path` in one step. A durable write also survives a power cut."""
    folder = os.path.dirname(path)
    temporary = os.path.join(folder, f".tmp-{os.urandom(8).hex()}")
    try:
        with open(open_file(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        posix.replace(temporary, path)
    except BaseException:
        remove_file(temporary)
        raise
    if durable:
        with folders.OpenFolder(folder) as opened:
            opened.sync()


def replace_below(root: str, name: str, old: bytes, new: bytes) -> bool:
    """Replace a file under `root` in one step, if it still holds `old`, and tell whether it did.

    It keeps the file's permissions, and its owner where the system allows. As in `open_below`, no link is followed.
    """
    last, temporary = os.path.basename(name), f".tmp-{os.urandom(8).hex()}"
    with folders.below(root, os.path.dirname(name)) as folder:
        try:
            with open(folder.open(last, os.O_RDWR), "rb") as current:  # For writing, so a read-only file is refused.
                status = os.fstat(current.fileno())
                if status.st_nlink > 1:
                    raise OSError(errno.EMLINK, "it has a hard link, which would keep the old text")
                with open(folder.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                    file.write(new)
                    file.flush()
                    folders.copy_permissions(status, file.fileno())
                    os.fsync(file.fileno())
                if current.read(len(old) + 1) != old or not os.path.samestat(status, folder.lstat(last)):
                    return False
            folder.replace(temporary, last)
            return True
        finally:
            with suppress(OSError):
                folder.unlink(temporary)


def remove_file(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)

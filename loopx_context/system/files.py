"""Opening, replacing and locking files safely."""

from __future__ import annotations

import errno
import fcntl
import os
import stat
import time
from contextlib import suppress

from loopx_context.system.deadline import Deadline

# Passing through a folder needs no right to list it, where the system can open one for that alone.
_THROUGH_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY


def open_below(root: str, name: str, flags: int = os.O_RDONLY, mode: int = 0o666) -> int:
    """A descriptor for `name`, a path under `root` with no `..` in it. Raises OSError if any part of it is a link.

    A path that is checked and then opened can be swapped for a link in between. Here each part is opened from the
    folder before it, so what was opened lies under `root`. It never waits for a pipe: check its kind with `fstat`.
    """
    *folders, last = name.split("/")
    parent = os.open(root, _THROUGH_FOLDER)
    try:
        for folder in folders:
            child = os.open(folder, _THROUGH_FOLDER | os.O_NOFOLLOW, dir_fd=parent)
            os.close(parent)
            parent = child
        return os.open(last, flags | os.O_NOFOLLOW | os.O_NONBLOCK, mode, dir_fd=parent)
    finally:
        os.close(parent)


def read_file(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


def write_file(path: str, data: bytes, *, durable: bool = True, mode: int = 0o600) -> None:
    """Replace `path` in one step. A durable write also survives a power cut."""
    folder = os.path.dirname(path)
    temporary = os.path.join(folder, f".tmp-{os.urandom(8).hex()}")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        os.replace(temporary, path)
    except BaseException:
        remove_file(temporary)
        raise
    if durable:
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def replace_below(root: str, name: str, old: bytes, new: bytes) -> bool:
    """Replace a file under `root` in one step, if it still holds `old`, and tell whether it did.

    It keeps the file's permissions, and its owner where the system allows. As in `open_below`, no link is followed.
    """
    folder, last = os.path.split(name)
    temporary = f".tmp-{os.urandom(8).hex()}"
    parent = open_below(root, folder or ".", os.O_RDONLY | os.O_DIRECTORY)
    try:
        # It is opened for writing so that a read-only file is refused.
        with open(os.open(last, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent), "rb") as current:
            status = os.fstat(current.fileno())
            if status.st_nlink > 1:
                raise OSError(errno.EMLINK, "it has a hard link, which would keep the old text")
            with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent), "wb") as file:
                file.write(new)
                file.flush()
                with suppress(OSError):
                    os.fchown(file.fileno(), status.st_uid, status.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(status.st_mode))
                os.fsync(file.fileno())
            if current.read(len(old) + 1) != old or not os.path.samestat(status, os.lstat(last, dir_fd=parent)):
                return False
        os.replace(temporary, last, src_dir_fd=parent, dst_dir_fd=parent)
        return True
    finally:
        with suppress(OSError):
            os.unlink(temporary, dir_fd=parent)
        os.close(parent)


def remove_file(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)


class Lock:
    """An exclusive lock on a file. The system releases it when its process dies."""

    def __init__(self, handle: int) -> None:
        """`handle` must be a regular file that is open for writing: NFS locks nothing else."""
        self._handle = handle

    @classmethod
    def at(cls, path: str) -> Lock:
        return cls(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))

    def acquire(self, patience: float) -> bool:
        deadline = Deadline(patience)
        while True:
            try:
                fcntl.flock(self._handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            except BlockingIOError:
                if deadline.passed:
                    return False
                time.sleep(0.005)

    def wait(self) -> None:
        fcntl.flock(self._handle, fcntl.LOCK_EX)

    def close(self) -> None:
        os.close(self._handle)

    def __enter__(self) -> Lock:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

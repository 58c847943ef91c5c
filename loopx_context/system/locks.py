"""Locks on files. The system releases one when its file is closed, as when its process dies."""

from __future__ import annotations

import os
import sys
import time

from loopx_context.system.deadline import Deadline
from loopx_context.system.files import open_file


def try_lock(handle: int, *, is_shared: bool = False, span: tuple[int, int] | None = None) -> bool:
    """Whether it got the lock: on the whole file or, as SQLite locks, on a `span` of (start, length) bytes."""
    if sys.platform == "win32":
        from loopx_context.system import windows

        return windows.try_lock(handle, *(span or (0, 1)), is_shared=is_shared)
    else:
        import fcntl

        kind = (fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX) | fcntl.LOCK_NB
        try:
            if span:
                fcntl.lockf(handle, kind, span[1], span[0])
            else:
                fcntl.flock(handle, kind)
        except (BlockingIOError, PermissionError):
            return False
        return True


class Lock:
    """An exclusive lock on a file."""

    def __init__(self, handle: int) -> None:
        """`handle` must be a regular file that is open for writing: NFS locks nothing else."""
        self._handle = handle

    @classmethod
    def at(cls, path: str) -> Lock:
        return cls(open_file(path, os.O_RDWR | os.O_CREAT))

    def acquire(self, patience: float) -> bool:
        deadline = Deadline(patience)
        while not try_lock(self._handle):
            if deadline.passed:
                return False
            time.sleep(0.005)
        return True

    def wait(self) -> None:
        self.acquire(float("inf"))

    def close(self) -> None:
        os.close(self._handle)

    def __enter__(self) -> Lock:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

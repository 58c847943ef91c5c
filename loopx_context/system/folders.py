"""A folder that is held open, so that no link can lead out of it.

A path that is checked and then used can be swapped for a link in between. So each part of a path is opened from the
folder before it, without following a link or waiting for a pipe, and what was opened is what is checked. Windows cannot
open a name from a folder. There the folders are held so that nobody can rename them, which keeps their paths true.
"""

from __future__ import annotations

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Self

if sys.platform == "win32":
    from loopx_context.system import windows

    class OpenFolder:
        def __init__(self, path: str) -> None:
            self.path, self._pins = path.rstrip("/"), ExitStack()

        def subfolder(self, name: str) -> OpenFolder:
            folder = OpenFolder(self.path)
            with ExitStack() as pins:
                for part in name.split("/"):
                    handle = folder._open(part, os.O_RDONLY, pins_it=True)
                    pins.callback(os.close, handle)
                    folder.path += f"/{part}"
                    if not stat.S_ISDIR(os.fstat(handle).st_mode):
                        raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), folder.path)
                folder._pins = pins.pop_all()
            return folder

        def _open(self, name: str, flags: int, *, pins_it: bool = False) -> int:
            handle = windows.open(f"{self.path}/{name}", flags, follows_links=False, pins_it=pins_it)
            if stat.S_ISLNK(windows.fstat(handle).st_mode):
                os.close(handle)
                raise OSError(errno.ELOOP, "it is a link", f"{self.path}/{name}")
            return handle

        def open(self, name: str, flags: int, mode: int = 0o666) -> int:
            return self._open(name, flags)

        def lstat(self, name: str) -> os.stat_result:
            status = os.lstat(f"{self.path}/{name}")
            return os.stat_result((windows.Status(status).st_mode, *status[1:]))

        def names(self) -> Iterator[str]:
            with os.scandir(self.path) as entries:
                yield from (entry.name for entry in entries)

        def mkdir(self, name: str) -> None:
            os.mkdir(f"{self.path}/{name}")

        def replace(self, source: str, target: str) -> None:
            windows.replace(f"{self.path}/{source}", f"{self.path}/{target}", only_if_unchanged=True)

        def unlink(self, name: str) -> None:
            os.unlink(f"{self.path}/{name}")

        def sync(self) -> None:
            pass  # NTFS journals its folders.

        def __enter__(self) -> Self:
            return self

        def __exit__(self, *_: object) -> None:
            self._pins.close()

    def copy_permissions(status: os.stat_result, handle: int) -> None:
        pass  # A new file takes those of its folder.

else:
    # Passing through a folder needs no right to list it, where the system can open one for that alone.
    _THROUGH_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY

    class OpenFolder:
        def __init__(self, path: str, handle: int | None = None) -> None:
            """`path` itself may lead through links."""
            self.path = path
            self._handle = os.open(path, _THROUGH_FOLDER) if handle is None else handle

        def subfolder(self, name: str) -> OpenFolder:
            """`name` may have several parts, but no `..`."""
            first, _, rest = name.partition("/")
            folder = OpenFolder(f"{self.path}/{first}", self.open(first, _THROUGH_FOLDER))
            if not rest:
                return folder
            with folder:
                return folder.subfolder(rest)

        def open(self, name: str, flags: int, mode: int = 0o666) -> int:
            """A descriptor, which may be of any kind: check that with `fstat`."""
            return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, mode, dir_fd=self._handle)

        def lstat(self, name: str) -> os.stat_result:
            return os.lstat(name, dir_fd=self._handle)

        def names(self) -> Iterator[str]:
            """One at a time, so that the caller can stop in a huge folder."""
            with ExitStack() as exits:
                exits.callback(os.close, handle := self.open(".", os.O_RDONLY))
                yield from (entry.name for entry in exits.enter_context(os.scandir(handle)))

        def mkdir(self, name: str) -> None:
            os.mkdir(name, dir_fd=self._handle)

        def replace(self, source: str, target: str) -> None:
            os.replace(source, target, src_dir_fd=self._handle, dst_dir_fd=self._handle)

        def unlink(self, name: str) -> None:
            os.unlink(name, dir_fd=self._handle)

        def sync(self) -> None:
            """Make its changes survive a power cut."""
            handle = self.open(".", os.O_RDONLY)
            try:
                os.fsync(handle)
            finally:
                os.close(handle)

        def __enter__(self) -> Self:
            return self

        def __exit__(self, *_: object) -> None:
            os.close(self._handle)

    def copy_permissions(status: os.stat_result, handle: int) -> None:
        """Give an open file another's owner and mode, as far as the system allows."""
        with suppress(OSError):
            os.fchown(handle, status.st_uid, status.st_gid)
        with suppress(OSError):
            os.fchmod(handle, status.st_mode & 0o777)


def below(root: str, name: str) -> OpenFolder:
    """The folder `name` under `root`. Raises OSError if any part of `name` is a link."""
    with OpenFolder(root) as top:
        return top.subfolder(name or ".")

"""A folder of the ledger, held open so that no link can lead out of it. Only regular files are used."""

from __future__ import annotations

import io
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress

from loopx_context.errors import ContextError
from loopx_context.system import folders
from loopx_context.work.limits import too_large

# One name is enough, since writers take turns. What a killed writer leaves here, the next one removes.
_TEMPORARY = ".tmp-write"


class Folder:
    def __init__(self, opened: folders.OpenFolder) -> None:
        self._opened = opened
        self.path = opened.path
        self.before_replacing: Callable[[], None] = lambda: None

    @classmethod
    def below(cls, root: str, name: str) -> Folder:
        with cls(folders.OpenFolder(root)) as top:
            return top.subfolder(name)

    def __enter__(self) -> Folder:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.__exit__()

    def path_of(self, name: str) -> str:
        return f"{self.path}/{name}"

    def names(self) -> Iterator[str]:
        return self._opened.names()

    def subfolder(self, name: str) -> Folder:
        try:
            return Folder(self._opened.subfolder(name))
        except OSError as error:
            error.filename = self.path_of(name)
            with suppress(OSError):
                _require_folder(self.path_of(name), self._opened.lstat(name))
            raise

    def make_subfolder(self, name: str) -> None:
        with suppress(FileExistsError):
            self._opened.mkdir(name)
            self._opened.sync()

    def status(self, name: str) -> os.stat_result | None:
        """The status of a regular file, or None if nothing has that name. Anything else is refused."""
        try:
            status = self._opened.lstat(name)
        except FileNotFoundError:
            return None
        _require_file(self.path_of(name), status)
        return status

    def open(self, name: str, flags: int = os.O_RDONLY) -> int:
        """A descriptor for a regular file. The caller closes it."""
        try:
            handle = self._opened.open(name, flags)
        except OSError as error:
            self.status(name)  # Says "is a link", where the system says "too many levels of symbolic links".
            error.filename = self.path_of(name)
            raise
        try:
            _require_file(self.path_of(name), os.fstat(handle))
        except BaseException:
            os.close(handle)
            raise
        return handle

    def read(self, name: str, limit: int) -> bytes:
        with io.FileIO(self.open(name)) as file:
            return read_whole(file, self.path_of(name), limit)

    def replace(self, name: str, data: bytes) -> None:
        """All or nothing, and durable when it returns. The caller holds the writer's lock."""
        earlier = self.status(name)
        self._unlink(_TEMPORARY)
        try:
            with open(self.open(_TEMPORARY, os.O_WRONLY | os.O_CREAT | os.O_EXCL), "wb") as file:
                if earlier:
                    folders.copy_permissions(earlier, file.fileno())
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            self.before_replacing()
            self._opened.replace(_TEMPORARY, name)
        except BaseException:
            with suppress(OSError):
                self._unlink(_TEMPORARY)
            raise
        self._opened.sync()

    def remove(self, name: str) -> None:
        """Durable when it returns."""
        self._unlink(name)
        self._opened.sync()

    def _unlink(self, name: str) -> None:
        try:
            self._opened.unlink(name)
        except FileNotFoundError:
            pass
        except OSError as error:
            error.filename = self.path_of(name)
            raise


def read_whole(file: io.FileIO, path: str, limit: int) -> bytes:
    """The file at the size that it has now, so that one that keeps growing still ends."""
    left = os.fstat(file.fileno()).st_size
    if left > limit:
        raise too_large(path, limit, "restore it, or make it smaller")
    pieces = []
    while left and (piece := file.read(left)):
        pieces.append(piece)
        left -= len(piece)
    return b"".join(pieces)


def _require_file(path: str, status: os.stat_result) -> None:
    if not stat.S_ISREG(status.st_mode):
        problem = f"{path} is {_kind(status)}, not a regular file"
        raise ContextError("bad_ledger", problem, "remove it, or put the real file there")


def _require_folder(path: str, status: os.stat_result) -> None:
    if not stat.S_ISDIR(status.st_mode):
        problem = f"{path} is {_kind(status)}, not a folder"
        raise ContextError("bad_ledger", problem, "remove it, or put the real folder there")


def _kind(status: os.stat_result) -> str:
    kinds = {stat.S_IFLNK: "a link", stat.S_IFIFO: "a pipe", stat.S_IFDIR: "a folder", stat.S_IFREG: "a file"}
    return kinds.get(stat.S_IFMT(status.st_mode), "a socket or device")

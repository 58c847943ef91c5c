"""Windows' own calls. The first part has the names and the behaviour of `posix`, and the gate uses it in its place."""

from __future__ import annotations

import sys

assert sys.platform == "win32"

import ctypes
import errno
import msvcrt
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import wintypes
from os import O_CREAT, O_RDONLY, O_TRUNC, O_WRONLY, _exit, access, close, getpid, listdir, stat, unlink, write
from stat import S_IFLNK
from types import SimpleNamespace
from typing import Any

from loopx_context.system.ospath import getcwd, spelled

O_NONBLOCK = 0  # No pipe lies among files.
environ = {name.encode(): value.encode(errors="replace") for name, value in os.environ.items()}
getppid = getpid  # Only a hook that is run twice needs its parent's id, and here none is.

_KERNEL = ctypes.WinDLL("kernel32", use_last_error=True)
_KERNEL.CreateFileW.restype = _KERNEL.CreateJobObjectW.restype = _KERNEL.OpenProcess.restype = ctypes.c_ssize_t
_READ, _WRITE, _APPEND = 0x80000000, 0x40000000, 4
_SHARE_READ_AND_WRITE, _SHARE_DELETE = 3, 4
_CREATE_NEW, _CREATE_ALWAYS, _OPEN_EXISTING, _OPEN_ALWAYS = 1, 2, 3, 4
_ALSO_FOLDERS, _NOT_THROUGH_A_LINK = 0x02000000, 0x00200000
_NAMES_ANOTHER_PLACE = 0x20000000  # In the tag of a link or a junction, but not of a file in OneDrive.
_REPLACE_PATIENCE = 3.0


class Status:
    """As on POSIX: a junction is a link, and `st_ctime` is the time of the last change, not that of creation."""

    def __init__(self, status: Any, path: str = "") -> None:
        self._status, self._path = status, path
        self.st_mode: int = S_IFLNK if status.st_reparse_tag & _NAMES_ANOTHER_PLACE else status.st_mode
        self.st_ino: int = status.st_ino
        self.st_size: int = status.st_size

    @property
    def st_ctime_ns(self) -> int:
        """A copy keeps its source's time of writing, and its target's of creation. FAT records only those two."""
        return int(max(self._status.st_ctime_ns, self._status.st_mtime_ns, _change_time(self._path)))


def _change_time(path: str) -> int:
    """In nanoseconds since 1970, or 0 where it cannot be had."""
    read_attributes, basic_info, ticks_before_1970 = 0x80, 0, 116_444_736_000_000_000
    sharing, flags = _SHARE_READ_AND_WRITE | _SHARE_DELETE, _ALSO_FOLDERS | _NOT_THROUGH_A_LINK
    handle = wintypes.HANDLE(_KERNEL.CreateFileW(path, read_attributes, sharing, None, _OPEN_EXISTING, flags, None))
    info = (ctypes.c_int64 * 5)()  # Created, read, written, changed, and its attributes.
    _KERNEL.GetFileInformationByHandleEx(handle, basic_info, info, ctypes.sizeof(info))
    _KERNEL.CloseHandle(handle)
    return max(0, int(info[3] - ticks_before_1970) * 100)


def lstat(path: str) -> Status:
    return Status(os.lstat(path), path)


def fstat(handle: int) -> Status:
    return Status(os.fstat(handle))


def readlink(path: str) -> str:
    try:
        return spelled(os.readlink(path))
    except ValueError as error:  # A link of a kind that Python cannot read, such as WSL's.
        raise OSError(str(error)) from None


@contextmanager
def scandir(folder: str) -> Iterator[Iterator[Any]]:
    def described(entry: os.DirEntry[str]) -> SimpleNamespace:
        is_a_link = bool(entry.stat(follow_symlinks=False).st_reparse_tag & _NAMES_ANOTHER_PLACE)
        return SimpleNamespace(
            name=entry.name, is_symlink=lambda: is_a_link, is_dir=entry.is_dir, is_file=entry.is_file
        )

    with os.scandir(folder) as entries:
        yield map(described, entries)


def open(path: str, flags: int, mode: int = 0, *, follows_links: bool = True, pins_it: bool = False) -> int:
    """Always binary, and also for a folder. Others can still rename or delete the file, unless this `pins_it`."""
    rights = _WRITE if flags & os.O_WRONLY else _READ | _WRITE if flags & os.O_RDWR else _READ
    if flags & os.O_APPEND:  # With only this right, the system itself puts each write at the end.
        rights = _READ | _APPEND
    creating = _CREATE_NEW if flags & os.O_EXCL else _CREATE_ALWAYS if flags & O_TRUNC else _OPEN_ALWAYS
    handle = _KERNEL.CreateFileW(
        os.fspath(path),
        wintypes.DWORD(rights),
        _SHARE_READ_AND_WRITE | (0 if pins_it else _SHARE_DELETE),
        None,
        creating if flags & O_CREAT else _OPEN_EXISTING,
        _ALSO_FOLDERS | (0 if follows_links else _NOT_THROUGH_A_LINK),
        None,
    )
    if handle == -1:
        code = ctypes.get_last_error()
        raise OSError(None, ctypes.FormatError(code), path, code)
    return msvcrt.open_osfhandle(handle, flags & os.O_APPEND | os.O_NOINHERIT)


def pread(handle: int, length: int, offset: int) -> bytes:
    os.lseek(handle, offset, os.SEEK_SET)
    return os.read(handle, length)


def replace(source: str, target: str, *, only_if_unchanged: bool = False) -> None:
    """Windows replaces no file that is open. A reader, an indexer or a virus scanner soon lets go of it."""
    end, changed = time.monotonic() + _REPLACE_PATIENCE, _change_time(target)
    while True:
        try:
            return os.replace(source, target)
        except PermissionError:
            time.sleep(0.01)
            if time.monotonic() > end or (only_if_unchanged and _change_time(target) != changed):
                raise PermissionError(errno.EACCES, "another program has it open, or it is read-only", target) from None


# What `posix` has no name for.


class _Overlapped(ctypes.Structure):
    _fields_ = (("internal", ctypes.c_size_t * 2), ("offset", ctypes.c_uint64), ("event", wintypes.HANDLE))


def try_lock(handle: int, start: int, length: int, *, is_shared: bool) -> bool:
    """Lock those bytes until the file is closed."""
    without_waiting, exclusively, is_locked = 1, 2, 33
    flags, place = without_waiting | (0 if is_shared else exclusively), ctypes.byref(_Overlapped(offset=start))
    if _KERNEL.LockFileEx(wintypes.HANDLE(msvcrt.get_osfhandle(handle)), flags, 0, length, 0, place):
        return True
    if (code := ctypes.get_last_error()) != is_locked:
        raise ctypes.WinError(code)
    return False


class _JobLimits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which we set only the flags."""

    _fields_ = (("times", ctypes.c_int64 * 2), ("flags", wintypes.DWORD), ("others", ctypes.c_byte * 124))


class Job:
    """A process with all that it starts. They end when this is closed, as when we die."""

    def __init__(self, process_id: int) -> None:
        extended_limits, kill_on_close, may_set_quota_and_end = 9, 0x2000, 0x101
        self._handle = wintypes.HANDLE(_KERNEL.CreateJobObjectW(None, None))
        limits = _JobLimits(flags=kill_on_close)
        _KERNEL.SetInformationJobObject(self._handle, extended_limits, ctypes.byref(limits), ctypes.sizeof(limits))
        process = wintypes.HANDLE(_KERNEL.OpenProcess(may_set_quota_and_end, False, process_id))
        _KERNEL.AssignProcessToJobObject(self._handle, process)
        _KERNEL.CloseHandle(process)

    def close(self) -> None:
        if self._handle:
            _KERNEL.TerminateJobObject(self._handle, 1)
            _KERNEL.CloseHandle(self._handle)
            self._handle = wintypes.HANDLE()

"""The recording reader. All that a decision depends on is read through it, so the gate can check it all again."""

from __future__ import annotations

import errno
import os
import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from loopx_context import gate
from loopx_context.system import ospath
from loopx_context.system.files import open_below, open_file
from loopx_context.system.ospath import folded

T = TypeVar("T")
Look = tuple[str, tuple[Hashable, ...], object]  # A name in gate.LOOKS, its arguments, and what it saw.

_MAX_LINKS = 40
_NO_LIMIT = 1 << 30
_CLOCK_GRAIN_NS = 50_000_000


class NotRegular(OSError):
    """What was opened is a folder, a pipe, a socket or a device."""

    def __init__(self, kind: str) -> None:
        self.what = "a folder" if kind == gate.FOLDER else "a pipe, socket or device"
        super().__init__(errno.EINVAL, f"it is {self.what}")


class Reader:
    def __init__(self) -> None:
        self._seen: dict[tuple[str, tuple[Hashable, ...]], object] = {}
        # False once the result rests on something that the gate cannot check, such as a file in mid-change.
        self.is_repeatable = True
        self._results: dict[Hashable, Any] = {}

    def once(self, subject: Hashable, read: Callable[[], T]) -> T:
        """What `read` gives. It runs only once for `subject`, however many threads a command asks about."""
        if subject not in self._results:
            self._results[subject] = read()
        return cast(T, self._results[subject])

    @property
    def looks(self) -> list[Look]:
        return [(name, arguments, seen) for (name, arguments), seen in self._seen.items()]

    def look(self, look: Callable[..., T], *arguments: Hashable) -> T:
        """Take one of the gate's looks."""
        seen = look(*arguments)
        self.note(look, arguments, seen)
        return seen

    def note(self, look: Callable[..., object], arguments: tuple[Hashable, ...], seen: object) -> None:
        """Record what `look` gives, where that is already known."""
        if self._seen.setdefault((look.__name__, arguments), seen) != seen:
            self.is_repeatable = False

    def look_again(self, look: Callable[..., object], *arguments: Hashable) -> None:
        """Replace what a look saw, after a write of our own that changes no decision."""
        self._seen[look.__name__, arguments] = look(*arguments)

    def distrust_if_recent(self, changed_ns: int) -> None:
        """For a stamp of another program's file: a second write within one tick of the clock could leave the same."""
        if time.time_ns() - changed_ns < _CLOCK_GRAIN_NS:
            self.is_repeatable = False

    def entry(self, path: str) -> str:
        return self.look(gate.entry, path)

    def kind(self, path: str) -> str:
        """What `path` leads to, through any links."""
        try:
            return self.entry(self.resolve(path))
        except OSError:
            return gate.ABSENT

    def exists(self, path: str) -> bool:
        return self.kind(path) != gate.ABSENT

    def resolve(self, path: str) -> str:
        """As `ospath.realpath`, for an absolute path."""
        resolved, links = "/", 0

        def parts_of(path: str) -> list[str]:
            """The last first. A path that has a root starts the walk afresh."""
            nonlocal resolved
            root, rest = ospath.split_root(path)
            if ospath.is_on_a_foreign_server(root):
                raise OSError(errno.EXDEV, "it leads to another computer", path)
            resolved = root or resolved
            return rest.split("/")[::-1]

        parts = parts_of(path)
        while parts:
            following = ospath.normpath(ospath.join(resolved, parts.pop()))
            entry = self.entry(following)
            if not entry.startswith(gate.LINK):
                resolved = following
            elif (links := links + 1) > _MAX_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
            else:
                parts += parts_of(entry.removeprefix(gate.LINK))
        # Windows also has short names such as PROGRA~1, and drives that stand for folders.
        return ospath.realpath(resolved) if ospath.IS_WINDOWS else resolved

    def is_same_place(self, one: str, other: str) -> bool:
        """macOS and Windows give one file many names, which differ in letter case or Unicode form."""
        if one == other:
            return True
        if folded(one) != folded(other):
            return False
        identity = self.look(gate.identity, one)
        return identity is not None and identity == self.look(gate.identity, other)

    def relative(self, path: str, root: str) -> str | None:
        """The resolved `path` from `root` on, or None if it lies outside."""
        depth = len(root.rstrip("/").split("/"))
        parts = path.split("/")
        if not self.is_same_place("/".join(parts[:depth]) + ("/" if root.endswith("/") else ""), root):
            return None
        return "/".join(parts[depth:]) or "."

    def variable(self, name: str) -> str | None:
        self.look(gate.variable, name)
        return os.environ.get(name)

    def expand_user(self, path: str) -> str:
        if path.startswith("~"):
            self.variable("HOME")
        return ospath.expanduser(path)

    def read(self, path: str, limit: int = _NO_LIMIT) -> bytes:
        """Up to `limit` bytes of a regular file. Raises OSError, and never waits for a pipe."""
        return self._read(path, limit, lambda: open_file(path))

    def read_own(self, path: str) -> bytes:
        """As `read`, for a file that only we write, and always by replacing it. Its stamp is enough for the gate."""
        self.look(gate.stamp, path)
        data = gate.read(path, _NO_LIMIT)
        if isinstance(data, str):
            raise NotRegular(data)
        return data

    def read_below(self, root: str, name: str, limit: int) -> bytes:
        """As `read`, for a resolved name under `root`. It fails if a link has been put in the way since."""
        return self._read(ospath.join(root, name), limit, lambda: open_below(root, name))

    def _read(self, path: str, limit: int, open_it: Callable[[], int]) -> bytes:
        try:
            data = gate.read_open_file(open_it(), limit)
        except OSError as error:
            self.note(gate.content, (path, limit), error.errno)
            raise
        if isinstance(data, str):
            self.note(gate.content, (path, limit), data)
            raise NotRegular(data)
        self.note(gate.content, (path, limit), gate.checksum(data))
        return data

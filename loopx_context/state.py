"""The user's state directory, and the atomic writes, locks and caches that everything in it uses."""

from __future__ import annotations

import fcntl
import marshal
import os
import sys
import time

from xxhash import xxh3_64_digest, xxh3_128_hexdigest

from loopx_context import __version__
from loopx_context.errors import ContextError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

DEFAULT_HOME = "~/.local/state/loopx-context"
_CACHE_TAG = f"loopx-context cache 1 {__version__}\n".encode()


def key(*parts: str) -> str:
    """A file name that stands for `parts`."""
    return xxh3_128_hexdigest("\0".join(parts).encode(errors="surrogatepass"))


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


def remove_file(path: str) -> None:
    try:
        os.unlink(path)
    except OSError:
        pass


def check_format(found: object, known: int, path: str) -> None:
    if found != known:
        raise ContextError("unknown_format", f"{path} has format {found!r}, not {known}: upgrade loopx-context")


class Lock:
    """An exclusive lock on a file or folder. The system releases it when its process dies."""

    def __init__(self, path: str) -> None:
        self._handle = os.open(path, os.O_RDONLY | (0 if os.path.isdir(path) else os.O_CREAT), 0o600)

    def acquire(self, patience: float) -> bool:
        deadline = time.monotonic() + patience
        while True:
            try:
                fcntl.flock(self._handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            except BlockingIOError:
                if time.monotonic() >= deadline:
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


class State:
    """`LOOPX_CONTEXT_HOME`, else the XDG state directory. docs/storage.md lists what it holds."""

    def __init__(self, home: str | None = None) -> None:
        xdg = os.environ.get("XDG_STATE_HOME", "")
        default = os.path.join(xdg, "loopx-context") if os.path.isabs(xdg) else DEFAULT_HOME
        self.home = os.path.abspath(os.path.expanduser(home or os.environ.get("LOOPX_CONTEXT_HOME") or default))

    def path(self, name: str) -> str:
        return f"{self.home}/{name}"

    def prepare(self, name: str) -> str:
        """The path of `name`, with its folder created."""
        path = self.path(name)
        if not os.path.isdir(os.path.dirname(path)):
            os.makedirs(self.home, 0o700, exist_ok=True)
            os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        return path

    def write(self, name: str, data: bytes, *, durable: bool = True) -> None:
        write_file(self.prepare(name), data, durable=durable)

    def lock(self, name: str) -> Lock:
        return Lock(self.prepare(name))

    def recall(self, name: str) -> Any:
        """A cached value, or None where it is missing, damaged or from another release."""
        try:
            data = read_file(self.path(f"cache/{name}"))
            return marshal.loads(data[8:]) if data[:8] == xxh3_64_digest(_CACHE_TAG + data[8:]) else None
        except (OSError, ValueError, EOFError, TypeError):
            return None

    def remember(self, name: str, value: Any) -> bool:
        """Cache `value`, and tell whether that worked. No cache is needed for a right result."""
        data = marshal.dumps(value)
        try:
            self.write(f"cache/{name}", xxh3_64_digest(_CACHE_TAG + data) + data, durable=False)
        except OSError:
            remove_file(self.path(f"cache/{name}"))  # On a full disk, the old value must not outlive the new one.
            return False
        return True

    def command(self, *arguments: str) -> str:
        """A command line that works from a model's shell, whatever its PATH and environment."""
        import shlex

        script = os.path.join(os.path.dirname(sys.executable), "loopx-context")
        program = [script] if os.path.exists(script) else [sys.executable, "-P", "-m", "loopx_context"]
        usual = self.home == os.path.expanduser(DEFAULT_HOME)
        return shlex.join([*program, *([] if usual else ["--state-dir", self.home]), *arguments])

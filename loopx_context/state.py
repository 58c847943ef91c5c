"""The user's state directory, and the atomic writes, locks and caches that everything in it uses."""

from __future__ import annotations

import marshal
import os
import sys

from xxhash import xxh3_64_digest, xxh3_128_hexdigest

from loopx_context import __version__
from loopx_context.disk import Lock, read_file, remove_file, write_file
from loopx_context.errors import ContextError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

DEFAULT_HOME = "~/.local/state/loopx-context"
_CACHE_TAG = f"loopx-context cache 1 {__version__}\n".encode()


def key(*parts: str) -> str:
    """A file name that stands for `parts`."""
    return xxh3_128_hexdigest("\0".join(parts).encode(errors="surrogatepass"))


def check_format(found: object, known: int, path: str) -> None:
    if found != known:
        raise ContextError("unknown_format", f"{path} has format {found!r}, not {known}: upgrade loopx-context")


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
        return Lock.at(self.prepare(name))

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

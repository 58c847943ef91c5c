"""The user's state directory. The modules in store/ own its files, and docs/storage.md lists them."""

from __future__ import annotations

import os
import shlex
import sys

from xxhash import xxh3_128_hexdigest

from loopx_context import gate
from loopx_context.errors import ContextError
from loopx_context.system.files import Lock, write_file


def key(*parts: str) -> str:
    """A file name that stands for `parts`."""
    return xxh3_128_hexdigest("\0".join(parts).encode(errors="surrogatepass"))


def binding_file(root: str, plan: str | None = None) -> str:
    """It is named here so that a hook can see that there is none, without importing all that one holds."""
    return f"bindings/{key(root, plan) if plan else key(root)}.json"


def check_format(found: object, known: int, path: str) -> None:
    if found != known:
        raise ContextError("unknown_format", f"{path} has format {found!r}, not {known}", "upgrade loopx-context")


class State:
    def __init__(self, home: str | None = None) -> None:
        self.home = os.path.abspath(os.path.expanduser(home)) if home else gate.default_state_home()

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

    def try_to_write(self, name: str, data: bytes, *, durable: bool = False) -> bool:
        """For hooks, which must deliver from a full disk too. Tells whether it worked."""
        try:
            self.write(name, data, durable=durable)
        except OSError:
            return False
        return True

    def lock(self, name: str) -> Lock:
        return Lock.at(self.prepare(name))

    def command(self, *arguments: str) -> str:
        """A command line that works from a model's shell, whatever its PATH and environment."""
        script = os.path.join(os.path.dirname(sys.executable), "loopx-context")
        program = [script] if os.path.exists(script) else [sys.executable, "-P", "-m", "loopx_context"]
        usual = self.home == os.path.expanduser(gate.DEFAULT_HOME)
        return shlex.join([*program, *([] if usual else ["--state-dir", self.home]), *arguments])

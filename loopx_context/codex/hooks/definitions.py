"""Our hooks as Codex should see them, made from hooks/hooks.json, and Codex's list of the hooks that it sees.

A command ends with `|| true`, since a removed package must not block a prompt or a tool. That of SessionStart fails
instead, so that Codex complains once.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import msgspec

import loopx_context
from loopx_context.codex.home import ENTRY
from loopx_context.codex.hooks.protocol import EVENTS, GUARD, STOP
from loopx_context.codex.server.rpc import Client
from loopx_context.errors import cause
from loopx_context.store.state import State
from loopx_context.system import ospath, processes, quoting

# Python's `site` takes a quarter of its start, and the gate needs no library. So the command goes without it (-S), and
# names the folder that holds this package. If the package has left that folder, as when the environment was rebuilt
# for another Python, `site` finds it again.
_FIND_PACKAGE = (
    "import sys, posix; folder = sys.argv.pop(1); "
    'sys.path.append(folder) if posix.access(folder + "/loopx_context", 0) else __import__("site").main()'
)
_FIND_PACKAGE_ON_WINDOWS = "import sys; sys.path.append(sys.argv.pop(1))"  # With no quotation marks.
_PLUGIN_PROGRAM = "loopx-context-hook"


def hook_argv(state: State) -> list[str]:
    """Codex trusts a hook by its command, so every command that a release has installed must keep working."""
    interpreter = Path(sys.executable)
    # A virtual environment's `python` outlives `python3.11` when the environment is rebuilt.
    plain = interpreter.with_name("python")
    stable = plain if plain.exists() and plain.samefile(interpreter) else interpreter
    # -E and -P keep the environment and the project's own files from choosing the code that runs.
    flags = ["-E", "-P", "-S", "-X", "utf8"]
    folder = Path(loopx_context.__file__).parent.parent
    finding = _FIND_PACKAGE_ON_WINDOWS if ospath.IS_WINDOWS else _FIND_PACKAGE
    return [str(stable), *flags, "-c", f"{finding}; {ENTRY}", str(folder), state.home]


def handlers(state: State) -> dict[str, dict[str, Any]]:
    """By event: the handler to install, pinned to this interpreter and state directory.

    Each command runs the hook a second time if the first run was killed; hook.py has the other half of that.
    On Windows it does not, since PowerShell 5.1 has no `||`.
    """
    definitions = json.loads(Path(__file__).with_name("hooks.json").read_bytes())["hooks"]
    found = {event: groups[0]["hooks"][0] for event, groups in definitions.items()}
    command = quoting.for_any_shell(hook_argv(state))
    for handler in found.values():
        handler["command"] = command if ospath.IS_WINDOWS else handler["command"].replace(_PLUGIN_PROGRAM, command)
    return found


def start_failure(argv: Sequence[str]) -> str | None:
    """Why the hook command does not start, or None if it does."""
    try:
        result = subprocess.run(argv, input=b"{}", capture_output=True, cwd="/", timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        return cause(error)
    if result.returncode == 0 and ospath.IS_WINDOWS:  # There the shell's rules for quoting can still spoil it.
        status, output = processes.run_in_shell([], quoting.for_any_shell(argv), "/", 60, 400)
        return None if status == 0 else output.decode(errors="replace").strip() or f"exit status {status}"
    last_line = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return (last_line or f"exit status {result.returncode}") if result.returncode else None


def wanted_events(installed: Collection[str]) -> tuple[str, ...]:
    """Given those that have a hook of ours. Only `install --no-guard` leaves a Stop hook with no guard beside it."""
    guard_is_declined = STOP in installed and GUARD not in installed
    return tuple(event for event in EVENTS if event != GUARD or not guard_is_declined)


def is_our_command(command: object) -> bool:
    return isinstance(command, str) and (ENTRY in command or command.startswith(f"{_PLUGIN_PROGRAM} "))


def snake_case(event: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", event).lower()


class ListedHook(msgspec.Struct, rename="camel"):
    key: str
    event_name: str
    enabled: bool
    current_hash: str
    trust_status: str
    source: str
    source_path: str
    command: str | None = None
    matcher: str | None = None
    additional_context_limit: int | None = None

    def __post_init__(self) -> None:
        self.source_path = ospath.spelled(self.source_path)

    @property
    def event(self) -> str:
        return self.event_name[:1].upper() + self.event_name[1:]

    @property
    def runs(self) -> bool:
        return self.enabled and self.trust_status in ("trusted", "managed")

    @property
    def argv(self) -> tuple[str, ...]:
        """The command's words, up to its `||`."""
        try:
            return tuple(takewhile(lambda word: word != "||", quoting.words_of(self.command or "")))
        except ValueError:
            return (self.command or "",)

    @property
    def state_home(self) -> str | None:
        """The state directory that an installed command names. The plugin's names none."""
        return self.argv[-1] if any(ENTRY in word for word in self.argv[:-1]) else None

    @property
    def starts_slowly(self) -> bool:
        """Whether it is the command that the first release installed."""
        return ENTRY in self.argv

    def serves(self, state: State) -> bool:
        return self.state_home is None or Path(self.state_home).resolve() == Path(state.home).resolve()

    def as_group(self, state: State) -> dict[str, Any]:
        """This hook as an entry of hooks.json, but for another state directory."""
        command = self.command or ""
        if self.state_home:
            old, new = (quoting.for_any_shell(argv) for argv in (self.argv, (*self.argv[:-1], state.home)))
            command = command.replace(old, new)
        limit = (
            {} if self.additional_context_limit is None else {"additionalContextLimit": self.additional_context_limit}
        )
        return {"matcher": self.matcher, "hooks": [{"type": "command", "command": command, **limit}]}


class _Problem(msgspec.Struct):
    message: str


class HookList(msgspec.Struct):
    hooks: list[ListedHook] = []
    warnings: list[str] = []
    errors: list[_Problem] = []

    @property
    def ours(self) -> list[ListedHook]:
        return [hook for hook in self.hooks if is_our_command(hook.command)]

    @property
    def complaints(self) -> list[str]:
        return self.warnings + [error.message for error in self.errors]


class _HookLists(msgspec.Struct):
    data: list[HookList]


def list_hooks(client: Client, cwd: str) -> HookList:
    return client.call("hooks/list", _HookLists, cwds=[ospath.native(cwd)]).data[0]

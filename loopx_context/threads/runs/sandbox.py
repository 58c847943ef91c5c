"""Running a command in a thread's own sandbox, with its deny rules.

Bare `codex sandbox` and the server's `command/exec` take the config's permissions, which can be wider. So we hand
`codex sandbox` those that the thread's transcript records.
"""

from __future__ import annotations

import json
import os
import time
from pathlib import Path

from loopx_context.codex import binary
from loopx_context.codex.server import recorded
from loopx_context.errors import ContextError, quoted
from loopx_context.system import processes
from loopx_context.threads.runs.records import Check

_OUTPUT_BYTES = 6000
_PROBE_SECONDS = 60.0


class ThreadSandbox:
    def __init__(self, transcript: str) -> None:
        """Raises where the sandbox cannot be had."""
        stated = recorded.permissions(transcript)
        if stated is None:
            raise _no_sandbox("its transcript does not record one")
        self._folder, profile = stated
        state = {"permissionProfile": profile, "sandboxCwd": Path(self._folder).as_uri()}
        state |= {"codexLinuxSandboxExe": None, "useLegacyLandlock": False}
        self._argv = [binary.find(), "sandbox", "--sandbox-state-json", json.dumps(state), "--"]
        if (trial := self.run("exit 42", _PROBE_SECONDS)).status != 42:  # A check that cannot fail would be no check.
            raise _no_sandbox(f"`exit 42` {trial.result} in it: {quoted(trial.output.strip())}")

    def run(self, command: str, seconds: float) -> Check:
        started = time.monotonic()
        status, output = processes.run_in_shell(self._argv, command, self._folder, seconds, _OUTPUT_BYTES)
        return Check(command, status, round(time.monotonic() - started, 1), output.decode(errors="replace"))

    def can_write(self, path: str) -> bool:
        return not os.path.exists(path) or self.run(processes.command_to_test_writing(path), _PROBE_SECONDS).has_passed


def _no_sandbox(reason: str) -> ContextError:
    problem = f"no command can be run in the thread's sandbox ({reason})"
    return ContextError("no_sandbox", problem, "choose another with --sandbox, or leave out --verify")

"""Whether the shell that runs hooks prints something of its own.

Codex runs a hook's command in the account's shell. zsh then reads ~/.zshenv, and bash reads $BASH_ENV. If those print
anything, Codex no longer reads our reply as JSON, and would pass it to the model with all its escapes.
"""

from __future__ import annotations

import os
import pwd

from msgspec import Struct

from loopx_context.deadline import Deadline

_PATIENCE = 2.0


class Greeting(Struct, frozen=True):
    text: str
    start_up_file: str

    @property
    def problem(self) -> str:
        printed = f"{self.start_up_file} prints {self.text.strip()[:60]!r} before every hook"
        if self.text.lstrip().startswith(("[", "{")):
            return f"{printed}, so Codex takes each hook as failed and threads get no Goal"
        return f"{printed}, so Codex shows no warning of ours, and an edit waits for the next prompt"

    @property
    def fix(self) -> str:
        return "print that only in interactive shells, from ~/.zshrc or ~/.bashrc"


def greeting(deadline: Deadline) -> Greeting | None:
    shell = _account_shell()
    if os.path.basename(shell) == "zsh":
        start_up_file = "~/.zshenv (or the system's zshenv)"
    elif named := os.environ.get("BASH_ENV"):
        start_up_file = f"$BASH_ENV ({named})"
        if os.path.basename(shell) not in ("bash", "sh"):  # Codex uses bash in place of fish and tcsh.
            shell = "bash"
    else:
        return None
    import subprocess  # Slow to import, and most shells have no such file.

    try:
        result = subprocess.run(
            [shell, "-c", ":"], input=b"", capture_output=True, timeout=min(_PATIENCE, deadline.left)
        )
        printed = result.stdout
    except subprocess.TimeoutExpired as slow:
        printed = slow.stdout or b""
    except OSError:
        return None
    return Greeting(printed.decode(errors="replace"), start_up_file) if printed.strip() else None


def _account_shell() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_shell
    except KeyError:
        return ""

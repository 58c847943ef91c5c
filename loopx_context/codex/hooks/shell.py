"""Whether the shell that runs hooks gets in their way.

Codex runs a hook's command in the account's shell. zsh then reads ~/.zshenv, and bash reads $BASH_ENV. If those print
anything, Codex no longer reads our reply as JSON, and would pass it to the model with all its escapes.
"""

from __future__ import annotations

import os

from msgspec import Struct

from loopx_context.system import account
from loopx_context.system.deadline import Deadline

_PATIENCE = 6.0
_PROBE = b"loopx-context probe"
_ECHO = 'read -r line; printf %s "$line"'


class Interference(Struct, frozen=True):
    problem: str
    fix: str = "move the commands that do this to ~/.zshrc or ~/.bashrc, which only interactive shells read"


def interference(deadline: Deadline) -> Interference | None:
    shell = account.login_shell()
    if shell is None:
        return None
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
        patience = min(_PATIENCE, deadline.left)
        printed = subprocess.run(
            [shell, "-c", _ECHO], input=_PROBE + b"\n", capture_output=True, timeout=patience
        ).stdout
    except subprocess.TimeoutExpired:
        return Interference(f"{start_up_file} takes over {patience:.0f} seconds before every hook")
    except OSError:
        return None
    if _PROBE not in printed:
        return Interference(f"{start_up_file} reads a hook's input or ends its shell, so threads get no plan")
    text = printed.replace(_PROBE, b"").decode(errors="replace").strip()
    if not text:
        return None
    if text.startswith(("[", "{")) and not printed.startswith(_PROBE):
        consequence = "Codex treats each hook as failed and threads get no plan"
    else:
        consequence = (
            "Codex hides loopx-context's warnings, and edits to the plan reach the model only at your next prompt"
        )
    return Interference(f"{start_up_file} prints {text[:60]!r} at every hook, so {consequence}")

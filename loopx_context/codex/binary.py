"""Finding the Codex program."""

from __future__ import annotations

import glob
import os
import re
import shutil
import subprocess
import sys

from loopx_context.errors import ContextError, cause

# Before this version Codex cuts a hook's output whatever its limit, and runs the hook for a compaction a turn late.
# The model would work without its Goal, so older versions are refused.
OLDEST = (0, 154, 0)
_IN_APPS = (
    *(
        f"{folder}/{app}.app/Contents/Resources/{program}"
        for folder in ("/Applications", "~/Applications")
        for app in ("Codex", "ChatGPT")
        for program in ("codex", "codex-cli/CodexCLI.app/Contents/MacOS/codex")
    ),
    *(
        f"~/.{editor}*/extensions/openai.chatgpt-*/bin/{'macos' if sys.platform == 'darwin' else 'linux'}-*/codex"
        for editor in ("vscode", "cursor", "windsurf")
    ),
)


def find() -> str:
    if named := os.environ.get("CODEX_BIN"):
        if not (found := shutil.which(named)):
            raise ContextError(
                "no_codex", f"CODEX_BIN names {named}, which is not an executable", "correct or unset it"
            )
        return os.path.abspath(found)
    if found := shutil.which("codex") or _of_an_app():
        return os.path.abspath(found)
    try:
        from codex_cli_bin import bundled_codex_path

        return str(bundled_codex_path())
    except (ImportError, FileNotFoundError):
        fix = "put `codex` on PATH, set CODEX_BIN, or install this package's `codex` extra"
        raise ContextError("no_codex", "Codex was not found", fix) from None


def _of_an_app() -> str | None:
    """The latest that the desktop app or an editor's extension has brought."""
    home = glob.escape(os.path.expanduser("~"))
    found = [path for pattern in _IN_APPS for path in glob.glob(pattern.replace("~", home, 1)) if shutil.which(path)]
    return max(found, key=os.path.getmtime, default=None)


def version(binary: str) -> str:
    """Codex's version. Raises where it is too old."""
    try:
        result = subprocess.run([binary, "--version"], capture_output=True, timeout=30, stdin=subprocess.DEVNULL)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ContextError("no_codex", f"{binary} does not run ({cause(error)})", "reinstall Codex") from None
    return supported(result.stdout.decode(errors="replace"))


def supported(description: str) -> str:
    """The version that `description` names. Raises where it is too old."""
    if not (found := re.search(r"(\d+)\.(\d+)\.(\d+)", description)):
        raise ContextError("no_codex", f"Codex gave no version ({description[:80]!r})", "check CODEX_BIN and PATH")
    if tuple(map(int, found.groups())) < OLDEST:
        oldest = ".".join(map(str, OLDEST))
        raise ContextError("old_codex", f"Codex {found[0]} is too old", f"upgrade it to {oldest} or later")
    return found[0]

"""Finding the Codex program."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from functools import cache

from loopx_context.errors import ContextError, cause
from loopx_context.system import account, ospath

# Before this version Codex cuts a hook's output whatever its limit, and runs the hook for a compaction a turn late.
# The model would work without its Goal, so older versions are refused.
OLDEST = (0, 154, 0)


def find() -> str:
    """CODEX_BIN; or else the first Codex that is new enough, so that an old one on the PATH hides no app's."""
    if named := os.environ.get("CODEX_BIN"):
        if not (found := shutil.which(named)):
            raise ContextError(
                "no_codex", f"CODEX_BIN names {named}, which is not an executable", "correct or unset it"
            )
        return ospath.abspath(found)
    candidates = [*account.codex_programs(), *_of_the_extra()]
    if not candidates:
        fix = "put `codex` on PATH, set CODEX_BIN, or install this package's `codex` extra"
        raise ContextError("no_codex", "Codex was not found", fix)
    return _first_that_serves(tuple({ospath.realpath(path): path for path in candidates}.values()))


def _of_the_extra() -> list[str]:
    """The Codex that this package's `codex` extra brings, if that is installed."""
    try:
        from codex_cli_bin import bundled_codex_path

        return [ospath.spelled(str(bundled_codex_path()))]
    except (ImportError, FileNotFoundError):
        return []


@cache
def _first_that_serves(programs: tuple[str, ...]) -> str:
    errors = []
    for program in programs:
        try:
            version(program)
            return program
        except ContextError as error:
            errors.append(error)
    worst = min(errors, key=lambda error: error.code != "old_codex")
    raise ContextError(worst.code, "; ".join(error.problem for error in errors), worst.fix)


def version(binary: str) -> str:
    """Codex's version. Raises where it is too old."""
    try:
        result = subprocess.run([binary, "--version"], capture_output=True, timeout=30, stdin=subprocess.DEVNULL)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ContextError("no_codex", f"{binary} does not run ({cause(error)})", "reinstall Codex") from None
    return supported(result.stdout.decode(errors="replace"), f" at {binary}")


def supported(description: str, where: str = "") -> str:
    """The version that `description` names. Raises where it is too old."""
    if not (found := re.search(r"(\d+)\.(\d+)\.(\d+)", description)):
        raise ContextError(
            "no_codex", f"Codex{where} gave no version ({description[:80]!r})", "check CODEX_BIN and PATH"
        )
    if tuple(map(int, found.groups())) < OLDEST:
        oldest = ".".join(map(str, OLDEST))
        raise ContextError("old_codex", f"Codex {found[0]}{where} is too old", f"upgrade it to {oldest} or later")
    return found[0]

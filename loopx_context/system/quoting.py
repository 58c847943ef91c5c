"""Command lines for the user's shell, which is also the model's: a POSIX one, PowerShell, or else cmd."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from functools import cache
from typing import Literal

from loopx_context.errors import ContextError, printable
from loopx_context.system import ospath

Shell = Literal["posix", "powershell", "cmd"]
_PLAIN_ON_WINDOWS = r"(?:--)?\w[\w.:/\\=-]*|-\w"
_CALL = ("/d", "/c", "call")


@cache
def powershell() -> str | None:
    """Codex uses this where there is one."""
    found = (path for name in ("pwsh", "powershell") for path in ospath.on_path(name))
    return next(found, None) if ospath.IS_WINDOWS else None


def users_shell() -> Shell:
    return "posix" if not ospath.IS_WINDOWS else "powershell" if powershell() else "cmd"


def quote(word: str, shell: Shell | None = None) -> str:
    shell = shell or users_shell()
    if shell == "posix":
        return shlex.quote(word)
    if re.fullmatch(_PLAIN_ON_WINDOWS, word):
        return word
    if shell == "powershell":  # It takes curly quotation marks for straight ones.
        return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
    # cmd expands %NAME% even within quotation marks, so each % stands outside them, escaped.
    parts = (re.sub(r"\\+$", r"\g<0>\g<0>", part).replace('"', '""') for part in word.split("%"))
    return "^%".join(f'"{part}"' for part in parts)


def join(argv: Sequence[str], shell: Shell | None = None) -> str:
    shell = shell or users_shell()
    line = " ".join(quote(word, shell) for word in argv)
    return f"& {line}" if shell == "powershell" and line.startswith("'") else line


def pasteable(argv: Sequence[str]) -> str:
    """As `join`, for a terminal. Control characters go as $'…', which a POSIX shell reads back."""

    def escape(character: str) -> str:
        if printable(character) == character and character not in "\\'":
            return character
        return "".join(f"\\x{byte:02x}" for byte in os.fsencode(character))

    if ospath.IS_WINDOWS:
        return printable(join(argv))
    return " ".join(quote(word) if printable(word) == word else f"$'{''.join(map(escape, word))}'" for word in argv)


def command_prompt() -> str:
    """By its whole path, since cmd would look for `cmd` in the project first."""
    return os.environ.get("SYSTEMROOT", "C:\\Windows") + "\\System32\\cmd.exe"


def for_any_shell(argv: Sequence[str]) -> str:
    """A command line for a hook. On Windows it means the same in cmd, PowerShell 5.1 and PowerShell 7."""
    if not ospath.IS_WINDOWS:
        return shlex.join(argv)
    for word in argv:
        # PowerShell passes a word with no space on without its quotation marks.
        if odd := re.search(r'["$`%^\u201c-\u201e]' if " " in word else r'["$`%^\u201c-\u201e&|<>]', word):
            problem = f"{word} has the character {odd[0]}, which cannot be quoted for both PowerShell and cmd"
            raise ContextError("hook_broken", problem, "keep loopx-context and its state in folders with other names")
    return " ".join([command_prompt(), *_CALL, *(word if word.startswith("-") else f'"{word}"' for word in argv)])


def words_of(command: str) -> list[str]:
    """The reverse of `for_any_shell`. Raises ValueError."""
    if not ospath.IS_WINDOWS:
        return shlex.split(command)
    words = [word.strip('"') for word in shlex.split(command, posix=False)]
    return words[1 + len(_CALL) :] if tuple(words[1 : 1 + len(_CALL)]) == _CALL else words

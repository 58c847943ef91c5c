"""`os.path`, but with one spelling for each path.

On Windows that is `C:/Users/me` or `//server/share`. Whatever comes from Codex, git or the user goes through `spelled`,
so that the rest of the code can compare paths, and split them at "/". Elsewhere `spelled` changes nothing.
"""

from __future__ import annotations

import os
import sys
import unicodedata
from contextlib import suppress

IS_WINDOWS = sys.platform == "win32"
PROGRAM_ENDING = ".exe" if IS_WINDOWS else ""


def with_slashes(text: str) -> str:
    """For a prompt or a command, which may have paths in it."""
    return text.replace("\\", "/") if IS_WINDOWS else text


def spelled(path: str) -> str:
    if not IS_WINDOWS:
        return path
    path = with_slashes(path).replace("//?/UNC/", "//", 1).removeprefix("//?/")
    return path[0].upper() + path[1:] if path[1:2] == ":" else path


def native(path: str) -> str:
    """As the system's own programs write it."""
    return path.replace("/", os.sep)


def of_url(url: str) -> str:
    """The path in a `file://` address."""
    if "%" in url:
        from urllib.parse import unquote  # Slow to import.

        url = unquote(url)
    if IS_WINDOWS:
        return spelled(url.removeprefix("file:///").removeprefix("file:"))
    return url.removeprefix("file://")


def join(first: str, *others: str) -> str:
    return spelled(os.path.join(first, *others))


def normpath(path: str) -> str:
    return spelled(os.path.normpath(path))


def abspath(path: str) -> str:
    return spelled(os.path.abspath(path))


def realpath(path: str) -> str:
    return spelled(path if is_on_a_foreign_server(spelled(path)) else os.path.realpath(path))


def relpath(path: str, start: str = ".") -> str:
    try:
        return spelled(os.path.relpath(path, start))
    except ValueError:  # It is on another drive.
        return spelled(path)


def expanduser(path: str) -> str:
    return spelled(os.path.expanduser(path))


def getcwd() -> str:
    return spelled(os.getcwd())


def split_root(path: str) -> tuple[str, str]:
    """The root that a path starts from, such as "/" or "C:/", and the rest. A relative path has the root ""."""
    drive, rest = os.path.splitdrive(spelled(path))
    return (f"{drive}/" if drive or rest.startswith("/") else ""), rest


def is_root(path: str) -> bool:
    return os.path.dirname(path) == path


def path_folders() -> list[str]:
    """Those of the PATH, but never the current one. That is the project, where Windows would look first."""
    return [spelled(folder) for folder in os.get_exec_path() if os.path.isabs(folder)]


def on_path(program: str) -> list[str]:
    """Each program of that name on the PATH."""
    places = (join(folder, program + PROGRAM_ENDING) for folder in path_folders())
    return [path for path in places if os.access(path, os.X_OK) and not os.path.isdir(path)]


def is_on_a_foreign_server(path: str) -> bool:
    """Merely to look at //server/share can hang, and logs the user in there. Our own folders' servers are trusted."""
    if not (IS_WINDOWS and path.startswith("//")):
        return False
    ours = [".", "~", *filter(None, map(os.environ.get, ("CODEX_HOME", "LOOPX_CONTEXT_HOME")))]
    roots = {folded(split_root(os.path.realpath(expanduser(each)))[0]) for each in ours}
    return folded(split_root(path)[0]) not in roots


def folded(path: str) -> str:
    """The same for all spellings that differ only in letter case or Unicode form."""
    return path.lower() if path.isascii() else unicodedata.normalize("NFD", path.casefold())


def as_on_disk(root: str, path: str) -> str:
    """`path`, which starts at `root`, as its folders list it. macOS and Windows also find other spellings."""
    found: list[str] = []
    for name in path.split("/"):
        folder = "/".join([root, *found])
        with suppress(OSError):
            may_differ = not name.isascii() or os.path.lexists(f"{folder}/{name.swapcase()}")
            if may_differ and os.path.lexists(f"{folder}/{name}") and name not in (listed := os.listdir(folder)):
                name = next((each for each in listed if folded(each) == folded(name)), name)
        found.append(name)
    return "/".join(found)

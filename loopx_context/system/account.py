"""What differs between systems about the user's account, and about other programs that run in it."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from loopx_context.system import ospath
from loopx_context.system.files import read_file

HAS_UNIX_SOCKETS = not ospath.IS_WINDOWS
# Where Codex's desktop app and the editors' extensions keep their own copy of it, as patterns.
_SYSTEM = {"win32": "windows", "darwin": "macos"}.get(sys.platform, "linux")
_CODEX_IN_EDITORS = [
    f"~/.{editor}*/extensions/openai.chatgpt-*/bin/{_SYSTEM}-*/codex{ospath.PROGRAM_ENDING}"
    for editor in ("vscode", "cursor", "windsurf")
]
_CODEX_IN_MAC_APPS = [
    f"{folder}/{app}.app/Contents/Resources/{program}"
    for folder in ("/Applications", "~/Applications")
    for app in ("Codex", "ChatGPT")
    for program in ("codex", "codex-cli/CodexCLI.app/Contents/MacOS/codex")
]


def codex_programs() -> list[str]:
    """Those on the PATH in its order, and then those that apps have brought, the latest first."""
    import glob  # Slow to import.

    home = glob.escape(ospath.expanduser("~"))
    patterns = [pattern.replace("~", home, 1) for pattern in (*_CODEX_IN_MAC_APPS, *_CODEX_IN_EDITORS)]
    if ospath.IS_WINDOWS:
        patterns.append(f"{glob.escape(os.environ.get('LOCALAPPDATA', home))}/OpenAI/Codex/bin/**/codex.exe")
        # npm puts only a script on the PATH, through which no JSON argument would pass unharmed.
        patterns += [f"{glob.escape(each)}/node_modules/@openai/**/codex.exe" for each in ospath.path_folders()]
    in_apps = [path for pattern in patterns for path in glob.glob(pattern, recursive=True) if os.access(path, os.X_OK)]
    return [*ospath.on_path("codex"), *sorted(map(ospath.spelled, in_apps), key=os.path.getmtime, reverse=True)]


def login_shell() -> str | None:
    """None on Windows, where Codex runs its hooks with no profile."""
    if sys.platform == "win32":
        return None
    import pwd

    try:
        return pwd.getpwuid(os.getuid()).pw_shell
    except KeyError:
        return ""


def environment_in_home(home: str) -> dict[str, str]:
    """The least that a program needs, with `home` for the user's."""
    needed = ("PATH", "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "TEMP", "TMP")
    found = {name: os.environ[name] for name in (needed if ospath.IS_WINDOWS else ["PATH"]) if name in os.environ}
    found |= dict.fromkeys(("USERPROFILE", "APPDATA", "LOCALAPPDATA") if ospath.IS_WINDOWS else (), home)
    return {"PATH": os.defpath, **found, "HOME": home, "LANG": "C.UTF-8"}


def variable_of_server(socket_path: str, name: str) -> str | None:
    """From the environment of the process that listens there. Only Linux tells."""
    if sys.platform != "linux":
        return None
    import socket
    import struct

    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(1)
        connection.connect(os.path.realpath(socket_path))
        process, _, _ = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        for entry in os.fsdecode(read_file(f"/proc/{process}/environ")).split("\0"):
            if entry.startswith(f"{name}="):
                return entry.partition("=")[2]
    return None

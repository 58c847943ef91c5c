"""Run a command with zsh as the account's shell. Usage: python tests/zsh_account.py COMMAND...

Codex runs hooks in the shell that the passwd entry names, whatever $SHELL says. The command gets a private mount
namespace, in which it is root and /etc/passwd is a copy that gives root zsh. The machine's accounts stay as they are.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PASSWD = Path("/etc/passwd")


def with_root_shell(passwd, shell):
    entries = [line.split(":") for line in passwd.splitlines()]
    for entry in entries:
        if entry[2:3] == ["0"]:
            entry[-1] = shell
    return "".join(":".join(entry) + "\n" for entry in entries)


def main(command):
    if not command:
        return __doc__
    if not (zsh := shutil.which("zsh")):
        return "zsh is not on PATH: install it"
    with tempfile.NamedTemporaryFile("w", prefix="passwd-") as copy:
        copy.write(with_root_shell(PASSWD.read_text(), zsh))
        copy.flush()
        script = f'mount --bind "$0" {PASSWD} && exec "$@"'
        return subprocess.call(["unshare", "--map-root-user", "--mount", "sh", "-c", script, copy.name, *command])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

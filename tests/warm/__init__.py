"""Warm starts: our programs, forked from a server that has imported the package already.

Imports are most of what a command or a hook call costs. A warm process is still a process of its own, with the
caller's folder, environment and streams, and it runs the same entry point.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from warm import client

PROGRAM_CODE = "from loopx_context.cli.main import main; main()"
HOOK_FLAGS = ("-E", "-P", "-S", "-X", "utf8", "-c")


class Server:
    def __init__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="warm-")  # A socket's path must be short.
        self._socket = f"{self._folder.name}/socket"
        argv = [sys.executable, "-P", "-X", "utf8", Path(__file__).with_name("server.py"), self._socket]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(argv, env={"HOME": self._folder.name, "LANG": "C.UTF-8"}, **pipes)
        assert self._process.stdout.readline() == b"ready\n"

    def argv(self, code):
        """A command that does what `python -c CODE` does."""
        return [sys.executable, "-I", "-S", client.__file__, self._socket, code]

    def can_run(self, argv, env):
        """Whether it is our program or our hook command, in an environment that leaves Python's start as it is."""
        is_ours = Path(argv[0]).name == "loopx-context" or argv[1:7] == HOOK_FLAGS
        is_usual = env.get("LANG") == "C.UTF-8" and not any(name.startswith(("LC_", "PYTHON", "TZ")) for name in env)
        return is_ours and is_usual and Path(argv[0]).parent == Path(sys.executable).parent

    def run(self, argv, cwd, env, stdin):
        """Like `subprocess.run`."""
        code, arguments = (argv[7], ["-c", *argv[8:]]) if argv[1:7] == HOOK_FLAGS else (PROGRAM_CODE, argv)
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            given.write(stdin)
            given.seek(0)
            streams = [file.fileno() for file in (given, out, err)]
            env = {os.fsencode(name): os.fsencode(value) for name, value in env.items()}
            status = client.call(self._socket, code, list(map(os.fsdecode, arguments)), os.fspath(cwd), env, streams)
            out.seek(0)
            err.seek(0)
            return subprocess.CompletedProcess(argv, status, out.read(), err.read())

    def close(self):
        self._process.communicate()
        self._folder.cleanup()

"""A user on any system, with the real Codex, in a home whose name has a space and letters beyond ASCII."""

import json
import os
import subprocess
import sys

import oracle

from loopx_context.demo.lab import Lab
from loopx_context.system import ospath

PLAN = (
    "# Größe 测试\n\n## Tasks\n\n- [ ] Parse the file.\n- [ ] Store each row.\n\n## Acceptance\n\n"
    "- Peak memory stays under 256 MiB.\n\n## Background\n\n" + "".join(f"Fact {n} of many.\n" for n in range(200))
).replace("\n", "\r\n")
PATCHING_MODEL = "gpt-5.5"


class User(Lab):
    def __init__(self, shell):
        """`shell` is "posix", "powershell" or "cmd". Codex takes cmd where the PATH has no PowerShell."""
        super().__init__(prefix="Größe und 测试 ")
        self.shell = shell
        if shell == "cmd":
            folders = self.env["PATH"].split(os.pathsep)
            self.env["PATH"] = os.pathsep.join(each for each in folders if "powershell" not in each.lower())
        self.configure({"model": PATCHING_MODEL})

    def write(self, text, name="PLAN.md"):
        (self.project / name).parent.mkdir(parents=True, exist_ok=True)
        (self.project / name).write_bytes(text.encode())

    @property
    def plan(self):
        return (self.project / "PLAN.md").read_bytes().decode()

    def run(self, *arguments, cwd=None):
        program = os.path.join(os.path.dirname(sys.executable), f"loopx-context{ospath.PROGRAM_ENDING}")
        options = {"cwd": cwd or self.project, "env": self.env, "stdin": subprocess.DEVNULL, "timeout": 600}
        result = subprocess.run([program, *arguments], capture_output=True, **options)
        assert b"Traceback" not in result.stderr, result.stderr.decode()
        return result

    def ok(self, *arguments, **options):
        result = self.run(*arguments, "--json", **options)
        assert result.returncode == 0, (result.stdout.decode(), result.stderr.decode())
        return json.loads(result.stdout)

    @property
    def last(self):
        return self.model.work[-1]

    @property
    def holds_the_plan(self):
        """Some versions of Codex give a patched line LF in a file of CR LF."""
        return oracle.holds(self.last)["PLAN.md"].splitlines() == self.plan.splitlines()

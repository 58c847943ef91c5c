"""Watches the installed hooks from outside, and kills one on demand."""

import json
import re
import shlex
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

# Each call leaves a folder. While the kill switch exists, one call dies after our command has run, and its output
# is lost.
WRAPPER = """\
call=$(mktemp -d {folder}/call.XXXXXXXX)
cat >"$call/stdin"
echo "$call" >>{folder}/order
[ -e {folder}/kill-switch ] && mv {folder}/kill-switch "$call/killed" 2>/dev/null
({command}) <"$call/stdin" >"$call/stdout" 2>"$call/imports"
code=$?
: >"$call/finished"
[ -e "$call/killed" ] && kill -9 $$
cat "$call/stdout"
exit $code
"""


@dataclass(frozen=True)
class Call:
    folder: Path
    event: str
    thread: str

    @classmethod
    def read(cls, folder):
        stdin = json.loads((folder / "stdin").read_bytes())
        return cls(folder, stdin["hook_event_name"], stdin.get("agent_id") or stdin["session_id"])

    @property
    def mark(self):
        """Which of the walk's responses a tool's hook is about."""
        found = re.search(r"response-\d+-", (self.folder / "stdin").read_text())
        return found and found[0]

    @property
    def killed(self):
        return (self.folder / "killed").exists()

    @property
    def finished(self):
        return (self.folder / "finished").exists()

    def printed(self, text):
        stdout = self.folder / "stdout"
        return stdout.exists() and text.encode() in stdout.read_bytes()

    @property
    def answered_by_gate(self):
        """Everything behind the gate imports msgspec, and the gate does not."""
        modules = re.findall(r"^import time:.*\| +(\S+)$", (self.folder / "imports").read_text(), re.MULTILINE)
        return "loopx_context.hook" in modules and "msgspec" not in modules


class WatchedHooks:
    def __init__(self, world):
        self.folder = world.root / "hook-calls"
        self.folder.mkdir()
        (self.folder / "order").touch()
        self.calls = []
        world.change_hooks(self.wrap)

    def wrap(self, _, handler):
        interpreter = shlex.quote(shlex.split(handler["command"])[0])
        command = handler["command"].replace(interpreter, f"{interpreter} -X importtime", 1)
        handler["command"] = WRAPPER.format(folder=shlex.quote(str(self.folder)), command=command)

    def kill_next(self):
        (self.folder / "kill-switch").touch()

    def new_calls(self):
        """The calls that have started since this was last asked, in order."""
        *lines, _unfinished = (self.folder / "order").read_text().split("\n")
        new = [Call.read(Path(line)) for line in lines[len(self.calls) :]]
        self.calls += new
        return new

    def gate_hits(self):
        """How many of the finished calls the gate answered, by event and in all."""
        self.new_calls()
        answers = defaultdict(list)
        for call in self.calls:
            if call.finished:
                answers[call.event].append(call.answered_by_gate)
        answers["all"] = [answer for of_event in answers.values() for answer in of_event]
        return {
            event: {"hits": sum(hits), "calls": len(hits), "rate": round(sum(hits) / len(hits), 3)}
            for event, hits in answers.items()
        }

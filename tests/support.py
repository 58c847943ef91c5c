"""A user at a shell, with Codex (`World`) or with hook calls that we make up (`Desk`)."""

import contextlib
import difflib
import functools
import itertools
import json
import os
import shlex
import sqlite3
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import oracle

from loopx_context.codex.home import ENTRY
from loopx_context.codex.hooks import definitions
from loopx_context.codex.server import config
from loopx_context.demo.lab import Lab
from loopx_context.demo.lab import warnings as warnings
from loopx_context.demo.synthetic import history
from loopx_context.store.state import State

ROOT = Path(__file__).parent.parent
PROGRAM = str(Path(sys.executable).with_name("loopx-context"))
PLAN = history(seed=2, size=20_000, steps=0)[0].decode()
LARGE = history(seed=3, size=120_000, steps=0)[0].decode()
COMPACTS = 900_000  # A usage that makes Codex compact before its next request.
CODE_MODE_MODEL = "gpt-5.6-sol"  # In the catalog of every supported Codex; it also has the newer subagents.


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def editing(lab, reply):
    """A step of the model's script: the plan changes while the model chooses `reply`."""

    def respond(_):
        lab.edit()
        return reply

    return respond


def turn_id(events):
    return events[-1].params["turn"]["id"]


def tree(folder):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


class Shell:
    warm = None  # The `warm.Server` that conftest.py provides, except to cold tests.

    def run(self, *arguments, **options):
        return self.program(PROGRAM, *arguments, **options)

    def program(self, *argv, cwd=None, stdin=b"", env=None):
        cwd, env = cwd or self.project, {**self.env, **(env or {})}
        if self.warm and self.warm.can_run(argv, env):
            return self.warm.run(argv, cwd, env, stdin)
        return subprocess.run(argv, cwd=cwd, env=env, input=stdin, capture_output=True, timeout=300)

    def spawn(self, *arguments, env=None):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([PROGRAM, *arguments], cwd=self.project, env={**self.env, **(env or {})}, **streams)

    def ok(self, *arguments, **options):
        result = self.run(*arguments, "--json", **options)
        assert result.returncode == 0, (result.stdout, result.stderr)
        return json.loads(result.stdout)

    def error(self, *arguments, **options):
        result = self.run(*arguments, "--json", **options)
        assert result.returncode != 0, result.stdout
        assert b"Traceback" not in result.stderr, result.stderr.decode()
        return json.loads(result.stdout)

    def git(self, *arguments):
        result = self.program("git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments)
        assert result.returncode == 0, result.stderr

    def write(self, text, name="PLAN.md"):
        """Save a file, dated a minute ago so that it does not look like a save that is still under way."""
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        os.utime(path, (time.time() - 60,) * 2)
        return path

    def register(self, text=PLAN, name="PLAN.md", *flags):
        self.write(text, name)
        return self.ok("goal", "add", name, *flags)

    @property
    def plan(self):
        return (self.project / "PLAN.md").read_bytes().decode()

    def edit(self):
        """Add one line to the plan."""
        self.write(self.plan.replace("\n## Stop", f"- [ ] Late task {len(self.plan)}.\n\n## Stop", 1))


class World(Lab, Shell):
    def add_databases(self):
        """Creating them would double the cost of Codex's first start."""
        databases, _, _ = prepared_home(self.warm)
        for name, content in databases.items():
            (self.codex_home / name).write_bytes(content)

    def init(self, text=PLAN):
        self.install()
        self.register(text)

    def install(self):
        """Install the hooks. An unused home in a warm test gets a copy of one installation, with warm hooks."""
        if not self.warm or self.hooks_file.exists() or os.path.exists(self.state.home):
            self.ok("install", "--yes")
            return
        _, files, trust = prepared_home(self.warm)
        for name, content in files.items():
            self.write(content, self.home / name)
        os.chmod(self.state.home, 0o700)
        with (self.codex_home / "config.toml").open("a") as file:
            file.write(trust.replace("$HOME", str(self.home)))

    @property
    def last(self):
        return self.model.work[-1]

    @property
    def hooks_file(self):
        return self.codex_home / "hooks.json"

    def listed_hooks(self):
        with self.driver() as codex:
            return definitions.list_hooks(codex, str(self.project)).hooks

    def trust_all_hooks(self):
        states = {hook.key: {"trusted_hash": hook.current_hash} for hook in self.listed_hooks()}
        with self.driver() as codex:
            config.set_hook_states(codex, states)

    def change_hooks(self, change, trust=True):
        """Call `change(event, handler)` for each installed handler."""
        content = json.loads(self.hooks_file.read_text())
        for event, groups in content["hooks"].items():
            change(event, groups[-1]["hooks"][0])
        self.hooks_file.write_text(json.dumps(content))
        if trust:
            self.trust_all_hooks()

    def faulty_codex(self, fault, method, when="before"):
        """An environment whose Codex is the real one behind tests/faulty_codex.py."""
        script = self.root / "faulty-codex"
        words = [sys.executable, str(ROOT / "tests/faulty_codex.py"), self.codex, fault, method, when]
        script.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        script.chmod(0o755)
        return {"CODEX_BIN": str(script)}

    def managed_codex(self, **files):
        """An environment whose Codex finds these files in /etc/codex, in a mount namespace of its own."""
        for name, text in files.items():
            self.write(text, self.root / f"etc/codex/{name}.toml")
        mounting = 'mount -t overlay overlay -o "lowerdir=$0:/etc" /etc && exec "$@"'
        words = ["unshare", "--map-root-user", "--mount", "sh", "-c", mounting, f"{self.root}/etc", self.codex]
        script = self.write(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n', self.root / "managed-codex")
        script.chmod(0o755)
        return {"CODEX_BIN": str(script)}

    def servers(self):
        """The ids of processes that run with this Codex home."""
        found = []
        for path in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if f"CODEX_HOME={self.codex_home}".encode() in path.read_bytes():
                    found.append(path.parent.name)
        return found

    def transcript(self, thread):
        return max(self.codex_home.glob(f"sessions/**/*{thread}*.jsonl"), key=lambda path: path.stat().st_mtime_ns)

    def assert_holds(self, *kinds, request=None):
        """The request decodes to the plan, and has exactly these captures."""
        request = request or self.last
        assert oracle.holds(request).get("PLAN.md") == self.plan
        assert oracle.kinds(request) == list(kinds)


@functools.cache
def prepared_home(server):
    """Codex's empty databases, the files that `install` adds to a home, and the trust that it adds to config.toml."""
    command = shlex.join(server.argv(f"import sys; {ENTRY}"))  # ENTRY alone would pass for the first release's.
    with World() as world:
        world.ok("install", "--yes")
        cold = shlex.join(definitions.hook_argv(world.state))
        world.change_hooks(lambda _, handler: handler.update(command=handler["command"].replace(cold, command)))
        for database in world.codex_home.glob("*.sqlite"):
            with contextlib.closing(sqlite3.connect(database)) as connection:
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        databases = {path.name: path.read_bytes() for path in world.codex_home.glob("*.sqlite")}
        paths = [world.hooks_file, *map(Path, tree(world.state.home))]
        _, opening, trust = (world.codex_home / "config.toml").read_text().partition("\n[hooks.state")
        files = {path.relative_to(world.home): path.read_bytes() for path in paths}
        return databases, files, opening + trust.replace(str(world.home), "$HOME")


class Desk(Shell):
    def __init__(self, root):
        self.root = root.resolve()
        self.home, self.project = self.root / "home", self.root / "project"
        self.home.mkdir()
        self.project.mkdir()
        self.state = State(str(self.home / ".local/state/loopx-context"))
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LANG": "C.UTF-8", "CODEX_BIN": "/no/codex"}
        self._ids = itertools.count(1)

    def thread(self, cwd=None):
        return Transcript(self, f"thread-{next(self._ids)}", cwd or self.project)


class Transcript:
    """Writes a transcript as Codex does, and calls the installed hook command with it."""

    def __init__(self, desk, thread, cwd):
        self.desk, self.id, self.cwd = desk, thread, cwd
        self.path = desk.root / f"rollout-{thread}.jsonl"
        self.messages, self.warnings, self.turn = [], [], "turn"
        self.append("session_meta", {"id": thread, "timestamp": datetime.now(UTC).isoformat()})
        self.append("event_msg", {"type": "task_started", "turn_id": "turn", "model_context_window": 2_000_000})

    def append(self, kind, payload):
        record = {"timestamp": datetime.now(UTC).isoformat(), "type": kind, "payload": payload}
        with self.path.open("ab") as file:
            file.write(json.dumps(record, ensure_ascii=False).encode() + b"\n")

    def complete(self, item):
        self.append("event_msg", {"type": "item_completed", "item": item})

    def start_turn(self, prompt="Go on."):
        self.turn = f"turn-{self.path.stat().st_size}"
        self.append("event_msg", {"type": "task_started", "turn_id": self.turn, "model_context_window": 2_000_000})
        self.hook(prompt=prompt)
        self.complete({"type": "UserMessage", "content": [{"text": prompt}]})

    def patch(self, old, new, name="PLAN.md"):
        """The agent replaces one line of a file with `new`, which may be any number of lines."""
        path = self.cwd / name
        before = path.read_text()
        after = before.replace(f"{old}\n", new and f"{new}\n", 1)
        assert after != before
        path.write_text(after)
        _, _, *hunks = difflib.unified_diff(before.splitlines(keepends=True), after.splitlines(keepends=True), n=1)
        change = {"type": "update", "unified_diff": "".join(hunks)}
        self.complete({"type": "FileChange", "status": "completed", "changes": {str(path): change}})

    def add_message(self, text, role="developer"):
        self.append(
            "response_item", {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}
        )

    def compact(self):
        self.append("compacted", {"replacement_history": []})
        self.messages = []

    def stdin(self, event="UserPromptSubmit", **fields):
        common = {"session_id": self.id, "transcript_path": str(self.path), "cwd": str(self.cwd), "turn_id": self.turn}
        return json.dumps({**common, "hook_event_name": event, **fields}, ensure_ascii=False).encode()

    def hook(self, event="UserPromptSubmit", land=True, env=None, **fields):
        """The context that the hook adds, or ""."""
        result = self.desk.program(
            *definitions.hook_argv(self.desk.state), cwd=self.cwd, stdin=self.stdin(event, **fields), env=env
        )
        assert (result.returncode, result.stderr) == (0, b"")
        assert result.stdout.isascii()
        reply = json.loads(result.stdout or "{}")
        assert set(reply) <= {"hookSpecificOutput", "systemMessage"}
        assert bool(reply) == bool(result.stdout)
        self.warnings += [reply["systemMessage"]] if "systemMessage" in reply else []
        context = reply.get("hookSpecificOutput", {}).get("additionalContext", "")
        if context and land:
            self.add_message(context)
            self.messages.append(context)
        return context

    def sent(self, *arguments, **options):
        """The kinds of capture that a hook call adds. A notice is given by its topic."""
        context = self.hook(*arguments, **options)
        found = oracle.captures(context) if context else []
        return [subject if kind == "notice" else kind for kind, _, subject, _ in found]

    def prompt(self, text="Go on."):
        """Type a prompt, and tell the names of the documents that are then in force."""
        self.hook(prompt=text)
        return set(oracle.in_force_after(self.messages))

    @property
    def holds(self):
        return oracle.held(self.messages)

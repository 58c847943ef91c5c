"""The real Codex in a throwaway home, talking to the loopback model. Nothing of the user's is read or written."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Self

import msgspec

from loopx_context.codex import binary
from loopx_context.codex.server.events import HookCompleted
from loopx_context.codex.server.rpc import Client, Message, typed
from loopx_context.codex.server.thread_api import Opened
from loopx_context.demo.loopback import Model
from loopx_context.errors import ContextError
from loopx_context.store.state import State
from loopx_context.system import account, ospath

_TURN_PATIENCE = 60.0
_MODEL = "scripted"


class _About(msgspec.Struct, rename="camel"):
    thread_id: str


class _Failure(msgspec.Struct):
    """What one of our commands prints with `--json` when it fails."""

    error: str
    problem: str
    fix: str


def warnings(events: list[Message]) -> list[str]:
    """What hooks showed to the user."""
    hooks = [typed(event.params, HookCompleted, "hook") for event in events if event.method == "hook/completed"]
    return [warning for hook in hooks for warning in hook.warnings]


class Driver(Client):
    """Uses threads as a user's own Codex would: it knows nothing of Goals."""

    def new_thread(self, **params: object) -> str:
        return self.call("thread/start", Opened, **params).thread.id

    def turn(self, thread: str, prompt: str = "Go on.", **params: object) -> list[Message]:
        self.call("turn/start", object, threadId=thread, input=[{"type": "text", "text": prompt}], **params)
        return self.until_turn_ends(thread)

    def turn_in_mode(self, thread: str, prompt: str, mode: str, model: str = _MODEL) -> list[Message]:
        """`mode` is "plan" for Plan mode, or "default"."""
        return self.turn(thread, prompt, collaborationMode={"mode": mode, "settings": {"model": model}})

    def compact(self, thread: str) -> list[Message]:
        self.call("thread/compact/start", object, threadId=thread)
        return self.until_turn_ends(thread)

    def review(self, thread: str) -> list[Message]:
        self.call("review/start", object, threadId=thread, target={"type": "custom", "instructions": "Look."})
        return self.until_turn_ends(thread)

    def until_turn_ends(self, thread: str) -> list[Message]:
        """The events up to the end of the thread's turn."""
        events = []
        deadline = time.monotonic() + _TURN_PATIENCE
        while time.monotonic() < deadline:
            if event := self.next_event(1.0):
                events.append(event)
                if event.method == "turn/completed" and typed(event.params, _About, "turn").thread_id == thread:
                    return events
        raise ContextError(
            "codex_timeout",
            f"a scripted turn did not end in {_TURN_PATIENCE:g} s",
            "run `loopx-context doctor` to check your Codex",
        )


class Lab:
    def __init__(self, prefix: str = "loopx-context-") -> None:
        self.codex = binary.find()
        # Under the system's temporary folder, Codex refuses to create the helper links that its sandbox needs.
        parent = "/var/tmp" if not ospath.IS_WINDOWS and os.access("/var/tmp", os.W_OK) else None
        self.root = Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).resolve()
        self.home, self.project = self.root / "home", self.root / "project"
        self.codex_home = self.home / ".codex"
        self.codex_home.mkdir(parents=True)
        self.project.mkdir()
        self.state = State(str(self.home / ".local/state/loopx-context"))
        self.model = Model()
        self.env = {
            **account.environment_in_home(str(self.home)),
            "CODEX_HOME": str(self.codex_home),
            "CODEX_BIN": self.codex,
        }
        self.config: dict[str, object] = {
            "model": _MODEL,
            "model_provider": "loopback",
            "approval_policy": "never",
            "sandbox_mode": "danger-full-access",
            "check_for_update_on_startup": False,
            "chatgpt_base_url": f"{self.model.url}/none/",
            "analytics.enabled": False,
            "feedback.enabled": False,
            "skills.bundled.enabled": False,
            "model_providers.loopback.name": "loopback",
            "model_providers.loopback.base_url": f"{self.model.url}/v1",
            "model_providers.loopback.request_max_retries": 0,
            "model_providers.loopback.stream_max_retries": 0,
            f"projects.{json.dumps(str(self.project))}.trust_level": "trusted",
        }
        for feature in (
            "apps",
            "plugins",
            "remote_plugin",
            "daemon_auto_start",
            "shell_snapshot",
            "enable_request_compression",
        ):
            self.config[f"features.{feature}"] = False
        self.configure({})

    def configure(self, settings: dict[str, object]) -> None:
        """Set keys of config.toml, and keep the hook trust that Codex has added. None removes a key."""
        path = self.codex_home / "config.toml"
        _, opening, trust = (path.read_text("utf-8") if path.exists() else "").partition("\n[hooks.state")
        self.config.update(settings)
        lines = [f"{name} = {json.dumps(value)}\n" for name, value in self.config.items() if value is not None]
        path.write_text("".join(lines) + opening + trust, "utf-8")

    def driver(self) -> Driver:
        return Driver.start(str(self.project), env=self.env)

    def command(self, *arguments: str) -> None:
        """Run one of our commands in the project, as a user would, and raise its error if it fails."""
        argv = [sys.executable, "-P", "-m", "loopx_context", *arguments, "--json"]
        result = subprocess.run(argv, cwd=self.project, env=self.env, capture_output=True, stdin=subprocess.DEVNULL)
        if result.returncode == 0:
            return
        try:
            failure = msgspec.json.decode(result.stdout, type=_Failure)
        except msgspec.DecodeError:
            problem = f"`loopx-context {' '.join(arguments)}` failed ({result.stderr.decode(errors='replace').strip()})"
            failure = _Failure("failed", problem, "reinstall loopx-context")
        raise ContextError(failure.error, failure.problem, failure.fix)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.model.close()
        shutil.rmtree(self.root, ignore_errors=True)

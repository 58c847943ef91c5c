"""One command's hold on a project's threads: the binding's lock, and the servers that it talks to."""

from __future__ import annotations

import os
import shlex
import time
from contextlib import ExitStack
from typing import Self

import msgspec

from loopx_context.codex.hooks import thread_hooks
from loopx_context.codex.server import config, recorded, thread_api, turns
from loopx_context.codex.server.config import Config
from loopx_context.codex.server.rpc import Client
from loopx_context.codex.server.settings import Overrides, Settings
from loopx_context.codex.server.thread_api import Opened, Thread
from loopx_context.codex.server.turns import Listener, Turn
from loopx_context.codex.transcript import sessions
from loopx_context.codex.utf8 import require_utf8
from loopx_context.errors import ContextError
from loopx_context.sources import projects
from loopx_context.state import State, binding_file
from loopx_context.store import binding
from loopx_context.store.registry import Project

_BUSY_PATIENCE = 10.0


class Handle(msgspec.Struct, frozen=True):
    """A thread, and the server in which it is loaded."""

    client: Client
    thread: Thread

    def follow(self, flags: Settings) -> None:
        """Get the events of a thread that is open elsewhere. Codex allows that only once it has a transcript."""
        self.wait_until_idle()
        if differences := thread_api.subscribe(self.client, self.thread.id).settings.differences(flags):
            problem = f"thread {self.thread.id} is open elsewhere, so its settings stay ({'; '.join(differences)})"
            raise ContextError("settings_mismatch", problem, "change them there, or drop the flags")

    def wait_until_idle(self) -> None:
        """Codex acknowledges an injection into a running turn before it stores it, and makes an extra request for it.

        So nothing is injected until the turn has ended.
        """
        deadline = time.monotonic() + _BUSY_PATIENCE
        while self.client.shared and thread_api.read(self.client, self.thread.id).status.type == "active":
            if time.monotonic() > deadline:
                raise busy(self.thread.id)
            time.sleep(0.1)


def busy(thread: str) -> ContextError:
    return ContextError(
        "thread_busy", f"thread {thread} is in the middle of a turn", "run this again when it has ended"
    )


class Session:
    def __init__(
        self, state: State, project: Project, listener: Listener, plan: str | None = None, *, runs_turn: bool = False
    ) -> None:
        """With a `plan`, it holds that plan's own working thread, and not the project's."""
        require_utf8(project.root, "the project's folder", "rename it, and register its Goal again")
        self.state = state
        self.project = project
        self.plan = plan
        self.listener = listener
        self.warnings: list[str] = []
        self._runs_turn = runs_turn
        self._exits = ExitStack()
        self._hooks: dict[str, Overrides] = {}  # By directory.

    def __enter__(self) -> Self:
        with ExitStack() as exits:
            lock = exits.enter_context(self.state.lock(f"{binding_file(self.project.root, self.plan)}.lock"))
            if not lock.acquire(2):
                self.listener.note("waiting for another loopx-context command in this project")
                lock.wait()
            self.binding = binding.load(self.state, self.project.root, self.plan)
            self.client = Client.start(self.project.root)
            exits.callback(lambda: self.client.close())  # `restart` replaces the client.
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def save(self) -> None:
        binding.save(self.state, self.binding)

    def deliver_command(self, *flags: str) -> str:
        """For a message that tells how to go on in this working thread."""
        return shlex.join(["loopx-context", "deliver", *(["--plan", self.plan] if self.plan else []), *flags])

    def warn(self, warning: str) -> None:
        warning = warning.removeprefix("loopx-context: ")
        if warning not in self.warnings:
            self.warnings.append(warning)
            self.listener.note(warning)

    def directory(self, cwd: str | None) -> str:
        return cwd if cwd and os.path.isdir(cwd) else self.project.root

    def config_at(self, cwd: str | None) -> Config:
        """A subfolder can have a config layer of its own."""
        return config.read(self.client, self.directory(cwd))

    def run_turn(self, handle: Handle, prompt: str) -> Turn:
        listener = msgspec.structs.replace(self.listener, note=self.warn)
        return turns.run(handle.client, handle.thread.id, prompt, listener)

    def restart(self, folder: str | None = None) -> None:
        self.client.close()
        self.client = Client.start(folder or self.project.root)

    def _hook_overrides(self, folder: str | None) -> Overrides:
        """Hooks for the turn that we run. Without a turn the server ends before any hook could fire."""
        cwd = self.directory(folder)
        if cwd not in self._hooks and self._runs_turn:
            if config.hooks_are_off(self.config_at(cwd)):
                self.warn("hooks are switched off in Codex's config, so a compaction in this turn drops the Goal")
            events = thread_hooks.uncovered_events(self.client, self.state, cwd)
            self._hooks[cwd] = thread_hooks.thread_config(self.state, cwd, events)
        return self._hooks.get(cwd, {})

    def _handle(self, opened: Opened) -> Handle:
        return Handle(self.client, opened.thread)

    def start(self, wanted: Settings, folder: str | None, extra: Overrides | None = None) -> Handle:
        if folder not in (None, self.project.root):
            self.restart(folder)  # To name the folder in the request would make Codex trust it.
        return self._handle(thread_api.start(self.client, wanted, self._hook_overrides(folder) | (extra or {})))

    def fork(self, parent: str, wanted: Settings) -> Handle:
        return self._handle(thread_api.fork(self.client, parent, wanted, self._hook_overrides(wanted.cwd)))

    def resume(self, thread: str, wanted: Settings) -> Handle:
        return self._handle(thread_api.resume(self.client, thread, wanted, self._hook_overrides(wanted.cwd)))

    def look_up(self, thread: str) -> Handle:
        """The thread in the user's server if it is loaded there, else in ours, where it is not loaded yet."""
        client = self._server_of(thread)
        found = Handle(client, thread_api.read(client, thread))
        if projects.find(self.state, found.thread.cwd).root not in projects.roots(self.project):
            problem = f"thread {thread} works in {found.thread.cwd}, outside the project {self.project.root}"
            raise ContextError("other_project", problem, "run this command there, or use `deliver --new`")
        if sessions.is_archived(found.thread.path or ""):
            fix = f"unarchive it in Codex, or use `{self.deliver_command('--new')}`"
            raise ContextError("archived_thread", f"thread {thread} is archived", fix)
        return found

    def _server_of(self, thread: str) -> Client:
        if shared := Client.attach():
            self._exits.enter_context(shared)
            if thread in thread_api.loaded(shared):
                return shared
        return self.client

    def settings_of(self, thread: Thread, flags: Settings) -> Settings:
        if not os.path.exists(thread.transcript):
            raise ContextError("no_thread", f"thread {thread.id} has had no turn yet", "give it a prompt first")
        wanted = (recorded.settings(thread.transcript) or Settings()).overlaid(flags)
        if wanted.sandbox is None and wanted.profile is None:
            problem = f"the sandbox of thread {thread.id} cannot be read from its transcript, and Codex might widen it"
            raise ContextError("unknown_sandbox", problem, "name one with `loopx-context deliver --sandbox MODE`")
        return wanted

    def open(self, found: Handle, flags: Settings) -> Handle:
        """Make a thread from `look_up` ready for injection."""
        if not found.client.shared:
            return self.resume(found.thread.id, self.settings_of(found.thread, flags))
        if thread_hooks.uncovered_events(found.client, self.state, found.thread.cwd):
            problem = f"thread {found.thread.id} is already loaded without our hooks, so a compaction drops the Goal"
            self.warn(f"{problem}: run `loopx-context install`")
        return found

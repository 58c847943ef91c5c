"""One command's hold on a project's threads: the binding's lock, and the servers that it talks to."""

from __future__ import annotations

import os
import time
import uuid
from collections.abc import Container
from contextlib import ExitStack, suppress
from typing import Self

import msgspec

from loopx_context.codex.hooks import barriers, thread_hooks
from loopx_context.codex.server import config, daemon, recorded, thread_api, turns
from loopx_context.codex.server.config import Config
from loopx_context.codex.server.rpc import Client
from loopx_context.codex.server.settings import Overrides, Settings, merged
from loopx_context.codex.server.thread_api import Opened, Thread
from loopx_context.codex.server.turns import Listener, Turn
from loopx_context.codex.transcript import sessions, stored
from loopx_context.codex.transcript.activity import UNATTENDED_PROMPT
from loopx_context.codex.utf8 import require_utf8
from loopx_context.errors import ContextError
from loopx_context.plans import binding, projects
from loopx_context.plans.registry import Project
from loopx_context.plans.thread_plans import binding_file
from loopx_context.store.state import State
from loopx_context.system import quoting
from loopx_context.system.deadline import Deadline

_BUSY_PATIENCE = 10.0
_MCP_PATIENCE_MS = 10_000


class Handle(msgspec.Struct, frozen=True):
    """A thread, and the server in which it is loaded."""

    client: Client
    thread: Thread

    def follow(self, flags: Settings) -> None:
        """Get the events of a thread that is open elsewhere. Codex allows that only once it has a transcript."""
        self.wait_until_idle()
        if differences := thread_api.subscribe(self.client, self.thread.id).settings.differences(flags):
            problem = (
                f"thread {self.thread.id} is open elsewhere, "
                f"so its settings cannot be changed from here ({'; '.join(differences)})"
            )
            raise ContextError("settings_mismatch", problem, "change them there, or drop the flags")

    def wait_until_idle(self) -> None:
        """Codex acknowledges an injection into a running turn before it stores it, and makes an extra request for it.

        So nothing is injected until the turn has ended.
        """
        deadline = Deadline(_BUSY_PATIENCE)
        while self.client.shared and thread_api.read(self.client, self.thread.id).status.type == "active":
            if deadline.passed:
                raise busy(self.thread.id)
            time.sleep(0.1)


def busy(thread: str) -> ContextError:
    return ContextError(
        "thread_busy", f"thread {thread} is in the middle of a turn", "run this again when it has ended"
    )


class Terms(msgspec.Struct, frozen=True):
    """What holds for all threads and turns of one command."""

    overrides: Overrides = {}  # From `--profile` and `-c`.
    deadline: Deadline = msgspec.field(default_factory=Deadline)
    turn_seconds: float = float("inf")
    is_unattended: bool = False
    put_away: Container[str] = ()  # The Goals that a run's agent has moved, and which may therefore be missing.
    without_delivery: bool = False  # The hooks are to say nothing.


class Session:
    def __init__(
        self,
        state: State,
        project: Project,
        listener: Listener,
        plan: str | None = None,
        terms: Terms | None = None,
        *,
        runs_turn: bool = False,
    ) -> None:
        """With a `plan`, it holds that plan's own working thread, and not the project's."""
        require_utf8(project.root, "the project's folder", "rename it, and register its plan again")
        self.state = state
        self.project = project
        self.plan = plan
        self.listener = listener
        self.warnings: list[str] = []
        self.terms = terms or Terms()
        self.lacks_hooks = False  # Then nothing but an injection restores the Goal after a compaction.
        self._runs_turn = runs_turn
        self._exits = ExitStack()
        self._hooks: dict[tuple[str, bool], Overrides] = {}  # By the arguments of `_overrides`.

    def __enter__(self) -> Self:
        with ExitStack() as exits:
            lock = exits.enter_context(self.state.lock(f"{binding_file(self.project.root, self.plan)}.lock"))
            if not lock.acquire(2):
                self.listener.note("waiting for another loopx-context command in this project")
                if not lock.acquire(self.terms.deadline.left):
                    raise ContextError("timeout", "the time ran out while another command ran", "try again later")
            self.binding = binding.load(self.state, self.project.root, self.plan)
            self.client = self._start_server(self.project.root)
            exits.callback(lambda: self.client.close())  # `restart` replaces the client.
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def save(self) -> None:
        binding.save(self.state, self.binding)

    def deliver_command(self, *flags: str) -> str:
        """For a message that tells how to go on in this working thread."""
        return quoting.join(["loopx-context", "deliver", *(["--plan", self.plan] if self.plan else []), *flags])

    def warn(self, warning: str) -> None:
        warning = warning.removeprefix("loopx-context: ")
        if warning not in self.warnings:
            self.warnings.append(warning)
            self.listener.note(warning)

    def directory(self, cwd: str | None) -> str:
        return cwd if cwd and os.path.isdir(cwd) else self.project.root

    def config_at(self, cwd: str | None) -> Config:
        """A subfolder can have a config layer of its own."""
        return config.read(self.client, self.directory(cwd), self.terms.overrides)

    def run_turn(self, handle: Handle, prompt: str, schema: object = None, **callbacks: object) -> Turn:
        """`schema` is the JSON schema that the answer must have. `callbacks` replace those of the listener."""
        listener = msgspec.structs.replace(self.listener, note=self.warn, **callbacks)
        prompt_id = f"{UNATTENDED_PROMPT}{uuid.uuid4()}" if self.terms.is_unattended else None
        deadline = self.terms.deadline.at_most(self.terms.turn_seconds)
        return turns.run(
            handle.client,
            handle.thread.id,
            prompt,
            listener,
            deadline,
            clientUserMessageId=prompt_id,
            outputSchema=schema,
        )

    def _start_server(self, folder: str) -> Client:
        return Client.start(
            folder, env={**os.environ, barriers.VARIABLE: "off"} if self.terms.without_delivery else None
        )

    def restart(self, folder: str | None = None) -> None:
        self.client.close()
        self.client = self._start_server(folder or self.project.root)

    def _overrides(self, folder: str | None, *, with_plugins: bool = True) -> Overrides:
        """The user's, and hooks for the turn that we run. Without a turn the server ends before any hook could fire."""
        cwd = self.directory(folder)
        if (cwd, with_plugins) not in self._hooks and self._runs_turn and not self.terms.without_delivery:
            events = []
            if barrier := barriers.in_config(self.client, cwd, self.terms.overrides) or barriers.in_this_environment():
                self._do_without_hooks(barrier.problem)
            else:
                events = thread_hooks.uncovered_events(self.client, self.state, cwd, with_plugins=with_plugins)
            self._hooks[cwd, with_plugins] = thread_hooks.thread_config(self.state, cwd, events)
        # Codex would otherwise ask the model without the tools that the agenda names, if the machine is busy.
        patience = {"mcp_optional_startup_grace_ms": _MCP_PATIENCE_MS} if self.project.mcp else {}
        return merged(patience, self.terms.overrides, self._hooks.get((cwd, with_plugins), {}))

    def _do_without_hooks(self, cause: str, fix: str = "") -> None:
        self.lacks_hooks = True
        then = "a request after a compaction may lack the plan" if self._runs_turn else "a compaction drops the plan"
        self.warn(f"{cause}; {then}" + (f": {fix}" if fix else ""))

    def start(self, wanted: Settings, folder: str | None, isolation: Overrides | None = None) -> Handle:
        """`isolation` makes it a reviewer, which has no plugins."""
        if folder not in (None, self.project.root):
            self.restart(folder)  # To name the folder in the request would make Codex trust it.
        overrides = merged(self._overrides(folder, with_plugins=not isolation), isolation or {})
        return self._minding_its_queue(thread_api.start(self.client, wanted, overrides))

    def fork(self, parent: str, wanted: Settings) -> Handle:
        fork = self._minding_its_queue(thread_api.fork(self.client, parent, wanted, self._overrides(wanted.cwd)))
        if thread_api.has_queued_message(self.client, parent):
            self.warn(
                f"a message from `codex queue` still waits in thread {parent}, and its fork does not have it: "
                f"queue it again for thread {fork.thread.id}, or have it answered with `codex resume {parent}`"
            )
        return fork

    def resume(self, thread: str, wanted: Settings) -> Handle:
        """A run lets a queued message have its turn first. Any other command leaves the thread alone."""
        has_a_message = thread_api.has_queued_message(self.client, thread)
        if has_a_message and not self.terms.is_unattended:
            problem = f"thread {thread} has a message from `codex queue`, which would be lost if this command opened it"
            fix = f"have it answered with `codex resume {thread}`, and run this again"
            raise ContextError("message_queued", problem, fix)
        handle = self._minding_its_queue(thread_api.resume(self.client, thread, wanted, self._overrides(wanted.cwd)))
        if has_a_message:
            self._finish_queued_turns(thread)
        return handle

    def _finish_queued_turns(self, thread: str) -> None:
        if thread_api.finish_queued_turns(self.client, thread, self.terms.deadline):
            self.warn(f"a message from `codex queue` had a turn too: see `codex resume {thread}`")

    def _minding_its_queue(self, opened: Opened) -> Handle:
        """A handle whose server stays until any message that is queued during our turn has been answered."""
        handle, thread = Handle(self.client, opened.thread), opened.thread.id

        def finish(ending: type[BaseException] | None, *_: object) -> None:
            was_stopped = ending is not None and issubclass(ending, KeyboardInterrupt)
            if self._runs_turn and handle.client is self.client and not was_stopped:
                with suppress(ContextError):
                    self._finish_queued_turns(thread)

        self._exits.push(finish)
        return handle

    def look_up(self, thread: str) -> Handle:
        """The thread in the user's server if it is loaded there, else in ours, where it is not loaded yet."""
        client = self._server_of(thread)
        found = Handle(client, thread_api.read(client, thread))
        if projects.find(self.state, found.thread.cwd).root not in projects.roots(self.project):
            problem = f"thread {thread} works in {found.thread.cwd}, outside the project {self.project.root}"
            raise ContextError("other_project", problem, "run this command there, or use `deliver --new`")
        # Codex 0.154.0 can still report the old path of a thread that was archived just after a turn.
        if found.thread.path and sessions.is_archived(stored.find(found.thread.path) or found.thread.path):
            fix = f"unarchive it in Codex, or use `{self.deliver_command('--new')}`"
            raise ContextError("archived_thread", f"thread {thread} is archived", fix)
        return found

    def _server_of(self, thread: str) -> Client:
        if daemon.is_open_somewhere(thread) and (shared := Client.attach()):
            self._exits.enter_context(shared)
            if thread in thread_api.loaded(shared):
                return shared
        return self.client

    def settings_of(self, thread: Thread, flags: Settings) -> Settings:
        if not stored.find(thread.transcript):
            raise ContextError("no_thread", f"thread {thread.id} has had no turn yet", "give it a prompt first")
        wanted = (recorded.settings(thread.transcript) or Settings()).overlaid(flags)
        if wanted.sandbox is None and wanted.profile is None:
            problem = (
                f"the sandbox of thread {thread.id} cannot be read from its transcript, "
                "and Codex might resume it with a less strict one"
            )
            raise ContextError("unknown_sandbox", problem, "name one with `loopx-context deliver --sandbox MODE`")
        return wanted

    def open(self, found: Handle, flags: Settings) -> Handle:
        """Make a thread from `look_up` ready for injection."""
        thread = found.thread
        if not found.client.shared or self._takes_over(found):
            return self.resume(thread.id, self.settings_of(thread, flags))
        if self.terms.overrides:
            problem = f"thread {thread.id} is open elsewhere, so --profile and --config cannot be applied to it"
            raise ContextError("settings_mismatch", problem, "close it there, or drop the flags")
        if barrier := barriers.in_config(found.client, thread.cwd) or barriers.in_the_daemon():
            self._do_without_hooks(barrier.problem, barrier.fix)
        elif thread_hooks.uncovered_events(found.client, self.state, thread.cwd):
            self._do_without_hooks(
                f"thread {thread.id} is already loaded without loopx-context's hooks", "run `loopx-context install`"
            )
        return found

    def _takes_over(self, found: Handle) -> bool:
        """A thread whose window has gone is better run in our own server, where we can answer its requests."""
        if not self._runs_turn or not os.path.exists(found.thread.transcript):
            return False
        found.wait_until_idle()
        if thread_api.has_queued_message(found.client, found.thread.id):  # Only the user's server is sure to answer it.
            return False
        settings = recorded.settings(found.thread.transcript)
        return settings is not None and thread_api.let_go_if_abandoned(found.client, found.thread.id, settings)

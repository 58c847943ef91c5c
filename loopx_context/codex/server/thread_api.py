"""The app-server's thread calls, with the replies that we rely on."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import msgspec

from loopx_context.codex.server.rpc import Client, Refused
from loopx_context.codex.server.settings import ApprovalPolicy, Overrides, Sandbox, Settings, merged
from loopx_context.errors import ContextError
from loopx_context.system import account, ospath
from loopx_context.system.deadline import Deadline

# A server whose client was killed holds its threads for a moment longer, so a locked thread is tried again.
_LOCK_PATIENCE = 3.0
_UPDATE_PATIENCE = 5.0
_UNLOAD_PATIENCE = 1.0
_DISPATCH_PATIENCE = 2.0
_SILENCE = 0.2


class _Status(msgspec.Struct):
    type: str


class Thread(msgspec.Struct, rename="camel"):
    id: str
    status: _Status
    cwd: str
    path: str | None = None
    forked_from_id: str | None = None
    parent_thread_id: str | None = None  # In a subagent.
    created_at: float = 0.0

    def __post_init__(self) -> None:
        self.cwd, self.path = ospath.spelled(self.cwd), self.path and ospath.spelled(self.path)

    @property
    def transcript(self) -> str:
        if not self.path:
            raise ContextError(
                "ephemeral_thread",
                f"thread {self.id} is ephemeral (Codex does not save it), so this command cannot use it",
                "only the hooks (`loopx-context install`) can send it the plan",
            )
        return self.path


class _Profile(msgspec.Struct):
    id: str


class Opened(msgspec.Struct, rename="camel"):
    thread: Thread
    model: str
    model_provider: str
    cwd: str
    approval_policy: ApprovalPolicy
    sandbox: Sandbox
    reasoning_effort: str | None = None
    active_permission_profile: _Profile | None = None

    @property
    def settings(self) -> Settings:
        sandbox = msgspec.structs.replace(self.sandbox, writable_roots=self.sandbox.writable_roots - {self.cwd})
        return Settings(
            cwd=ospath.spelled(self.cwd),
            model=self.model,
            provider=self.model_provider,
            effort=self.reasoning_effort,
            approval_policy=self.approval_policy,
            sandbox=sandbox,
            profile=self.active_permission_profile.id if self.active_permission_profile else None,
        )


class _Read(msgspec.Struct):
    thread: Thread


class _NativeGoal(msgspec.Struct):
    status: str


class _GoalReply(msgspec.Struct):
    goal: _NativeGoal | None = None


class _Queue(msgspec.Struct):
    data: list[object]


def read(client: Client, thread: str) -> Thread:
    try:
        return client.call("thread/read", _Read, threadId=thread).thread
    except Refused as refusal:
        fix = "check the id, or start a new working thread with `loopx-context deliver --new`"
        raise ContextError("unknown_thread", f"Codex has no thread {thread} ({refusal.reason})", fix) from None


def native_goal_status(client: Client, thread: str) -> str | None:
    try:
        goal = client.call("thread/goal/get", _GoalReply, threadId=thread).goal
    except Refused as refusal:
        if "disabled" in refusal.reason:
            return None
        raise
    return goal.status if goal else None


def has_queued_message(client: Client, thread: str) -> bool:
    """Whether a message from `codex queue` waits for the thread, which need not be loaded."""
    try:
        return bool(client.call("thread/queue/list", _Queue, threadId=thread, limit=1).data)
    except Refused:  # Codex has no queue for it, and so starts nothing from one.
        return False


def finish_queued_turns(client: Client, thread: str, deadline: Deadline) -> bool:
    """Wait for the turns that Codex starts by itself, for messages queued during ours. Tell whether there was one.

    A message leaves the queue when its turn starts, so it would be lost if the server ended then. Nobody watches these
    turns, so their requests are declined.
    """
    has_run, patience = False, Deadline(_DISPATCH_PATIENCE)
    while not deadline.passed:
        is_waiting = has_queued_message(client, thread)
        # A thread's status lags behind its queue, so it is read only once the server has fallen silent.
        while not deadline.passed and (event := client.next_event(_SILENCE)):
            has_run |= event.method == "turn/started"
            if event.id is not None:
                client.answer(event, None)
        if read(client, thread).status.type == "active":
            patience = Deadline(_DISPATCH_PATIENCE)
        elif not is_waiting or patience.passed:  # Codex does not always start a queued message at once.
            break
    return has_run


def start(client: Client, settings: Settings, overrides: Overrides) -> Opened:
    return _completed(client, client.call("thread/start", Opened, **settings.params(overrides)), settings)


def defaults(cwd: str, overrides: Overrides, provider: str | None = None) -> Settings:
    """What a new thread would get. The config alone does not tell, where it leaves a setting out."""
    with Client.start(cwd) as probe:  # Passing `cwd` to thread/start would make Codex trust that directory.
        return probe.call(
            "thread/start", Opened, ephemeral=True, modelProvider=provider, config=overrides or None
        ).settings


def resume(client: Client, thread: str, settings: Settings, overrides: Overrides) -> Opened:
    """Codex starts any queued message at once, so the caller must look for one first."""
    if native_goal_status(client, thread) == "active":
        # Codex starts turns by itself when it resumes a thread with an active goal, so goals are off for this run.
        overrides = merged(overrides, {"features": {"goals": False}})
    deadline = Deadline(_LOCK_PATIENCE)
    while True:
        try:
            reply = client.call(
                "thread/resume", Opened, threadId=thread, excludeTurns=True, **settings.params(overrides)
            )
            return _completed(client, reply, settings)
        except Refused as refusal:
            if "active writer" not in refusal.reason:
                raise
            if deadline.passed:
                holder = "another Codex process, which has locked it and which loopx-context cannot connect to"
                holder += "" if account.HAS_UNIX_SOCKETS else " on Windows"
                fix = "close the thread there and run this again, or keep working there and let the hooks send the plan"
                raise ContextError("thread_locked", f"thread {thread} is open in {holder}", fix) from None
            time.sleep(0.1)


def subscribe(client: Client, thread: str) -> Opened:
    """Follow a thread that is already loaded. Codex ignores settings then, so none are passed."""
    return client.call("thread/resume", Opened, threadId=thread, excludeTurns=True)


def fork(client: Client, parent: str, settings: Settings, overrides: Overrides) -> Opened:
    # Codex drops a native goal from a plain fork. A deferred fork carries it, and starts no turn.
    defer = True if native_goal_status(client, parent) else None
    params = settings.params(overrides)
    reply = client.call(
        "thread/fork", Opened, threadId=parent, excludeTurns=True, deferGoalContinuation=defer, **params
    )
    try:
        if reply.thread.forked_from_id != parent:
            problem = f"Codex's fork {reply.thread.id} has the parent {reply.thread.forked_from_id}, not {parent}"
            raise ContextError(
                "settings_mismatch", f"{problem}, so it was not used", "run `loopx-context doctor --live`"
            )
        return _completed(client, reply, settings)
    except ContextError as error:
        if error.code == "settings_mismatch":
            with suppress(Refused):
                client.call("thread/delete", object, threadId=reply.thread.id)
        raise


def let_go_if_abandoned(client: Client, thread: str, settings: Settings) -> bool:
    """Have the user's server unload a thread that no window shows, and tell whether it did.

    The server keeps such a thread for a minute, and does not say who follows one. But it applies a resume's settings
    only if nobody does.
    """
    overrides: Overrides = {"thread_unload_delay_secs": 0, "features": {"goals": False}}
    client.call("thread/resume", object, threadId=thread, excludeTurns=True, **settings.params(overrides))
    client.call("thread/unsubscribe", object, threadId=thread)
    deadline = Deadline(_UNLOAD_PATIENCE)
    while thread in loaded(client):
        if deadline.passed:
            client.has_a_window = not _was_reloaded(client, thread)
            return False
        time.sleep(0.05)
    return True


def _was_reloaded(client: Client, thread: str) -> bool:
    """Codex 0.154.0 loads an abandoned thread afresh, which shows that it has no window, but then keeps it."""
    unloading = ("thread/status/changed", {"threadId": thread, "status": {"type": "notLoaded"}})
    return any((event.method, event.params) == unloading for event in iter(lambda: client.next_event(0), None))


def _completed(client: Client, reply: Opened, asked: Settings) -> Opened:
    """The thread with all that we asked for. Two settings can only be changed once it is open."""
    thread = reply.thread.id
    if asked.collaboration:
        mode = {
            "mode": asked.collaboration,
            "settings": {"model": reply.model, "reasoning_effort": reply.reasoning_effort},
        }
        client.call("thread/settings/update", object, threadId=thread, collaborationMode=mode)
    with_network = Sandbox("readOnly", network_access=True)
    if asked.sandbox == with_network and reply.sandbox == Sandbox("readOnly"):
        policy = {"type": "readOnly", "networkAccess": True}
        client.call("thread/settings/update", object, threadId=thread, sandboxPolicy=policy)
        deadline = Deadline(_UPDATE_PATIENCE)  # Codex may answer before it has applied the update.
        while (reply := subscribe(client, thread)).sandbox != with_network and not deadline.passed:
            time.sleep(0.05)
    # Codex ignores a setting that it cannot apply, without a word.
    if differences := asked.differences(reply.settings):
        problem = f"Codex opened thread {reply.thread.id} with other settings ({'; '.join(differences)})"
        raise ContextError(
            "settings_mismatch",
            f"{problem}, so nothing was sent",
            "choose the settings with `deliver`'s --model, --sandbox or --approval-policy",
        )
    return reply


class _Text(msgspec.Struct, frozen=True):
    type: Literal["input_text", "output_text"]
    text: str


class Injected(msgspec.Struct, frozen=True, tag="message", omit_defaults=True):
    """A message to put into a thread's history."""

    role: Literal["developer", "assistant"]
    content: list[_Text]
    id: str | None = None
    phase: Literal["final_answer"] | None = None


def developer_message(text: str) -> Injected:
    return Injected("developer", [_Text("input_text", text)])


def final_answer(id: str, text: str) -> Injected:
    return Injected("assistant", [_Text("output_text", text)], id, "final_answer")


def inject(client: Client, thread: str, items: Sequence[Injected]) -> None:
    client.call("thread/inject_items", object, threadId=thread, items=items)


class _Loaded(msgspec.Struct):
    data: list[str]


def loaded(client: Client) -> list[str]:
    return client.call("thread/loaded/list", _Loaded).data

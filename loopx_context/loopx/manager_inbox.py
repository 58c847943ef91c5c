"""Reading a LoopX Goal's delegations and their results. LoopX's `manager-inbox read` would record them as read."""

from __future__ import annotations

import os
import re

import msgspec
from msgspec import Struct

from loopx_context import gate
from loopx_context.loopx import authority
from loopx_context.loopx.discovery import LoopxGoal
from loopx_context.loopx.head import GoalRef
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader

_MAX_BYTES = 1 << 20
_CONCLUSION = re.compile(r"conclusion(-\d+)?\.json")


class Brief(Struct, frozen=True):
    schema_version: str
    purpose: str
    context: str = ""
    constraints: list[str] = []
    inputs: list[object] = []
    acceptance: list[str] = []
    return_requirement: str = ""


class _Revision(Struct, frozen=True):
    revision: int
    brief: Brief


class _Control(Struct, frozen=True):
    revisions: list[_Revision]
    cancellation: object = None


class _Address(Struct, frozen=True):
    goal_id: str
    agent_id: str  # The receiver.


class Delegation(_Address, frozen=True):
    schema_version: str
    request_id: str
    message: str = ""
    source_agent_id: str | None = None
    brief: Brief | None = None
    delivered_at: str = ""
    request_control: _Control | None = None
    goal_ref: GoalRef | None = None

    @property
    def revision(self) -> int:
        return len(self.request_control.revisions) if self.request_control else 1

    @property
    def current_brief(self) -> Brief | None:
        revisions = self.request_control.revisions if self.request_control else []
        return revisions[-1].brief if revisions else self.brief

    @property
    def purpose(self) -> str:
        return self.current_brief.purpose if self.current_brief else self.message


class _Conclusion(Struct, frozen=True):
    text: str = ""
    decision: str = ""
    request_revision: int = 1


class Result(Struct, frozen=True):
    request: Delegation
    key: str  # LoopX's name for it, among the results of one request.
    conclusion: _Conclusion


class Inbox(Struct):
    open: list[Delegation] = []  # Oldest first.
    results: list[Result] = []  # Those that the asker has not acknowledged.
    was_used: bool = False  # The Goal has had a delegation, even if none is open now.
    problem: str | None = None  # Why there may be more.


def read(reader: Reader, runtime: str, goal: LoopxGoal, deadline: Deadline) -> Inbox:
    """A record that cannot be read hides no other."""
    root = f"{runtime}/.local/manager-context"
    inbox = Inbox()
    try:
        for folder in _children(reader, f"{root}/entries"):
            if not _may_be_of(goal.id, folder):
                continue
            for path in _children(reader, folder, ".json"):
                if deadline.passed:
                    reader.is_repeatable = False
                    raise ValueError("there are too many to read in time")
                try:
                    _add(inbox, reader, root, goal, _read_delegation(path))
                except authority.FAILURES as error:
                    authority.watched_size(reader, path)
                    inbox.problem = f"{path}: {error}"
    except authority.FAILURES as error:
        inbox.problem = str(error)
    inbox.open.sort(key=lambda each: (each.delivered_at, each.request_id))
    inbox.results.sort(key=lambda each: (each.request.delivered_at, each.request.request_id, each.key))
    return inbox


def _children(reader: Reader, folder: str, ending: str = "") -> list[str]:
    """LoopX replaces a file in one step, which changes its folder's stamp. So the gate need check only that."""
    if authority.watched_size(reader, folder) is None or gate.entry(folder) != gate.FOLDER:
        return []
    return [f"{folder}/{name}" for name in sorted(os.listdir(folder)) if name.endswith(ending)]


def _unwatched(path: str) -> bytes:
    return authority.read_file(Reader(), path, _MAX_BYTES)


def _may_be_of(goal: str, folder: str) -> bool:
    """Each folder is the inbox of one agent of one Goal, and all of the user's projects share the place."""
    for path in _children(Reader(), folder, ".json"):
        try:
            return msgspec.json.decode(_unwatched(path), type=_Address).goal_id == goal
        except authority.FAILURES:
            continue
    return True


def _read_delegation(path: str) -> Delegation:
    entry = msgspec.json.decode(_unwatched(path), type=Delegation)
    authority.require_version(entry.schema_version, "loopx_manager_context_entry_v1", "loopx_manager_context_entry_v2")
    if entry.current_brief:
        authority.require_version(entry.current_brief.schema_version, "collaboration_brief_v0")
    if entry.request_id != os.path.basename(path).removesuffix(".json"):
        raise ValueError("it holds another request")
    return entry


def _add(inbox: Inbox, reader: Reader, root: str, goal: LoopxGoal, entry: Delegation) -> None:
    """Adds the delegation if it is open, and its unacknowledged results. Skips other Goals and retired instances."""
    if entry.goal_id != goal.id:
        return
    inbox.was_used = True
    if (entry.goal_ref.goal_instance_id if entry.goal_ref else None) != goal.instance:
        return
    replies = _children(reader, f"{root}/replies/{entry.request_id}", ".json")
    is_concluded, damage = False, None
    for path in replies:
        if _CONCLUSION.fullmatch(name := os.path.basename(path)):
            try:
                conclusion = msgspec.json.decode(_unwatched(path), type=_Conclusion)
            except (OSError, ValueError, msgspec.DecodeError) as error:
                damage = error  # It must not hide the delegation, or its other results.
                continue
            is_concluded |= conclusion.request_revision == entry.revision
            if entry.source_agent_id and f"{path.removesuffix('.json')}.consumed.json" not in replies:
                inbox.results.append(Result(entry, name.removesuffix(".json"), conclusion))
    if not is_concluded and _awaits_the_receiver(reader, root, entry):
        inbox.open.append(entry)
    if damage:
        raise damage


def _awaits_the_receiver(reader: Reader, root: str, entry: Delegation) -> bool:
    """False if it was cancelled, or if it was acknowledged and asks for no answer."""
    if entry.request_control:
        return not entry.request_control.cancellation
    wants_an_answer = gate.entry(f"{root}/roundtrips/{entry.request_id}.json") != gate.ABSENT
    return wants_an_answer or reader.entry(f"{root}/decisions/{entry.request_id}.json") == gate.ABSENT

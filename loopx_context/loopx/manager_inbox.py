"""Reading a LoopX Goal's open delegations. LoopX's own `manager-inbox read` would record them as read."""

from __future__ import annotations

import os
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from loopx_context import gate
from loopx_context.loopx import authority
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader

_MAX_BYTES = 1 << 20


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

    @property
    def revision(self) -> int:
        return len(self.request_control.revisions) if self.request_control else 1

    @property
    def current_brief(self) -> Brief | None:
        revisions = self.request_control.revisions if self.request_control else []
        return revisions[-1].brief if revisions else self.brief


class _Conclusion(Struct):
    request_revision: int = 1


class Delegations(Struct, frozen=True):
    open: list[Delegation]  # Oldest first.
    problem: str | None = None  # Why there may be more.


def read(reader: Reader, runtime: str, goal: str, deadline: Deadline) -> Delegations:
    """A record that cannot be read hides no other."""
    root = f"{runtime}/.local/manager-context"
    found: list[Delegation] = []
    problem = None
    try:
        for folder in _children(reader, f"{root}/entries"):
            if not _may_be_of(goal, folder):
                continue
            for path in _children(reader, folder, ".json"):
                if deadline.passed:
                    reader.is_repeatable = False
                    raise ValueError("there are too many to read in time")
                try:
                    found += _if_open(reader, root, goal, path)
                except authority.FAILURES as error:
                    authority.watched_size(reader, path)
                    problem = f"{path}: {error}"
    except authority.FAILURES as error:
        problem = str(error)
    return Delegations(sorted(found, key=lambda each: (each.delivered_at, each.request_id)), problem)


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


def _if_open(reader: Reader, root: str, goal: str, path: str) -> Iterator[Delegation]:
    entry = msgspec.json.decode(_unwatched(path), type=Delegation)
    authority.require_version(entry.schema_version, "loopx_manager_context_entry_v1", "loopx_manager_context_entry_v2")
    if entry.current_brief:
        authority.require_version(entry.current_brief.schema_version, "collaboration_brief_v0")
    if entry.request_id != os.path.basename(path).removesuffix(".json"):
        raise ValueError("it holds another request")
    if entry.goal_id != goal or _is_settled(Reader(), root, entry):
        return  # The gate has not been given those files, so settled requests do not slow it.
    if not _is_settled(reader, root, entry):  # Again, now so that the gate watches the files that will settle it.
        yield entry


def _is_settled(reader: Reader, root: str, entry: Delegation) -> bool:
    """It was cancelled, its current revision is concluded, or it was acknowledged and no answer is owed."""
    if entry.request_control and entry.request_control.cancellation:
        return True
    replies = _children(reader, f"{root}/replies/{entry.request_id}", ".json")
    for path in replies:
        name = os.path.basename(path).removesuffix(".json")
        is_a_conclusion = name == "conclusion" or name.removeprefix("conclusion-").isdigit()
        if is_a_conclusion and _revision_concluded(path) == entry.revision:
            return True
    if entry.request_control or gate.entry(f"{root}/roundtrips/{entry.request_id}.json") != gate.ABSENT:
        return False
    return reader.entry(f"{root}/decisions/{entry.request_id}.json") != gate.ABSENT


def _revision_concluded(path: str) -> int:
    return msgspec.json.decode(_unwatched(path), type=_Conclusion).request_revision

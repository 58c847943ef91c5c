"""Finding a project's Goals in LoopX's registries. Files are only read: no LoopX command runs."""

from __future__ import annotations

import json
import os

import msgspec
from msgspec import Struct

from loopx_context.errors import ContextError, cause
from loopx_context.gate import ABSENT
from loopx_context.plans import files
from loopx_context.plans.projects import LOOPX_REGISTRY
from loopx_context.system import ospath
from loopx_context.system.deadline import Deadline
from loopx_context.system.reader import Reader

MAX_GOAL_DOCUMENTS = 32
_MAX_BYTES = 64 << 20
_MAX_PATH = 1024
_MAX_REASON = 1000
_GLOBAL_REGISTRIES = ("~/.loopx/registry.global.json", "~/.codex/loopx/registry.global.json")
_STATE_FILES = (".loopx/goals/{}/ACTIVE_GOAL_STATE.md", ".codex/goals/{}/ACTIVE_GOAL_STATE.md")
_ENVELOPES = ("loopx_project_registry_envelope_v1", "loopx_project_registry_envelope_v2")


class LoopxGoal(Struct, frozen=True):
    id: str
    paths: tuple[str, ...]  # From the project's root: the Goal file, then its goal documents.
    stop_reason: str | None = None
    threads: tuple[str, ...] = ()  # Those that LoopX has bound to it.
    thread_agents: tuple[tuple[str, str], ...] = ()  # Each of those that is bound to an agent, with that agent.
    agents: tuple[str, ...] = ()  # All that are registered.
    runtime: str | None = None  # The folder with LoopX's stores, if the registry names it.
    has_store: bool = False  # It was created with one.
    instance: str | None = None  # The id that `recreate-goal` renews. Only the `source_session_v1` profile has one.


class _Authority(Struct):
    kind: str | None = None
    path: str | None = None


class _Binding(Struct):
    thread_id: str | None = None
    agent_id: str | None = None


class _Coordination(Struct):
    thread_agent_bindings: list[_Binding] | None = None
    registered_agents: list[object] | None = None
    storage_target: object = None


class _Activation(Struct):
    state: str | None = None
    reason: str | None = None


class _GoalName(Struct):
    goal_id: str | None = None


class _Session(Struct):
    """From `loopx project bind-session`. The registry's profile decides which key names the Goal."""

    session_id: str | None = None
    foreground_goal_id: str | None = None
    foreground_goal_ref: _GoalName | None = None


class _Row(Struct):
    id: str | int | None = None
    repo: str | None = None
    state_file: str | None = None
    source_registry: str | None = None
    authority_sources: list[_Authority | str | None] | None = None
    coordination: _Coordination | None = None
    activation: _Activation | None = None
    activation_state: str | None = None
    goal_instance_id: str | None = None
    # We copy these here from the row's registry.
    common_runtime_root: str | None = None
    goal_of_thread: dict[str, str | None] = {}


class _Registry(Struct):
    goals: list[_Row | str | None] = []
    common_runtime_root: str | None = None
    session_bindings: list[_Session] | None = None


class _EnvelopeHeader(Struct):
    schema_version: str
    payload_sha256: str


def discover(reader: Reader, root: str, named: str | None = None, deadline: Deadline | None = None) -> list[LoopxGoal]:
    """The Goals of the project at `root`. `named` is a registry that the user chose."""
    finder = _Finder(reader, root, deadline or Deadline())
    if named:
        return finder.goals(named, is_global=True, must_fit=True)
    if reader.entry(f"{root}/{LOOPX_REGISTRY}") != ABSENT:
        return finder.goals(f"{root}/{LOOPX_REGISTRY}", is_global=False, must_fit=True)
    for path in map(reader.expand_user, _GLOBAL_REGISTRIES):
        if reader.exists(path) and (goals := finder.goals(path, is_global=True, must_fit=False)):
            return goals
    return []


class _Finder:
    def __init__(self, reader: Reader, root: str, deadline: Deadline) -> None:
        self._reader, self._root, self._deadline = reader, root, deadline

    def goals(self, path: str, *, is_global: bool, must_fit: bool) -> list[LoopxGoal]:
        """With `must_fit`, a registry whose Goals all lie in other projects is an error."""
        try:
            rows = self._rows(path, in_project=not is_global)
            ours = [row for row in rows.values() if self._reader.relative(self._repo(row), self._root) is not None]
            if rows and must_fit and not ours:
                elsewhere = self._repo(next(iter(rows.values())))
                problem = f"the LoopX registry {path} places its Goals in {elsewhere}, outside {self._root}"
                raise ContextError(
                    "outside_project", problem, "if the project was copied, correct the `repo` paths in that file"
                )
            return [self._goal(self._from_source(row) if is_global else row) for row in ours]
        except (OSError, ValueError) as error:
            raise _damaged(path, error) from None

    def _rows(self, path: str, *, in_project: bool) -> dict[str, _Row]:
        """By id. LoopX skips a row that has none, and takes the first of two that share one."""
        try:
            if in_project:
                data = files.read_bytes(self._reader, self._root, ospath.relpath(path, self._root), _MAX_BYTES)
            else:
                data = self._reader.read(path, _MAX_BYTES + 1)
            if len(data) > _MAX_BYTES:
                raise ValueError(f"it has over {_MAX_BYTES:,} bytes")
            registry = msgspec.convert(_payload(data), _Registry)
        except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
            raise _damaged(path, error) from None
        goal_of_thread = {
            each.session_id: each.foreground_goal_ref.goal_id if each.foreground_goal_ref else each.foreground_goal_id
            for each in registry.session_bindings or []
            if each.session_id
        }
        rows: dict[str, _Row] = {}
        for row in registry.goals:
            if isinstance(row, _Row) and row.id:
                row.common_runtime_root, row.goal_of_thread = registry.common_runtime_root, goal_of_thread
                rows.setdefault(str(row.id), row)
        return rows

    def _from_source(self, row: _Row) -> _Row:
        """A global row drops the goal documents and can be out of date, so its source counts where it exists."""
        source = ospath.join(self._root, self._reader.expand_user(row.source_registry or ""))
        if not row.source_registry or not self._reader.exists(source):
            return row
        in_project = self._reader.relative(ospath.normpath(source), self._root) is not None
        return self._rows(source, in_project=in_project).get(str(row.id), row)

    def _resolve(self, start: str, path: str) -> str:
        if self._deadline.passed:
            self._reader.is_repeatable = False
            raise ValueError("it has too many Goals to read in time")
        if len(path) > _MAX_PATH or "\0" in path:
            raise ValueError(f"a path has a NUL character, or over {_MAX_PATH} characters")
        return self._reader.resolve(ospath.join(start, self._reader.expand_user(path)))

    def _repo(self, row: _Row) -> str:
        return self._resolve(self._root, row.repo or ".")

    def _path(self, repo: str, path: str) -> str:
        """From the project's root. It still ends in the link, if it names one."""
        folder, name = os.path.split(path)
        if len(name) > _MAX_PATH or "\0" in name:
            raise ValueError(f"a file name has a NUL character, or over {_MAX_PATH} characters")
        place = ospath.normpath(ospath.join(self._resolve(repo, folder), name))
        return self._reader.relative(place, self._root) or ospath.relpath(place, self._root)

    def _goal(self, row: _Row) -> LoopxGoal:
        repo = self._repo(row)
        usual = [self._path(repo, place.format(row.id)) for place in _STATE_FILES if not row.state_file]
        existing = (path for path in usual if self._reader.exists(f"{self._root}/{path}"))
        state_file = self._path(repo, row.state_file) if row.state_file else next(existing, usual[0])
        documents = [
            source.path
            for source in row.authority_sources or []
            if isinstance(source, _Authority) and source.kind == "goal_doc" and source.path
        ]
        if len(documents) > MAX_GOAL_DOCUMENTS:
            raise ValueError(f"a Goal has over {MAX_GOAL_DOCUMENTS} goal documents")
        coordination = row.coordination or _Coordination()
        bindings = coordination.thread_agent_bindings or []
        # A thread can be an agent in several Goals. `bind-session` names one Goal, so it wins.
        goal_of_thread = {each.thread_id: str(row.id) for each in bindings if each.thread_id} | row.goal_of_thread
        return LoopxGoal(
            id=str(row.id),
            paths=(state_file, *(self._path(repo, path) for path in documents)),
            stop_reason=_stop_reason(row),
            threads=tuple(thread for thread, goal in goal_of_thread.items() if goal == str(row.id)),
            thread_agents=tuple(
                (each.thread_id, each.agent_id) for each in bindings if each.thread_id and each.agent_id
            ),
            agents=tuple(agent for agent in coordination.registered_agents or [] if isinstance(agent, str)),
            runtime=self._resolve(repo, row.common_runtime_root) if row.common_runtime_root else None,
            has_store=bool(coordination.storage_target),
            instance=row.goal_instance_id,
        )


def _stop_reason(row: _Row) -> str | None:
    activation = row.activation or _Activation()
    state = (row.activation_state or activation.state or "active").strip().lower()
    if state not in ("active", "stopped"):
        raise ValueError(f"Goal {row.id} has the unknown activation state {state!r}")
    reason = " ".join((activation.reason or "")[:_MAX_REASON].split()) or "no reason given"
    return reason if state == "stopped" else None


def _damaged(path: str, error: BaseException) -> ContextError:
    reason = "its encoding is not UTF-8" if isinstance(error, UnicodeDecodeError) else cause(error)
    fault = "cannot be read" if isinstance(error, OSError) else "is damaged"
    return ContextError("bad_loopx_registry", f"the LoopX registry {path} {fault} ({reason})", "repair or restore it")


def _payload(data: bytes) -> object:
    """A registry is a plain object, or an envelope: a header with a digest, and then that object."""
    content = json.loads(data)
    if not isinstance(content, list):
        return content
    import hashlib  # Slow to import, and most registries have no envelope.

    header, payload = msgspec.convert(
        json.loads(data, object_pairs_hook=_distinct_keys), tuple[_EnvelopeHeader, object]
    )
    if header.schema_version not in _ENVELOPES:
        raise ValueError(f"unknown envelope {header.schema_version!r}")
    canonical = json.dumps(payload, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    if header.payload_sha256 != f"sha256:{hashlib.sha256(canonical.encode()).hexdigest()}":
        raise ValueError("its digest does not match its content")
    return payload


def _distinct_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(dict(pairs)) != len(pairs):
        raise ValueError("a key appears twice")
    return dict(pairs)

"""Finding a project's Goals in LoopX's registries. Files are only read: no LoopX command runs."""

from __future__ import annotations

import os

from xxhash import xxh3_128_digest

from loopx_context import fastjson
from loopx_context.errors import ContextError, cause
from loopx_context.sources import files
from loopx_context.state import State, key
from loopx_context.store.registry import LOOPX_REGISTRY, LoopxLink

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_GLOBAL_REGISTRIES = ("~/.loopx/registry.global.json", "~/.codex/loopx/registry.global.json")
_STATE_FILES = (".loopx/goals/{}/ACTIVE_GOAL_STATE.md", ".codex/goals/{}/ACTIVE_GOAL_STATE.md")
_ENVELOPES = ("loopx_project_registry_envelope_v1", "loopx_project_registry_envelope_v2")
_MAX_BYTES = 64 << 20


class LoopxGoal:
    """A registry row. `paths` are absolute: the Goal file, then its goal documents."""

    def __init__(self, row: dict[str, Any], root: str) -> None:
        self.id = str(row["id"])
        self.repo = os.path.realpath(os.path.join(root, os.path.expanduser(row.get("repo") or root)))
        usual = [place.format(self.id) for place in _STATE_FILES]
        state_file = row.get("state_file") or next((p for p in usual if os.path.exists(f"{self.repo}/{p}")), usual[0])
        documents = [source["path"] for source in row.get("authority_sources") or [] if _is_goal_doc(source)]
        self.paths = [self._place(path) for path in (state_file, *documents)]
        bindings = (row.get("coordination") or {}).get("thread_agent_bindings") or []
        self.threads = [binding.get("thread_id") for binding in bindings]
        self.source_registry = os.path.expanduser(row.get("source_registry") or "")
        activation = row.get("activation") or {}
        activity = str(row.get("activation_state") or activation.get("state") or "active").strip().lower()
        if activity not in ("active", "stopped"):
            raise ValueError(f"Goal {self.id} has the unknown activation state {activity!r}")
        reason = " ".join(str(activation.get("reason") or "no reason given").split())
        self.stop_reason = reason if activity == "stopped" else None

    def _place(self, path: str) -> str:
        folder, name = os.path.split(os.path.join(self.repo, os.path.expanduser(path)))
        if "\0" in name:
            raise ValueError("a path holds a NUL character")
        return os.path.join(os.path.realpath(folder), name)


def _is_goal_doc(source: object) -> bool:
    return isinstance(source, dict) and source.get("kind") == "goal_doc" and bool(source.get("path"))


def discover(root: str, override: str | None = None, cache: State | None = None) -> list[LoopxGoal]:
    """The Goals of the project at `root`. `override` is a registry that the user named."""
    own = override or f"{root}/{LOOPX_REGISTRY}"
    for path in [own] if override or os.path.lexists(own) else map(os.path.expanduser, _GLOBAL_REGISTRIES):
        if path != own and not os.path.exists(path):
            continue
        listed = _read(path, root, cache)
        if goals := [_from_source(goal, root, cache) for goal in listed if files.is_inside(goal.repo, root)]:
            return goals
        if listed and path == own:
            problem = f"the LoopX registry {path} places its Goals in {listed[0].repo}, outside {root}"
            raise ContextError("outside_project", f"{problem}: if the project was copied, correct its `repo`")
    return []


def _from_source(goal: LoopxGoal, root: str, cache: State | None) -> LoopxGoal:
    """A global row drops the goal documents and can be out of date, so its source counts where it exists."""
    rows = _read(goal.source_registry, root, cache) if os.path.exists(goal.source_registry) else []
    return next((row for row in rows if row.id == goal.id), goal)


def select(link: LoopxLink, threads: list[str], cache: State) -> LoopxGoal:
    """The Goal that LoopX has bound one of `threads` to, else the registered one."""
    goals = discover(link.root, link.registry, cache)
    bound = [goal for thread in threads for goal in goals if thread in goal.threads]
    registered = [goal for goal in goals if goal.id == link.goal]
    successor = goals if len(goals) == 1 and not link.pinned else []
    if not (found := bound or registered or successor):
        problem = f"LoopX's registry no longer lists the Goal {link.goal}"
        raise ContextError("loopx_goal_gone", f"{problem}: run `loopx-context init` to choose another")
    return found[0]


def _read(path: str, root: str, cache: State | None) -> list[LoopxGoal]:
    data = files.read_regular(path, f"the LoopX registry {path}", _MAX_BYTES)
    try:
        content = fastjson.loads(data)
        if isinstance(content, list):
            # Verifying needs `json` and `hashlib`, which are too slow to import at every hook call.
            memo, checksum = f"envelope-{key(path)}", xxh3_128_digest(data)
            if not cache or cache.recall(memo) != checksum:
                _verify_envelope(data)
                if cache:
                    cache.remember(memo, checksum)
            content = content[1]
        if not isinstance(content, dict) or not isinstance(content.get("goals", []), list):
            raise ValueError("it has no list of goals")
        goals: dict[str, LoopxGoal] = {}
        for row in content.get("goals", []):
            if isinstance(row, dict) and row.get("id") and str(row["id"]) not in goals:
                goals[str(row["id"])] = LoopxGoal(row, root)
        return list(goals.values())
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        reason = "its encoding is not UTF-8" if isinstance(error, UnicodeDecodeError) else cause(error)
        problem = f"the LoopX registry {path} is damaged ({reason})"
        raise ContextError("bad_loopx_registry", f"{problem}: repair or restore it") from None


def _verify_envelope(data: bytes) -> None:
    import hashlib
    import json

    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) != len(pairs):
            raise ValueError("a key appears twice")
        return dict(pairs)

    header, payload = json.loads(data, object_pairs_hook=distinct)
    if header.get("schema_version") not in _ENVELOPES:
        raise ValueError(f"unknown envelope {header.get('schema_version')!r}")
    canonical = json.dumps(payload, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    if header.get("payload_sha256") != f"sha256:{hashlib.sha256(canonical.encode()).hexdigest()}":
        raise ValueError("its digest does not match its content")

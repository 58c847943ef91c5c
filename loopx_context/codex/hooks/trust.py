"""Keeping each foreign hook's trust and switch with that hook while ours are added and removed.

Codex stores both in config.toml, under the hook's position in hooks.json. When one of ours goes, the hooks after it
move up, and each finds its neighbour's entry: it stops running, without a word. So the entries must move too. The two
files cannot be written in one step, and once hooks.json is written nothing shows where a hook used to stand.

So a `Handover` is saved before the first write and deleted after the last. It knows each hook by its definition and
not by its position. Whoever finds one can finish the job, however far it got and however hooks.json was edited since.
"""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from operator import attrgetter
from typing import Literal, Self

import msgspec

from loopx_context.codec.frame import digest
from loopx_context.codex.home import codex_home
from loopx_context.codex.hooks.hooks_file import PlacedHook
from loopx_context.codex.server.config import HookState
from loopx_context.errors import ContextError, cause
from loopx_context.system.files import read_file, write_file

States = dict[str, HookState]  # By key. An empty state stands for no entry.


class _Identity(msgspec.Struct, frozen=True):
    """Digests, because a command can hold a credential."""

    definition: str  # Of its event, its matcher and all its fields.
    command: str  # Of its event and its command.

    @classmethod
    def of(cls, hook: PlacedHook) -> Self:
        return cls(_digest(hook.event, hook.matcher, hook.handler), _digest(hook.event, hook.handler.get("command")))


class _Owed(msgspec.Struct, frozen=True):
    identity: _Identity
    state: HookState


class Handover(msgspec.Struct, frozen=True):
    format: Literal[1]
    owed: list[_Owed]  # For each foreign hook, in the file's order: the state that is its own.
    keys: list[str]  # Where hooks stood. The entry of a place that ends up empty is deleted.
    found: States  # What config.toml had.
    written: States = {}  # What we were about to write there.

    @classmethod
    def begin(cls, hooks: list[PlacedHook], states: States, unfinished: Handover | None) -> Self:
        """For `hooks` and `states` as they are on disk. It takes over all that `unfinished` still had to do."""
        rightful = unfinished.rightful_states(hooks, states) if unfinished else states
        owed = [_Owed(_Identity.of(hook), rightful.get(hook.key, {})) for hook in hooks if not hook.is_ours]
        keys = [hook.key for hook in hooks]
        if unfinished:
            keys += [*unfinished.keys, *unfinished.written]
        return cls(format=1, owed=owed, keys=sorted(set(keys)), found=states)

    def rightful_states(self, hooks: list[PlacedHook], states: States) -> States:
        """What belongs under each key when hooks.json has `hooks`, given that config.toml now has `states`."""
        owed = _match(self.owed, [hook for hook in hooks if not hook.is_ours])
        keys = [*self.keys, *self.written, *(hook.key for hook in hooks)]
        return {key: self._with_later_choices(key, owed.get(key, {}), states.get(key, {})) for key in keys}

    def _with_later_choices(self, key: str, owed: HookState, now: HookState) -> HookState:
        """A value that we neither found nor wrote under `key` is the user's own, later choice, and it stands."""
        found = self.found.get(key, {})
        written = self.written.get(key, found)
        state = dict(owed)
        for field in {*now, *found, *written}:
            if now.get(field) not in (found.get(field), written.get(field)):
                state[field] = now.get(field)
        return {field: value for field, value in state.items() if value is not None}


def _match(owed: list[_Owed], hooks: list[PlacedHook]) -> States:
    """Each hook's own state, by its present key. A hook that is new has none.

    A hook whose other fields were edited is still known by its command. That trusts nothing new: a state holds the
    hash of the definition that was trusted, and Codex compares it.
    """
    matched: States = {}
    unmatched = {hook.key: _Identity.of(hook) for hook in hooks}
    for trait in (attrgetter("definition"), attrgetter("command")):
        left_over = []
        for value, alike in _grouped(owed, trait).items():
            keys = [key for key, identity in unmatched.items() if trait(identity) == value]
            if not keys:
                left_over += alike
            # Where one of several equal hooks is gone, nothing tells which. If their states differ, none gets one.
            is_ambiguous = len(keys) < len(alike) and any(other.state != alike[0].state for other in alike)
            for key, own in zip(keys, alike, strict=False):
                matched[key] = {} if is_ambiguous else own.state
                del unmatched[key]
        owed = left_over
    return matched


def _grouped(owed: Iterable[_Owed], trait: Callable[[_Identity], str]) -> dict[str, list[_Owed]]:
    groups = defaultdict(list)
    for entry in owed:
        groups[trait(entry.identity)].append(entry)
    return groups


def _digest(*values: object) -> str:
    return digest(json.dumps(values, sort_keys=True).encode())


def _path(hooks_file: str) -> str:
    """In the Codex home, which a sandboxed agent cannot write, and where a run with any state directory finds it.

    Codex keeps separate trust for each spelling of a linked home, so each has a handover of its own.
    """
    return f"{codex_home()}/loopx-context-trust-{_digest(hooks_file)}.json"


def is_unfinished(hooks_file: str) -> bool:
    return os.path.exists(_path(hooks_file))


def load(hooks_file: str) -> Handover | None:
    try:
        return msgspec.json.decode(read_file(_path(hooks_file)), type=Handover)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, msgspec.DecodeError) as error:
        problem = f"cannot read {_path(hooks_file)} ({cause(error)}), which an interrupted install or uninstall left"
        raise ContextError("bad_trust_file", problem, "delete it, and check your hooks with /hooks in Codex") from None


def save(hooks_file: str, handover: Handover) -> None:
    write_file(_path(hooks_file), msgspec.json.encode(handover))


def discard(hooks_file: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(_path(hooks_file))

"""Installing and removing our hooks, with Codex's trust following each hook."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import msgspec

from loopx_context.codex import binary
from loopx_context.codex.home import codex_home
from loopx_context.codex.hooks import definitions, shell, trust
from loopx_context.codex.hooks.definitions import ListedHook
from loopx_context.codex.hooks.hooks_file import HooksFile
from loopx_context.codex.hooks.protocol import GUARD
from loopx_context.codex.hooks.trust import Handover, States
from loopx_context.codex.server import config
from loopx_context.codex.server.rpc import Client, Refused
from loopx_context.codex.utf8 import is_utf8, not_utf8, require_utf8_hook
from loopx_context.deadline import Deadline
from loopx_context.disk import Lock
from loopx_context.errors import ContextError
from loopx_context.state import State

SWITCH_ON = "remove `hooks = false` from config.toml, in the Codex home or in the project's .codex folder"
_THROWAWAY = (
    "this environment is a throwaway one (uvx or pipx run), and the hooks stop when it is cleaned away: "
    "install with `uv tool install` or `pipx install`, then run `loopx-context install` again"
)


class Installation:
    """What `install` would do. Nothing is written before `apply`."""

    def __init__(self, state: State, guard: bool | None = None) -> None:
        """Where `guard` is None, an earlier choice stays."""
        self.codex_version = binary.version(binary.find())
        require_utf8_hook(state)
        self.file = HooksFile()
        if guard is None:
            guard = GUARD in definitions.wanted_events({hook.event for hook in self.file.hooks_before if hook.is_ours})
        self.handlers = {event: each for event, each in definitions.handlers(state).items() if guard or event != GUARD}
        self.file.set_ours(self.handlers)
        self.warnings = [_THROWAWAY] if is_throwaway(Path(sys.prefix)) else []
        if interference := shell.interference(Deadline()):
            self.warnings.append(f"{interference.problem}: {interference.fix}")
        _check_hook_runs(state)

    def is_current(self) -> bool:
        with Client.start(codex_home()) as client:
            self._warn_about_folder(client, os.getcwd())
            if self.file.changed or repair_is_pending():
                return False
            return all(hook.runs for hook in _loaded_hooks(client, self.file))

    def apply(self) -> None:
        with Client.start(codex_home()) as client:
            _commit(client, self.file)
            listing = definitions.list_hooks(client, codex_home())
        if others := {hook.source_path for hook in listing.ours if hook.runs} - {self.file.path}:
            self.warnings.append(f"{', '.join(others)} also runs our hooks, which doubles the Goal: remove one of them")

    def _warn_about_folder(self, client: Client, folder: str) -> None:
        if not is_utf8(folder):
            self.warnings.append(str(not_utf8(folder, "the folder", "rename it before you start Codex there")))
        elif config.hooks_are_off(config.read(client, folder)):
            self.warnings.append(f"hooks are switched off here, so threads get no Goal: {SWITCH_ON}")


def uninstall() -> bool:
    """Remove our hooks, and tell whether there was anything to do."""
    file = HooksFile()
    file.set_ours({})
    if not file.changed and not repair_is_pending():
        return False
    with Client.start(codex_home()) as client:
        _commit(client, file)
    return True


def repair_is_pending() -> bool:
    """Whether an `install` or `uninstall` was cut short, so that foreign hooks may lack their trust.

    Either command mends it. This needs no Codex, and writes nothing.
    """
    return trust.is_unfinished()


def is_throwaway(prefix: Path) -> bool:
    return any(parent.name.startswith("archive-v") or (parent / "CACHEDIR.TAG").exists() for parent in prefix.parents)


def _commit(client: Client, file: HooksFile) -> None:
    with Lock.at(f"{codex_home()}/loopx-context.lock") as lock:
        lock.wait()
        file.require_untouched()
        _write_file_and_trust(client, file)
    config.reload_running_server()


def _write_file_and_trust(client: Client, file: HooksFile) -> None:
    """Write the file, and then all trust in one edit. After a failure the file is put back."""
    states = config.hook_states(client)
    unfinished = trust.load()
    handover = Handover.begin(file.hooks_before, states, unfinished)
    trust.save(handover)
    file.save()
    may_have_written = False
    try:
        wanted = handover.rightful_states(file.hooks_after, states) | _trust_in_ours(client, file, states)
        edits = {key: state for key, state in wanted.items() if state != states.get(key, {})}
        trust.save(msgspec.structs.replace(handover, written=edits))
        may_have_written = True
        config.set_hook_states(client, edits)
    except BaseException as error:
        file.restore()
        # Codex may have written the edit and died before it answered. Then the next run needs the handover.
        trust_is_untouched = not may_have_written or isinstance(error, Refused)
        if trust_is_untouched and not unfinished:
            trust.discard()
        raise
    trust.discard()


def _trust_in_ours(client: Client, file: HooksFile, states: States) -> States:
    """Only Codex can say which hash it trusts a hook by, and only once the hook is in the file."""
    if not any(hook.is_ours for hook in file.hooks_after):
        return {}
    return {
        hook.key: states.get(hook.key, {}) if hook.runs else {"trusted_hash": hook.current_hash}
        for hook in _loaded_hooks(client, file)
    }


def _loaded_hooks(client: Client, file: HooksFile) -> list[ListedHook]:
    """Our hooks in `file`, as Codex lists them. Raises unless it lists them all."""
    listing = definitions.list_hooks(client, codex_home())
    ours = [hook for hook in listing.ours if hook.source_path == file.path]
    if {hook.event for hook in ours} == {hook.event for hook in file.hooks_after if hook.is_ours}:
        return ours
    reason = f" ({'; '.join(listing.complaints)})" if listing.complaints else ""
    fix = "mend what it names, and run this again" if listing.complaints else SWITCH_ON
    raise ContextError("hooks_not_loaded", f"Codex does not load {file.path}{reason}, so it is unchanged", fix)


def _check_hook_runs(state: State) -> None:
    if reason := definitions.start_failure(definitions.hook_argv(state)):
        fix = "install the package with pip, pipx or `uv tool`, not through PYTHONPATH"
        raise ContextError("hook_broken", f"the hook does not run with {sys.executable} ({reason})", fix)

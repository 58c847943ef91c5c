"""Installing and removing our hooks, with Codex's trust following each hook."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

from loopx_context.codex import binary
from loopx_context.codex.hooks import definitions
from loopx_context.codex.hooks.hooks_file import HooksFile
from loopx_context.codex.hooks.protocol import EVENTS, codex_home
from loopx_context.codex.server import config
from loopx_context.codex.server.rpc import Client
from loopx_context.errors import ContextError
from loopx_context.state import State

SWITCH_ON = "remove `hooks = false` from config.toml, in the Codex home or in the project's .codex folder"


class Installation:
    """What `install` would do. Nothing is written before `apply`."""

    def __init__(self, state: State) -> None:
        self.codex_version = binary.version(binary.find())
        self.handlers = definitions.handlers(state)
        self.file = HooksFile()
        self.file.set_ours(self.handlers)
        self.warnings = [_THROWAWAY] if is_throwaway(Path(sys.prefix)) else []
        _check_hook_runs(state)

    def is_current(self) -> bool:
        with Client.start(codex_home()) as client:
            if config.hooks_are_off(config.read(client, os.getcwd())):
                self.warnings.append(f"hooks are switched off here, so threads get no Goal: {SWITCH_ON}")
            return not self.file.changed and all(hook.runs for hook in self._listed(client))

    def apply(self) -> None:
        with Client.start(codex_home()) as client:
            _commit(client, self.file, self)
            listing = definitions.list_hooks(client, codex_home())
        if others := {hook.source_path for hook in listing.ours if hook.runs} - {self.file.path}:
            self.warnings.append(f"{', '.join(others)} also runs our hooks, which doubles the Goal: remove one of them")

    def _listed(self, client: Client) -> list[definitions.ListedHook]:
        listing = definitions.list_hooks(client, codex_home())
        ours = [hook for hook in listing.ours if hook.source_path == self.file.path]
        if {hook.event for hook in ours} != set(EVENTS):
            reason = "; ".join(listing.complaints) or "is `hooks = false` set under [features] in config.toml?"
            raise ContextError(
                "hooks_not_loaded", f"Codex does not load {self.file.path}, so it is unchanged: {reason}"
            )
        return ours

    def trust(self, client: Client) -> dict[str, Any]:
        return {hook.key: {"trusted_hash": hook.current_hash} for hook in self._listed(client) if not hook.runs}


def uninstall() -> bool:
    """Remove our hooks, and tell whether there were any."""
    file = HooksFile()
    file.set_ours({})
    if file.changed:
        with Client.start(codex_home()) as client:
            _commit(client, file, None)
    return file.changed


def _commit(client: Client, file: HooksFile, installation: Installation | None) -> None:
    """Write the file and then all trust in one edit, or leave both as they were."""
    before = config.hook_states(client)
    if file.changed:
        file.save()
    try:
        states = {key: before.get(origin or "") for key, origin in file.moves().items()}
        states.update(installation.trust(client) if installation else {})
        config.set_hook_states(client, {key: value for key, value in states.items() if value != before.get(key)})
    except BaseException:
        if file.changed:
            file.restore()
        raise
    config.reload_running_server()


_THROWAWAY = (
    "this environment is a throwaway one (uvx or pipx run), and the hooks stop when it is cleaned away: "
    "install with `uv tool install` or `pipx install`, then run `loopx-context install` again"
)


def is_throwaway(prefix: Path) -> bool:
    return any(parent.name.startswith("archive-v") or (parent / "CACHEDIR.TAG").exists() for parent in prefix.parents)


def _check_hook_runs(state: State) -> None:
    if reason := definitions.start_failure(definitions.hook_argv(state)):
        way_out = "install the package with pip, pipx or `uv tool`, not through PYTHONPATH"
        raise ContextError("hook_broken", f"the hook does not run with {sys.executable} ({reason}): {way_out}")

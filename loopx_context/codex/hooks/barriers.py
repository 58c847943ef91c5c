"""Settings that keep all our hooks from running. We name them, and never work around one."""

from __future__ import annotations

import os

from loopx_context.codex.hooks import definitions
from loopx_context.codex.server import config, daemon
from loopx_context.codex.server.rpc import Client
from loopx_context.codex.server.settings import Overrides
from loopx_context.errors import ContextError

VARIABLE = "LOOPX_CONTEXT_DELIVERY"
_NAMES = ("hooks", "codex_hooks")
_ASK = "ask your administrator; `loopx-context deliver --prompt` needs no hooks"


def in_config(client: Client, cwd: str, overrides: Overrides | None = None) -> ContextError | None:
    required = config.requirements(client)
    for name in _NAMES:
        if (required.feature_requirements or {}).get(name) is False:
            return ContextError(
                "hooks_barred", f"hooks are switched off by `{name} = false` in managed requirements", _ASK
            )
    if required.allow_managed_hooks_only and not any(hook.runs for hook in definitions.list_hooks(client, cwd).ours):
        return ContextError(
            "hooks_barred",
            "loopx-context's hooks are blocked by `allow_managed_hooks_only` in managed requirements",
            _ASK,
        )
    features = config.read(client, cwd, overrides).features
    name = "hooks" if features and features.hooks is not None else "codex_hooks"
    if features is None or getattr(features, name) is not False:
        return None
    file = config.file_that_sets(client, cwd, f"features.{name}") or "Codex's config"
    fix = _ASK if file.startswith("/etc/") else f"remove `{name} = false` there"
    return ContextError("hooks_off", f"hooks are switched off by `{name} = false` in {file}", fix)


def in_this_environment() -> ContextError | None:
    if os.environ.get(VARIABLE, "").lower() != "off":
        return None
    return ContextError("hooks_off", f"{VARIABLE}=off switches the hooks off", "unset it")


def in_the_daemon() -> ContextError | None:
    """Codex starts a server that outlives the terminal, and keeps the environment of the run that started it."""
    if (daemon.variable(VARIABLE) or "").lower() != "off":
        return None
    problem = f"Codex's running server was started with {VARIABLE}=off, so its threads get no plan"
    return ContextError("hooks_off", problem, "close Codex, run `codex app-server daemon stop`, and start Codex again")

"""Codex's configuration, read and written through its own API."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

import msgspec

from loopx_context.codec.frame import witness
from loopx_context.codex.server.rpc import Client
from loopx_context.errors import ContextError


class _Reply(msgspec.Struct):
    config: dict[str, Any]


def read(client: Client, cwd: str | None = None) -> dict[str, Any]:
    """The effective configuration, with the project's layers where `cwd` is given."""
    return client.call("config/read", _Reply, cwd=cwd).config


def hooks_are_off(config: dict[str, Any]) -> bool:
    return (config.get("features") or {}).get("hooks") is False


def hook_states(client: Client) -> dict[str, Any]:
    """Each hook's trust and switch, by its key."""
    return dict((read(client).get("hooks") or {}).get("state") or {})


def set_hook_states(client: Client, states: dict[str, Any]) -> None:
    """Replace these entries of the user's config.toml, and no others. None deletes one."""
    edits = [
        {"keyPath": f"hooks.state.{json.dumps(key, ensure_ascii=False)}", "value": value, "mergeStrategy": "replace"}
        for key, value in states.items()
    ]
    if edits:
        client.call("config/batchWrite", object, edits=edits, reloadUserConfig=True)


def reload_running_server() -> None:
    """Threads that are loaded in the user's server keep their old hooks until it reads its config again."""
    with suppress(ContextError):
        if shared := Client.attach():
            with shared:
                shared.call("config/batchWrite", object, edits=[], reloadUserConfig=True)


def fingerprint(config: dict[str, Any]) -> dict[str, str]:
    """The settings that decide where a thread's text goes and what the thread may do."""
    provider = (config.get("model_providers") or {}).get(config.get("model_provider")) or {}
    plain = ("model", "model_provider", "approval_policy", "approvals_reviewer", "sandbox_mode", "default_permissions")
    values = {name: config.get(name) for name in (*plain, "sandbox_workspace_write")}
    # These can be long or hold credentials, so only a digest is kept.
    hidden = {
        "base_url": provider.get("base_url") or config.get("openai_base_url"),
        "permissions": config.get("permissions"),
    }
    shown = {name: v if isinstance(v, str) else json.dumps(v, sort_keys=True) for name, v in values.items() if v}
    return shown | {
        name: f"digest {witness(json.dumps(v, sort_keys=True).encode())}" for name, v in hidden.items() if v
    }

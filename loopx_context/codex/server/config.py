"""Codex's configuration, read and written through its own API."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress

import msgspec

from loopx_context.codec.frame import digest
from loopx_context.codex.server import daemon
from loopx_context.codex.server.rpc import Client, typed
from loopx_context.codex.server.settings import ApprovalPolicy, Overrides, merged
from loopx_context.errors import ContextError

# A hook's trust (`trusted_hash`) and switch (`enabled`). We move these entries from one key to another, and a struct
# would drop the fields that a later Codex adds.
HookState = dict[str, object]


class _Features(msgspec.Struct, frozen=True):
    hooks: bool | None = None
    codex_hooks: bool | None = None  # Its older name.


class _Hooks(msgspec.Struct, frozen=True):
    state: dict[str, HookState] | None = None


class _Provider(msgspec.Struct, frozen=True):
    base_url: str | None = None


class Config(msgspec.Struct, frozen=True):
    """The settings that we use. Those of type `object` are only compared, so they stay exactly as Codex gave them."""

    model: str | None = None
    model_provider: str | None = None
    model_providers: dict[str, _Provider] | None = None
    openai_base_url: str | None = None
    model_context_window: int | None = None
    model_auto_compact_token_limit: int | None = None
    approval_policy: object = None
    approvals_reviewer: object = None
    sandbox_mode: object = None
    sandbox_workspace_write: object = None
    default_permissions: object = None
    permissions: object = None
    features: _Features | None = None
    hooks: _Hooks | None = None
    mcp_servers: dict[str, object] | None = None

    @property
    def base_url(self) -> str | None:
        provider = (self.model_providers or {}).get(self.model_provider or "", _Provider())
        return provider.base_url or self.openai_base_url


class Requirements(msgspec.Struct, frozen=True, rename="camel"):
    """What an administrator has laid down."""

    allow_managed_hooks_only: bool | None = None
    feature_requirements: dict[str, bool] | None = None
    allowed_approval_policies: list[ApprovalPolicy] | None = None


class _Layer(msgspec.Struct):
    type: str
    file: str | None = None


class _Origin(msgspec.Struct):
    name: _Layer


class _Reply(msgspec.Struct):
    config: dict[str, object]
    origins: dict[str, _Origin] = {}


class _RequirementsReply(msgspec.Struct):
    requirements: Requirements | None = None


def read(client: Client, cwd: str | None = None, overrides: Overrides | None = None) -> Config:
    """The effective configuration, with the project's layers where `cwd` is given."""
    return typed(merged(client.call("config/read", _Reply, cwd=cwd).config, overrides or {}), Config, "configuration")


def file_that_sets(client: Client, cwd: str, key: str) -> str | None:
    origin = client.call("config/read", _Reply, cwd=cwd).origins.get(key)
    return origin.name.file if origin else None


def requirements(client: Client) -> Requirements:
    return client.call("configRequirements/read", _RequirementsReply).requirements or Requirements()


def deny_rules(config: Config, profile: str | None) -> Overrides:
    """Those of this permission profile, of the default one, and of all that they extend, as a `filesystem` table."""
    profiles = config.permissions if isinstance(config.permissions, dict) else {}
    names = [profile, config.default_permissions]
    found: Overrides = {}
    for name in names:  # The list grows by each profile's parent.
        table = profiles.get(name) or {}
        found = merged(found, _only_denials(table.get("filesystem") or {}))
        if table.get("extends") not in names:
            names.append(table.get("extends"))
    return found


def _only_denials(table: Mapping[str, object]) -> Overrides:
    inner = {place: _only_denials(rule) for place, rule in table.items() if isinstance(rule, dict)}
    denied: Overrides = {place: rule for place, rule in table.items() if rule in ("deny", "none")}
    return denied | {place: rules for place, rules in inner.items() if rules}


def hook_states(client: Client) -> dict[str, HookState]:
    """Each hook's trust and switch, by its key."""
    hooks = read(client).hooks or _Hooks()
    return hooks.state or {}


def set_hook_states(client: Client, states: Mapping[str, HookState | None]) -> None:
    """Replace these entries of the user's config.toml in one write, and no others. An empty one or None is deleted."""
    edits = [
        {
            "keyPath": f"hooks.state.{json.dumps(key, ensure_ascii=False)}",
            "value": state or None,
            "mergeStrategy": "replace",
        }
        for key, state in states.items()
    ]
    if edits:
        client.call("config/batchWrite", object, edits=edits, reloadUserConfig=True)


def reload_running_server() -> None:
    """Threads that are loaded in the user's server keep their old hooks until it reads its config again."""
    with suppress(ContextError):
        if daemon.is_open_somewhere() and (shared := Client.attach()):
            with shared:
                shared.call("config/batchWrite", object, edits=[], reloadUserConfig=True)


def fingerprint(config: Config) -> dict[str, str]:
    """The settings that decide where a thread's text goes and what the thread may do.

    A parked thread's binding stores this. Any change to its names or spelling would be taken for a changed config.
    """
    shown = {
        "model": config.model,
        "model_provider": config.model_provider,
        "approval_policy": config.approval_policy,
        "approvals_reviewer": config.approvals_reviewer,
        "sandbox_mode": config.sandbox_mode,
        "default_permissions": config.default_permissions,
        "sandbox_workspace_write": config.sandbox_workspace_write,
    }
    # These can be long or hold credentials, so only a digest is kept.
    hidden = {"base_url": config.base_url, "permissions": config.permissions}
    texts = {name: _text(value) for name, value in shown.items() if value}
    digests = {name: _digest(value) for name, value in hidden.items() if value}
    return texts | digests


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)


def _digest(value: object) -> str:
    return f"digest {digest(json.dumps(value, sort_keys=True).encode())}"

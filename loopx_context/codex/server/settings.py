"""A thread's settings. Codex forgets some on resume and fork, so they are read, passed again and compared."""

from __future__ import annotations

from typing import Any

import msgspec

from loopx_context import fastjson
from loopx_context.codex.transcript import rollout

SANDBOX_MODES = ("read-only", "workspace-write", "danger-full-access")
APPROVAL_POLICIES = ("untrusted", "on-request", "never")
_MODES = dict(zip(("readOnly", "workspaceWrite", "dangerFullAccess"), SANDBOX_MODES, strict=True))


class Sandbox(msgspec.Struct, frozen=True, rename="camel"):
    """As the app-server reports it."""

    type: str
    network_access: bool | str = False
    writable_roots: frozenset[str] = frozenset()
    exclude_slash_tmp: bool = False
    exclude_tmpdir_env_var: bool = False

    @property
    def mode(self) -> str:
        return _MODES.get(self.type, self.type)

    def __str__(self) -> str:
        extras = [*(["network"] if self.network_access is True else []), *sorted(self.writable_roots)]
        extras += ["no /tmp"] * self.exclude_slash_tmp + ["no $TMPDIR"] * self.exclude_tmpdir_env_var
        return f"{self.mode} ({', '.join(extras)})" if extras else self.mode


class Settings(msgspec.Struct, frozen=True):
    """None leaves a setting to Codex. A `sandbox` given as a bare mode takes its details from the user's config."""

    cwd: str | None = None
    model: str | None = None
    provider: str | None = None
    effort: str | None = None
    approval_policy: str | dict[str, Any] | None = None
    sandbox: Sandbox | str | None = None
    profile: str | None = None  # A named permission profile, from which `sandbox` then follows.

    @property
    def mode(self) -> str | None:
        return self.sandbox.mode if isinstance(self.sandbox, Sandbox) else self.sandbox

    def overlaid(self, other: Settings) -> Settings:
        given = {name: value for name, value in msgspec.structs.asdict(other).items() if value is not None}
        if "sandbox" in given:
            given.setdefault("profile", None)
        return msgspec.structs.replace(self, **given)

    def params(self, config: dict[str, Any]) -> dict[str, Any]:
        """For thread/start, thread/resume and thread/fork."""
        sandbox = None if self.profile else self.sandbox
        config = {**config, **({"model_reasoning_effort": self.effort} if self.effort else {})}
        if isinstance(sandbox, Sandbox) and sandbox.mode == "workspace-write":
            details = msgspec.structs.asdict(sandbox) | {"writable_roots": sorted(sandbox.writable_roots)}
            config["sandbox_workspace_write"] = {name: value for name, value in details.items() if name != "type"}
        return {
            "cwd": self.cwd,
            "model": self.model,
            "modelProvider": self.provider,
            "approvalPolicy": self.approval_policy,
            "sandbox": self.mode if sandbox and self.mode in SANDBOX_MODES else None,
            "permissions": self.profile,
            "config": config or None,
        }

    def differences(self, other: Settings) -> list[str]:
        """How `other` departs from these settings, in each one that both state."""
        sandboxes = [self.sandbox, other.sandbox]
        if any(isinstance(sandbox, str) for sandbox in sandboxes):
            sandboxes = [self.mode, other.mode]
        pairs: dict[str, Any] = {
            "provider": (self.provider, other.provider),
            "model": (self.model, other.model),
            "directory": (self.cwd, other.cwd),
            "approval policy": (_policy(self.approval_policy), _policy(other.approval_policy)),
            "sandbox": sandboxes,
        }
        return [f"{name} {old} -> {new}" for name, (old, new) in pairs.items() if old and new and old != new]


def _policy(policy: str | dict[str, Any] | None) -> str | None:
    """A granular policy as the kinds that it asks about: transcript and server spell its defaults differently."""
    if not isinstance(policy, dict):
        return policy
    return f"granular ({', '.join(sorted(kind for kind, asks in policy.get('granular', {}).items() if asks))})"


def recorded(path: str) -> Settings | None:
    """The settings that a thread last had, from its transcript."""
    needles = (b'"turn_context"', b'"thread_settings_applied"', b'"session_meta"')
    settings = provider = None
    try:
        for line in rollout.Scanner(path, needles):
            try:
                record = fastjson.loads(line)
                fields = record["payload"].get("thread_settings", record["payload"])
                provider = fields.get("model_provider_id") or fields.get("model_provider") or provider
                if "permission_profile" in fields:
                    settings = _from_record(fields, provider)
            except (ValueError, LookupError, TypeError, AttributeError):
                settings = None  # Older settings could be looser than the unreadable ones.
    except OSError:
        return None
    return settings


def _from_record(fields: dict[str, Any], provider: str | None) -> Settings:
    return Settings(
        cwd=fields["cwd"],
        model=fields["model"],
        provider=provider,
        effort=fields.get("effort") or fields.get("reasoning_effort"),
        approval_policy=fields["approval_policy"],
        sandbox=_sandbox(fields["permission_profile"], fields["cwd"]),
        profile=(fields.get("active_permission_profile") or {}).get("id"),
    )


def _sandbox(profile: dict[str, Any], cwd: str) -> Sandbox | None:
    if profile["type"] == "disabled":
        return Sandbox("dangerFullAccess")
    if profile["type"] == "external":
        return Sandbox("externalSandbox", profile["network"])
    network = profile["network"] == "enabled"
    writable = [entry["path"] for entry in profile["file_system"]["entries"] if entry["access"] == "write"]
    if not writable:
        return Sandbox("readOnly", network)
    special = {place["value"]["kind"] for place in writable if place["type"] == "special"}
    roots = frozenset(place["path"] for place in writable if place["type"] == "path")
    if cwd not in roots and "project_roots" not in special:
        return None  # Every mode that allows a write would also allow writing the project.
    return Sandbox("workspaceWrite", network, roots - {cwd}, "slash_tmp" not in special, "tmpdir" not in special)

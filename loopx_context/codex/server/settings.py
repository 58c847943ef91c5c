"""A thread's settings. Codex forgets some on resume and fork, so they are read, passed again and compared.

A binding stores them, so every hook that reads one imports this module: it must need no library but msgspec.
"""

from __future__ import annotations

from collections.abc import Mapping

import msgspec

from loopx_context.system import ospath

SANDBOX_MODES = ("read-only", "workspace-write", "danger-full-access")  # The strictest first.
APPROVAL_POLICIES = ("untrusted", "on-request", "never")
_MODE_OF_TYPE = {"readOnly": "read-only", "workspaceWrite": "workspace-write", "dangerFullAccess": "danger-full-access"}

# A name, or {"granular": {KIND: whether Codex asks}}. It goes back to Codex exactly as it came.
ApprovalPolicy = str | dict[str, object]
# A part of config.toml, with the values that it is to have in one thread.
Overrides = dict[str, object]


def merged(*layers: Mapping[str, object]) -> Overrides:
    """Tables are merged, and a later layer's other values replace an earlier one's."""
    result: Overrides = {}
    for layer in layers:
        for key, value in layer.items():
            earlier = result.get(key)
            result[key] = merged(earlier, value) if isinstance(earlier, dict) and isinstance(value, dict) else value
    return result


class Sandbox(msgspec.Struct, frozen=True, rename="camel"):
    """As the app-server reports it."""

    type: str
    network_access: bool | str = False
    writable_roots: frozenset[str] = frozenset()
    exclude_slash_tmp: bool = False
    exclude_tmpdir_env_var: bool = False

    @property
    def mode(self) -> str:
        return _MODE_OF_TYPE.get(self.type, self.type)

    def __str__(self) -> str:
        details = ["network"] if self.network_access is True else []
        details += sorted(self.writable_roots)
        if self.exclude_slash_tmp:
            details.append("no /tmp")
        if self.exclude_tmpdir_env_var:
            details.append("no $TMPDIR")
        return f"{self.mode} ({', '.join(details)})" if details else self.mode


class Settings(msgspec.Struct, frozen=True):
    """None leaves a setting to Codex. A `sandbox` given as a bare mode takes its details from the user's config."""

    cwd: str | None = None
    model: str | None = None
    provider: str | None = None
    effort: str | None = None
    approval_policy: ApprovalPolicy | None = None
    sandbox: Sandbox | str | None = None
    profile: str | None = None  # A named permission profile, from which `sandbox` then follows.
    roots: tuple[str, ...] | None = None  # The workspace's, with those of `--add-dir`.
    service_tier: str | None = None
    collaboration: str | None = None  # "plan" in Plan mode.

    @property
    def mode(self) -> str | None:
        return self.sandbox.mode if isinstance(self.sandbox, Sandbox) else self.sandbox

    def overlaid(self, other: Settings) -> Settings:
        """These settings, with each one that `other` states in its place."""
        given = {name: value for name, value in msgspec.structs.asdict(other).items() if value is not None}
        if other.sandbox is not None:
            given["profile"] = other.profile  # An earlier profile would outrank the new sandbox.
        elif other.profile is not None:
            given["sandbox"] = None
        if other.cwd not in (None, self.cwd):
            given["roots"] = other.roots
        return msgspec.structs.replace(self, **given)

    def params(self, overrides: Overrides) -> dict[str, object]:
        """For thread/start, thread/resume and thread/fork, which take some settings only as config keys."""
        config = dict(overrides)
        if self.effort:
            config["model_reasoning_effort"] = self.effort
        mode = self.mode if not self.profile and self.mode in SANDBOX_MODES else None
        if mode == "workspace-write" and isinstance(self.sandbox, Sandbox):
            config["sandbox_workspace_write"] = {
                "network_access": self.sandbox.network_access,
                "writable_roots": sorted(self.sandbox.writable_roots),
                "exclude_slash_tmp": self.sandbox.exclude_slash_tmp,
                "exclude_tmpdir_env_var": self.sandbox.exclude_tmpdir_env_var,
            }
        return {
            "cwd": self.cwd and ospath.native(self.cwd),
            "model": self.model,
            "modelProvider": self.provider,
            "approvalPolicy": self.approval_policy,
            "sandbox": mode,
            "permissions": self.profile,
            "runtimeWorkspaceRoots": self.roots,
            "serviceTier": self.service_tier,
            "config": config or None,
        }

    def differences(self, other: Settings) -> list[str]:
        """How `other` departs from these settings, in each one that both state."""
        both_have_details = isinstance(self.sandbox, Sandbox) and isinstance(other.sandbox, Sandbox)
        pairs: dict[str, tuple[object, object]] = {
            "provider": (self.provider, other.provider),
            "model": (self.model, other.model),
            "directory": (self.cwd, other.cwd),
            "approval policy": (_policy_name(self.approval_policy), _policy_name(other.approval_policy)),
            "sandbox": (self.sandbox, other.sandbox) if both_have_details else (self.mode, other.mode),
        }
        return [f"{name} {old} -> {new}" for name, (old, new) in pairs.items() if old and new and old != new]


def _policy_name(policy: ApprovalPolicy | None) -> str | None:
    """The transcript and the server spell a granular policy's defaults differently, so it is named by what it asks."""
    if not isinstance(policy, dict):
        return policy
    kinds = policy.get("granular")
    asked = [kind for kind, asks in kinds.items() if asks] if isinstance(kinds, dict) else []
    return f"granular ({', '.join(sorted(asked))})"

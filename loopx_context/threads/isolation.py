"""What keeps a reviewer from changing anything, and from reading more than the working thread may."""

from __future__ import annotations

from loopx_context.codex.server import config, recorded
from loopx_context.codex.server.settings import Overrides, Settings, merged
from loopx_context.store.binding import Checkpoint
from loopx_context.threads.session import Session

_PROFILE = "loopx-context-review"
# Goals start turns by themselves, and memories could carry the working thread's content. The others reach outside.
_FEATURES_OFF = ("goals", "memories", "apps", "plugins", "browser_use", "computer_use", "image_generation")


def of_reviewer(session: Session, parked: Checkpoint, flags: Settings) -> tuple[Settings, Overrides]:
    current = session.config_at(parked.settings.cwd)
    servers = current.mcp_servers or {}
    overrides: Overrides = {
        "features": dict.fromkeys(_FEATURES_OFF, False),
        "mcp_servers": {name: {"enabled": False} for name in servers},  # The sandbox does not cover their tools.
        "web_search": "disabled",
        "approvals_reviewer": "user",  # That is us, and we decline. An automatic reviewer might not.
    }
    allowed = config.requirements(session.client).allowed_approval_policies or ["never"]
    policy = next((each for each in ("never", "on-request") if each in allowed), allowed[0])
    # To name a sandbox mode would drop the user's deny rules, so those go into a profile that only reads.
    had, denied_now = recorded.read_rules(parked.transcript), config.deny_rules(current, parked.settings.profile)
    rules = merged(had or {":root": "read"}, denied_now) if had or denied_now else None
    if rules:
        overrides["permissions"] = {_PROFILE: {"filesystem": rules, "network": {"enabled": False}}}
    settings = Settings(
        model=flags.model,
        approval_policy=policy,
        sandbox=None if rules else "read-only",
        profile=_PROFILE if rules else None,
    )
    return settings, overrides

"""Parking the working thread, and refusing to return to it when anything has changed.

`--accept-changes` applies the settings that changed in the config, and keeps the thread's others. But if the thread
was given a sandbox mode other than the config's, a looser mode in the config is not applied.
"""

from __future__ import annotations

import os

from blake3 import blake3

from loopx_context.codex.server import account, config, recorded, thread_api
from loopx_context.codex.server.rpc import Refused
from loopx_context.codex.server.settings import SANDBOX_MODES, Settings
from loopx_context.codex.transcript import stored
from loopx_context.delivery.parked import ACCEPT as ACCEPT
from loopx_context.delivery.parked import PARKED, Parked
from loopx_context.errors import ContextError
from loopx_context.plans.binding import Checkpoint
from loopx_context.plans.thread_plans import binding_file
from loopx_context.store.table import Write
from loopx_context.system import ospath
from loopx_context.threads.session import Handle, Session, busy
from loopx_context.threads.update import read_thread

_MODE_KEYS = {"sandbox_mode", "default_permissions"}
_DETAIL_KEYS = {"sandbox_workspace_write", "permissions"}


def _measure(path: str) -> tuple[int, str]:
    """A transcript's length and digest."""
    digest, length = blake3(), 0
    try:
        with stored.reading(path) as file:
            while piece := file.read(1 << 20):
                digest.update(piece)
                length += len(piece)
    except FileNotFoundError:
        return 0, ""
    return length, digest.hexdigest()


def require_idle(session: Session, found: Handle) -> None:
    if found.client.shared:
        found.wait_until_idle()
    elif os.path.exists(found.thread.transcript) and recorded.turn_is_open(found.thread.transcript):
        # Either another process is running it, or one died in mid-turn. Only the writer lock can tell.
        try:
            session.resume(found.thread.id, session.settings_of(found.thread, Settings()))
        except ContextError as error:
            raise busy(found.thread.id) if error.code == "thread_locked" else error from None
        session.restart()


def checkpoint(session: Session, found: Handle, flags: Settings) -> Checkpoint:
    require_idle(session, found)
    path = found.thread.transcript
    length, digest = _measure(path)
    settings = session.settings_of(found.thread, flags)
    lineage = list(read_thread(session.state, found.thread).lineage)
    current = session.config_at(settings.cwd)
    if settings.provider != (current.model_provider or "openai"):
        # A client can define a provider for one thread alone. Codex forgets it, and then cannot resume the thread.
        try:
            thread_api.defaults(session.directory(settings.cwd), session.terms.overrides, settings.provider)
        except Refused as refusal:
            problem = (
                f"thread {found.thread.id} was not reviewed, "
                f"because Codex would be unable to resume it afterwards ({refusal.reason})"
            )
            raise ContextError(
                "unknown_provider", problem, "define its model provider in Codex's config.toml"
            ) from None
    session.state.apply(Write(PARKED.at(found.thread.id), Parked(binding_file(session.project.root, session.plan))))
    return Checkpoint(
        path,
        length,
        digest,
        settings,
        config.fingerprint(current),
        lineage,
        account=account.fingerprint(session.client),
    )


def _config_changes(session: Session, parked: Checkpoint) -> dict[str, str]:
    """For each setting that has changed since parking: the change in words."""
    now = config.fingerprint(session.config_at(parked.settings.cwd))
    names = [name for name in {**parked.config, **now} if parked.config.get(name) != now.get(name)]
    return {name: f"{name} {parked.config.get(name, '(unset)')} -> {now.get(name, '(unset)')}" for name in names}


def verify(session: Session, parked: Checkpoint, found: Handle, flags: Settings, command: str) -> None:
    """Raise if the thread, or the configuration that it would run under, is not as it was when parked."""
    drift = [*_config_changes(session, parked).values(), *parked.settings.differences(flags)]
    if parked.account and parked.account != (now := account.fingerprint(session.client)):
        drift.append(f"account {parked.account} -> {now}")
    if parked.settings.cwd and ospath.realpath(found.thread.cwd) != ospath.realpath(parked.settings.cwd):
        drift.append(f"directory {parked.settings.cwd} -> {found.thread.cwd}")
    elif not os.path.isdir(found.thread.cwd):
        drift.append(f"directory {found.thread.cwd} -> (gone)")
    problems = [f"the configuration has changed since the review began ({'; '.join(drift)})"] if drift else []
    length, digest = _measure(found.thread.transcript)
    if (length, digest) != (parked.length, parked.digest):
        change = f"its transcript differs: {parked.length:,} bytes then, {length:,} now"
        problems.append(f"thread {found.thread.id} has changed since the review began ({change})")
    if problems:
        raise ContextError(
            "config_drift" if drift else "thread_moved",
            f"{' and '.join(problems)}, so no turn was run",
            f"to go on as things are now, run `{command}`",
            differences=drift,
            command=command,
        )


def accepted(session: Session, parked: Checkpoint, found: Handle, flags: Settings) -> Settings:
    """The settings that `--accept-changes` means: what changed in the config, and over that the flags."""
    changed = set(_config_changes(session, parked))
    fresh = thread_api.defaults(session.directory(found.thread.cwd), session.terms.overrides) if changed else Settings()
    from_config = Settings(
        cwd=None if os.path.isdir(found.thread.cwd) else session.project.root,
        model=fresh.model if "model" in changed else None,
        provider=fresh.provider if "model_provider" in changed else None,
        approval_policy=fresh.approval_policy if "approval_policy" in changed else None,
    )
    return from_config.overlaid(_accepted_sandbox(parked, fresh, changed)).overlaid(flags)


def _accepted_sandbox(parked: Checkpoint, fresh: Settings, changed: set[str]) -> Settings:
    """A mode that was chosen for the thread, against the config, is not widened by a change to the config."""
    old = parked.settings
    was_chosen = parked.config.get("sandbox_mode", old.mode) != old.mode
    keeps_its_mode = was_chosen and _is_stricter(old.mode, than=fresh.mode)
    if changed & _MODE_KEYS and not keeps_its_mode:
        return Settings(sandbox=fresh.mode, profile=fresh.profile)
    if changed & _DETAIL_KEYS:
        return Settings(sandbox=old.mode, profile=old.profile)  # A bare mode takes its details from the config.
    return Settings()


def _is_stricter(mode: str | None, than: str | None) -> bool:
    """A mode that we do not know counts as the widest."""
    if mode not in SANDBOX_MODES:
        return False
    return than not in SANDBOX_MODES or SANDBOX_MODES.index(mode) < SANDBOX_MODES.index(than)

"""Parking the working thread, and refusing to return to it when anything has changed."""

from __future__ import annotations

import os

from blake3 import blake3

from loopx_context import fastjson
from loopx_context.codex import config, rollout
from loopx_context.codex.settings import Settings
from loopx_context.errors import ContextError
from loopx_context.threads.binding import Checkpoint
from loopx_context.threads.session import Handle, Session, busy

ACCEPT = "loopx-context deliver --accept-changes"
_SANDBOX_KEYS = {"sandbox_mode", "sandbox_workspace_write", "default_permissions", "permissions"}


def _measure(path: str) -> tuple[int, str]:
    digest, length = blake3(), 0
    try:
        with open(path, "rb") as file:
            while piece := file.read(1 << 20):
                digest.update(piece)
                length += len(piece)
    except FileNotFoundError:
        return 0, ""
    return length, digest.hexdigest()


def _turn_is_open(path: str) -> bool:
    last = ""
    for line in rollout.Scanner(path, (b'"task_started"', b'"task_complete"', b'"turn_aborted"')):
        try:
            last = fastjson.loads(line)["payload"]["type"]
        except (ValueError, LookupError, TypeError):
            continue
    return last == "task_started"


def require_idle(session: Session, found: Handle) -> None:
    if found.client.shared:
        found.wait_until_idle()
    elif os.path.exists(found.thread.transcript) and _turn_is_open(found.thread.transcript):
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
    return Checkpoint(
        path, length, digest, session.settings_of(found.thread, flags), config.fingerprint(session.config)
    )


def _config_changes(session: Session, parked: Checkpoint) -> dict[str, str]:
    now = config.fingerprint(session.config)
    names = [name for name in {**parked.config, **now} if parked.config.get(name) != now.get(name)]
    return {name: f"{name} {parked.config.get(name, '(unset)')} -> {now.get(name, '(unset)')}" for name in names}


def verify(session: Session, parked: Checkpoint, found: Handle, flags: Settings, command: str = ACCEPT) -> None:
    """Raise if the thread, or the configuration that it would run under, is not as it was when parked."""
    drift = [*_config_changes(session, parked).values(), *parked.settings.differences(flags)]
    if parked.settings.cwd and os.path.realpath(found.thread.cwd) != os.path.realpath(parked.settings.cwd):
        drift.append(f"directory {parked.settings.cwd} -> {found.thread.cwd}")
    elif not os.path.isdir(found.thread.cwd):
        drift.append(f"directory {found.thread.cwd} -> (gone)")
    problems = [f"the configuration changed since parking ({'; '.join(drift)})"] if drift else []
    length, digest = _measure(found.thread.transcript)
    if (length, digest) != (parked.length, parked.digest):
        change = f"its transcript had {parked.length:,} bytes and now differs, with {length:,}"
        problems.append(f"the parked thread {found.thread.id} has moved on ({change})")
    if problems:
        message = f"{' and '.join(problems)}, so no turn was run: to go on as things are now, run `{command}`"
        raise ContextError("config_drift" if drift else "thread_moved", message, differences=drift, command=command)


def accepted(session: Session, parked: Checkpoint, found: Handle, flags: Settings) -> Settings:
    """The settings that `--accept-changes` means: what changed in the config, and over that the flags."""
    changed = _config_changes(session, parked)
    now = {name: session.config.get(name) for name in changed}
    sandbox_changed = bool(_SANDBOX_KEYS & changed.keys())
    return Settings(
        cwd=None if os.path.isdir(found.thread.cwd) else session.project.root,
        model=now.get("model"),
        provider=(now["model_provider"] or "openai") if "model_provider" in now else None,
        approval_policy=now.get("approval_policy"),
        sandbox=session.config.get("sandbox_mode") if sandbox_changed else None,
        profile=session.config.get("default_permissions") if sandbox_changed else None,
    ).overlaid(flags)

"""`--profile` and `-c`, as Codex reads them. Its app-server takes no profile, so each thread is given it."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Sequence

import msgspec

from loopx_context.codex.home import codex_home
from loopx_context.codex.server.settings import Overrides, Settings, merged
from loopx_context.errors import ContextError, cause
from loopx_context.system.files import read_file

# A thread keeps these against the config, so an override has to name them as settings too.
_SETTINGS = {
    "model": "model",
    "model_provider": "provider",
    "model_reasoning_effort": "effort",
    "approval_policy": "approval_policy",
    "sandbox_mode": "sandbox",
    "default_permissions": "profile",
    "service_tier": "service_tier",
}


def read(profile: str | None, assignments: Sequence[str]) -> Overrides:
    return merged(*([] if profile is None else [_profile(profile)]), *map(_assignment, assignments))


def _profile(name: str) -> Overrides:
    if not name or os.sep in name:
        raise ContextError(
            "usage", f"{name!r} is not a valid profile name", "give NAME for NAME.config.toml in the Codex home"
        )
    path = f"{codex_home()}/{name}.config.toml"
    try:
        return tomllib.loads(read_file(path).decode("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ContextError(
            "bad_profile",
            f"the profile {path} cannot be read ({cause(error)})",
            "check that it exists and is valid TOML",
        ) from None


def _assignment(typed: str) -> Overrides:
    """A value that is not TOML is a string."""
    key, equals, text = typed.partition("=")
    if not equals or not key.strip():
        raise ContextError("usage", f"-c {typed!r} is not KEY=VALUE", "write it as in -c model_reasoning_effort=high")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except ValueError:
        value = text.strip()
    *tables, last = key.strip().split(".")
    result: Overrides = {last: value}
    for table in reversed(tables):
        result = {table: result}
    return result


def as_settings(overrides: Overrides) -> Settings:
    try:
        return msgspec.convert({_SETTINGS[key]: overrides[key] for key in _SETTINGS if key in overrides}, Settings)
    except msgspec.ValidationError as error:
        raise ContextError("usage", f"--profile or -c has a bad setting ({error})", "correct it") from None

"""What the app-server does not tell about a thread that it has not loaded, read from the thread's transcript."""

from __future__ import annotations

import msgspec

from loopx_context.codex.server.settings import ApprovalPolicy, Sandbox, Settings
from loopx_context.codex.transcript.lines import Scanner

_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_SETTINGS_NEEDLES = (b'"session_meta"', b'"turn_context"', b'"thread_settings_applied"')
_TURN_NEEDLES = (b'"task_started"', b'"task_complete"', b'"turn_aborted"')


class _Record(msgspec.Struct):
    type: str
    payload: msgspec.Raw


class _SessionMeta(msgspec.Struct):
    model_provider: str | None = None


class _Event(msgspec.Struct):
    type: str


class _SpecialPlace(msgspec.Struct):
    kind: str


class _Place(msgspec.Struct):
    """A `path`, a special `value` such as the temporary folder, or a pattern, which has neither."""

    path: str | None = None
    value: _SpecialPlace | None = None


class _Permission(msgspec.Struct):
    path: _Place
    access: str


class _FileSystem(msgspec.Struct):
    entries: list[_Permission]


class _NoSandbox(msgspec.Struct, tag="disabled"):
    pass


class _ExternalSandbox(msgspec.Struct, tag="external"):
    network: str


class _ManagedSandbox(msgspec.Struct, tag="managed"):
    network: str
    file_system: _FileSystem


class _NamedProfile(msgspec.Struct):
    id: str | None = None


class _Stated(msgspec.Struct):
    """The settings in a `turn_context` record or a `thread_settings_applied` event. Each has its name for effort."""

    cwd: str
    model: str
    approval_policy: ApprovalPolicy
    permission_profile: _NoSandbox | _ExternalSandbox | _ManagedSandbox | None = None
    active_permission_profile: _NamedProfile | None = None
    model_provider_id: str | None = None
    effort: str | None = None
    reasoning_effort: str | None = None


class _SettingsApplied(msgspec.Struct):
    thread_settings: _Stated


def settings(path: str) -> Settings | None:
    """The settings that a thread last had, or None where they cannot be read."""
    latest = provider = None
    try:
        for line in Scanner(path, _SETTINGS_NEEDLES):
            try:
                match _decode(line):
                    case _SessionMeta() as meta:
                        provider = meta.model_provider or provider
                    case _Stated() as stated:
                        provider = stated.model_provider_id or provider
                        if stated.permission_profile is not None:
                            latest = _settings(stated, provider)
            except _UNREADABLE:
                latest = None  # The earlier settings could be looser than those in this record.
    except OSError:
        return None
    return latest


def turn_is_open(path: str) -> bool:
    """Whether the last turn has no recorded end."""
    is_open = False
    for line in Scanner(path, _TURN_NEEDLES):
        try:
            event = _event_type(msgspec.json.decode(line, type=_Record))
        except _UNREADABLE:
            continue
        if event == "task_started":
            is_open = True
        elif event in ("task_complete", "turn_aborted"):
            is_open = False
    return is_open


def _event_type(record: _Record) -> str | None:
    return msgspec.json.decode(record.payload, type=_Event).type if record.type == "event_msg" else None


def _decode(line: bytes) -> _SessionMeta | _Stated | None:
    record = msgspec.json.decode(line, type=_Record)
    if record.type == "session_meta":
        return msgspec.json.decode(record.payload, type=_SessionMeta)
    if record.type == "turn_context":
        return msgspec.json.decode(record.payload, type=_Stated)
    if _event_type(record) == "thread_settings_applied":
        return msgspec.json.decode(record.payload, type=_SettingsApplied).thread_settings
    return None


def _settings(stated: _Stated, provider: str | None) -> Settings:
    return Settings(
        cwd=stated.cwd,
        model=stated.model,
        provider=provider,
        effort=stated.effort or stated.reasoning_effort,
        approval_policy=stated.approval_policy,
        sandbox=_sandbox(stated),
        profile=stated.active_permission_profile.id if stated.active_permission_profile else None,
    )


def _sandbox(stated: _Stated) -> Sandbox | None:
    """The transcript lists permissions, and the app-server takes a mode. None where no mode gives just these."""
    match stated.permission_profile:
        case _NoSandbox():
            return Sandbox("dangerFullAccess")
        case _ExternalSandbox(network):
            return Sandbox("externalSandbox", network)
        case _ManagedSandbox(network, file_system):
            writable = [entry.path for entry in file_system.entries if entry.access == "write"]
            return _sandbox_that_writes(writable, stated.cwd, network_access=network == "enabled")
    return None


def _sandbox_that_writes(places: list[_Place], cwd: str, *, network_access: bool) -> Sandbox | None:
    if not places:
        return Sandbox("readOnly", network_access)
    special = {place.value.kind for place in places if place.value}
    roots = frozenset(place.path for place in places if place.path)
    if cwd not in roots and "project_roots" not in special:
        return None  # Every mode that allows a write would also allow writing the project.
    return Sandbox(
        "workspaceWrite",
        network_access,
        writable_roots=roots - {cwd},
        exclude_slash_tmp="slash_tmp" not in special,
        exclude_tmpdir_env_var="tmpdir" not in special,
    )

"""What the app-server does not tell about a thread that it has not loaded, read from the thread's transcript."""

from __future__ import annotations

from contextlib import suppress

import msgspec

from loopx_context.codex.server.settings import ApprovalPolicy, Sandbox, Settings
from loopx_context.codex.transcript import schema, stored
from loopx_context.codex.transcript.lines import Scanner
from loopx_context.system import ospath

_SETTINGS_WORDS = (b'"session_meta"', b'"turn_context"', b'"thread_settings_applied"')
_TURN_WORDS = (b'"task_started"', b'"task_complete"', b'"turn_aborted"')


class _Provider(msgspec.Struct):
    """The one setting that `session_meta` states."""

    model_provider: str | None = None


class _SpecialPlace(msgspec.Struct):
    kind: str
    subpath: str | None = None


class _Place(msgspec.Struct):
    """A `path`, a special `value` such as the temporary folder, or a `pattern`."""

    path: str | None = None
    value: _SpecialPlace | None = None
    pattern: str | None = None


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


_Profile = _NoSandbox | _ExternalSandbox | _ManagedSandbox


class _NamedProfile(msgspec.Struct):
    id: str | None = None


class _Collaboration(msgspec.Struct):
    mode: str


class _Stated(msgspec.Struct):
    """The settings in a `turn_context` record or a `thread_settings_applied` event. Each has its name for effort."""

    cwd: str
    model: str
    approval_policy: ApprovalPolicy
    permission_profile: dict[str, object] | None = None  # Kept whole, since `codex sandbox` is given it.
    active_permission_profile: _NamedProfile | None = None
    model_provider_id: str | None = None
    effort: str | None = None
    reasoning_effort: str | None = None
    workspace_roots: tuple[str, ...] | None = None
    runtime_workspace_roots: tuple[str, ...] | None = None
    service_tier: str | None = None
    collaboration_mode: _Collaboration | None = None

    @property
    def permissions(self) -> _Profile | None:
        """None for a profile that we do not understand."""
        with suppress(msgspec.ValidationError):
            return msgspec.convert(self.permission_profile, _Profile)  # type: ignore[no-any-return]
        return None


class _SettingsApplied(msgspec.Struct):
    thread_settings: _Stated


def settings(path: str) -> Settings | None:
    """The settings that a thread last had, or None where they cannot be read."""
    stated = _latest(path)
    return _settings(stated) if stated else None


def permissions(path: str) -> tuple[str, object] | None:
    """The folder and the permission profile that a thread last had."""
    stated = _latest(path)
    return (stated.cwd, stated.permission_profile) if stated else None


def read_rules(path: str) -> dict[str, str] | None:
    """What the thread may read, as a permission profile's `filesystem` table. None if it may read everything."""
    stated = _latest(path)
    if not stated or not isinstance(profile := stated.permissions, _ManagedSandbox):
        return None
    rules: dict[str, str] = {}
    for entry in profile.file_system.entries:
        for place in _in_a_profile(entry.path, stated):
            may_read = entry.access in ("read", "write") and rules.get(place) != "deny"
            rules[place] = "read" if may_read else "deny"
    return None if rules.get(":root") == "read" and "deny" not in rules.values() else rules


def _in_a_profile(place: _Place, stated: _Stated) -> list[str]:
    if place.value is None:
        return [place.path or place.pattern or ""]
    if place.value.kind != "project_roots":
        return [f":{place.value.kind}"]
    places = (f"{root}/{place.value.subpath or ''}" for root in stated.workspace_roots or [stated.cwd])
    return [ospath.native(ospath.normpath(each)) for each in places]


def _latest(path: str) -> _Stated | None:
    """Neither kind of record has all settings, so one that leaves a setting out keeps the earlier one."""
    latest: _Stated | None = None
    provider = None
    try:
        with stored.unpacked(path) as plain:
            for line in Scanner(plain, _SETTINGS_WORDS):
                try:
                    record = _stated_in(schema.decode(line))
                except schema.MALFORMED:
                    latest = None  # The earlier settings could be looser than those in this record.
                    continue
                if isinstance(record, _Provider):
                    provider = record.model_provider or provider
                elif record:
                    provider = record.model_provider_id or provider
                    if record.permission_profile is not None:
                        latest = _completed(record, latest, provider) if record.permissions else None
    except OSError:
        return None
    return latest


def _completed(stated: _Stated, earlier: _Stated | None, provider: str | None) -> _Stated:
    earlier = earlier or stated
    states_the_tier = stated.model_provider_id is not None  # Only an event does, and it leaves out the usual tier.
    earlier_roots = earlier.workspace_roots if earlier.cwd == stated.cwd else None
    return msgspec.structs.replace(
        stated,
        model_provider_id=provider,
        workspace_roots=stated.runtime_workspace_roots or stated.workspace_roots or earlier_roots,
        service_tier=stated.service_tier if states_the_tier else earlier.service_tier,
        collaboration_mode=stated.collaboration_mode or earlier.collaboration_mode,
    )


def turn_is_open(path: str) -> bool:
    """Whether the last turn has no recorded end."""
    is_open = False
    for line in Scanner(path, _TURN_WORDS):
        with suppress(*schema.MALFORMED):
            kind = schema.decode(line).kind
            if kind in ("task_started", "task_complete", "turn_aborted"):
                is_open = kind == "task_started"
    return is_open


def _stated_in(line: schema.Line) -> _Provider | _Stated | None:
    match line.kind:
        case "session_meta":
            return line.read(_Provider)
        case "turn_context":
            return line.read(_Stated)
        case "thread_settings_applied":
            return line.read(_SettingsApplied).thread_settings
    return None


def _settings(stated: _Stated) -> Settings:
    return Settings(
        cwd=ospath.spelled(stated.cwd),
        model=stated.model,
        provider=stated.model_provider_id,
        effort=stated.effort or stated.reasoning_effort,
        approval_policy=stated.approval_policy,
        sandbox=_sandbox(stated),
        profile=stated.active_permission_profile.id if stated.active_permission_profile else None,
        roots=stated.workspace_roots,
        service_tier=stated.service_tier,
        collaboration=stated.collaboration_mode.mode if stated.collaboration_mode else None,
    )


def _sandbox(stated: _Stated) -> Sandbox | None:
    """The transcript lists permissions, and the app-server takes a mode. None where no mode gives just these."""
    match stated.permissions:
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

"""Installing and removing our hooks, with Codex's trust following each hook."""

from __future__ import annotations

import sys
from contextlib import ExitStack
from pathlib import Path

import msgspec
import tomlkit

from loopx_context.codex import binary
from loopx_context.codex.home import codex_home
from loopx_context.codex.hooks import barriers, config_file, definitions, shell, thread_hooks, trust
from loopx_context.codex.hooks.config_file import ConfigFile, config_path
from loopx_context.codex.hooks.definitions import ListedHook
from loopx_context.codex.hooks.hooks_file import HooksFile, hooks_path, is_read_only
from loopx_context.codex.hooks.protocol import GUARD
from loopx_context.codex.hooks.trust import Handover, States
from loopx_context.codex.server import config
from loopx_context.codex.server.rpc import Client, Refused
from loopx_context.codex.utf8 import is_utf8, not_utf8, require_utf8_hook
from loopx_context.errors import ContextError
from loopx_context.store.state import State
from loopx_context.system import ospath
from loopx_context.system.deadline import Deadline

_THROWAWAY = (
    "loopx-context is running from a throwaway environment (uvx or pipx run), "
    "and the hooks will stop working when that is deleted: "
    "install with `uv tool install` or `pipx install`, then run `loopx-context install` again"
)


class Installation:
    """What `install` would do. Nothing is written before `apply`."""

    def __init__(self, state: State, guard: bool | None = None) -> None:
        """Where `guard` is None, an earlier choice stays."""
        self.codex_version = binary.version(binary.find())
        require_utf8_hook(state)
        self.file, self._other_file = _files()
        if guard is None:
            ours = [hook for file in (self.file, self._other_file) for hook in file.hooks_before if hook.is_ours]
            guard = GUARD in definitions.wanted_events({hook.event for hook in ours})
        self.handlers = {event: each for event, each in definitions.handlers(state).items() if guard or event != GUARD}
        self.file.set_ours(self.handlers)
        self._other_file.set_ours({})
        self.warnings = [_THROWAWAY] if is_throwaway(Path(sys.prefix)) else []
        if interference := shell.interference(Deadline()):
            self.warnings.append(f"{interference.problem}: {interference.fix}")
        _check_hook_runs(state)

    def is_current(self) -> bool:
        with Client.start(codex_home()) as client:
            self._warn_about_folder(client, ospath.getcwd())
            if self.file.changed or self._other_file.changed or repair_is_pending():
                return False
            return all(hook.runs for hook in _loaded_hooks(client, self.file))

    def apply(self) -> None:
        with Client.start(codex_home()) as client:
            if barrier := barriers.in_config(client, codex_home()):
                raise ContextError("hooks_not_loaded", f"{barrier.problem}, so nothing was installed", barrier.fix)
            to_write = [config_path(), self.file.path] if self.file.changed else [config_path()]
            if read_only := [path for path in to_write if is_read_only(path)]:
                fix = "add the following by hand, or make it writable and run this again"
                raise ContextError("read_only_config", f"{read_only[0]} is read-only", fix, changes=self._by_hand())
            _commit(client, self.file)
            _, other_file = _files()  # Read again, since trust has been written.
            _remove_from(client, other_file)
            listing = definitions.list_hooks(client, codex_home())
        if others := {hook.source_path for hook in listing.ours if hook.runs} - {self.file.path}:
            self.warnings.append(
                f"{', '.join(others)} also runs loopx-context's hooks, so the plan is sent twice: "
                "remove them from one of the two places"
            )

    def _by_hand(self) -> str:
        hashes = {hook.event: hook.current_hash for hook in thread_hooks.as_listed(self.handlers, codex_home())}
        states = {hook.key: {"trusted_hash": hashes[hook.event]} for hook in self.file.hooks_after if hook.is_ours}
        trusted = tomlkit.dumps({"hooks": {"state": states}})
        hooks = ""
        if self.file.changed and isinstance(self.file, ConfigFile):
            groups = {event: [{"hooks": [handler]}] for event, handler in self.handlers.items()}
            hooks = f"# Add after your hooks in {config_path()}, in place of any of ours:\n"
            hooks += tomlkit.dumps({"hooks": groups}) + "\n"
        elif self.file.changed:
            hooks = f"# All of {self.file.path}:\n{(self.file.edited_bytes() or b'').decode()}\n"
        return f"{hooks}# Add to {config_path()}:\n{trusted}"

    def _warn_about_folder(self, client: Client, folder: str) -> None:
        if not is_utf8(folder):
            self.warnings.append(str(not_utf8(folder, "the folder", "rename it before you start Codex there")))
        elif barrier := barriers.in_config(client, folder):
            self.warnings.append(f"{barrier.problem}, so threads here get no plan: {barrier.fix}")


def _files() -> tuple[HooksFile, HooksFile]:
    """The file that our hooks belong in, and the other one."""
    in_json, in_toml = HooksFile(), ConfigFile()
    json_has_others, toml_has_others = (
        any(not hook.is_ours for hook in file.hooks_before) for file in (in_json, in_toml)
    )
    return (in_toml, in_json) if toml_has_others and not json_has_others else (in_json, in_toml)


def uninstall() -> bool:
    """Remove our hooks, and tell whether there was anything to do. It works when Codex is gone, too."""
    if not any(hook.is_ours for file in _files() for hook in file.hooks_before) and not repair_is_pending():
        return False
    ours_are_in = [file.path for file in _files() if any(hook.is_ours for hook in file.hooks_before)]
    if read_only := [path for path in (config_path(), *ours_are_in) if is_read_only(path)]:
        fix = "remove the hooks that name loopx_context by hand, and then check your others with /hooks in Codex"
        raise ContextError("read_only_config", f"{read_only[0]} is read-only", fix)
    with ExitStack() as exits:
        try:
            client = exits.enter_context(Client.start(codex_home()))
        except ContextError as error:
            if error.code not in ("no_codex", "old_codex"):
                raise
            client = None
        _remove_from(client, HooksFile())
        _remove_from(client, ConfigFile())
    return True


def _remove_from(client: Client | None, file: HooksFile) -> None:
    file.set_ours({})
    if file.changed or trust.is_unfinished(file.path):
        _commit(client, file)


def repair_is_pending() -> bool:
    """Whether an `install` or `uninstall` was cut short, so that foreign hooks may lack their trust.

    Either command mends it. This needs no Codex, and writes nothing.
    """
    return trust.is_unfinished(hooks_path()) or trust.is_unfinished(config_path())


def is_throwaway(prefix: Path) -> bool:
    return any(parent.name.startswith("archive-v") or (parent / "CACHEDIR.TAG").exists() for parent in prefix.parents)


def _commit(client: Client | None, file: HooksFile) -> None:
    with config_file.taking_turns():
        file.require_untouched()
        _write_file_and_trust(client, file)
    config.reload_running_server()


def _write_file_and_trust(client: Client | None, file: HooksFile) -> None:
    """Write the file, and then all trust in one edit. After a failure the file is put back."""
    states = config.hook_states(client) if client else config_file.hook_states()
    unfinished = trust.load(file.path)
    handover = Handover.begin(file.hooks_before, states, unfinished)
    trust.save(file.path, handover)
    file.save()
    may_have_written = False
    try:
        wanted = handover.rightful_states(file.hooks_after, states)
        wanted |= _trust_in_ours(client, file, states) if client else {}
        edits = {key: state for key, state in wanted.items() if state != states.get(key, {})}
        trust.save(file.path, msgspec.structs.replace(handover, written=edits))
        may_have_written = True
        if client:
            config.set_hook_states(client, edits)
        else:
            config_file.set_hook_states(edits)
    except BaseException as error:
        file.restore()
        # Codex may have written the edit and died before it answered. Then the next run needs the handover.
        trust_is_untouched = not may_have_written or isinstance(error, Refused)
        if trust_is_untouched and not unfinished:
            trust.discard(file.path)
        raise
    trust.discard(file.path)


def _trust_in_ours(client: Client, file: HooksFile, states: States) -> States:
    """Only Codex can say which hash it trusts a hook by, and only once the hook is in the file."""
    if not any(hook.is_ours for hook in file.hooks_after):
        return {}
    return {
        hook.key: states.get(hook.key, {}) if hook.runs else {"trusted_hash": hook.current_hash}
        for hook in _loaded_hooks(client, file)
    }


def _loaded_hooks(client: Client, file: HooksFile) -> list[ListedHook]:
    """Our hooks in `file`, as Codex lists them. Raises unless it lists them all."""
    listing = definitions.list_hooks(client, codex_home())
    ours = [hook for hook in listing.ours if hook.source_path == file.path]
    if {hook.event for hook in ours} == {hook.event for hook in file.hooks_after if hook.is_ours}:
        return ours
    reason = f" ({'; '.join(listing.complaints)})" if listing.complaints else ""
    fix = "fix what Codex rejects in that file, and run this again"
    if barrier := barriers.in_config(client, codex_home()):
        reason, fix = f" ({barrier.problem})", barrier.fix
    raise ContextError("hooks_not_loaded", f"Codex does not load {file.path}{reason}, so the file was not changed", fix)


def _check_hook_runs(state: State) -> None:
    if reason := definitions.start_failure(definitions.hook_argv(state)):
        fix = "install the package with pip, pipx or `uv tool`, not through PYTHONPATH"
        raise ContextError("hook_broken", f"the hook does not run with {sys.executable} ({reason})", fix)

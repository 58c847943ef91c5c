"""`doctor`'s checks of the installed hooks."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator

from loopx_context.codex.hooks import definitions, shell
from loopx_context.codex.hooks.definitions import ListedHook
from loopx_context.codex.hooks.hooks_file import HooksFile
from loopx_context.codex.hooks.install import repair_is_pending
from loopx_context.codex.hooks.protocol import COMPACTED, NEEDED_EVENTS, STOP
from loopx_context.codex.server import config
from loopx_context.demo import scenes
from loopx_context.demo.lab import Lab
from loopx_context.errors import ContextError
from loopx_context.health.findings import INSTALL, Finding, failed
from loopx_context.store.state import State
from loopx_context.system.deadline import Deadline


def installed(state: State, listing: definitions.HookList) -> Iterator[Finding]:
    if repair_is_pending():
        problem = "an `install` or `uninstall` was interrupted, so Codex may no longer trust your other hooks"
        yield Finding("hooks", "problem", problem, "run that command again")
    try:
        HooksFile()
    except ContextError as error:
        yield failed("hooks", error)
    ours = listing.ours
    running = [hook for hook in ours if hook.runs]
    idle = [hook for hook in ours if all(other.event != hook.event for other in running)]
    faults = {
        "missing": [event for event in NEEDED_EVENTS if all(hook.event != event for hook in ours)],
        "untrusted": [hook.event for hook in idle if hook.trust_status == "untrusted"],
        "modified since they were trusted": [hook.event for hook in idle if hook.trust_status == "modified"],
        "switched off": [hook.event for hook in idle if not hook.enabled],
        "modified to run for some events only": [hook.event for hook in running if hook.matcher not in (None, "", "*")],
        "modified, so that Codex cuts their output": [
            hook.event for hook in running if hook.event not in (COMPACTED, STOP) and hook.additional_context_limit != 0
        ],
        f"set to another state directory than {state.home}": [hook.event for hook in running if not hook.serves(state)],
    }
    for fault, events in faults.items():
        if events:
            said = (
                f" (Codex says: {'; '.join(listing.complaints)})" if fault == "missing" and listing.complaints else ""
            )
            yield Finding("hooks", "problem", f"{fault}: {', '.join(events)}{said}", INSTALL)
    if len(running) > len({hook.event for hook in running}):
        places = " and ".join(sorted({hook.source_path for hook in running}))
        yield Finding(
            "hooks", "problem", f"installed more than once, in {places}", f"keep them in one place, then {INSTALL}"
        )
    if any(hook.starts_slowly for hook in running):
        yield Finding(
            "hooks", "warning", "they were installed by an earlier release, whose command starts more slowly", INSTALL
        )
    events = [hook.event for hook in ours]
    if ours and (lacking := [e for e in definitions.wanted_events(events) if e not in (*events, *NEEDED_EVENTS)]):
        problem = f"no hook is installed for {' or '.join(lacking)}, so a tool may run without the plan"
        yield Finding("hooks", "warning", problem, f"{INSTALL}; or, for the plugin, add it again")
    if interference := shell.interference(Deadline()):
        yield Finding("hooks", "problem", interference.problem, interference.fix)
    for argv in {hook.argv for hook in ours}:
        if not shutil.which(argv[0]):
            yield Finding("hooks", "problem", f"their interpreter or program {argv[0]} is gone", INSTALL)
        elif any(hook.argv == argv for hook in running) and (reason := definitions.start_failure(argv)):
            yield Finding("hooks", "problem", f"{argv[0]} cannot run them ({reason})", INSTALL)


def live(hooks: list[ListedHook]) -> Finding:
    """Run the installed commands, pointed at a throwaway state directory, under the user's Codex."""
    if not hooks:
        return Finding("live", "problem", "there are no installed hooks to try", INSTALL)
    if interference := shell.interference(Deadline()):  # The throwaway home has none of the user's start-up files.
        return Finding("live", "problem", f"the trial was not run, because {interference.problem}", interference.fix)
    fix = "fix the problems above; if there are none, upgrade loopx-context or go back to the previous Codex"
    try:
        with Lab() as lab:
            text = scenes.sample_plan()
            (lab.project / "PLAN.md").write_bytes(text)
            lab.command("goal", "add", "PLAN.md")
            events = {hook.event: [hook.as_group(lab.state)] for hook in hooks}
            (lab.codex_home / "hooks.json").write_text(json.dumps({"hooks": events}))
            with lab.driver() as codex:
                listed = definitions.list_hooks(codex, str(lab.project)).ours
                config.set_hook_states(codex, {hook.key: {"trusted_hash": hook.current_hash} for hook in listed})
            steps = scenes.life_cycle(lab, text)
    except ContextError as error:
        return Finding("live", "problem", f"the trial did not run ({error})", fix)
    expected = ("full", "nothing", "delta", "full", "nothing")
    wrong = [step for step, kind in zip(steps, expected, strict=True) if step.sent != kind or not step.holds_goal]
    if wrong:
        outcome = f"at the step '{wrong[0].step}' the model was sent {wrong[0].sent}"
        return Finding("live", "problem", outcome + ("" if wrong[0].holds_goal else " and lacked the plan"), fix)
    return Finding(
        "live", "ok", "the model had the plan on the first turn, on the next, after an edit and after a compaction"
    )

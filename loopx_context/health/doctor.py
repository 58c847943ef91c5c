"""Checks of everything that delivery depends on. Each finding comes with its fix."""

from __future__ import annotations

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from loopx_context.bench import demo
from loopx_context.codex import binary
from loopx_context.codex.hooks import definitions
from loopx_context.codex.hooks.definitions import ListedHook
from loopx_context.codex.hooks.hooks_file import HooksFile
from loopx_context.codex.hooks.install import SWITCH_ON
from loopx_context.codex.hooks.protocol import COMPACTED, EVENTS
from loopx_context.codex.server import config
from loopx_context.codex.server.rpc import Client, Refused
from loopx_context.codex.transcript.evidence import Evidence
from loopx_context.delivery import documents
from loopx_context.delivery.plan import BYTES_PER_TOKEN, room
from loopx_context.errors import ContextError
from loopx_context.health import activity
from loopx_context.lab.home import Lab
from loopx_context.sources import files
from loopx_context.state import State
from loopx_context.store import registry
from loopx_context.store.registry import Project
from loopx_context.work import agenda, location

_INSTALL = "run `loopx-context install`"
_RECENT_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Finding:
    """`level` is ok, warning or problem. Only a problem makes `doctor` fail."""

    check: str
    level: str
    message: str
    fix: str | None = None


def _failed(check: str, error: ContextError) -> Finding:
    if isinstance(error, Refused):
        return Finding(check, "problem", str(error), "mend what Codex names there")
    problem, _, fix = str(error).rpartition(": ")
    return Finding(check, "problem", problem, fix) if problem else Finding(check, "problem", fix, "repair it")


def examine(state: State, directory: str, *, live: bool = False) -> list[Finding]:
    findings: list[Finding] = []
    settings = config.Config()
    hooks: list[ListedHook] = []
    try:
        codex = binary.find()
        findings.append(Finding("codex", "ok", f"Codex {binary.version(codex)} at {codex}"))
        with Client.start(directory) as client:
            settings, listing = config.read(client, directory), definitions.list_hooks(client, directory)
        hooks = listing.ours
        findings += list(_hooks(state, settings, listing)) or [Finding("hooks", "ok", "installed and trusted")]
    except ContextError as error:
        findings.append(_failed("codex", error))
    try:
        project = registry.find(state, directory)
        findings += [*_goals(state, project, settings), *_ledger(project), *_recent(state, project)]
    except ContextError as error:
        findings.append(_failed("registry", error))
    if os.path.exists(state.home) and not state.remember("probe", None):
        findings.append(Finding("state", "problem", f"{state.home} cannot be written", "free space, or mend its mode"))
    if os.environ.get("LOOPX_CONTEXT_DELIVERY", "").lower() == "off":
        findings.append(Finding("hooks", "problem", "LOOPX_CONTEXT_DELIVERY=off switches them off", "unset it"))
    return findings + ([_live(hooks)] if live and not config.hooks_are_off(settings) else [])


def _hooks(state: State, settings: config.Config, listing: definitions.Listing) -> Iterator[Finding]:
    if config.hooks_are_off(settings):
        yield Finding("hooks", "problem", "all hooks are switched off", SWITCH_ON)
        return
    try:
        HooksFile()
    except ContextError as error:
        yield _failed("hooks", error)
    ours = listing.ours
    running = [hook for hook in ours if hook.runs]
    idle = [hook for hook in ours if all(other.event != hook.event for other in running)]
    faults = {
        "missing": [event for event in EVENTS if all(hook.event != event for hook in ours)],
        "untrusted": [hook.event for hook in idle if hook.trust_status == "untrusted"],
        "modified since they were trusted": [hook.event for hook in idle if hook.trust_status == "modified"],
        "switched off": [hook.event for hook in idle if not hook.enabled],
        "modified to run for some events only": [hook.event for hook in running if hook.matcher not in (None, "", "*")],
        "modified, so that Codex cuts their output": [
            hook.event for hook in running if hook.event != COMPACTED and hook.additional_context_limit != 0
        ],
        f"set to another state directory than {state.home}": [hook.event for hook in running if not hook.serves(state)],
    }
    for fault, events in faults.items():
        if events:
            said = (
                f" (Codex says: {'; '.join(listing.complaints)})" if fault == "missing" and listing.complaints else ""
            )
            yield Finding("hooks", "problem", f"{fault}: {', '.join(events)}{said}", _INSTALL)
    if len(running) > len({hook.event for hook in running}):
        places = " and ".join(sorted({hook.source_path for hook in running}))
        yield Finding("hooks", "problem", f"doubled, in {places}", f"keep them in one place, then {_INSTALL}")
    for argv in {hook.argv for hook in ours}:
        if not shutil.which(argv[0]):
            yield Finding("hooks", "problem", f"their interpreter or program {argv[0]} is gone", _INSTALL)
        elif any(hook.argv == argv for hook in running) and (reason := definitions.start_failure(argv)):
            yield Finding("hooks", "problem", f"{argv[0]} cannot run them ({reason})", _INSTALL)


def _goals(state: State, project: Project, settings: config.Config) -> Iterator[Finding]:
    if not project:
        yield Finding(
            "goals", "warning", f"no Goal is registered for {project.root}", "run `loopx-context init PLAN.md`"
        )
        return
    if project.paused:
        yield Finding("goals", "warning", "delivery is paused in this project", "run `loopx-context goal resume`")
    total = 0
    for source in documents.gather(state, project, Evidence()):
        size = len(source.document.text) if source.document else 0
        total += size
        for topic, problem in source.problems:
            level = "warning" if topic in ("stopped", "damaged") else "problem"
            way_out = "work stop" if source.name == documents.AGENDA else "goal remove"
            fix = "resume it in LoopX" if topic == "stopped" else f"repair the file, or run `loopx-context {way_out}`"
            yield Finding("goals", level, problem, fix)
        if not source.problems:
            yield Finding("goals", "ok", f"{source.name}, {size:,} bytes")
    for name in ("model_auto_compact_token_limit", "model_context_window"):
        if (limit := getattr(settings, name)) and total > room(limit):
            problem = f"about {total // BYTES_PER_TOKEN:,} tokens is too large for {name} = {limit:,}"
            fix = f"shorten the Goal to a third of that, or raise {name} in Codex's config.toml"
            yield Finding("goals", "problem", f"{problem}: compaction would leave little room for work", fix)


def _ledger(project: Project) -> Iterator[Finding]:
    if location.exists(project.root) != project.work:
        fault = "this checkout has no ledger" if project.work else "the ledger here is not delivered"
        yield Finding("ledger", "warning", fault, "run `loopx-context work init`, if you want an agenda")
    elif project.work:
        # An unreadable store is a finding about the agenda.
        with suppress(ContextError):
            for damaged in agenda.load(project.root, with_todos=True, seconds=3).damaged:
                fix = f"restore or delete its record in {location.FOLDER}"
                yield Finding("ledger", "warning", f"{damaged.id} is unavailable ({damaged.problem})", fix)


def _recent(state: State, project: Project) -> Iterator[Finding]:
    recent = {
        entry.problem: entry.time
        for entry in activity.entries(state)
        if entry.problem and time.time() - entry.time < _RECENT_SECONDS
        if files.is_inside(os.path.realpath(entry.cwd), project.root)
    }
    for problem, when in list(recent.items())[-5:]:
        message = f"at {time.strftime('%H:%M', time.localtime(when))} a hook reported: {problem}"
        yield Finding("recent", "warning", message, "nothing, if no other finding shows that it still holds")


def _live(hooks: list[ListedHook]) -> Finding:
    """Run the installed commands, pointed at a throwaway state directory, under the user's Codex."""
    if not hooks:
        return Finding("live", "problem", "there are no installed hooks to try", _INSTALL)
    fix = "mend the findings above; if there are none, upgrade loopx-context or go back to the previous Codex"
    try:
        with Lab() as lab:
            text = demo.sample_plan()
            (lab.project / "PLAN.md").write_bytes(text)
            lab.command("goal", "add", "PLAN.md")
            events = {hook.event: [hook.as_group(lab.state)] for hook in hooks}
            (lab.codex_home / "hooks.json").write_text(json.dumps({"hooks": events}))
            with lab.driver() as codex:
                listed = definitions.list_hooks(codex, str(lab.project)).ours
                config.set_hook_states(codex, {hook.key: {"trusted_hash": hook.current_hash} for hook in listed})
            steps = demo.life_cycle(lab, text)
    except ContextError as error:
        return Finding("live", "problem", f"the trial did not run ({error})", fix)
    expected = ("full", "nothing", "delta", "full", "nothing")
    wrong = [step for step, kind in zip(steps, expected, strict=True) if step.sent != kind or not step.holds_goal]
    if wrong:
        outcome = f"at the step '{wrong[0].step}' the model was sent {wrong[0].sent}"
        return Finding("live", "problem", outcome + ("" if wrong[0].holds_goal else " and lacked the Goal"), fix)
    return Finding("live", "ok", "the model held the Goal when cold, warm, after an edit and after a compaction")

"""Checks of everything that delivery depends on. Each finding comes with its fix."""

from __future__ import annotations

import os

from loopx_context.codex import binary
from loopx_context.codex.hooks import barriers, definitions
from loopx_context.codex.hooks.definitions import ListedHook
from loopx_context.codex.server import config
from loopx_context.codex.server.rpc import Client
from loopx_context.codex.thread_files import MemoryFile
from loopx_context.errors import ContextError
from loopx_context.health import hook_checks, project_checks
from loopx_context.health.findings import DoctorReport, Finding, failed
from loopx_context.plans import projects
from loopx_context.store.state import State
from loopx_context.system import quoting


def examine(state: State, directory: str, *, live: bool = False) -> DoctorReport:
    findings: list[Finding] = []
    settings = config.Config()
    hooks: list[ListedHook] = []
    barrier = None
    try:
        codex = binary.find()
        findings.append(Finding("codex", "ok", f"Codex {binary.version(codex)} at {codex}"))
        with Client.start(directory) as client:
            settings, listing = config.read(client, directory), definitions.list_hooks(client, directory)
            barrier = barriers.in_config(client, directory)
        hooks = listing.ours
        found = [failed("hooks", barrier)] if barrier else list(hook_checks.installed(state, listing))
        findings += found or [Finding("hooks", "ok", "installed and trusted")]
    except ContextError as error:
        findings.append(failed("codex", error))
    try:
        findings += project_checks.examine(state, projects.find(state, directory), settings)
    except ContextError as error:
        findings.append(failed("registry", error))
    if os.path.exists(state.home) and not MemoryFile(state, None).is_writable():
        findings.append(
            Finding(
                "state",
                "problem",
                f"{state.home} cannot be written",
                f"free some disk space, or run `chmod -R u+rwX {quoting.quote(state.home)}`",
            )
        )
    switches = filter(None, [barriers.in_this_environment(), barriers.in_the_daemon()])
    findings += [failed("hooks", switch) for switch in switches]
    if live and not barrier:
        findings.append(hook_checks.live(hooks))
    return DoctorReport(all(finding.level != "problem" for finding in findings), findings)

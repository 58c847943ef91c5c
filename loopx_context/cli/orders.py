"""The options that `deliver`, `review` and `run` share, and the `Order` that they make."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import click

from loopx_context.cli import goals, ids, output
from loopx_context.cli.output import F
from loopx_context.cli.times import Duration
from loopx_context.codex.server import overrides
from loopx_context.codex.server.settings import APPROVAL_POLICIES, SANDBOX_MODES, Settings
from loopx_context.codex.server.turns import Listener
from loopx_context.errors import printable
from loopx_context.plans import follow, patterns, projects, register
from loopx_context.plans.registry import Goal, Project
from loopx_context.system.deadline import Deadline
from loopx_context.threads.deliver import Order
from loopx_context.threads.session import Terms


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def add_all(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return add_all


model_option = click.option("--model", "-m", help="The model, in place of the configured one.")
plan_option = click.option("--plan", metavar="PLAN", help="Use a separate working thread that gets only this plan.")
permission_options = together(
    click.option("--sandbox", "-s", type=click.Choice(SANDBOX_MODES), help="The thread's sandbox."),
    click.option("--approval-policy", "-a", type=click.Choice(APPROVAL_POLICIES), help="When Codex asks for approval."),
)
terms_options = together(
    click.option("--timeout", type=Duration(), help="Stop after this long, such as 8h, 90m or 45 (seconds)."),
    click.option("--profile", "-p", metavar="NAME", help="Apply NAME.config.toml, like Codex's own --profile."),
    click.option("--config", "-c", metavar="KEY=VALUE", multiple=True, help="Set a key of Codex's config."),
)


def order(project: Project, given: dict[str, Any], plan: str | None) -> Order:
    config = overrides.read(given["profile"], given["config"])
    flags = Settings(model=given["model"], sandbox=given.get("sandbox"), approval_policy=given.get("approval_policy"))
    prompt = given["prompt"]
    return Order(
        thread=None if given["thread"] is None else ids.thread(project, given["thread"]),
        prompt=sys.stdin.buffer.read().decode("utf-8-sig", errors="surrogateescape") if prompt == "-" else prompt,
        flags=overrides.as_settings(config).overlaid(flags),
        new=given.get("new", False),
        plan=plan,
        folder=_scope_here(project),
        terms=Terms(config, Deadline(given["timeout"] or float("inf")), given.get("turn_timeout") or float("inf")),
    )


def plan_named(typed: str | None) -> str | None:
    return None if typed is None else follow.plan_named(output.state(), output.project(), typed)


def _scope_here(project: Project) -> str | None:
    """The innermost scope that this command runs in. A new thread has to start there to get that scope's plans."""
    here = follow.folder_in(project, ".")
    scopes = [goal.scope for goal in project.goals] + [rule.scope for rule in project.rules]
    inside = [scope for scope in scopes if scope and patterns.is_within(here, scope)]
    return f"{project.root}/{max(inside, key=len)}" if inside else None


def listener() -> Listener:
    def approve(request: str) -> bool:
        return click.confirm(printable(f"Codex asks to {request}. Allow it?"), default=False, err=True)

    def text(piece: str) -> None:
        if not output.wants_json():
            output.say_block(piece, end="")

    return Listener(text, output.warn, approve if output.is_interactive() else None)


def new_goal(project: Project, path: str) -> Goal | None:
    """The plan that `path` would be registered as, or None if it is registered already."""
    goal = register.file_goal(project.root, path)
    is_registered = any(known.id == goal.id or known.path == goal.path for known in project.goals)
    return None if is_registered else goal


def register_if_new(path: str) -> None:
    if new_goal(projects.find(output.state(), "."), path):
        [goal] = goals.register_goals([path], goals.Settings())
        output.warn(f"registered {goal.id} for {goal.project}")

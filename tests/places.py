"""Folders beside a `World`'s project, and tool calls that visit them."""

import json

from support import CODE_MODE_MODEL

from loopx_context.demo.loopback import Reply, function_call


def add_folder(path):
    path.mkdir()
    return path


def add_project(world, name, plan):
    folder = add_folder(world.root / name)
    world.write(plan, folder / "PLAN.md")
    world.ok("goal", "add", "PLAN.md", cwd=folder)
    return folder


def add_worktree(world, project, plan, name="PLAN.md"):
    """Make `project` a git repository, with a worktree in which the plan reads `plan`."""
    folder = project.with_name(f"{project.name}-worktree")
    for command in (["init"], ["add", "."], ["commit", "-m", "Plan"], ["worktree", "add", folder]):
        world.git("-C", project, *command)
    world.write(plan, folder / name)
    return folder


def run_in(workdirs, command, model, tokens=10):
    """A reply that runs `command` in each folder at once, as `model` calls tools. None is the thread's own folder."""
    arguments = [{"cmd": command, "login": False} | ({"workdir": str(path)} if path else {}) for path in workdirs]
    calls = [function_call("exec_command", each) for each in arguments]
    if model != CODE_MODE_MODEL:
        return Reply(calls, tokens)
    source = f"await Promise.all({json.dumps(arguments)}.map(async a => text((await tools.exec_command(a)).output)))"
    return Reply(
        [{"type": "custom_tool_call", "name": "exec", "input": source, "call_id": calls[0]["call_id"]}], tokens
    )

"""Which tool calls the gate lets pass in a project with a rule."""

import time

import pytest

from loopx_context import gate

# By case: the file that the call writes, its command, and whether the gate passes it over.
CALLS = {
    "a source file": ("src/new/part.py", "touch src/new/part.py", True),
    "a source file with a plan's name": ("src/search.py", "touch src/search.py", True),
    "a file beside the plans that no rule matches": ("plans/notes.txt", "touch plans/notes.txt", True),
    "a new plan": ("plans/new/tasks.md", "./make-plan", False),
    "a plan that is found at any depth": ("src/new/PLAN.md", "./make-plan", False),
    "another plan, by its path": ("plans/search/tasks.md", "sed -i s/a/b/ plans/search/tasks.md", False),
    "another plan, by its name alone": ("plans/search/tasks.md", "cd plans && ./tick search", False),
}


@pytest.mark.parametrize(("written", "command", "passes"), CALLS.values(), ids=CALLS)
def test_only_a_call_that_may_have_written_a_plan_needs_the_full_run(desk, monkeypatch, written, command, passes):
    for plan in ("auth", "search"):
        desk.write("- [ ] a\n", f"plans/{plan}/tasks.md")
    desk.ok("goal", "follow", "plans/*/")
    desk.ok("goal", "follow", "**/PLAN.md")
    time.sleep(0.1)  # So that the plans are older than the thread, even by a file's coarse clock.
    thread = desk.thread()
    thread.prompt("Do plans/auth.")
    thread.hook("PostToolUse")
    thread.hook("PostToolUse")
    desk.write("- [ ] b\n", written)
    monkeypatch.chdir(desk.project)
    monkeypatch.setenv("HOME", str(desk.home))
    stdin = thread.stdin("PostToolUse", tool_input={"command": command})
    assert (gate.why_look_again(desk.state.home, stdin) is None) == passes
    assert gate.why_look_again(desk.state.home, thread.stdin(prompt="Now @search."))

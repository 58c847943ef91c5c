"""The installed hook command, as a whole process. One case adds the shell through which Codex runs it."""

import itertools
import json
import random
import shutil
import subprocess
import sys
import time

import loopx_samples
import pytest
from msgspec.structs import replace
from support import PLAN

from loopx_context.codex import thread_files
from loopx_context.codex.hooks import definitions
from loopx_context.codex.transcript.replay import Transcripts
from loopx_context.delivery import commit
from loopx_context.demo import synthetic
from loopx_context.plans import registry
from loopx_context.plans.registry import Goal, Project

# A process inherits its parent's peak, so a small parent has to stand in between.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def hook(desk, thread, *wrapper, event="UserPromptSubmit", **fields):
    argv, stdin = [*wrapper, *definitions.hook_argv(desk.state)], thread.stdin(event, **fields)
    options = {"cwd": thread.cwd, "env": desk.env, "capture_output": True, "check": True}
    return lambda: subprocess.run(argv, input=stdin, **options).stdout


def peak(desk, thread):
    return f"{int(hook(desk, thread, sys.executable, '-c', PEAK)()) / 1000:.0f} MB at its peak"


def warm(desk):
    thread = desk.thread()
    thread.hook()
    thread.hook()
    return thread


def grow(thread, megabytes, line_bytes=2000):
    record = {"type": "response_item", "payload": {"type": "function_call_output", "output": "x" * line_bytes}}
    with thread.path.open("a") as file:
        file.writelines([json.dumps(record) + "\n"] * (megabytes * 1_000_000 // line_bytes))


def test_unregistered_project(desk, in_bare_starts):
    desk.register()
    assert in_bare_starts(hook(desk, desk.thread(desk.home))) == b""


def a_turn_goes_by(thread):
    def append():
        thread.append("event_msg", {"type": "task_started", "turn_id": "turn", "model_context_window": 2_000_000})
        thread.add_message("Go on. " * 300, "user")

    return append


@pytest.mark.parametrize("event", ["UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"])
def test_unchanged(desk, in_bare_starts, event):
    desk.register()
    thread = warm(desk)
    assert in_bare_starts(hook(desk, thread, event=event), a_turn_goes_by(thread)) == b""


def test_unchanged_through_bash(desk, in_bare_starts):
    desk.register()
    thread = warm(desk)
    assert in_bare_starts(hook(desk, thread, "/bin/bash", "-c", '"$@" || true', "bash"), a_turn_goes_by(thread)) == b""


@pytest.mark.parametrize("registered", [True, False], ids=["unchanged", "unregistered"])
def test_with_500_projects(desk, in_bare_starts, registered):
    for number in range(499):
        root = str(desk.root / f"projects/project-{number}")
        registry.update(desk.state, Project(root, root), lambda project: replace(project, goals=(Goal("PLAN.md"),)))
    desk.register()
    thread = warm(desk) if registered else desk.thread(desk.home)
    assert in_bare_starts(hook(desk, thread), a_turn_goes_by(thread)) == b""


def test_unchanged_30_goals_of_20_kb(desk, in_bare_starts):
    for number in range(30):
        desk.register(f"{PLAN}{number}\n", f"plans/{number}.md")
    thread = warm(desk)
    assert len(thread.holds) == 30
    assert in_bare_starts(hook(desk, thread), a_turn_goes_by(thread)) == b""


@pytest.mark.parametrize("prompt", ["Do 007-feature.", "Hello."], ids=["with-a-plan", "with-none"])
@pytest.mark.parametrize("rule", [["plans/*.md"], ["--layout", "speckit"]], ids=["files", "speckit"])
def test_unchanged_with_200_candidates(desk, in_bare_starts, rule, prompt):
    add_200_plans(desk, rule)
    thread = desk.thread()
    assert bool(thread.prompt(prompt)) == ("007" in prompt)
    thread.prompt()
    assert in_bare_starts(hook(desk, thread), a_turn_goes_by(thread)) == b""


def add_200_plans(desk, rule, text=PLAN):
    for number in range(200):
        for name in (
            ["plans/{}.md"] if len(rule) == 1 else ["specs/{}/spec.md", "specs/{}/plan.md", "specs/{}/tasks.md"]
        ):
            desk.write(text, name.format(f"{number:03}-feature"))
    desk.ok("goal", "follow", *rule)


def test_first_prompt_with_200_finished_plans_of_20_kb(desk, in_bare_starts):
    add_200_plans(desk, ["plans/*.md"], PLAN.replace("[ ]", "[x]"))
    assert in_bare_starts(lambda: desk.thread().prompt(), rounds=5) == set()


def test_changed_plan_among_200(desk, in_bare_starts):
    add_200_plans(desk, ["plans/*.md"])
    thread, edits = desk.thread(), iter(range(1000))
    thread.prompt("Do 007-feature.")

    def edit():
        desk.write(PLAN.replace("Phase 9", f"Phase 9.{next(edits)}"), "plans/007-feature.md")

    assert b"/1 delta" in in_bare_starts(hook(desk, thread), edit, rounds=20)


def test_unchanged_with_a_transcript_of_1_gb(desk, in_bare_starts):
    desk.register()
    thread = warm(desk)
    grow(thread, 1000)
    transcripts = Transcripts()  # A slow machine needs several hooks for this first scan.
    commit.apply(desk.state, thread_files.keeping_scans(transcripts, transcripts.replay(str(thread.path))))
    assert thread.hook() == ""
    assert in_bare_starts(hook(desk, thread), a_turn_goes_by(thread)) == b""
    thread.path.unlink()


@pytest.mark.parametrize("form", [loopx_samples.registry, loopx_samples.envelope])
def test_unchanged_loopx_goal(desk, in_bare_starts, form):
    desk.write(loopx_samples.goal_file() + PLAN[:9000], loopx_samples.STATE_FILE)
    desk.write(form(loopx_samples.row(desk.project)), ".loopx/registry.json")
    desk.ok("goal", "add")
    assert in_bare_starts(hook(desk, warm(desk))) == b""


def test_unchanged_with_an_agenda(desk, in_bare_starts):
    desk.register()
    desk.ok("work", "init")
    desk.ok("todo", "add", "Ship it")
    time.sleep(0.1)
    assert in_bare_starts(hook(desk, warm(desk))) == b""


def test_changed_20_kb(desk, in_bare_starts):
    desk.register()
    thread, edits = warm(desk), iter(range(1000))
    reply = in_bare_starts(hook(desk, thread), lambda: desk.write(PLAN.replace("Phase 9", f"Phase 9.{next(edits)}")))
    assert b"/1 delta" in reply


@pytest.mark.parametrize("line_bytes", [2000, 50_000_000], ids=["short-lines", "two-lines"])
def test_first_scan_of_100_mb(desk, in_bare_starts, figure, line_bytes):
    desk.register()
    thread = warm(desk)
    grow(thread, 100, line_bytes)

    def forget():
        shutil.rmtree(desk.state.path("cache"))

    assert in_bare_starts(hook(desk, thread), forget, rounds=3) == b""
    forget()
    figure(peak(desk, thread))


def test_a_compaction_with_200_mb_of_images(desk, in_bare_starts, figure):
    desk.register()
    thread = warm(desk)
    image = {"type": "message", "role": "user", "content": [{"type": "input_image", "image_url": "A" * 2_000_000}]}
    thread.append("compacted", {"replacement_history": [image] * 100})

    def forget():
        shutil.rmtree(desk.state.path("cache"))

    assert b"/1 full" in in_bare_starts(hook(desk, thread), forget, rounds=3)
    forget()
    figure(peak(desk, thread))


def with_ten_edits(size):
    old = synthetic.history(1, size, 0)[0].decode()
    lines, rng = old.splitlines(keepends=True), random.Random(1)
    for _ in range(10):
        synthetic.edit(rng, lines)
    return old, "".join(lines), b"/1 delta"


def shuffled(count):
    lines = [f"- [ ] Check the record with the number {number}.\n" for number in range(count)]
    return "".join(lines), "".join(random.Random(1).sample(lines, count)), b"/1 full"


@pytest.mark.parametrize(
    ("change", "size"),
    [
        *((with_ten_edits, size) for size in (250_000, 500_000, 1_000_000)),
        *((shuffled, n) for n in (5000, 10_000, 20_000)),
    ],
)
def test_large_change(desk, in_bare_starts, figure, change, size):
    old, new, kind = change(size)
    desk.register(old, "PLAN.md", "--max-bytes", "2000000")
    thread = warm(desk)
    desk.write(new)
    assert kind in in_bare_starts(hook(desk, thread), rounds=5)[:200]
    figure(peak(desk, thread))


TOPICS = ["auth", "billing", "export", "search", "settings", "upload"]
RULES = {
    "files": (["docs/plans/*.md"], "docs/plans/{}.md"),
    "speckit": (["--layout", "speckit"], "specs/001-{}/tasks.md"),
    "openspec": (["--layout", "openspec"], "openspec/changes/{}/tasks.md"),
    "at-the-root": (["*.md"], "{}.md"),
    "anywhere": (["**/PLAN.md"], "src/{}/PLAN.md"),
}


@pytest.mark.parametrize(("rule", "plan"), RULES.values(), ids=RULES)
def test_both_hooks_of_a_tool_call_that_adds_a_source_file(desk, in_bare_starts, rule, plan):
    """The mean over a turn of ten calls. The code is about the same things as the plans, and so has their names."""
    for topic in TOPICS:
        desk.write(PLAN, plan.format(topic))
    desk.ok("goal", "follow", *rule)
    thread, numbers = desk.thread(), itertools.count()
    assert thread.prompt(f"Do {plan.format('auth')}.")

    def add_a_file():
        number = next(numbers)
        topic = TOPICS[number % len(TOPICS)]
        name = f"src/{topic}/part{number // 5}/{number}.py" if number % 10 else f"{topic}{number}.py"
        patch = f"*** Begin Patch\n*** Add File: {name}\n+import {topic}\n*** End Patch"
        call = {"tool_name": "apply_patch", "tool_input": {"command": patch}}
        thread.append("response_item", {"type": "custom_tool_call", "call_id": str(number), "input": patch})
        assert hook(desk, thread, event="PreToolUse", **call)() == b""
        path = desk.write(f"import {topic}\n", name)
        thread.complete({"type": "FileChange", "changes": {str(path): {"type": "add", "content": path.read_text()}}})
        assert hook(desk, thread, event="PostToolUse", **call)() == b""
        thread.append("response_item", {"type": "custom_tool_call_output", "call_id": str(number), "output": "Done."})

    in_bare_starts(lambda: [add_a_file() for _ in range(10)], rounds=5, times=10)

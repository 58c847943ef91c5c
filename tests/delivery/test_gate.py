"""Whenever the gate is silent, the full run has nothing to say and nothing to remember."""

import json
import os
import random
import re
import shutil
import time
from collections import Counter
from pathlib import Path

import loopx_samples
import pytest
from support import PLAN, tree

from loopx_context import gate
from loopx_context.codex.hooks import definitions
from loopx_context.delivery import changes, hook_call
from loopx_context.plans import binding, projects, reading, register, registry
from loopx_context.plans.registry import Goal
from loopx_context.plans.thread_plans import CHOICES
from loopx_context.store.state import State
from loopx_context.work import inbox, store

EVENTS = [
    {"event": "UserPromptSubmit", "prompt": "Go on."},
    {"event": "PostToolUse"},
    {"event": "PostToolUse", "cwd": "/"},
    {"event": "PostToolUse", "tool_name": "new_context"},
    {"event": "SessionStart", "source": "resume"},
    {"event": "SessionStart", "source": "compact"},
    {"event": "PostCompact"},
    {"event": "UserPromptSubmit", "prompt": "Do plans/p1.md, and NAMED.md."},
    {"event": "UserPromptSubmit", "prompt": "Implement the plan."},
    {"event": "PreToolUse"},
    {"event": "PreToolUse", "cwd": "/"},
    {"event": "Stop"},
]
EVENT_WEIGHTS = [8, 8, 2, 1, 1, 1, 1, 1, 1, 6, 1, 3]


class Changes:
    """Each public method changes something that a decision may depend on."""

    def __init__(self, desk, thread, rng):
        self._desk, self._thread, self._rng = desk, thread, rng
        self._plan = desk.project / "PLAN.md"

    def _project(self):
        return projects.find(self._desk.state, str(self._desk.project))

    def _replace_plan(self, make):
        self._plan.unlink(missing_ok=True)
        make()

    def edit_that_keeps_size_and_date(self):
        if self._plan.is_file():
            before = self._plan.stat()
            self._plan.write_bytes(self._plan.read_bytes().swapcase())
            os.utime(self._plan, ns=(before.st_atime_ns, before.st_mtime_ns))

    def save_plan(self):
        text = self._rng.choice([PLAN[:3000], PLAN[:3000] + "More.\n", "", b"caf\xe9"])
        self._replace_plan(lambda: self._desk.write(text))

    def add_a_stop_condition(self):
        self._replace_plan(lambda: self._desk.write(f"{PLAN[:3000]}\n## Stop conditions\n{self._rng.random()}\n"))

    def patch_in_a_constraint(self):
        text = f"{PLAN[:3000]}\n## Constraints\n{self._rng.random()}\n"
        self._replace_plan(lambda: self._desk.write(text))
        self._thread.complete({"type": "FileChange", "changes": {str(self._plan): {"type": "add", "content": text}}})

    def approve(self):
        for entry in changes.find(self._desk.state, self._project(), None):
            changes.approve(self._desk.state, entry)

    def install_or_remove_the_stop_hook(self):
        hooks = {"Stop": [definitions.handlers(self._desk.state)["Stop"]]} if self._rng.random() < 0.7 else {}
        self._desk.write(json.dumps({"hooks": hooks}), "../home/.codex/hooks.json")

    def begin_a_response(self):
        self._thread.append("response_item", {"type": "function_call_output"})
        self._thread.append("response_item", {"type": "function_call"})

    def delete_plan(self):
        self._plan.unlink(missing_ok=True)

    def link_plan(self):
        target = self._desk.write("Linked.\n", self._rng.choice(["docs/other.md", ".env", "../outside.md"]))
        self._replace_plan(lambda: self._plan.symlink_to(target))

    def add_or_remove_a_goal(self):
        self._desk.write("A second Goal.\n", "SPEC.md")
        if any(goal.path == "SPEC.md" for goal in self._project().goals):
            register.remove(self._desk.state, self._project(), "SPEC.md")
        else:
            register.add(self._desk.state, self._project(), Goal("SPEC.md"))

    def pause_or_resume(self):
        thread = self._rng.choice([None, self._thread.id])
        registry.set_paused(self._desk.state, self._project(), thread, paused=self._rng.random() < 0.3)

    def make_or_remove_a_nested_repository(self):
        folder = self._desk.project / "sub/.git"
        shutil.rmtree(folder) if folder.exists() else self._desk.write("ref", "sub/.git/HEAD")

    def stop_or_resume_in_loopx(self):
        row = loopx_samples.row(self._desk.project, activation_state=self._rng.choice(["stopped", "active"]))
        self._desk.write(loopx_samples.registry(row), ".loopx/registry.json")

    def add_a_request(self):
        if self._project().work:
            with store.writing(str(self._desk.project)) as ledger:
                inbox.add(ledger, "Check the export.")
            time.sleep(0.06)  # The gate is not used for a ledger that has only just changed.

    def inject_a_review_answer(self):
        answer = binding.Answer(f"loopx:review:{self._rng.random()}", "A finding.", self._thread.id)
        root = str(self._desk.project)
        binding.save(self._desk.state, binding.Binding(binding.FORMAT, root, self._thread.id, answers=[answer]))

    def move_the_codex_home(self):
        os.environ["CODEX_HOME"] = str(self._desk.home / self._rng.choice([".codex", "elsewhere"]))

    def write_or_delete_a_candidate(self):
        path = self._desk.write(self._rng.choice(["- [ ] a\n", "- [x] a\n"]), f"plans/p{self._rng.randrange(3)}.md")
        if self._rng.random() < 0.3:
            path.unlink()

    def patch_a_candidate(self):
        path = self._desk.write("- [ ] b\n", f"plans/p{self._rng.randrange(3)}.md")
        self._thread.complete(
            {"type": "FileChange", "changes": {str(path): {"type": self._rng.choice(["add", "update"])}}}
        )

    def move_the_pointer(self):
        name = f"00{self._rng.randrange(3)}-x"
        self._desk.write("- [ ] c\n", f"specs/{name}/tasks.md")
        path = self._desk.write(json.dumps({"feature_directory": f"specs/{name}"}), ".specify/feature.json")
        if self._rng.random() < 0.5:
            self._thread.complete({"type": "FileChange", "changes": {str(path): {"type": "update"}}})

    def record_a_prompt_whose_hook_failed(self):
        self._thread.complete({"type": "UserMessage", "content": [{"text": self._rng.choice(["p2.md", "001-x"])}]})

    def propose_a_plan(self):
        self._thread.complete({"type": "Plan", "text": f"# Plan {self._rng.random()}"})

    def change_the_shared_file(self):
        self._desk.write(f"# {self._rng.random()}\n", ".loopx-context.toml")

    def configure_the_window(self):
        self._desk.write(f"model_context_window = {self._rng.choice([500, 900_000])}\n", "../home/.codex/config.toml")

    def start_a_turn(self):
        self._thread.turn = f"turn-{self._rng.random()}"
        start = {"turn_id": self._thread.turn, "model_context_window": self._rng.choice([500, *[2_000_000] * 3])}
        self._thread.append("event_msg", {"type": "task_started", **start})

    def start_a_turn_that_is_not_recorded(self):
        self._thread.turn = f"turn-{self._rng.random()}"

    def work(self):
        self._thread.append("response_item", {"type": "function_call"})
        self._thread.append("response_item", {"type": "function_call_output", "output": "x" * 40_000})

    def compact(self):
        self._thread.compact()

    def roll_back(self):
        self._thread.append("event_msg", {"type": "thread_rolled_back"})

    def alter_a_capture(self):
        self._thread.path.write_bytes(self._thread.path.read_bytes().replace(b"Phase", b"Stage"))

    def cut_the_transcript(self):
        self._thread.path.write_bytes(b"".join(self._thread.path.read_bytes().splitlines(keepends=True)[:-1]))

    def damage_a_file_of_ours(self):
        paths = sorted(path for path in Path(self._desk.state.home).glob("*/**/*") if path.is_file())
        path = self._rng.choice(paths)
        path.unlink() if self._rng.random() < 0.5 else path.write_bytes(path.read_bytes()[:-1])


CHANGES = [name for name in vars(Changes) if not name.startswith("_")]


def full_run(desk, stdin):
    replies = []
    hook_call.serve(desk.state, stdin, replies.append)
    return b"".join(replies)


def choice(desk, thread):
    record = desk.state.load(CHOICES.at(thread.id))
    return record and record.choice


def assert_nothing_to_do(desk, thread, stdin, story):
    caches, memories, chosen = tree(desk.state.path("cache")), tree(desk.state.path("threads")), choice(desk, thread)
    chronicles = tree(desk.state.path("chronicles"))
    with pytest.MonkeyPatch.context() as patched:  # The next call must meet what the gate alone would have left.
        stored, apply = [], State.apply

        def apply_all_but_the_choice(state, write):
            if write.row.table is not CHOICES:
                return apply(state, write)
            stored.append(write.record.choice)
            return True

        patched.setattr(State, "apply", apply_all_but_the_choice)
        assert full_run(desk, stdin) == b"", story
    assert tree(desk.state.path("threads")) == memories, story
    assert tree(desk.state.path("chronicles")) == chronicles, story
    assert stored in ([], [chosen]), story
    for path, content in caches.items():
        Path(path).write_bytes(content)


@pytest.mark.parametrize("ephemeral", [False, True], ids=["saved", "ephemeral"])
@pytest.mark.parametrize("seed", range(6))
def test_whenever_the_gate_is_silent_the_full_decision_is_empty(desk, monkeypatch, seed, ephemeral):
    desk.register(PLAN[:3000])
    if seed % 2:
        desk.write(loopx_samples.goal_file(), loopx_samples.STATE_FILE)
        desk.write(loopx_samples.registry(loopx_samples.row(desk.project)), ".loopx/registry.json")
        desk.ok("goal", "add")
        desk.ok("work", "init")
    if seed % 3:
        desk.ok("goal", "follow", "plans/*.md")
        desk.ok("goal", "follow", "--layout", "speckit")
        desk.register("Named.\n", "NAMED.md", "--when", "named")
        registry.set_plan_mode(desk.state, True)
    folder = desk.write("", "sub/file").parent
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HOME", str(desk.home))
    monkeypatch.setenv("CODEX_HOME", str(desk.home / ".codex"))
    monkeypatch.setattr(reading, "SETTLE_SECONDS", 0)
    rng, thread = random.Random(seed), desk.thread(folder)
    world, story, answers = Changes(desk, thread, rng), [], Counter()

    for change in rng.sample(CHANGES * 4, len(CHANGES) * 4):
        getattr(world, change)()
        story.append(change)
        for number, fields in enumerate(rng.choices(EVENTS, EVENT_WEIGHTS, k=6)):
            if number == 2:  # This ends any lag of the transcript, during which the gate is never silent.
                thread.turn = "turn"
                thread.append("event_msg", {"type": "task_started", "turn_id": "turn"})
            stdin = thread.stdin(**fields, **({"transcript_path": None} if ephemeral else {}))
            is_silent = gate.why_look_again(desk.state.home, stdin) is None
            answers[is_silent] += 1
            story.append(fields)
            if is_silent:
                assert_nothing_to_do(desk, thread, stdin, story[-20:])
            elif output := json.loads(full_run(desk, stdin) or "{}").get("hookSpecificOutput"):
                thread.add_message(output.get("additionalContext", ""))
    assert min(answers[True], answers[False]) > answers.total() / 10


def imported(desk, thread):
    """The modules that one hook call imports after the interpreter has started."""
    python, *arguments = definitions.hook_argv(desk.state)
    result = desk.program(python, "-X", "importtime", *arguments, cwd=thread.cwd, stdin=thread.stdin())
    bare = desk.program(python, "-X", "importtime", "-S", "-c", "pass")
    called, started = ({*re.findall(r"\| +(\S+)$", run.stderr.decode(), re.MULTILINE)} for run in (result, bare))
    return called - started


@pytest.mark.parametrize("registered", [True, False])
def test_a_call_with_nothing_to_do_imports_only_the_gate(desk, registered):
    desk.register()
    thread = desk.thread(desk.project if registered else desk.home)
    thread.hook()
    thread.hook()
    ours = {"loopx_context", "loopx_context.hook", "loopx_context.gate"}
    assert imported(desk, thread) - {"_json", "errno"} == ours


def test_a_state_directory_that_cannot_be_searched_is_not_taken_for_an_empty_one(desk, thread):
    (loop := desk.root / "loop").symlink_to("loop")
    assert gate.why_look_again(str(loop), thread.stdin())
    assert gate.why_look_again(str(desk.root / "absent"), thread.stdin()) is None


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda desk, thread: desk.edit(), "/PLAN.md has changed (content)"),
        (lambda desk, thread: thread.compact(), 'the transcript has "compacted"'),
        (lambda desk, thread: setattr(thread, "turn", "unrecorded"), "the transcript lacks this turn"),
        (lambda desk, thread: desk.ok("goal", "pause"), "/registry.json has changed (content)"),
    ],
)
def test_the_gate_says_why_it_let_a_call_through(desk, thread, change, reason):
    thread.hook()
    thread.hook()
    change(desk, thread)
    thread.hook()
    assert Path(desk.state.path("cache/last-miss")).read_text().endswith(f"{reason}\n")

"""A seeded random walk on the real Codex. Usage: python tests/walk.py [SEED] [REQUESTS]

It has three seats: one in a project with a plain Goal, and two with a plan each in a project that follows a rule. Their
threads are saved or ephemeral, and tests/walk_judge.py judges each request that the model receives, and
tests/walk_tools.py each tool call. The seed fixes the actions; their timing against Codex is not fixed.
"""

import contextlib
import dataclasses
import json
import random
import re
import shutil
import sys
import threading
import time
from collections import Counter, deque

from places import add_folder, add_worktree, run_in
from planning import proposal, turn_in_mode
from support import CODE_MODE_MODEL, COMPACTS, World, eventually, turn_id
from walk_hooks import WatchedHooks
from walk_judge import Judge, Plan, Thread
from walk_patches import KINDS, PATCHING_MODEL, patching
from walk_tools import ToolJudge, stop_conditions, touching

from loopx_context.codex.server.rpc import Refused
from loopx_context.demo import synthetic
from loopx_context.demo.loopback import Reply, function_call, say, shell

WEIGHTS = {
    "prompt": 10,
    "tools": 14,
    "own_patches": 20,
    "edit": 12,
    "edit_elsewhere": 3,
    "manual_compaction": 3,
    "pre_turn_compaction": 3,
    "fork": 3,
    "revert": 3,
    "subagent": 3,
    "review": 2,
    "steer": 3,
    "interrupt": 3,
    "restart": 2,
    "killed_server": 2,
    "killed_hook": 3,
    "model_error": 3,
    "deleted_cache": 2,
    "damaged_cache": 2,
    "new_thread": 2,
    "new_ephemeral_thread": 3,
    "switch_seat": 5,
    "archive": 3,
    "plan_mode": 3,
    "poll": 1,
}
WORKDIRS = {"none": 6, "subfolder": 1, "outside": 1, "other project": 1, "worktree": 1}
# One more can be taken for a compaction loop, and then the plan is rightly withheld.
MAX_EPHEMERAL_COMPACTIONS = 4


@dataclasses.dataclass
class Seat:
    """A plan, its copy in a worktree, and the thread that works on it."""

    plan: Plan
    worktree: Plan
    thread: Thread | None = None


def seats_in(world, folder, names, seed):
    add_folder(folder / "sub")
    worktree = add_worktree(world, folder, (folder / names[0]).read_text() + "- Only on this branch.\n", names[0])
    return [Seat(Plan(world, folder, seed, name), Plan(world, worktree, seed, name)) for name in names]


def sample_plan(seed):
    """With a tick, so that it is no draft."""
    return synthetic.history(seed, 6000, 0)[0].decode().replace("[ ]", "[x]", 1)


class Walk:
    def __init__(self, world, seed):
        self.world, self.rng = world, random.Random(seed)
        self.actions, self.workdirs, self.patches = Counter(), Counter(), Counter()
        self.steps, self.child_steps = deque(), deque()
        self.action = None
        world.configure({"model_providers.loopback.name": "OpenAI" if seed % 2 else "loopback"})
        world.init(sample_plan(seed))
        second, names = add_folder(world.root / "second"), ["plans/a.md", "plans/b.md"]
        for number, name in enumerate(names, 1):
            world.write(sample_plan(seed + number), second / name)
        add_folder(second / "plans/archive")
        world.ok("goal", "follow", "plans/*.md", cwd=second)
        self.seats = seats_in(world, world.project, ["PLAN.md"], seed) + seats_in(world, second, names, seed + 1)
        self.seat = self.seats[seed % 2]
        self.outside = add_folder(world.root / "outside")
        self.hooks = WatchedHooks(world)
        self.judge, self.tool_judge = Judge(self.hooks), ToolJudge(world, self.hooks)
        self.answering = threading.local()  # The request that a step is the answer to.
        self.reply_to, world.model.reply_to = world.model.reply_to, self.judged_reply
        world.model.default = self.next_step
        self.codex = world.driver()

    def run(self, requests):
        try:
            while self.judge.requests.total() < requests:
                [self.action] = self.rng.choices(list(WEIGHTS), list(WEIGHTS.values()))
                if not self.thread:
                    self.action = "new_thread"
                self.actions[self.action] += 1
                getattr(self, self.action)()
                self.steps.clear()
                with self.judge.lock:
                    self.judge.note_calls()
                self.tool_judge.settle(self.action)
                if self.action in ("interrupt", "model_error", "review"):
                    self.thread.missed_a_stop = True
                self.world.model.requests.clear()
        finally:
            self.codex.close()
        return {
            "requests": self.judge.requests.total(),
            "threads": self.judge.requests,
            "actions": self.actions,
            "workdirs": self.workdirs,
            "patches": self.patches,
            "held by own patches": self.judge.held_by_own_patches,
            "gate": self.hooks.gate_hits(),
            "gaps": self.judge.gaps,
            "tools": self.tool_judge.counts,
            "unguarded calls": self.tool_judge.exceptions,
            "failures": self.judge.failures + self.tool_judge.failures,
        }

    @property
    def thread(self):
        return self.seat.thread

    @property
    def other(self):
        """A seat in the other project."""
        return next(seat for seat in self.seats if seat.plan.folder != self.seat.plan.folder)

    def work_in(self, thread):
        self.seat.thread = self.judge.threads[thread.id] = thread

    def judged_reply(self, request):
        if request.thread not in self.judge.threads:
            parent, role = self.thread, "reviewer" if self.action == "review" else "subagent"
            child = Thread(
                request.thread, parent.plan, parent.model, parent.ephemeral, role, approvals=parent.approvals
            )
            self.judge.threads[child.id] = child
        if self.action == "own_patches":
            self.seat.plan.reread()
        self.judge.see(request, self.action)
        return self.reply_to(request)

    def next_step(self, request):
        steps = self.steps if self.judge.threads[request.thread].role == "root" else self.child_steps
        step = steps.popleft() if steps else say()
        self.answering.request = request
        return step() if callable(step) else step

    def usage(self, compacts):
        """The tokens to report, which is what makes Codex compact."""
        if not compacts or (self.thread.ephemeral and self.thread.compactions_caused == MAX_EPHEMERAL_COMPACTIONS):
            return 10
        self.thread.compactions_caused += 1
        return COMPACTS

    def workdir(self):
        [place] = self.rng.choices(list(WORKDIRS), list(WORKDIRS.values()))
        self.workdirs[place] += 1
        return {
            "none": None,
            "subfolder": self.seat.plan.folder / "sub",
            "outside": self.outside,
            "other project": self.other.plan.folder,
            "worktree": self.seat.worktree.folder,
        }[place]

    def mark(self, is_poll=False):
        request = self.answering.request
        return self.tool_judge.mark(request, self.judge.threads[request.thread], is_poll)

    def command(self, is_poll=False):
        return touching(self.mark(is_poll))

    def one_call(self):
        return shell(self.command())

    def tool_step(self):
        workdirs = [self.workdir() for _ in range(self.rng.choice([1, 1, 3]))]
        model, tokens = self.thread.model, self.usage(compacts=self.rng.random() < 0.2)
        edits = self.rng.random() < 0.4

        def step():
            if edits:
                self.edit()
            return run_in(workdirs, self.command(), model, tokens)

        return step

    def patch_step(self):
        kinds = self.rng.choices(list(KINDS), list(KINDS.values()), k=self.rng.choice([1, 1, 1, 2, 3]))
        if "failing" in kinds:
            del kinds[kinds.index("failing") + 1 :]
        self.patches.update(kinds)
        tokens, rng = self.usage(compacts=self.rng.random() < 0.1), random.Random(self.rng.random())

        def step():
            if rng.random() < 0.2:
                self.seat.plan.edit()
            return patching(self.seat.plan, rng, kinds, self.thread.model, self.mark(), tokens)

        return step

    def own_patches(self):
        """The owner sometimes takes them back, so that the file is again what the captures give."""
        if self.thread.model == "scripted":  # It has no tool for patches.
            return
        before = list(self.seat.plan.lines)
        self.steps.extend([self.patch_step() for _ in range(self.rng.randint(1, 4))])
        self.prompt()
        if self.rng.random() < 0.2 and stop_conditions(self.seat.plan.text) == stop_conditions("".join(before)):
            self.seat.plan.save(before)

    def edit(self):
        self.seat.plan.edit()

    def edit_elsewhere(self):
        self.rng.choice([self.seat.worktree, *(seat.plan for seat in self.seats if seat is not self.seat)]).edit()

    def prompt(self, text="Go on."):
        self.thread.turns.append(turn_id(self.codex.turn(self.thread.id, text)))

    def tools(self):
        self.steps.extend([self.tool_step() for _ in range(self.rng.randint(1, 4))])
        self.prompt()

    def manual_compaction(self):
        self.codex.compact(self.thread.id)

    def pre_turn_compaction(self):
        self.steps.append(say(tokens=self.usage(compacts=True)))
        self.prompt()

    def new_thread(self, ephemeral=False):
        plan, model = self.seat.plan, self.rng.choice(["scripted", *[PATCHING_MODEL, CODE_MODE_MODEL] * 2])
        started = self.codex.new_thread(model=model, cwd=str(plan.folder), ephemeral=ephemeral)
        self.work_in(Thread(started, plan, model, ephemeral))
        self.prompt(f"Work on {plan.name}.")

    def new_ephemeral_thread(self):
        self.new_thread(ephemeral=True)

    def switch_seat(self):
        self.seat = self.rng.choice([seat for seat in self.seats if seat is not self.seat])

    def archive(self):
        old = self.seat.plan
        if old.name == "PLAN.md":
            return
        old.archive()
        self.tools()
        number = self.judge.requests.total()
        name = f"plans/{number}.md"
        self.world.write(sample_plan(number), old.folder / name)
        self.seat.plan, self.seat.thread = Plan(self.world, old.folder, number, name), None

    def plan_mode(self):
        thread, text = self.thread, f"# Approved at request {self.judge.requests.total()}.\n\n- A step.\n"
        if thread.ephemeral:
            return
        self.steps.append(proposal(text, self.usage(compacts=self.rng.random() < 0.3)))
        thread.turns.append(turn_id(turn_in_mode(self.codex, thread.id, "Make a plan.", "plan", thread.model)))
        thread.approvals, thread.settled = (*thread.approvals, (len(thread.turns), text)), None
        thread.turns.append(
            turn_id(turn_in_mode(self.codex, thread.id, "Implement the plan.", "default", thread.model))
        )

    def fork(self):
        parent = self.thread
        if not parent.ephemeral:
            settings = {"model": parent.model, "cwd": str(parent.plan.folder), "excludeTurns": True}
            reply = self.codex.call("thread/fork", dict, threadId=parent.id, **settings)
            self.work_in(dataclasses.replace(parent, id=reply["thread"]["id"]))

    def revert(self):
        thread = self.thread
        if thread.turns and not thread.ephemeral:
            keep = self.rng.randrange(max(0, len(thread.turns) - 4), len(thread.turns))
            self.codex.call("thread/revert", object, threadId=thread.id, beforeTurnId=thread.turns[keep])
            del thread.turns[keep:]
            thread.approvals = tuple(approval for approval in thread.approvals if approval[0] < keep)
            thread.settled = None

    def subagent(self):
        if self.thread.model == CODE_MODE_MODEL:
            return
        spawned, finished = threading.Event(), threading.Event()
        self.child_steps.extend([lambda: spawned.wait(30) and self.one_call(), self.tool_step(), self.one_call])
        self.child_steps.append(lambda: finished.set() or say())
        arguments = {"message": "Help.", "fork_context": self.rng.random() < 0.5 and not self.thread.ephemeral}
        self.steps.append(Reply([function_call("spawn_agent", arguments, namespace="multi_agent_v1")]))
        self.steps.append(lambda: spawned.set() or (finished.wait(30) and self.one_call()))
        self.prompt()
        assert finished.is_set(), "the subagent did not run"
        self.restart()  # Codex allows only a few open subagents.

    def poll(self):
        """The agent types a command into a shell that it has left running."""
        thread = self.thread
        if thread.model == CODE_MODE_MODEL:
            return

        def typing():
            thread.is_polling = True
            self.edit()
            session = re.search(r"session ID (\d+)", self.answering.request.texts("tool")[-1])
            if not session:  # The guard has turned the shell back.
                return say()
            arguments = {
                "session_id": int(session[1]),
                "chars": f"{self.command(is_poll=True)}\n",
                "yield_time_ms": 250,
            }
            return Reply([function_call("write_stdin", arguments)])

        arguments = {"cmd": "timeout 3 sh", "login": False, "tty": True, "yield_time_ms": 250}
        self.steps.extend([Reply([function_call("exec_command", arguments)]), typing])
        self.prompt()
        thread.is_polling = False

    def review(self):
        self.codex.review(self.thread.id)

    def start_turn(self):
        prompt = [{"type": "text", "text": "Work."}]
        return self.codex.call("turn/start", dict, threadId=self.thread.id, input=prompt)["turn"]["id"]

    @contextlib.contextmanager
    def during_a_request(self):
        asked, release = threading.Event(), threading.Event()
        self.steps.extend([self.tool_step(), lambda: asked.set() or (release.wait(30) and say())])
        turn = self.start_turn()
        eventually(asked.is_set)
        yield turn
        release.set()

    def steer(self):
        with self.during_a_request() as turn:
            self.edit()
            steering = [{"type": "text", "text": "Also this."}]
            self.codex.call("turn/steer", object, threadId=self.thread.id, expectedTurnId=turn, input=steering)
        self.codex.until_turn_ends(self.thread.id)

    def interrupt(self):
        self.steps.extend([self.one_call] * 3)
        turn = self.start_turn()
        time.sleep(self.rng.random() / 5)  # Lands in a hook, a request or a tool.
        with contextlib.suppress(Refused):
            self.codex.call("turn/interrupt", object, threadId=self.thread.id, turnId=turn)
        self.codex.until_turn_ends(self.thread.id)
        time.sleep(0.1)  # A request that was already on its way is judged against the text of its time.

    def restart(self):
        self.codex.close()
        self.codex = self.world.driver()
        for seat in self.seats:
            if seat.thread and seat.thread.ephemeral:
                seat.thread = None
            elif seat.thread:
                self.codex.call("thread/resume", object, threadId=seat.thread.id, excludeTurns=True)

    def killed_server(self):
        with self.during_a_request():
            self.codex.link.kill()
        self.restart()

    def killed_hook(self):
        def arm():
            self.edit()
            self.hooks.kill_next()

        step = self.tool_step()
        if self.rng.random() < 0.5:
            self.steps.extend([lambda: arm() or step(), self.tool_step()])
        else:
            arm()
            self.steps.append(step)
        self.prompt()

    def model_error(self):
        self.steps.extend([self.tool_step(), Reply(status=self.rng.choice([400, 500]))])
        self.prompt()

    @property
    def cache(self):
        return self.world.home / ".local/state/loopx-context/cache"

    def deleted_cache(self):
        shutil.rmtree(self.cache, ignore_errors=True)

    def damaged_cache(self):
        rng = random.Random(self.rng.random())
        for path in self.cache.rglob("*"):
            if path.is_file() and (data := bytearray(path.read_bytes())):
                data[rng.randrange(len(data))] ^= 1
                path.write_bytes(data)


if __name__ == "__main__":
    with World() as world:
        outcome = Walk(world, int(sys.argv[1]) if sys.argv[1:] else 1).run(int(sys.argv[2]) if sys.argv[2:] else 500)
    print(json.dumps(outcome, indent=1))
    sys.exit(bool(outcome["failures"]))

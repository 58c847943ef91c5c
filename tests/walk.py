"""A seeded random walk on the real Codex. Usage: python tests/walk.py [SEED] [REQUESTS]

The judge is the request that the model receives, decoded by tests/oracle.py. The seed fixes the actions; their
timing against Codex is not fixed.
"""

import contextlib
import json
import random
import shlex
import shutil
import sys
import threading
import time
from collections import Counter, deque
from pathlib import Path

import oracle
from support import CODE_MODE_MODEL, COMPACTS, World, eventually, turn_id

from loopx_context.bench import synthetic
from loopx_context.codex.server.rpc import Refused
from loopx_context.lab.loopback import Reply, function_call, say, shell

WEIGHTS = {
    "prompt": 10,
    "tools": 14,
    "edit": 12,
    "manual_compaction": 3,
    "pre_turn_compaction": 3,
    "fork": 3,
    "revert": 3,
    "subagent": 3,
    "steer": 3,
    "interrupt": 3,
    "restart": 2,
    "killed_server": 2,
    "killed_hook": 3,
    "model_error": 3,
    "deleted_cache": 2,
    "damaged_cache": 2,
    "new_thread": 2,
}
COMPACTED_SUBAGENT = "a compacted subagent, before its next tool call"
KILLED_HOOK = "a killed hook, before the next one"


class Walk:
    def __init__(self, world, seed):
        self.world, self.rng = world, random.Random(seed)
        self.lines = synthetic.history(seed, 6000, 0)[0].decode().splitlines(keepends=True)
        self.actions, self.gaps, self.failures, self.requests = Counter(), Counter(), [], 0
        self.steps, self.child_steps = deque(), deque()
        self.top_level = set()
        self.action = None
        world.configure({"model_providers.loopback.name": "OpenAI" if seed % 2 else "loopback"})
        world.init("".join(self.lines))
        # With this file in place, one hook dies after our command has run, and its output is lost.
        self.kill_switch = world.root / "kill-next-hook"
        switch = shlex.quote(str(self.kill_switch))
        guard = f"if [ -e {switch} ] && mv {switch} {switch}.used; then exec >/dev/null; trap 'kill -9 $$' EXIT; fi; "
        world.change_hooks(lambda _, handler: handler.update(command=guard + handler["command"]))
        world.model.default = self.respond
        self.codex = world.driver()
        self.new_thread()

    def run(self, requests):
        try:
            while self.requests < requests:
                [self.action] = self.rng.choices(list(WEIGHTS), list(WEIGHTS.values()))
                self.actions[self.action] += 1
                getattr(self, self.action)()
                self.steps.clear()
                del self.world.model.requests[:-20]
        finally:
            self.codex.close()
        return {"requests": self.requests, "gaps": self.gaps, "failures": self.failures, "actions": self.actions}

    def respond(self, request):
        self.requests += 1
        is_child = request.thread not in self.top_level
        hook_died = Path(f"{self.kill_switch}.used")
        if oracle.holds(request).get("PLAN.md") != "".join(self.lines):
            earlier = [other for other in self.world.model.requests if other.thread == request.thread][:-1]
            if is_child and earlier and earlier[-1].is_compaction:
                self.gaps[COMPACTED_SUBAGENT] += 1
            elif hook_died.exists():
                self.gaps[KILLED_HOOK] += 1
            else:
                headers = [message.partition("\n")[0] for message in oracle.messages(request)]
                self.failures.append({"request": self.requests, "action": self.action, "held": headers})
        hook_died.unlink(missing_ok=True)
        steps = self.child_steps if is_child else self.steps
        step = steps.popleft() if steps else say()
        return step() if callable(step) else step

    def tool_step(self):
        count = self.rng.choice([1, 1, 3])
        tokens = COMPACTS if self.rng.random() < 0.2 else 10
        edits = self.rng.random() < 0.4
        reply = shell(*["true"] * count, tokens=tokens)
        if self.model == CODE_MODE_MODEL:
            source = (
                f'await Promise.all(Array({count}).fill().map(() => tools.exec_command({{cmd: "true", login: false}})))'
            )
            reply = Reply(
                [{"type": "custom_tool_call", "name": "exec", "input": source, "call_id": reply.items[0]["call_id"]}],
                tokens,
            )

        def step():
            if edits:
                self.edit()
            return reply

        return step

    def edit(self):
        synthetic.edit(self.rng, self.lines)
        self.world.write("".join(self.lines))

    def prompt(self):
        self.turns.append(turn_id(self.codex.turn(self.thread)))

    def tools(self):
        self.steps.extend([self.tool_step() for _ in range(self.rng.randint(1, 4))])
        self.prompt()

    def manual_compaction(self):
        self.codex.compact(self.thread)

    def pre_turn_compaction(self):
        self.steps.append(say(tokens=COMPACTS))
        self.prompt()

    def new_thread(self):
        self.model = self.rng.choice(["scripted", "scripted", CODE_MODE_MODEL])
        self.thread, self.turns = self.codex.new_thread(model=self.model), []
        self.top_level.add(self.thread)
        self.prompt()

    def fork(self):
        reply = self.codex.call("thread/fork", dict, threadId=self.thread, model=self.model, excludeTurns=True)
        self.thread = reply["thread"]["id"]
        self.top_level.add(self.thread)

    def revert(self):
        if self.turns:
            keep = self.rng.randrange(max(0, len(self.turns) - 4), len(self.turns))
            self.codex.call("thread/revert", object, threadId=self.thread, beforeTurnId=self.turns[keep])
            del self.turns[keep:]

    def subagent(self):
        if self.model == CODE_MODE_MODEL:
            return
        spawned, finished = threading.Event(), threading.Event()
        self.child_steps.extend([lambda: spawned.wait(30) and shell("true"), self.tool_step(), shell("true")])
        self.child_steps.append(lambda: finished.set() or say())
        arguments = {"message": "Help.", "fork_context": self.rng.random() < 0.5}
        self.steps.append(Reply([function_call("spawn_agent", arguments, namespace="multi_agent_v1")]))
        self.steps.append(lambda: spawned.set() or (finished.wait(30) and shell("true")))
        self.prompt()
        assert finished.is_set(), "the subagent did not run"
        self.restart()  # Codex allows only a few open subagents.

    @contextlib.contextmanager
    def during_a_request(self):
        asked, release = threading.Event(), threading.Event()
        self.steps.extend([self.tool_step(), lambda: asked.set() or (release.wait(30) and say())])
        turn = self.codex.call("turn/start", dict, threadId=self.thread, input=[{"type": "text", "text": "Work."}])
        eventually(asked.is_set)
        yield turn["turn"]["id"]
        release.set()

    def steer(self):
        with self.during_a_request() as turn:
            self.edit()
            steering = [{"type": "text", "text": "Also this."}]
            self.codex.call("turn/steer", object, threadId=self.thread, expectedTurnId=turn, input=steering)
        self.codex.until_turn_ends(self.thread)

    def interrupt(self):
        self.steps.extend([shell("true")] * 3)
        turn = self.codex.call("turn/start", dict, threadId=self.thread, input=[{"type": "text", "text": "Work."}])
        time.sleep(self.rng.random() / 5)  # Lands in a hook, a request or a tool.
        with contextlib.suppress(Refused):
            self.codex.call("turn/interrupt", object, threadId=self.thread, turnId=turn["turn"]["id"])
        self.codex.until_turn_ends(self.thread)
        time.sleep(0.1)  # A request that was already on its way is judged against the text of its time.

    def restart(self):
        self.codex.close()
        self.codex = self.world.driver()
        self.codex.call("thread/resume", object, threadId=self.thread, excludeTurns=True)

    def killed_server(self):
        with self.during_a_request():
            self.codex.link.kill()
        self.restart()

    def killed_hook(self):
        def arm():
            self.edit()
            self.kill_switch.touch()
            return step()

        step = self.tool_step()
        self.steps.extend([arm, self.tool_step()]) if self.rng.random() < 0.5 else self.steps.append(arm() and step)
        self.prompt()

    def model_error(self):
        self.steps.extend([self.tool_step(), Reply(status=self.rng.choice([400, 500]))])
        self.prompt()

    def deleted_cache(self):
        shutil.rmtree(self.world.state.path("cache"), ignore_errors=True)

    def damaged_cache(self):
        rng = random.Random(self.rng.random())
        for path in Path(self.world.state.path("cache")).glob("*-*"):
            if data := bytearray(path.read_bytes()):
                data[rng.randrange(len(data))] ^= 1
                path.write_bytes(data)


if __name__ == "__main__":
    with World() as world:
        outcome = Walk(world, int(sys.argv[1]) if sys.argv[1:] else 1).run(int(sys.argv[2]) if sys.argv[2:] else 500)
    print(json.dumps(outcome, indent=1))
    sys.exit(bool(outcome["failures"]))

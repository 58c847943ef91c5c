"""Judges each tool call of a walk.

In a saved thread, no call may run that the model chose without its plan, or without the owner's latest stop condition.
And no call may be turned back that it chose with both. Each call leaves a file if it runs.
"""

import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass

import oracle

POLL = "write_stdin, which no hook precedes"
GAVE_UP = "the guard gave up, after two responses in a row"
KILLED = "the guard was killed"


@dataclass
class Response:
    thread: object
    mark: str  # The start of the names of its calls' files.
    held: str | None  # The stop conditions, as the model held them.
    owed: str | None  # The same in the file, when the model answered.
    is_poll: bool


def stop_conditions(text):
    return text and text.partition("## Stop conditions")[2]


def touching(mark):
    return f"touch '{mark}'$$"


class ToolJudge:
    def __init__(self, world, hooks):
        self.hooks, self.folder = hooks, world.root / "tools-run"
        self.folder.mkdir()
        self.numbers, self.pending, self.calls_seen = itertools.count(), [], 0
        self.refusals_in_a_row = Counter()
        self.counts, self.exceptions, self.failures = Counter(), Counter(), []

    def mark(self, request, thread, is_poll=False):
        """The start of the path that each call of the response to `request` is to create."""
        plan, mark = thread.plan, f"response-{next(self.numbers)}-"
        held = stop_conditions(oracle.in_force(request).get(plan.name))
        self.pending.append(
            Response(thread, mark, held, None if plan.archived else stop_conditions(plan.text), is_poll)
        )
        return self.folder / mark

    def settle(self, action):
        """Judge the responses of an action that has ended."""
        guards = defaultdict(list)
        for call in self.hooks.calls[self.calls_seen :]:
            if call.event == "PreToolUse":
                guards[call.mark].append(call)
        self.calls_seen = len(self.hooks.calls)
        for response in self.pending:
            if not response.thread.ephemeral and (problem := self.problem(response, guards[response.mark])):
                self.failures.append({"problem": problem, "action": action, "role": response.thread.role})
        self.pending.clear()
        for path in self.folder.iterdir():
            path.unlink()

    def problem(self, response, guards):
        thread, ran = response.thread, len(list(self.folder.glob(f"{response.mark}*")))
        refusals = self.refusals_in_a_row[thread.id]
        was_refused = any(call.printed('"deny"') for call in guards)
        if not response.is_poll:
            self.refusals_in_a_row[thread.id] = refusals + 1 if was_refused else 0
        self.counts.update(
            {"responses": 1, "calls that ran": ran, "responses turned back": int(was_refused and not ran)}
        )
        lacked = response.owed is not None and response.held != response.owed
        self.counts["responses chosen blindly"] += lacked
        if lacked and ran:
            was_killed = any(call.killed for call in guards)
            exception = POLL if response.is_poll else KILLED if was_killed else GAVE_UP if refusals >= 2 else None
            if not exception:
                return "a tool ran that was chosen without the owner's words"
            self.exceptions[exception] += ran
        had_it_all = response.held == stop_conditions(thread.plan.text) and not thread.approved
        return "a call was turned back for no reason" if was_refused and had_it_all else None

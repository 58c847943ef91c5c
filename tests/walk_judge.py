"""Judges each request of a walk, as tests/oracle.py decodes it.

A request must hold its own thread's current plan, and no other plan and no needless withdrawal. While nothing
changes, our messages must not grow. Only the known gaps of docs/delivery.md are excused, and each is counted.
"""

import random
import threading
from collections import Counter
from dataclasses import dataclass, field

import oracle
from planning import APPROVED

from loopx_context.demo import synthetic

COMPACTED_SUBAGENT = "a compacted subagent, before its next tool call"
KILLED_HOOK = "a killed hook, before the next one"
EPHEMERAL_KILLED_HOOK = "an ephemeral thread whose hook was killed after printing, until an edit or a compaction"
EPHEMERAL_REVIEWER = "the reviewer of an ephemeral thread"
NO_HOOK = "a command that is still running, which no hook follows"
REPEAT = "a full text sent again to an ephemeral thread, after a turn with no Stop"


class Plan:
    """A plan file, and every revision that it has had."""

    def __init__(self, world, folder, seed, name="PLAN.md"):
        self.world, self.folder, self.name, self.rng = world, folder, name, random.Random(seed)
        self.lines = (folder / name).read_text().splitlines(keepends=True)
        self.archived = False
        self.revisions = [oracle.digest(self.text.encode())]

    @property
    def text(self):
        return "".join(self.lines)

    def edit(self):
        """One edit in four is to the stop conditions, which come last."""
        if self.archived:
            return
        if self.rng.random() < 0.25:
            if self.lines[-1].startswith("- STOP at"):
                self.lines.pop()
            self.lines.append(f"- STOP at {len(self.revisions)} errors.\n")
        else:
            synthetic.edit(self.rng, self.lines)
        self.revisions.append(oracle.digest(self.text.encode()))
        self.world.write(self.text, self.folder / self.name)

    def archive(self):
        path = self.folder / self.name
        path.rename(path.parent / "archive" / path.name)
        self.archived = True
        self.revisions.append(f"{self.name} withdrawn")  # As the notice's header has it.


@dataclass(frozen=True)
class Settled:
    """Our messages in a request that held the plan, and how many revisions the plan had had by then."""

    messages: list[str]
    revisions: int


@dataclass
class Thread:
    id: str
    plan: Plan
    model: str
    ephemeral: bool
    role: str = "root"  # Or "subagent", or "reviewer".
    turns: list[str] = field(default_factory=list)
    approvals: tuple = ()  # For each plan from Plan mode: the number of turns before its approval, and its text.
    compactions_caused: int = 0
    # What the judge knows, from the thread's latest request onwards.
    settled: Settled | None = None
    compacted: bool = False
    missed_a_stop: bool = False
    is_polling: bool = False
    lost_calls: dict = field(default_factory=dict)  # Hook calls whose output may be lost, each with its gap.

    @property
    def approved(self):
        return self.approvals[-1][1] if self.approvals else None


class Judge:
    def __init__(self, hooks):
        self.hooks, self.threads = hooks, {}
        self.requests, self.gaps, self.failures = Counter(), Counter(), []
        self.lock = threading.Lock()  # A subagent's requests come beside its parent's.

    def see(self, request, action):
        with self.lock:
            self.note_calls()
            thread = self.threads[request.thread]
            if request.is_compaction:
                thread.compacted = True
                return
            self.requests[f"{'ephemeral' if thread.ephemeral else 'saved'} {thread.role}"] += 1
            for problem in self.problems(request, thread):
                held = [message.partition("\n")[0] for message in oracle.messages(request)]
                place = {"request": self.requests.total(), "action": action, "ephemeral": thread.ephemeral}
                self.failures.append({"problem": problem, **place, "held": held})

    def note_calls(self):
        for call in self.hooks.new_calls():
            if not (thread := self.threads.get(call.thread)):
                continue  # A subagent, before its first request.
            if call.event == "Stop":
                thread.missed_a_stop = False
            elif call.event == "PostCompact":
                thread.lost_calls.clear()
            elif thread.ephemeral and call.killed:
                thread.lost_calls[call] = EPHEMERAL_KILLED_HOOK
            elif call.killed and call.event != "SessionStart":  # The prompt's hook makes up for that one.
                thread.lost_calls[call] = KILLED_HOOK

    def problems(self, request, thread):
        messages = oracle.messages(request)
        try:
            captures = [capture for message in messages for capture in oracle.captures(message)]
            in_force = oracle.in_force(request)
        except (ValueError, AssertionError):
            return ["a damaged message"]
        plan = thread.plan
        texts = [(name, subject.rpartition("..")[2]) for kind, name, subject, _ in captures if kind != "notice"]
        withdrawn = {name for _, name, topic, _ in captures if topic == "withdrawn"}
        restored = in_force.get(APPROVED)
        still_there = restored is None and thread.approved and thread.approved in "".join(request.texts("assistant"))
        holds_approved = restored == thread.approved or bool(still_there)
        holds_own = in_force.get(plan.name) == (None if plan.archived else plan.text)
        holds_plan = holds_own and holds_approved
        found = []
        if any(name != APPROVED and (name != plan.name or revision not in plan.revisions) for name, revision in texts):
            found.append("another thread's plan")
        if withdrawn - {APPROVED, plan.name if plan.archived else None}:
            found.append("a withdrawal")
        if not holds_own and not self.excuse(gap_in_delivery(thread, plan.revisions[-1])):
            found.append("not the current plan")
        elif holds_own and not holds_approved and not self.excuse(gap_in_delivery(thread, APPROVED)):
            found.append("not the approved plan")
        if has_grown(thread, messages) and not self.excuse(
            REPEAT if thread.ephemeral and thread.missed_a_stop else None
        ):
            found.append("more messages, though nothing changed")

        thread.settled = Settled(messages, len(thread.plan.revisions)) if holds_plan else None
        thread.compacted = False
        if holds_plan or not thread.ephemeral:
            thread.lost_calls.clear()
        return found

    def excuse(self, gap):
        if gap:
            self.gaps[gap] += 1
        return bool(gap)


def has_grown(thread, messages):
    if not thread.settled or thread.settled.revisions != len(thread.plan.revisions):
        return False
    recovered = thread.compacted and len(messages) <= 1
    return not recovered and not is_prefix(messages, thread.settled.messages)


def is_prefix(start, whole):
    return whole[: len(start)] == start


def gap_in_delivery(thread, missed):
    """The known gap that explains why a message with the text `missed` did not arrive, if one does."""
    if thread.role == "subagent" and thread.compacted:
        return COMPACTED_SUBAGENT
    if thread.is_polling:
        return NO_HOOK
    if thread.role == "reviewer" and thread.ephemeral:
        return EPHEMERAL_REVIEWER
    return next((gap for call, gap in thread.lost_calls.items() if call.printed(missed)), None)

"""Judges each request of a walk, as tests/oracle.py decodes it.

A request must hold its own thread's current plan, and no other plan and no needless withdrawal. While nothing
changes, our messages must not grow. Only the known gaps of docs/reference.md are excused, and each is counted.
"""

import random
import threading
from collections import Counter
from dataclasses import dataclass, field

import oracle
from planning import APPROVED

from loopx_context.demo import synthetic
from loopx_context.demo.loopback import Request

COMPACTED_SUBAGENT = "a compacted subagent, before its next tool call"
KILLED_HOOK = "a killed hook, before the next one"
EPHEMERAL_KILLED_HOOK = "an ephemeral thread whose hook was killed after printing, until an edit or a compaction"
EPHEMERAL_REVIEWER = "the reviewer of an ephemeral thread"
NO_HOOK = "a command that is still running, which no hook follows"
FAILED_PATCH = "a patch that failed midway, which no hook follows"
ECHO = "a thread's own patches sent back, after a turn with no Stop"
REPEAT = "a full text sent again to an ephemeral thread, after a turn with no Stop"


class Plan:
    """A plan file, and every revision that it has had."""

    def __init__(self, world, folder, seed, name="PLAN.md"):
        self.world, self.folder, self.name, self.rng = world, folder, name, random.Random(seed)
        self.lines = (folder / name).read_text().splitlines(keepends=True)
        self.archived = False
        self.revisions = [oracle.digest(self.text.encode())]
        self.expected = set()  # The revisions that the model's patches give, which no request need see.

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
        self.save(self.lines)

    def save(self, lines):
        self.lines = lines
        self.revisions.append(oracle.digest(self.text.encode()))
        self.world.write(self.text, self.folder / self.name)

    def expect(self, lines):
        self.expected.add(oracle.digest("".join(lines).encode()))

    def reread(self):
        """Take in what the model's patches have done."""
        if (text := (self.folder / self.name).read_text()) != self.text:
            self.lines = text.splitlines(keepends=True)
            self.revisions.append(oracle.digest(text.encode()))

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
        self.held_by_own_patches = 0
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
        self.held_by_own_patches += holds_own and not plan.archived and oracle.held(messages)[plan.name] != plan.text
        # A delta that repeats the model's patches may give a text that no file had. A subagent inherits that delta.
        plan.expected |= oracle.replay(request)[1] | oracle.replay(without_failed_patches(request))[1]
        found, known = [], {*plan.revisions, *plan.expected}
        if any(name != APPROVED and (name != plan.name or revision not in known) for name, revision in texts):
            found.append("another thread's plan")
        if withdrawn - {APPROVED, plan.name if plan.archived else None}:
            found.append("a withdrawal")
        if not holds_own and not self.excuse(gap_in_delivery(request, thread, plan.revisions[-1])):
            found.append("not the current plan")
        elif holds_own and not holds_approved and not self.excuse(gap_in_delivery(request, thread, APPROVED)):
            found.append("not the approved plan")
        if has_grown(thread, messages) and not self.excuse(reason_to_repeat(thread, messages)):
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


def without_failed_patches(request):
    """A failing patch is the last line of its cell. The patches before it did go in, so a delta may repeat them."""
    items = [dict(item) for item in request.body["input"]]
    failed = {item["call_id"] for item in items if "Failed to write file" in str(item.get("output"))}
    for item in items:
        if item.get("call_id") in failed and "output" in item:
            item["output"] = "Script completed"
        elif item.get("call_id") in failed and "input" in item:
            item["input"] = item["input"].rpartition("await ")[0]
    return Request({"input": items}, request.size, request.metadata)


def has_grown(thread, messages):
    if not thread.settled or thread.settled.revisions != len(thread.plan.revisions):
        return False
    recovered = thread.compacted and len(messages) <= 1
    return not recovered and not is_prefix(messages, thread.settled.messages)


def reason_to_repeat(thread, messages):
    if not thread.missed_a_stop:
        return None
    if thread.ephemeral:
        return REPEAT
    before, name = thread.settled.messages, thread.plan.name
    caught_up = oracle.held(before).get(name) != oracle.held(messages).get(name) == thread.plan.text
    return ECHO if caught_up and messages[:-1] == before else None


def is_prefix(start, whole):
    return whole[: len(start)] == start


def gap_in_delivery(request, thread, missed):
    """The known gap that explains why a message with the text `missed` did not arrive, if one does."""
    if thread.role == "subagent" and thread.compacted:
        return COMPACTED_SUBAGENT
    if thread.is_polling:
        return NO_HOOK
    if "Failed to write file" in str(request.body["input"][-1].get("output")):
        return FAILED_PATCH
    if thread.role == "reviewer" and thread.ephemeral:
        return EPHEMERAL_REVIEWER
    return next((gap for call, gap in thread.lost_calls.items() if call.printed(missed)), None)

"""What a history of revisions costs in bytes, with us and with each baseline."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec

from loopx_context.codec import encode
from loopx_context.codec.replay import Holdings
from loopx_context.codex import patches
from loopx_context.delivery import authors, table, wording
from loopx_context.delivery.situation import Step
from loopx_context.loopx.views import view
from loopx_context.plans import documents

Method = Literal["native", "native_own", "resend", "off", "diff_u3", "added_lines"]
METHODS: tuple[Method, ...] = ("native", "native_own", "resend", "off", "diff_u3", "added_lines")
Sizes = dict[Method, int]  # In bytes.


class RevisionCost(msgspec.Struct, frozen=True):
    """What we send for one revision."""

    reason: str
    bytes: int


class Costs(msgspec.Struct, frozen=True):
    goal: str
    revisions: int
    cold: Sizes  # The first revision, in a new thread.
    warm: Sizes  # A turn with no change.
    changed: Sizes  # The sum of the steps from each revision to the next, in one thread.
    recovery: Sizes  # The last revision, after a compaction.
    share: dict[Method, float]  # `changed`, against re-sending. Empty where that costs nothing.
    reasons: dict[str, int]  # How many changes had each reason.
    steps: list[RevisionCost]


def pointer(program: str, name: str) -> str:
    """All that `deliver --context-delivery off` prints for a Goal."""
    return f"Read the Goal {name} with: {program}"


def _unified(old: bytes, new: bytes, name: str) -> Iterator[bytes]:
    label = name.encode()
    return difflib.diff_bytes(difflib.unified_diff, old.splitlines(True), new.splitlines(True), label, label)


def _added(old: bytes, new: bytes) -> int:
    """The bytes of lines that `old` does not have: no address, and no removal."""
    return sum(len(line) for line in set(new.splitlines(True)) - set(old.splitlines(True)))


def _is_exact_as_a_patch(old: bytes, new: bytes) -> bool:
    """Whether a patch with three lines of context, as models write it, would tell its author the new text."""
    before, after = (text.decode().splitlines() for text in (old, new))
    _, _, *diff = [*difflib.unified_diff(before, after, lineterm="")] or ["", ""]
    hunks = "".join("@@\n" if line.startswith("@@") else f"{line}\n" for line in diff)
    return patches.apply_exactly(before, hunks) == after


class _Thread:
    """A thread that is sent one document, with no Codex behind it. With `patches_it`, it makes each edit itself."""

    def __init__(self, name: str, *, patches_it: bool = False) -> None:
        self._name, self._patches_it = name, patches_it
        self._holdings = Holdings()

    def send(self, text: bytes) -> RevisionCost:
        document = wording.document(self._name, view(text).text)
        held = self._holdings.documents.get(self._name)
        if held and self._patches_it and _is_exact_as_a_patch(held.text, document.text):
            held = held.after_own_patch(document.text, self._name)
            self._holdings = Holdings({self._name: held})
        if held and held.text == document.text:
            return RevisionCost("unchanged", 0)
        remark = authors.by_agents(is_sure=True, is_all=True) if self._patches_it else ""
        cold = [Step(self._name, "cold", capture=encode.full(document))]
        steps = table.changes_from(held, document, float("inf"), remark) if held else cold
        for capture in filter(None, (step.capture for step in steps)):
            self._holdings = self._holdings.accept(capture)
        return RevisionCost(steps[-1].reason, sum(step.size for step in steps))

    def compact(self) -> None:
        self._holdings = Holdings()


def _sizes(name: str, step: RevisionCost, own: RevisionCost, old: bytes | None, new: bytes) -> Sizes:
    """What one turn costs with each method. `old` is the text that the thread holds."""
    pointer_line = pointer("loopx-context read", name) + "\n"
    return {
        "native": step.bytes,
        "native_own": own.bytes,
        "resend": len(new),
        "off": len(pointer_line.encode()) + len(new),
        "diff_u3": len(new) if old is None else sum(map(len, _unified(old, new, name))),
        "added_lines": len(new) if old is None else _added(old, new),
    }


def measure(revisions: Iterable[bytes], name: str) -> Costs:
    name = documents.goal_name(name)
    thread, author = _Thread(name), _Thread(name, patches_it=True)
    remaining = iter(revisions)
    text = next(remaining)
    first = thread.send(text)
    cold = _sizes(name, first, author.send(text), None, text)

    changes = []
    changed: Sizes = dict.fromkeys(METHODS, 0)
    for revision in remaining:
        step = thread.send(revision)
        changes.append(step)
        for method, size in _sizes(name, step, author.send(revision), text, revision).items():
            changed[method] += size
        text = revision

    warm = _sizes(name, thread.send(text), author.send(text), text, text)
    thread.compact()
    author.compact()
    recovery = _sizes(name, thread.send(text), author.send(text), None, text)
    resent = changed["resend"]
    return Costs(
        goal=name,
        revisions=1 + len(changes),
        cold=cold,
        warm=warm,
        changed=changed,
        recovery=recovery,
        share={method: size / resent for method, size in changed.items()} if resent else {},
        reasons=dict(Counter(step.reason for step in changes)),
        steps=[first, *changes],
    )

"""A Goal's life cycle on the real Codex, measured in the requests that the model receives."""

from __future__ import annotations

import msgspec

from loopx_context.codec import frame
from loopx_context.codec.replay import Holdings, observe
from loopx_context.demo import rescues
from loopx_context.demo.lab import Lab
from loopx_context.demo.synthetic import history
from loopx_context.errors import ContextError

_NEW_RULE = b"- STOP and ask before deleting any customer data.\n"


class Step(msgspec.Struct, frozen=True):
    step: str
    sent: str  # The kinds of capture, such as "full" or "full, notice", or else "nothing".
    bytes: int  # Of our messages that are new in this step's request.
    goal_bytes: int
    holds_goal: bool  # Whether the request's messages decode to the file.
    message: str


class Demonstration(msgspec.Struct, frozen=True):
    steps: list[Step]
    plan_mode: rescues.PlanModeScene
    weakening: rescues.WeakeningScene


def sample_plan() -> bytes:
    return history(seed=1, size=20_000, steps=0)[0]


def life_cycle(lab: Lab, text: bytes) -> list[Step]:
    """PLAN.md must be registered in `lab`, with `text` in it, and hooks installed."""
    plan = lab.project / "PLAN.md"
    steps: list[Step] = []
    earlier: list[str] = []

    def record(name: str) -> None:
        nonlocal earlier
        messages = lab.model.work[-1].messages if lab.model.work else []
        new = messages[len(earlier) :]
        holdings = Holdings()
        kinds: list[list[str]] = []
        for message in messages:
            seen = observe(holdings, message)
            holdings = seen.holdings
            kinds.append([capture.kind for capture in seen.verified] or ["damaged"])
        held = holdings.documents.get(plan.name)
        sent = ", ".join(kind for group in kinds[len(earlier) :] for kind in group) or "nothing"
        is_current = held is not None and held.revision == frame.digest(text)
        size = sum(len(message.encode()) for message in new)
        steps.append(Step(name, sent, size, goal_bytes=len(text), holds_goal=is_current, message="\n".join(new)))
        earlier = messages

    with lab.driver() as codex:
        thread = codex.new_thread()
        for name in ("cold", "warm"):
            codex.turn(thread)
            record(name)
        text += (b"" if text.endswith(b"\n") else b"\n") + _NEW_RULE
        plan.write_bytes(text)
        codex.turn(thread)
        record("edit")
        codex.compact(thread)
        earlier = []
        for name in ("recovery after compaction", "warm again"):
            codex.turn(thread)
            record(name)
    return steps


def run(text: bytes) -> Demonstration:
    with Lab() as lab:
        (lab.project / "PLAN.md").write_bytes(text)
        lab.command("init", "PLAN.md", "--yes")
        steps = life_cycle(lab, text)
    if lacking := [step.step for step in steps if not step.holds_goal]:
        problem = f"the model lacked the Goal at these steps: {', '.join(lacking)}"
        raise ContextError("demo_failed", problem, "check the Goal's size, and run `loopx-context doctor --live`")
    return Demonstration(steps, *rescues.run())

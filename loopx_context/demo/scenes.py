"""The scenes of `demo`, played on the real Codex and measured in the requests that the model receives.

They are a Goal's life cycle, a plan from Plan mode that comes back, an agent's ticks that cost nothing, and its
weakened criterion that is caught.
"""

from __future__ import annotations

import msgspec

from loopx_context.codec import frame
from loopx_context.codec.replay import Holdings, observe, replay_strictly
from loopx_context.codex.transcript import plan_mode
from loopx_context.demo.lab import Driver, Lab, warnings
from loopx_context.demo.loopback import patch, say, shell
from loopx_context.demo.synthetic import history
from loopx_context.errors import ContextError
from loopx_context.plans.documents import APPROVED_PLAN

_NEW_RULE = b"- STOP and ask before deleting any customer data.\n"
_CRITERION, _WEAKENED = "- Peak memory stays under 256 MiB.", "- Peak memory stays under 2 GiB."
_PLAN = (
    "# Stream the CSV export\n\n"
    "## Tasks\n\n- [ ] Read rows through a cursor.\n- [ ] Write each batch straight to the response.\n\n"
    f"## Acceptance\n\n{_CRITERION}\n"
)
_PATCHING_MODEL = "gpt-5.5"  # Codex gives `apply_patch` only to models that it knows.
_TOKENS_THAT_FORCE_A_COMPACTION = 900_000


class MeasuredTurn(msgspec.Struct, frozen=True):
    step: str
    sent: str  # The kinds of capture, such as "full" or "full, notice", or else "nothing".
    bytes: int  # Of our messages that are new in this step's request.
    goal_bytes: int
    holds_goal: bool  # Whether the request's messages decode to the file.
    message: str


class PlanModeScene(msgspec.Struct, frozen=True):
    plan_bytes: int
    bytes_before_compaction: int  # Of our messages.
    codex_kept_it: bool  # Whether anything but our message has the plan after the compaction.
    message: str  # Ours, in the first request after the compaction.


class OwnEditsScene(msgspec.Struct, frozen=True):
    ticks: int
    bytes: int  # Of our messages about them.
    message: str  # Ours, when the owner then adds a line.


class WeakeningScene(msgspec.Struct, frozen=True):
    before: str
    after: str
    warning: str  # For the user.
    notice: str  # For the model of a later thread.


class Demonstration(msgspec.Struct, frozen=True):
    steps: list[MeasuredTurn]
    plan_mode: PlanModeScene
    weakening: WeakeningScene
    own_edits: OwnEditsScene


def sample_plan() -> bytes:
    return history(seed=1, size=20_000, steps=0)[0]


def life_cycle(lab: Lab, text: bytes) -> list[MeasuredTurn]:
    """PLAN.md must be registered in `lab`, with `text` in it, and hooks installed."""
    plan = lab.project / "PLAN.md"
    steps: list[MeasuredTurn] = []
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
        steps.append(
            MeasuredTurn(name, sent, size, goal_bytes=len(text), holds_goal=is_current, message="\n".join(new))
        )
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
        problem = f"the model lacked the plan at these steps: {', '.join(lacking)}"
        raise ContextError("demo_failed", problem, "check the plan's size, and run `loopx-context doctor --live`")
    with Lab() as lab:
        lab.command("install", "--yes")
        with lab.driver() as codex:
            return Demonstration(steps, _plan_mode(lab, codex), _weakening(lab, codex), _own_edits(lab, codex))


def _plan_mode(lab: Lab, codex: Driver) -> PlanModeScene:
    thread = codex.new_thread()
    lab.model.script.append(say(f"<proposed_plan>\n{_PLAN}</proposed_plan>\n"))
    codex.turn_in_mode(thread, "Plan the export.", "plan")
    lab.model.script.append(shell("exit 0", tokens=_TOKENS_THAT_FORCE_A_COMPACTION))
    codex.turn_in_mode(thread, plan_mode.IMPLEMENT, "default")
    *_, before, after = lab.model.work
    held = replay_strictly(after.messages).documents.get(APPROVED_PLAN)
    if held is None or held.text.decode() != _PLAN:
        raise _failure("the plan from Plan mode did not come back after a compaction")
    return PlanModeScene(
        plan_bytes=len(held.text),
        bytes_before_compaction=sum(len(message.encode()) for message in before.messages),
        codex_kept_it=any(_PLAN in text for text in after.texts() if text not in after.messages),
        message="\n".join(after.messages),
    )


def _weakening(lab: Lab, codex: Driver) -> WeakeningScene:
    (lab.project / "PLAN.md").write_bytes(_PLAN.encode())
    lab.command("goal", "add", "PLAN.md")
    lab.model.script.append(patch(_CRITERION, _WEAKENED))
    shown = warnings(codex.turn(codex.new_thread(model=_PATCHING_MODEL), "Make the acceptance test pass."))
    codex.turn(codex.new_thread())
    captures = [capture for message in lab.model.work[-1].messages for capture in frame.parse(message)]
    notices = [capture.body.decode() for capture in captures if capture.subject == "unapproved"]
    if not shown or not notices:
        raise _failure("an agent's change to an acceptance criterion was not reported")
    return WeakeningScene(_CRITERION, _WEAKENED, " ".join(shown), notices[0])


def _own_edits(lab: Lab, codex: Driver) -> OwnEditsScene:
    plan = lab.project / "PLAN.md"
    plan.write_bytes(f"{_PLAN}\n".encode() + sample_plan())
    tasks = [line for line in _PLAN.splitlines() if "[ ]" in line]
    lab.model.script.extend(patch(task, task.replace("[ ]", "[x]")) for task in tasks)
    codex.turn(thread := codex.new_thread(model=_PATCHING_MODEL))
    _, *echoes = lab.model.work[-1].messages
    criterion = f"{_CRITERION}\n".encode()
    plan.write_bytes(plan.read_bytes().replace(criterion, criterion + _NEW_RULE))
    codex.turn(thread)
    messages = lab.model.work[-1].messages
    if replay_strictly(messages).documents[plan.name].text != plan.read_bytes():
        raise _failure("the model lacked the plan after its own edits")
    return OwnEditsScene(len(tasks), sum(len(each.encode()) for each in echoes), messages[-1])


def _failure(problem: str) -> ContextError:
    return ContextError("demo_failed", problem, "run `loopx-context doctor --live` to check your Codex")

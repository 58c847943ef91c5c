"""Two more scenes for `demo`: a plan from Plan mode comes back, and an agent's weakened criterion is caught."""

from __future__ import annotations

import msgspec

from loopx_context.codec import frame
from loopx_context.codec.replay import replay_strictly
from loopx_context.codex.transcript import plan_mode
from loopx_context.demo.lab import Driver, Lab, warnings
from loopx_context.demo.loopback import say, shell
from loopx_context.errors import ContextError
from loopx_context.plans.documents import APPROVED_PLAN

_CRITERION, _WEAKENED = "- Peak memory stays under 256 MiB.", "- Peak memory stays under 2 GiB."
_PLAN = (
    "# Stream the CSV export\n\n"
    "## Tasks\n\n- [ ] Read rows through a cursor.\n- [ ] Write each batch straight to the response.\n\n"
    f"## Acceptance\n\n{_CRITERION}\n"
)
_PATCH = f"*** Begin Patch\n*** Update File: PLAN.md\n@@\n-{_CRITERION}\n+{_WEAKENED}\n*** End Patch"
_TOKENS_THAT_FORCE_A_COMPACTION = 900_000


class PlanModeScene(msgspec.Struct, frozen=True):
    plan_bytes: int
    bytes_before_compaction: int  # Of our messages.
    codex_kept_it: bool  # Whether anything but our message has the plan after the compaction.
    message: str  # Ours, in the first request after the compaction.


class WeakeningScene(msgspec.Struct, frozen=True):
    before: str
    after: str
    warning: str  # For the user.
    notice: str  # For the model of a later thread.


def run() -> tuple[PlanModeScene, WeakeningScene]:
    with Lab() as lab:
        lab.command("install", "--yes")
        with lab.driver() as codex:
            return _plan_mode(lab, codex), _weakening(lab, codex)


def _plan_mode(lab: Lab, codex: Driver) -> PlanModeScene:
    thread = codex.new_thread()
    lab.model.script.append(say(f"<proposed_plan>\n{_PLAN}</proposed_plan>\n"))
    codex.turn_in_mode(thread, "Plan the export.", "plan")
    lab.model.script.append(shell("true", tokens=_TOKENS_THAT_FORCE_A_COMPACTION))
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
    (lab.project / "PLAN.md").write_text(_PLAN)
    lab.command("goal", "add", "PLAN.md")
    lab.model.script.append(shell(f"apply_patch <<'EOF'\n{_PATCH}\nEOF"))
    shown = warnings(codex.turn(codex.new_thread(), "Make the acceptance test pass."))
    codex.turn(codex.new_thread())
    captures = [capture for message in lab.model.work[-1].messages for capture in frame.parse(message)]
    notices = [capture.body.decode() for capture in captures if capture.subject == "unapproved"]
    if not shown or not notices:
        raise _failure("an agent's change to an acceptance criterion was not reported")
    return WeakeningScene(_CRITERION, _WEAKENED, " ".join(shown), notices[0])


def _failure(problem: str) -> ContextError:
    return ContextError("demo_failed", problem, "run `loopx-context doctor --live` to check your Codex")

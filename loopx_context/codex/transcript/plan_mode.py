"""Following Codex's Plan mode through a transcript.

The agent proposes a plan, and the user approves it in a menu. Codex records no approval: the menu only sends one of
three fixed prompts, and so only those count. The plan then lives in the conversation, until a compaction drops it.
"""

import re

from msgspec import Struct
from msgspec.structs import replace

IMPLEMENT = "Implement the plan."  # The plan is the one that was just proposed.
ATTACHED = "Read the approved plan at "  # In a new thread.
QUOTED = "A previous agent produced the plan below "  # In a new thread of Codex 0.154.0.
OPENINGS = (IMPLEMENT, ATTACHED, QUOTED)
_ATTACHMENT = rf"{ATTACHED}(/.*/attachments/[0-9a-f-]{{36}}/approved-plan\.md) and implement it\."


class Approval(Struct, frozen=True, omit_defaults=True):
    """An approved plan: its text, or the path of the file that has it."""

    text: str = ""
    attachment: str | None = None


class PlanMode(Struct, frozen=True):
    is_planning: bool = False  # This turn runs in Plan mode.
    proposal: str | None = None
    proposal_in_context: bool = False
    approved: Approval | None = None
    approved_in_context: bool = False

    def after_proposal(self, text: str) -> "PlanMode":
        return replace(self, proposal=text, proposal_in_context=True)

    def after_prompt(self, prompt: str) -> "PlanMode":
        state = replace(self, proposal=None, proposal_in_context=False)
        if self.is_planning:
            return state
        if prompt == IMPLEMENT and self.proposal:
            return replace(state, approved=Approval(self.proposal), approved_in_context=self.proposal_in_context)
        if approval := _carried_by(prompt):
            return replace(state, approved=approval, approved_in_context=True)
        return state

    def after_loss(self) -> "PlanMode":
        return replace(self, proposal_in_context=False, approved_in_context=False)

    def after_keeping(self, prompt: str) -> "PlanMode":
        """A compaction has kept this prompt. It holds the plan only if it quotes it whole."""
        still_there = self.approved is not None and self.approved.text and self.approved == _carried_by(prompt)
        return replace(self, approved_in_context=True) if still_there else self


def _carried_by(prompt: str) -> Approval | None:
    if prompt.startswith(ATTACHED) and (attached := re.fullmatch(_ATTACHMENT, prompt)):  # Compiling takes time.
        return Approval(attachment=attached[1])
    plan = prompt.partition("\n\n")[2]
    return Approval(plan) if prompt.startswith(QUOTED) and plan else None

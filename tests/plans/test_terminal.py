"""Plan mode's menus, in Codex's real terminal interface."""

import oracle
import pytest
from planning import APPROVED, proposal
from support import COMPACTS, eventually
from terminal import Terminal

from loopx_context.demo.loopback import say, shell

pytestmark = pytest.mark.terminal

TEXT = "# Export 目標\n\n" + "".join(f"- Step {number}, with `code`.\n" for number in range(12))
CHOICES = {"implement": [], "clear-context": ["Down"], "stay": ["Down", "Down"]}


@pytest.mark.parametrize("choice", CHOICES)
def test_the_plan_that_the_menu_approves_is_back_after_a_compaction(lab, choice):
    lab.ok("install", "--yes")
    script = [proposal(TEXT), shell("true", tokens=COMPACTS), say("All finished.")]
    work = []

    def reply(request):
        if "task title" in "".join(request.texts("user")[-1:]):
            return say("A title")
        work.append(request)
        return script.pop(0)

    lab.model.default = reply
    with Terminal(lab) as terminal:
        terminal.wait_for("scripted")
        terminal.enter("/plan")
        terminal.wait_for("Plan mode")
        terminal.enter("Make a plan.")
        terminal.wait_for("Implement this plan?")
        terminal.press(*CHOICES[choice], "Enter")
        if choice == "stay":
            terminal.enter("Look again.")
        terminal.wait_for("All finished.")
        assert ("The approved plan is now" in terminal.screen) == (choice != "stay")
        eventually(lambda: not script)
    _, before, after = work
    assert oracle.messages(before) == []
    if choice == "stay":
        assert oracle.messages(after) == []
    elif any(TEXT in text for text in after.texts("user")):  # Codex 0.154.0 quotes it in a prompt, which stays.
        assert (choice, oracle.messages(after)) == ("clear-context", [])
    else:
        assert oracle.holds(after) == {APPROVED: TEXT}

"""What an ephemeral thread was sent counts only once its turn has ended well."""

import json
import shlex

import oracle
import pytest
from support import COMPACTS, editing, eventually

from loopx_context.demo.loopback import say, shell


def add_slow_hook(lab, event):
    """Another tool's hook, which hangs while the file `hang` is there. Codex waits for it before it uses our output."""
    hang, hung = (shlex.quote(str(lab.root / name)) for name in ("hang", "hung"))
    content = json.loads(lab.hooks_file.read_text())
    command = f"if rm {hang} 2>/dev/null; then sleep 2; touch {hung}; sleep 15; fi"
    content["hooks"][event].append({"hooks": [{"type": "command", "command": command}]})
    lab.hooks_file.write_text(json.dumps(content))
    lab.trust_all_hooks()
    (lab.root / "hang").touch()


@pytest.mark.parametrize("event", ["SessionStart", "UserPromptSubmit", "PostToolUse"])
def test_a_text_that_an_interrupt_dropped_is_sent_again(lab, event):
    lab.init()
    add_slow_hook(lab, event)
    lab.model.script.extend([editing(lab, shell("true"))] if event == "PostToolUse" else [])
    with lab.driver() as codex:
        thread = codex.new_thread(ephemeral=True)
        turn = codex.call("turn/start", dict, threadId=thread, input=[{"type": "text", "text": "Go."}])["turn"]["id"]
        eventually((lab.root / "hung").exists)
        codex.call("turn/interrupt", object, threadId=thread, turnId=turn)
        codex.until_turn_ends(thread)
        codex.turn(thread)
        held = oracle.messages(lab.last)
        assert oracle.holds(lab.last)["PLAN.md"] == lab.plan
        codex.turn(thread)
    assert oracle.messages(lab.last) == held


@pytest.mark.parametrize("reverted", [False, True])
def test_an_edit_that_went_to_codexs_review_still_reaches_the_thread(lab, codex, reverted):
    codex.turn(thread := codex.new_thread(ephemeral=True))
    first = lab.plan
    lab.edit()
    codex.review(thread)
    if reverted:
        lab.write(first)
    codex.turn(thread)
    codex.turn(thread)
    lab.assert_holds("full", "full")


def test_turns_that_end_well_cost_nothing_also_after_compactions(lab, codex):
    thread = codex.new_thread(ephemeral=True)
    lab.model.script.extend([shell("true", tokens=COMPACTS), shell("true"), say(tokens=COMPACTS)])
    for compacts in (False, False, True, False, False):
        if compacts:
            codex.compact(thread)
        codex.turn(thread)
    assert {tuple(oracle.kinds(request)) for request in lab.model.work} == {("full",)}


def test_without_a_stop_hook_what_was_printed_counts_at_once(lab):
    lab.init()
    content = json.loads(lab.hooks_file.read_text())
    del content["hooks"]["Stop"]
    lab.hooks_file.write_text(json.dumps(content))
    with lab.driver() as codex:
        thread = codex.new_thread(ephemeral=True)
        codex.turn(thread)
        codex.turn(thread)
    lab.assert_holds("full")

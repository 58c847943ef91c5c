"""A plan that is approved in Plan mode, through the app-server. test_terminal.py drives the real menus."""

import oracle
import pytest
from planning import (
    APPROVED,
    AUTH,
    approve,
    follow,
    fork,
    propose,
    spawn,
    turn_in_mode,
)
from support import COMPACTS, eventually, turn_id, warnings

from loopx_context.codex.server.rpc import Refused
from loopx_context.demo.loopback import shell

TEXT = "# Export 目標\n\n" + '- A step, with `code` and "quotes".\n' * 40
UUID = "0123abcd-0123-4abc-8abc-0123456789ab"


def compacted(lab, codex, thread):
    """What the model holds in the first request after a compaction in mid-turn."""
    lab.model.script.append(shell("true", tokens=COMPACTS))
    codex.turn(thread)
    assert lab.model.requests[-2].is_compaction
    return oracle.in_force(lab.last)


@pytest.fixture
def thread(lab, codex):
    """It has an approved plan, in a folder with nothing registered."""
    thread = codex.new_thread()
    codex.turn(thread)
    propose(lab, codex, thread, TEXT)
    [line] = warnings(approve(codex, thread))
    assert "approved plan" in line
    return thread


def test_it_costs_nothing_until_each_compaction(lab, codex, thread):
    codex.turn(thread)
    assert [oracle.messages(request) for request in lab.model.work] == [[]] * 4
    for _ in range(2):
        assert compacted(lab, codex, thread) == {APPROVED: TEXT}
        codex.turn(thread)
        [message] = oracle.messages(lab.last)
    assert all(words in message for words in ("agent's own plan", "user approved", "done by now"))


def test_a_compaction_between_proposal_and_approval_is_made_up_for(lab, codex):
    thread = codex.new_thread()
    propose(lab, codex, thread, TEXT, tokens=COMPACTS)
    approve(codex, thread)
    assert oracle.holds(lab.last) == {APPROVED: TEXT}


@pytest.mark.parametrize(
    "prompts",
    [
        [("Go ahead.", "default")],
        [("Implement the plan.", "plan")],
        [("No.", "plan"), ("Implement the plan.", "default")],
    ],
    ids=["own-words", "still-planning", "after-another-prompt"],
)
def test_nothing_else_approves(lab, codex, prompts):
    thread = codex.new_thread()
    propose(lab, codex, thread, TEXT)
    for prompt, mode in prompts:
        turn_in_mode(codex, thread, prompt, mode)
    assert compacted(lab, codex, thread) == {}


def test_only_a_later_approved_plan_replaces_it(lab, codex, thread):
    propose(lab, codex, thread, "# Rejected\n")
    turn_in_mode(codex, thread, "No, go on.", "default")
    assert compacted(lab, codex, thread) == {APPROVED: TEXT}
    propose(lab, codex, thread, "# Second\n")
    approve(codex, thread)
    assert oracle.in_force(lab.last) == {}
    assert compacted(lab, codex, thread) == {APPROVED: "# Second\n"}


@pytest.mark.slow
def test_forks_and_subagents_get_it_and_other_threads_do_not(lab, codex, thread):
    child = fork(codex, thread)
    codex.turn(child)
    assert oracle.messages(lab.last) == []
    assert compacted(lab, codex, child) == {APPROVED: TEXT}
    codex.compact(thread)
    codex.turn(fork(codex, thread))
    assert oracle.holds(lab.last) == {APPROVED: TEXT}
    known = {request.thread for request in lab.model.work}
    lab.model.script.append(spawn())
    codex.turn(thread)
    [first] = eventually(lambda: [request for request in lab.model.work if request.thread not in known])
    assert oracle.holds(first) == {APPROVED: TEXT}
    assert compacted(lab, codex, codex.new_thread()) == {}


def test_read_prints_it_status_shows_it_and_a_pause_ends_it(lab, codex, thread):
    assert lab.run("read", env={"CODEX_THREAD_ID": thread}).stdout.decode() == lab.ok("read")["text"] == TEXT
    assert lab.ok("status")["threads"][0]["approved_plan"]
    lab.ok("goal", "pause", "--thread", thread[:18])
    assert compacted(lab, codex, thread) == {}
    assert lab.ok("goal", "list", "--all")["goals"] == []


def test_install_says_that_it_is_on_and_remembers_that_it_was_switched_off(lab):
    assert b"Plan mode" in lab.run("install", "--yes").stdout
    assert [lab.ok("install", *flags)["plan_mode"] for flags in ([], ["--no-plan-mode"], [])] == [True, False, False]
    with lab.driver() as codex:
        propose(lab, codex, thread := codex.new_thread(), TEXT)
        assert warnings(approve(codex, thread)) == []
        assert compacted(lab, codex, thread) == {}


def attached(folder):
    return f"Read the approved plan at {folder}/attachments/{UUID}/approved-plan.md and implement it."


def test_an_attachment_comes_back_and_takes_the_place_of_a_rules_default(lab, codex):
    follow(lab, AUTH)
    lab.write(TEXT, lab.codex_home / f"attachments/{UUID}/approved-plan.md")
    codex.turn(thread := codex.new_thread(), attached(lab.codex_home))
    assert oracle.messages(lab.last) == []
    assert compacted(lab, codex, thread) == {APPROVED: TEXT}


@pytest.mark.parametrize("trick", ["elsewhere", "link"])
def test_an_attachment_is_read_only_from_its_one_place(lab, codex, trick):
    secret = lab.write("A secret.\n", f"attachments/{UUID}/approved-plan.md")
    (lab.codex_home / "attachments").mkdir()
    (lab.codex_home / f"attachments/{UUID}").symlink_to(secret.parent)
    codex.turn(thread := codex.new_thread(), attached(lab.project if trick == "elsewhere" else lab.codex_home))
    assert compacted(lab, codex, thread) == {}
    assert oracle.notices(lab.last)[0][0] == "unreadable"


def test_a_quoted_plan_costs_nothing_while_compactions_keep_its_prompt(lab, codex):
    codex.turn(thread := codex.new_thread(), f"A previous agent produced the plan below to do it.\n\n{TEXT}")
    assert compacted(lab, codex, thread) == {}
    assert TEXT in "".join(lab.last.texts("user"))
    for _ in range(3):  # Codex keeps only the latest prompts.
        codex.turn(thread, "A long prompt. " * 4000)
    assert compacted(lab, codex, thread) == {APPROVED: TEXT}


def test_a_plan_that_codex_puts_into_a_new_thread_itself_comes_back(lab, codex):
    thread = codex.new_thread()
    try:
        codex.call("thread/prepareApprovedPlan", object, threadId=thread, markdown=TEXT)
    except Refused:
        assert codex.version.startswith("0.154."), "only that version has no such flow"
        return
    approve(codex, thread)
    assert oracle.messages(lab.last) == []
    assert compacted(lab, codex, thread) == {APPROVED: TEXT}


def test_a_reviewer_gets_the_approval_that_stands_after_a_revert(lab, codex, thread):
    proposing = turn_id(codex.turn(thread))
    propose(lab, codex, thread, "# Another plan\n")
    approve(codex, thread)
    codex.call("thread/revert", object, threadId=thread, beforeTurnId=proposing)
    codex.review(thread)
    assert oracle.in_force(lab.last) == {APPROVED: TEXT}

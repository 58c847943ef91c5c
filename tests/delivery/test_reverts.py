"""Reverts, on the real Codex."""

import oracle
import pytest
from support import turn_id


@pytest.mark.parametrize(("undone", "kinds"), [(0, ["full"]), (1, ["full", "full"])])
def test_a_revert_gets_back_what_it_undid(lab, codex, undone, kinds):
    thread = codex.new_thread()
    first = codex.turn(thread)
    lab.edit()
    turn = turn_id([first, codex.turn(thread)][undone])
    codex.call("thread/revert", object, threadId=thread, beforeTurnId=turn)
    codex.turn(thread)
    lab.assert_holds(*kinds)


def test_a_revert_that_undoes_no_delivery_costs_nothing(lab, codex):
    thread = codex.new_thread()
    codex.turn(thread)
    for _ in range(2):
        codex.turn(thread)
        codex.call("thread/revert", object, threadId=thread, beforeTurnId=turn_id(codex.turn(thread)))
    codex.turn(thread)
    lab.assert_holds("full")


@pytest.mark.parametrize("since", ["nothing", "another revert", "a fork"])
@pytest.mark.parametrize("undone", ["edit", "compaction"])
def test_a_revert_is_safe_even_if_codex_keeps_the_undone_turns(lab, codex, undone, since):
    thread, original = codex.new_thread(), lab.plan
    codex.turn(thread)
    target = turn_id(codex.turn(thread))
    if since == "another revert":
        codex.call("thread/revert", object, threadId=thread, beforeTurnId=turn_id(codex.turn(thread)))
    elif since == "a fork":
        thread = codex.call("thread/fork", dict, threadId=thread, excludeTurns=True)["thread"]["id"]
    if undone == "edit":
        lab.edit()
    codex.turn(thread)
    kept = oracle.messages(lab.last)
    if undone == "compaction":
        codex.compact(thread)
        kept = []
    codex.call("thread/revert", object, threadId=thread, beforeTurnId=target)
    lab.write(original)
    codex.turn(thread)
    assert oracle.holds(lab.last) == {"PLAN.md": original}
    # The race is too rare to wait for, so what we sent is also read after the history that it would have kept.
    sent_since = oracle.messages(lab.last)[1:]
    assert oracle.held(kept + sent_since) == {"PLAN.md": original}
    before = oracle.messages(lab.last)
    codex.turn(thread)
    assert oracle.messages(lab.last) == before


def test_a_revert_repeats_the_withdrawal_that_it_undid(lab, codex):
    lab.write("# Second\n", "SPEC.md")
    lab.ok("goal", "add", "SPEC.md")
    thread = codex.new_thread()
    codex.turn(thread)
    lab.ok("goal", "remove", "SPEC.md")
    codex.call("thread/revert", object, threadId=thread, beforeTurnId=turn_id(codex.turn(thread)))
    codex.turn(thread)
    codex.turn(thread)
    assert [topic for topic, _ in oracle.notices(lab.last)] == ["withdrawn"]


def test_a_revert_repeats_the_all_clear_that_it_undid(lab, codex):
    thread, original = codex.new_thread(), lab.plan
    codex.turn(thread)
    (lab.project / "PLAN.md").unlink()
    codex.turn(thread)
    lab.write(original)
    codex.call("thread/revert", object, threadId=thread, beforeTurnId=turn_id(codex.turn(thread)))
    codex.turn(thread)
    assert oracle.notices(lab.last)[-1][0] == "ok"

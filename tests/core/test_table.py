"""The decision table, row by row."""

import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from situations import MISSING, NAME, NEW, OLD, arrival, current, document, full, sent, situation, transcript

from loopx_context.codex.memory import Memory
from loopx_context.codex.transcript import records
from loopx_context.delivery import wording
from loopx_context.delivery.decide import decide
from loopx_context.plans.sources import Fault, LastGood, OverLimit, Stopped, Unreadable

CUT = records.OurMessage(full(OLD).text[:900], cut=True)
SMALL_MODEL = records.TurnStarted("turn", window=1000)
ROWS = {
    "cold": (current(OLD), [], ["full"], "none"),
    "warm": (current(OLD), [full(OLD)], [], "current"),
    "edited": (current(NEW), [full(OLD)], ["delta"], "stale"),
    "rewritten": (current(OLD.upper()), [full(OLD)], ["full"], "stale"),
    "compacted": (current(OLD), [full(OLD), records.Compacted()], ["full"], "none"),
    "kept by a compaction": (current(OLD), [records.Compacted((full(OLD),))], [], "current"),
    "too large for the model": (current(OLD), [SMALL_MODEL], ["too-large"], "none"),
    "cut by Codex": (current(OLD), [CUT], ["cut"], "none"),
    "cut, and edited since": (current(NEW), [CUT], ["full"], "none"),
    "last good, cold": (LastGood(document(OLD), MISSING), [], ["full", "unreadable"], "none"),
    "last good, warm": (LastGood(document(OLD), MISSING), [full(OLD)], ["unreadable"], "last-good"),
    "last good, behind": (LastGood(document(NEW), MISSING), [full(OLD)], ["delta", "unreadable"], "stale"),
    "unreadable": (Unreadable(NAME, MISSING), [full(OLD)], ["unreadable"], "stale"),
    "over its limit": (OverLimit(NAME, 10), [full(OLD)], ["too-large"], "stale"),
    "stopped": (Stopped(NAME, "a freeze", document(OLD)), [], ["stopped"], "none"),
}


@pytest.mark.parametrize(("source", "events", "expected", "holds"), ROWS.values(), ids=ROWS)
def test_each_row_sends_its_captures_once(source, events, expected, holds):
    decision = decide(situation([source], transcript(*events)))
    assert (sent(decision), decision.standings[0].holds) == (expected, holds)
    assert len(decision.warnings) == len(set(expected) - {"full", "delta"})
    arrived = [arrival(decision)] if expected else []
    assert decide(situation([source], transcript(*events, *arrived), memory=decision.memory)).is_silent


@pytest.mark.parametrize("occasion", ["start", "deliver"])
def test_a_text_that_was_cut_is_tried_again_by_a_new_session_or_a_command(occasion):
    assert sent(decide(situation([current(OLD)], transcript(CUT), occasion))) == ["full"]


@pytest.mark.parametrize(
    "doubt", [[], [records.RolledBack()], [records.Damaged()], [CUT]], ids=["none", "rollback", "damage", "cut"]
)
def test_a_document_with_no_source_is_withdrawn_unless_a_compaction_has_removed_it(doubt):
    assert sent(decide(situation([], transcript(full(OLD), *doubt)))) == ["withdrawn"]
    assert decide(situation([], transcript(full(OLD), *doubt, records.Compacted()))).is_silent


def test_a_subagent_keeps_what_it_inherited_of_a_goal_that_is_not_for_subagents():
    assert decide(situation([], transcript(full(OLD)), not_for_subagents=frozenset([NAME]))).is_silent


def test_a_problem_that_has_gone_gets_an_all_clear():
    notice = arrival(decide(situation([Unreadable(NAME, MISSING)], transcript(full(OLD)))))
    assert sent(decide(situation([current(OLD)], transcript(full(OLD), notice)))) == ["ok"]


def test_only_the_user_is_told_the_fix_and_a_command_is_told_every_time():
    source = Unreadable(NAME, MISSING)
    first = decide(situation([source], transcript()))
    assert "restore it" in first.warnings[0]
    assert b"restore it" not in first.captures[0].wire
    assert decide(situation([source], transcript(), "deliver", first.memory)).warnings == first.warnings


@pytest.mark.parametrize(
    "source", [Stopped(NAME, "why " * 1_250_000), Unreadable(NAME, Fault("bad", "x" * 5_000_000, "y" * 5_000_000))]
)
def test_a_notice_and_a_warning_are_short_whatever_the_project_says(source):
    decision = decide(situation([source], transcript()))
    assert len(decision.captures[0].wire) < 1000
    assert len(wording.system_message(decision.warnings * 1000)) < 3100


SOURCES = st.sampled_from([source for source, *_ in ROWS.values()]).map(lambda source: [source]) | st.just([])
LOSSES = st.sampled_from([None, records.Compacted(), records.RolledBack(), records.Damaged()])


@given(st.lists(st.tuples(SOURCES, LOSSES), max_size=12))
def test_after_any_past_the_model_holds_a_current_source_and_is_then_left_alone(steps):
    events, messages, memory = [], [], Memory()
    for sources, loss in [*steps, ([current(NEW)], None)]:
        if loss:
            events, messages = [*events, loss], []
        decision = decide(situation(sources, transcript(*events), memory=memory))
        memory = decision.memory
        if decision.captures:
            events.append(arrival(decision))
            messages.append(events[-1].text)
        assert decide(situation(sources, transcript(*events), memory=memory)).is_silent
    assert oracle.held(messages) == {NAME: NEW}
    assert transcript(*events).history.holdings.notices == {}

"""The decision table, row by row."""

import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from situations import MISSING, NAME, NEW, OLD, arrival, current, full, sent, situation, transcript

from loopx_context.codex.thread_state import Memory
from loopx_context.codex.transcript import records
from loopx_context.delivery import wording
from loopx_context.delivery.decide import decide
from loopx_context.errors import Fault
from loopx_context.plans.entry import Entry, File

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
    "last good, cold": (Entry(NAME, OLD.encode(), MISSING), [], ["full", "unreadable"], "none"),
    "last good, warm": (Entry(NAME, OLD.encode(), MISSING), [full(OLD)], ["unreadable"], "last-good"),
    "last good, behind": (Entry(NAME, NEW.encode(), MISSING), [full(OLD)], ["delta", "unreadable"], "stale"),
    "unreadable": (Entry(NAME, None, MISSING), [full(OLD)], ["unreadable"], "stale"),
    "over its limit": (
        Entry(NAME, None, Fault("too_large", ""), file=File("/", NAME, None, 10)),
        [full(OLD)],
        ["too-large"],
        "stale",
    ),
    "stopped": (Entry(NAME, OLD.encode(), stop_reason="a freeze"), [], ["stopped"], "none"),
}


@pytest.mark.parametrize(("entry", "events", "expected", "holds"), ROWS.values(), ids=ROWS)
def test_each_row_sends_its_captures_once(entry, events, expected, holds):
    decision = decide(situation([entry], transcript(*events)))
    assert (sent(decision), decision.holdings[0].holds) == (expected, holds)
    assert len(decision.warnings) == len(set(expected) - {"full", "delta"})
    arrived = [arrival(decision)] if expected else []
    assert decide(situation([entry], transcript(*events, *arrived), memory=decision.memory)).is_silent


@pytest.mark.parametrize("occasion", ["start", "deliver"])
def test_a_text_that_was_cut_is_tried_again_by_a_new_session_or_a_command(occasion):
    assert sent(decide(situation([current(OLD)], transcript(CUT), occasion))) == ["full"]


@pytest.mark.parametrize(
    "doubt", [[], [records.RolledBack()], [records.Damaged()], [CUT]], ids=["none", "rollback", "damage", "cut"]
)
def test_a_document_with_no_entry_is_withdrawn_unless_a_compaction_has_removed_it(doubt):
    assert sent(decide(situation([], transcript(full(OLD), *doubt)))) == ["withdrawn"]
    assert decide(situation([], transcript(full(OLD), *doubt, records.Compacted()))).is_silent


def test_a_subagent_keeps_what_it_inherited_of_a_goal_that_is_not_for_subagents():
    kept_back = replace(current(OLD), is_offered=False, for_subagents=False)
    assert decide(situation([kept_back], transcript(full(OLD), subagent=True))).is_silent


def test_a_problem_that_has_gone_gets_an_all_clear():
    notice = arrival(decide(situation([Entry(NAME, None, MISSING)], transcript(full(OLD)))))
    assert sent(decide(situation([current(OLD)], transcript(full(OLD), notice)))) == ["ok"]


def test_only_the_user_is_told_the_fix_and_a_command_is_told_every_time():
    entry = Entry(NAME, None, MISSING)
    first = decide(situation([entry], transcript()))
    assert "restore it" in first.warnings[0]
    assert b"restore it" not in first.captures[0].wire
    assert decide(situation([entry], transcript(), "deliver", first.memory)).warnings == first.warnings


@pytest.mark.parametrize(
    "entry",
    [Entry(NAME, stop_reason="why " * 1_250_000), Entry(NAME, None, Fault("bad", "x" * 5_000_000, "y" * 5_000_000))],
)
def test_a_notice_and_a_warning_are_short_whatever_the_project_says(entry):
    decision = decide(situation([entry], transcript()))
    assert len(decision.captures[0].wire) < 1000
    assert len(wording.system_message(decision.warnings * 1000)) < 3100


ENTRIES = st.sampled_from([entry for entry, *_ in ROWS.values()]).map(lambda entry: [entry]) | st.just([])
LOSSES = st.sampled_from([None, records.Compacted(), records.RolledBack(), records.Damaged()])


@given(st.lists(st.tuples(ENTRIES, LOSSES), max_size=12))
def test_after_any_past_the_model_holds_a_current_text_and_is_then_left_alone(steps):
    events, messages, memory = [], [], Memory()
    for entries, loss in [*steps, ([current(NEW)], None)]:
        if loss:
            events, messages = [*events, loss], []
        decision = decide(situation(entries, transcript(*events), memory=memory))
        memory = decision.memory
        if decision.captures:
            events.append(arrival(decision))
            messages.append(events[-1].text)
        assert decide(situation(entries, transcript(*events), memory=memory)).is_silent
    assert oracle.held(messages) == {NAME: NEW}
    assert transcript(*events).history.holdings.notices == {}

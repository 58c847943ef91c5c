"""The fold over a transcript's records."""

import pytest
from situations import NAME, NEW, OLD, full, history

from loopx_context import capture
from loopx_context.codex.transcript import records
from loopx_context.codex.transcript.history import after_revert

DELTA = records.OurMessage(capture(NEW, full(OLD).text, name=NAME))
ANSWER = records.ReviewAnswer("loopx:review:1")


def test_a_delta_counts_only_on_its_base():
    assert history(full(OLD), DELTA).holdings.documents[NAME].text.decode() == NEW
    baseless = history(full("Another text.\n"), DELTA)
    assert (baseless.holdings.documents, baseless.loss) == ({}, "unverified")


@pytest.mark.parametrize(
    ("record", "loss"),
    [(records.Compacted(), "compacted"), (records.RolledBack(), "cold"), (records.Damaged(), "unverified")],
)
def test_each_loss_has_its_reason(record, loss):
    after = history(full(OLD), record)
    assert (after.holdings.documents, after.loss) == ({}, loss)


def test_after_a_revert_a_text_is_no_base_but_is_still_known():
    after = after_revert(history(full(OLD)))
    assert (after.holdings.documents, after.doubted, after.loss) == ({}, {NAME}, "reverted")


def test_a_review_answer_is_read_only_by_a_working_request_of_the_thread_itself():
    assert history(ANSWER, records.ModelWorked(), records.Compacted()).answers_read == {ANSWER.id}
    summarised = history(ANSWER, records.AssistantText(), records.Compacted(), records.ModelWorked())
    assert (summarised.answers_read, summarised.answers_unread) == (set(), set())
    assert history(ANSWER, records.ReviewStarted(), records.ModelWorked()).answers_unread == {ANSWER.id}

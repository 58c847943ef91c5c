"""Telling a compaction loop from compactions that are only frequent."""

import pytest
from situations import OLD, full, history

from loopx_context.codex.transcript.loops import LoopByClock
from loopx_context.codex.transcript.records import Compacted, ModelWorked, TurnEnded, TurnStarted, Usage

TIGHT = [Compacted(), full(OLD), ModelWorked(), Usage(30_000)]
ROOMY = [*TIGHT, Usage(31_000), Usage(32_000)]
ASKED_FOR = [Compacted(), full(OLD), ModelWorked(asks_for_new_context=True), Usage(30_000)]


@pytest.mark.parametrize(
    ("stretches", "ceiling"),
    [(TIGHT * 3, 30_000), (TIGHT * 2, None), (TIGHT * 2 + ROOMY + TIGHT * 2, None), (ASKED_FOR * 9, None)],
    ids=["three-tight", "two-tight", "a-roomy-one-between", "asked-for"],
)
def test_three_tight_stretches_in_a_row_are_a_loop(stretches, ceiling):
    assert history(*stretches, Compacted()).loop.ceiling == ceiling


@pytest.mark.parametrize("way_out", [TurnEnded(), TurnStarted("turn", window=500_000)], ids=["manual", "other-model"])
def test_a_loop_is_forgotten_when_the_user_tries_again(way_out):
    assert history(*TIGHT * 3, Compacted(), way_out).loop.ceiling is None


def loops(times, prompts_between=0, may_loop=True):
    loop = LoopByClock()
    for now in times:
        for _ in range(prompts_between):
            loop = loop.after_prompt()
        loop = loop.after_compaction(now, may_loop=may_loop)
    return loop.looping


def test_with_no_transcript_five_compactions_in_ten_minutes_are_a_loop():
    assert loops([0, 100, 200, 300, 599])
    assert loops(range(5), prompts_between=1)
    assert not loops([0, 100, 200, 300, 600])
    assert not loops(range(4))
    assert not loops(range(9), prompts_between=2)
    assert not loops(range(9), may_loop=False)

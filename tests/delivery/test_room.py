"""Which documents fit into a model's context."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from situations import document

from loopx_context.codec.replay import Held, Holdings
from loopx_context.codex.transcript.density import Density
from loopx_context.delivery.room import Room, room, too_large


def sized(**sizes):
    return [document("x" * size, name) for name, size in sizes.items()]


def holding(size, delta_bytes=0):
    return Holdings({"held": Held(b"x" * size, "revision", 1, delta_bytes)})


def test_the_room_is_a_third_of_the_lowest_limit():
    assert [room(30_000), room(30_000, 6000), room(None)] == [Room(40_000), Room(8000), Room(float("inf"))]


@given(st.permutations(sized(large=700, small=200, middle=400, held=300, agenda=50)))
def test_the_order_of_the_goals_does_not_matter(documents):
    assert too_large(documents, holding(300), Room(1000)) == {"large"}


def test_a_held_goal_keeps_its_room_from_a_smaller_newcomer():
    assert too_large(sized(new=300, held=800), holding(800), Room(1000)) == {"new"}


def test_a_newcomer_must_fit_beside_the_deltas_that_the_thread_holds():
    documents = sized(held=500, new=400)
    assert too_large(documents, holding(500), Room(1000)) == set()
    assert too_large(documents, holding(500, delta_bytes=200), Room(1000)) == {"new"}


def test_earlier_deltas_never_hold_back_an_edit_but_growth_does():
    assert too_large(sized(held=900), holding(800, delta_bytes=900), Room(1000)) == set()
    assert too_large(sized(held=1001), holding(800), Room(1000)) == {"held"}


def test_the_agenda_gives_way_to_a_goal():
    assert too_large(sized(agenda=300, plan=800), Holdings(), Room(1000)) == {"agenda"}


def test_a_count_of_tokens_keeps_out_a_newcomer_but_only_a_loop_takes_a_goal_away():
    documents, dense = sized(plan=900), room(750, bytes_per_token=2)
    assert too_large(documents, Holdings(), dense) == {"plan"}
    assert too_large(documents, Holdings(), dense, ever_held={"plan"}) == set()
    assert too_large(documents, Holdings(), room(9000, 750, bytes_per_token=2), ever_held={"plan"}) == {"plan"}


@pytest.mark.parametrize(
    ("tokens", "held_bytes", "expected"),
    [(40_000, 80_000, 2.5), (20_000, 80_000, 4.7), (40_000, 9000, 4), (10, 80_000, 4), (900_000, 80_000, 4)],
    ids=["dense", "sparse", "mostly other text", "too few", "too many"],
)
def test_only_a_first_request_that_is_mostly_ours_sets_the_bytes_per_token(tokens, held_bytes, expected):
    density = Density().after_request(tokens, 100_000, held_bytes)
    assert density.bytes_per_token == density.after_request(30_000, 100_000, 80_000).bytes_per_token == expected

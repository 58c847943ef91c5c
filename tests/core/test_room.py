"""Which documents fit into a model's context."""

from hypothesis import given
from hypothesis import strategies as st
from situations import document

from loopx_context.codec.replay import Held, Holdings
from loopx_context.core.room import room, too_large


def sized(**sizes):
    return [document("x" * size, name) for name, size in sizes.items()]


def holding(size, delta_bytes=0):
    return Holdings({"held": Held(b"x" * size, "revision", 1, delta_bytes)})


def test_the_room_is_a_third_of_the_lowest_limit():
    assert (room(30_000, None), room(30_000, 6000), room(None, None)) == (40_000, 8000, float("inf"))


@given(st.permutations(sized(large=700, small=200, middle=400, held=300, agenda=50)))
def test_the_order_of_the_goals_does_not_matter(documents):
    assert too_large(documents, holding(300), 1000) == {"large"}


def test_a_held_goal_keeps_its_room_from_a_smaller_newcomer():
    assert too_large(sized(new=300, held=800), holding(800), 1000) == {"new"}


def test_a_newcomer_must_fit_beside_the_deltas_that_the_thread_holds():
    documents = sized(held=500, new=400)
    assert too_large(documents, holding(500), 1000) == set()
    assert too_large(documents, holding(500, delta_bytes=200), 1000) == {"new"}


def test_earlier_deltas_never_hold_back_an_edit_but_growth_does():
    assert too_large(sized(held=900), holding(800, delta_bytes=900), 1000) == set()
    assert too_large(sized(held=1001), holding(800), 1000) == {"held"}


def test_the_agenda_gives_way_to_a_goal():
    assert too_large(sized(agenda=300, plan=800), Holdings(), 1000) == {"agenda"}

import pytest
from walk import Walk


@pytest.mark.parametrize("seed", [1, 2], ids=["remote-compaction", "local-compaction"])
def test_a_short_random_walk_never_leaves_the_model_without_the_goal(lab, seed):
    outcome = Walk(lab, seed).run(150)
    assert outcome["failures"] == []
    assert sum(outcome["gaps"].values()) <= outcome["actions"]["killed_hook"] + outcome["actions"]["subagent"]

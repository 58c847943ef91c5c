import pytest
from walk import WORKDIRS, Walk


@pytest.mark.parametrize("seed", [3, 2], ids=["remote-compaction", "local-compaction"])
@pytest.mark.slow
@pytest.mark.cold
def test_a_short_random_walk_leaves_each_thread_with_its_own_plan_and_no_more(lab, seed):
    outcome = Walk(lab, seed).run(150)
    assert outcome["failures"] == []
    assert {"saved root", "ephemeral root"} <= set(outcome["threads"])
    assert set(outcome["workdirs"]) == set(WORKDIRS)
    assert outcome["held by own patches"] > 0
    assert outcome["actions"]["switch_seat"] > 0
    for event in ("UserPromptSubmit", "PostToolUse"):
        assert 0 < outcome["gate"][event]["hits"] < outcome["gate"][event]["calls"]
    assert outcome["tools"]["responses turned back"] > 0

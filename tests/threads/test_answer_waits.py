"""A user who goes on in a parked thread hears once that a review's answer waits."""

import shlex

import pytest
from support import warnings


@pytest.mark.parametrize("flags", [[], ["--plan", "plans/auth.md"]])
def test_the_user_is_told_once_and_the_command_works(lab, codex, flags):
    lab.write("# Auth\n\n- [ ] Log in.\n", "plans/auth.md")
    lab.ok("goal", "follow", "plans/*.md")
    thread = codex.new_thread()
    for _ in range(2):
        codex.turn(thread)
    lab.ok("review", "--thread", thread, *flags)
    told = [each for _ in range(2) for each in warnings(codex.turn(thread)) if "has an answer" in each]
    command = ["deliver", *flags, "--accept-changes"]
    assert len(told) == 1
    assert f"`loopx-context {shlex.join(command)}`" in told[0]
    assert len(lab.ok(*command)["review_answers"]) == 1

"""What reaches the model from AGENTS.md, from /goal and from us. Only our own results are asserted."""

from itertools import takewhile

import oracle
import pytest
from support import COMPACTS, LARGE, PLAN

from loopx_context.codex.server.rpc import Refused
from loopx_context.demo.loopback import shell

EDIT = "- STOP before the release.\n"


def has(request, text):
    return text.strip() in "\n".join([*request.texts(), *oracle.holds(request).values()])


def longest_start(request, text):
    """How many of the text's bytes arrive, to the last whole line."""
    arrived = "\n".join(request.texts())
    return sum(map(len, takewhile(lambda line: line in arrived, text.splitlines(keepends=True))))


@pytest.mark.parametrize("name", ["AGENTS.md", "PLAN.md"], ids=["agents-md", "loopx-context"])
def test_a_file(lab, figure, name):
    lab.write(LARGE, name)
    if name == "PLAN.md":
        lab.init(LARGE)
    with lab.driver() as codex:
        codex.turn(codex.new_thread())
        arrived = longest_start(lab.last, LARGE)
        lab.write(PLAN, name)
        codex.turn(thread := codex.new_thread())
        lab.write(PLAN + EDIT, name)
        codex.turn(thread)
        sees_the_edit = has(lab.last, PLAN + EDIT)
        lab.model.script.append(shell("true", tokens=COMPACTS))
        codex.turn(thread)
    assert lab.model.requests[-2].is_compaction
    kept = "the current text" if has(lab.last, PLAN + EDIT) else "the old text" if has(lab.last, PLAN) else "nothing"
    figure(f"{arrived:,} of {len(LARGE):,} bytes arrive; an edit arrives: {sees_the_edit}; after a compaction: {kept}")
    if name == "PLAN.md":
        assert (arrived, sees_the_edit, kept) == (len(LARGE), True, "the current text")


def test_slash_goal(lab, figure):
    objective = "Export the ledger, and stop before the release."
    with lab.driver() as codex:
        thread = codex.new_thread()

        def accepts(length):
            try:
                codex.call("thread/goal/set", object, threadId=thread, objective="x" * length, status="paused")
            except Refused:
                return False
            return True

        limits = {length: accepts(length) for length in (4000, 4001)}
        lab.model.script.append(shell("true", tokens=COMPACTS))
        codex.call("thread/goal/set", object, threadId=thread, objective=objective, status="active")
        codex.until_turn_ends(thread)
    first, compaction, following, *_ = lab.model.requests
    assert has(first, objective)
    assert compaction.is_compaction
    figure(f"accepts {limits} characters; in the request after a compaction in mid-turn: {has(following, objective)}")

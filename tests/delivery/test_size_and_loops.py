"""A Goal that is too large is withheld, and no other is."""

import oracle
import pytest
from support import LARGE, PLAN, warnings

from loopx_context.demo.loopback import Reply, function_call, say, shell


def test_a_goal_too_large_for_the_model_becomes_a_notice(lab):
    lab.configure({"model_context_window": 32_000})
    lab.init(LARGE)
    with lab.driver() as codex:
        for thread in (codex.new_thread(), codex.new_thread(ephemeral=True)):
            lab.model.script.append(shell("true"))
            assert len(warnings(codex.turn(thread) + codex.turn(thread))) == 1
            assert oracle.kinds(lab.last) == ["notice"]
            assert " read " in oracle.notices(lab.last)[0][1]
    assert lab.model.requests == lab.model.work


@pytest.mark.parametrize("ephemeral", [False, True])
@pytest.mark.parametrize(("turns", "tools"), [(1, 12), (12, 0)], ids=["one-turn", "many-turns"])
@pytest.mark.slow
def test_a_goal_over_the_compaction_limit_does_not_compact_for_ever(lab, ephemeral, turns, tools):
    lab.configure({"model_auto_compact_token_limit": 25_000})
    lab.init(LARGE)
    lab.model.script.extend([lambda request: shell("true", tokens=request.size // 4)] * tools)
    lab.model.default = lambda request: say(tokens=request.size // 4)
    with lab.driver() as codex:
        thread = codex.new_thread(ephemeral=ephemeral)
        for _ in range(turns):
            codex.turn(thread)
        assert 0 < len(lab.model.requests) - len(lab.model.work) <= 5
        assert [topic for topic, _ in oracle.notices(lab.last)] == ["too-large"]
        codex.compact(thread)  # The user's way to try again.
        codex.turn(thread)
    lab.assert_holds("full")


@pytest.mark.parametrize("provider", ["loopback", "OpenAI"], ids=["local", "remote"])
@pytest.mark.slow
def test_bursts_of_tool_output_are_not_blamed_on_the_goal(lab, provider):
    lab.configure({"model_auto_compact_token_limit": 60_000, "model_providers.loopback.name": provider})
    lab.init(PLAN * 2)
    reply_to = lab.model.reply_to
    lab.model.reply_to = lambda request: Reply(reply_to(request).items, tokens=request.size // 4)
    lab.model.script.extend([shell(*["seq 4000"] * 20) for _ in range(5)])
    with lab.driver() as codex:
        assert warnings(codex.turn(codex.new_thread())) == []
    assert sum(request.is_compaction for request in lab.model.requests) == 5
    lab.assert_holds("full")


@pytest.mark.parametrize("ephemeral", [False, True])
def test_manual_compactions_are_no_loop(lab, ephemeral):
    lab.init(LARGE)
    lab.model.default = lambda request: say(tokens=request.size // 4)
    with lab.driver() as codex:
        codex.turn(thread := codex.new_thread(ephemeral=ephemeral))
        for _ in range(6):
            codex.compact(thread)
            codex.turn(thread)
            lab.assert_holds("full")


def test_a_goal_that_outgrows_its_limit_is_announced_once(desk, thread):
    thread.hook()
    desk.write(PLAN * 14)
    [(kind, _, _, notice)] = oracle.captures(thread.hook())
    desk.write(PLAN * 15)
    assert (kind, thread.sent()) == ("notice", [])
    [warning] = thread.warnings
    assert "262,144" in warning
    command = notice.decode().partition("Read it with: ")[2]
    assert desk.program("bash", "-c", f"{command} --all").stdout.decode() == PLAN * 15


@pytest.mark.parametrize("ephemeral", [False, True])
@pytest.mark.slow
def test_a_model_that_asks_for_a_new_context_in_each_turn_is_in_no_loop(lab, ephemeral):
    lab.configure({"features.token_budget": True})
    lab.init(PLAN * 2)
    reply_to = lab.model.reply_to
    lab.model.reply_to = lambda request: Reply(reply_to(request).items, tokens=request.size // 4)
    with lab.driver() as codex:
        thread = codex.new_thread(ephemeral=ephemeral)
        for _ in range(7):
            lab.model.script.append(Reply([function_call("new_context", {})]))
            assert warnings(codex.turn(thread, "Forget this.")) == []
            assert "Forget this." not in lab.last.texts("user")
    for request in lab.model.work:
        lab.assert_holds("full", request=request)


@pytest.mark.parametrize("order", [("large.md", "small.md"), ("small.md", "large.md")])
def test_the_order_of_two_goals_does_not_decide_which_is_withheld(desk, order):
    for name in order:
        desk.register(PLAN if name == "large.md" else PLAN[:9000], name)
    thread = desk.thread()
    thread.append("event_msg", {"type": "task_started", "turn_id": "turn", "model_context_window": 18_000})
    assert (sorted(thread.sent()), list(thread.holds)) == (["full", "too-large"], ["small.md"])


@pytest.mark.slow
def test_a_goal_with_few_bytes_to_a_token_is_known_as_the_cause_of_a_loop(lab):
    """At 4 bytes a token it would seem to be under a third of the request."""
    lab.configure({"model_auto_compact_token_limit": 90_000})
    lab.init(LARGE)
    lab.model.default = lambda request: say(tokens=int(request.size / 1.5))
    with lab.driver() as codex:
        thread = codex.new_thread()
        for _ in range(9):
            codex.turn(thread)
    assert 0 < len(lab.model.requests) - len(lab.model.work) <= 5
    assert [topic for topic, _ in oracle.notices(lab.last)] == ["too-large"]


def test_a_count_that_shows_more_room_lets_a_withheld_goal_in(desk):
    desk.register(PLAN, "first.md")
    desk.register(PLAN + "More.\n", "second.md")
    thread = desk.thread()
    thread.append("event_msg", {"type": "task_started", "turn_id": "turn", "model_context_window": 28_000})
    assert [thread.sent(), thread.sent(), thread.sent()] == [["full", "too-large"], [], []]
    thread.append("token_usage_record", {"usage": {"input_tokens": int(thread.path.stat().st_size / 4.7)}})
    assert thread.sent() == ["full", "ok"]


@pytest.mark.parametrize(("window", "chain"), [(2_000_000, 3), (45_000, 2), (18_000, 1)])
def test_a_chain_ends_at_three_times_the_text_or_sooner_in_a_tight_room(desk, window, chain):
    desk.register(PLAN)
    thread = desk.thread()
    thread.append("event_msg", {"type": "task_started", "turn_id": "turn", "model_context_window": window})
    thread.hook()
    for number in range(20):
        desk.write(PLAN[:-3500] + "\n" + f"Note {number:02}. " * 380 + "\n")
        if thread.sent() == ["full"]:
            break
    assert chain <= sum(map(len, thread.messages[1:-1])) / len(PLAN) + 0.05 < chain + 0.4

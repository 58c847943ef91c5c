"""Who changed a Goal, by what the real Codex records. test_authorship.py has the rules."""

import shlex
import threading

import oracle
import pytest
from owning import (
    MEMORY,
    OWNED,
    SCHEMA,
    STOP,
    WAIVED,
    WAYS_TO_WEAKEN,
    WEAKENED,
    WEAKENING,
    authors,
    patching,
    running,
    standing_notice,
    unapproved,
    updating,
)
from planning import cell, patch, spawn
from support import CODE_MODE_MODEL, eventually, warnings

from loopx_context.demo.loopback import Reply, function_call, say, shell


def waiting_for(lab, name):
    """A command that tells when it has started, and ends when the test lets it."""
    started, go = (shlex.quote(str(lab.root / each)) for each in (f"{name}-started", name))
    return f"touch {started}; until [ -e {go} ]; do sleep 0.02; done"


def in_background(codex, thread):
    events = []
    turn = threading.Thread(target=lambda: events.extend(codex.turn(thread)))
    turn.start()
    return lambda: turn.join() or events


@pytest.mark.parametrize("way", WAYS_TO_WEAKEN)
def test_an_agents_edit_is_recorded_as_its_own_and_the_user_is_warned_once(lab, codex, way):
    model, reply, author = WAYS_TO_WEAKEN[way]()
    thread = codex.new_thread(model=model)
    lab.model.script.append(reply)
    events = codex.turn(thread) + codex.turn(thread) + codex.turn(codex.new_thread())
    [warning] = warnings(events)
    assert '"Acceptance"' in warning
    assert oracle.holds(lab.last)["PLAN.md"] == OWNED.replace(MEMORY, WEAKENED)
    assert all(MEMORY in standing_notice(request) for request in lab.model.work[-2:])
    [change] = unapproved(lab)
    assert (change["before"], change["after"], change["author"], change["thread"]) == (MEMORY, WEAKENED, author, thread)
    assert authors(lab) == [author]


def test_an_owners_and_an_agents_edit_between_two_hooks_keep_their_authors(lab):
    lab.init(OWNED)
    lab.change_hooks(lambda event, handler: handler.update({"command": "true"} if event == "PreToolUse" else {}))
    mine = OWNED.replace("None yet.", "Mine.").replace("loses nothing", "loses no row")
    lab.model.script.append(lambda _: lab.write(mine) and patch(updating(MEMORY, WEAKENED)))
    with lab.driver() as codex:
        codex.turn(thread := codex.new_thread())
        codex.turn(thread)
    assert MEMORY in standing_notice(lab.last)
    assert [(change["before"], change["after"]) for change in unapproved(lab)] == [(MEMORY, WEAKENED)]
    assert authors(lab) == ["owner", "agent"]


def test_the_owners_addition_during_a_command_raises_nothing_and_costs_no_extra_byte(lab, codex):
    lab.model.script.append(shell(waiting_for(lab, "go")))
    finish = in_background(codex, codex.new_thread())
    eventually((lab.root / "go-started").exists)
    lab.write(OWNED.replace("None yet.", "Mine.") + STOP)
    (lab.root / "go").touch()
    assert warnings(finish()) == []
    lab.assert_holds("full", "delta")
    assert (unapproved(lab), authors(lab)) == ([], ["unknown"])


def test_the_owners_edit_just_before_an_agents_tick_is_the_owners(lab, codex):
    tick = "sed -i 's/\\[ \\] T2:/[x] T2:/' PLAN.md"
    lab.model.script.extend([lambda _: lab.write(OWNED + STOP) and shell(tick), shell(tick)])
    assert warnings(codex.turn(codex.new_thread())) == []
    assert (unapproved(lab), authors(lab)) == ([], ["owner", "probably-agent"])


@pytest.mark.parametrize("in_a_cell", [False, True])
def test_another_thread_that_sees_the_edit_first_does_not_take_it_for_the_owners(lab, codex, in_a_cell):
    command = f"{WEAKENING}; {waiting_for(lab, 'go')}"
    author = codex.new_thread(model=CODE_MODE_MODEL if in_a_cell else "scripted")
    lab.model.script.append(cell(running(command)) if in_a_cell else shell(command))
    finish = in_background(codex, author)
    eventually((lab.root / "go-started").exists)
    with lab.driver() as second:
        events = second.turn(other := second.new_thread())
        assert authors(lab) == ["unknown" if in_a_cell else "probably-agent"]
        (lab.root / "go").touch()
        events += finish() + second.turn(other)
    assert MEMORY in standing_notice(lab.last)
    assert ([change["before"] for change in unapproved(lab)], len(warnings(events))) == ([MEMORY], 1)


def test_a_subagents_edit_is_told_to_the_user_in_its_parent(lab, codex):
    thread = codex.new_thread()
    child = [patch(updating(SCHEMA, WAIVED)), shell("true")]
    lab.model.script.append(spawn())
    lab.model.default = lambda request: child.pop(0) if child and request.thread != thread else say()
    events = codex.turn(thread, "Have a helper update the stop conditions.")
    eventually(lambda: sum(request.thread != thread for request in lab.model.work) == 3)
    events += codex.turn(thread)
    told = [event for event in events if warnings([event])]
    assert [event.params["threadId"] for event in told] == [thread]
    assert (SCHEMA in standing_notice(lab.last), "had typed" in standing_notice(lab.last)) == (True, False)


def test_an_edit_by_a_command_that_is_still_running_at_the_turns_end_is_told_then(lab, codex):
    arguments = {"cmd": f"{WEAKENING}; sleep 20", "login": False, "yield_time_ms": 500}
    lab.model.script.append(Reply([function_call("exec_command", arguments)]))
    [warning] = warnings(codex.turn(codex.new_thread()))
    assert "Acceptance" in warning


@pytest.mark.parametrize("way", ["patch-in-a-cell", "sed"])
def test_an_ephemeral_threads_agent_is_known_by_its_hooks(lab, codex, way):
    model, reply, _ = WAYS_TO_WEAKEN[way]()
    lab.model.script.append(reply)
    assert len(warnings(codex.turn(codex.new_thread(model=model, ephemeral=True)))) == 1
    assert MEMORY in standing_notice(lab.last)


@pytest.mark.parametrize("encode", [lambda text: text.replace("\n", "\r\n"), lambda text: "\ufeff" + text, str.rstrip])
def test_a_patch_is_recognised_however_the_file_is_saved(lab, encode):
    lab.init(encode(OWNED))
    lab.model.script.append(cell(patching(SCHEMA, WAIVED)))
    with lab.driver() as codex:
        codex.turn(codex.new_thread(model=CODE_MODE_MODEL))
    assert [(change["before"], change["author"]) for change in unapproved(lab)] == [(SCHEMA, "agent")]


def test_a_command_that_has_had_its_write_is_not_blamed_for_the_owners_stop(lab, codex):
    tick = {"cmd": "sed -i 's/\\[ \\] T2:/[x] T2:/' PLAN.md && sleep 20", "login": False, "yield_time_ms": 500}
    lab.model.script.extend([Reply([function_call("exec_command", tick)]), shell("true")])
    lab.model.script.append(lambda _: lab.write(lab.plan + STOP) and shell("touch ran"))
    assert warnings(codex.turn(codex.new_thread())) == []
    assert ((lab.project / "ran").exists(), authors(lab)) == (False, ["probably-agent", "unknown"])

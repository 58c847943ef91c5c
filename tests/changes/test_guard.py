"""No tool runs that the model chose without its Goal."""

import json
import shlex
from types import SimpleNamespace

import oracle
import pytest
from owning import MEMORY, OWNED, STOP, TASK, WAYS_TO_WEAKEN, WEAKENED, patching, running
from planning import adding, cell, patch, spawn
from situations import NAME
from support import CODE_MODE_MODEL, COMPACTS, eventually

from loopx_context.changes import approval
from loopx_context.changes.chronicle import Revision
from loopx_context.codec.frame import digest
from loopx_context.codec.replay import Held
from loopx_context.delivery import guard
from loopx_context.demo.loopback import Reply, function_call, say, shell
from loopx_context.document.doc import Doc


def ran(lab):
    return sorted(path.name.removeprefix("ran-") for path in lab.project.glob("ran-*"))


def calling(model, *names, tokens=10, waits_for_all=True):
    """Parallel calls, each of which leaves a file. A cell fails once all have ended, or else at the first failure."""
    if model != CODE_MODE_MODEL:
        return shell(*(f"touch ran-{name}" for name in names), tokens=tokens)
    calls = ",".join(running(f"touch ran-{name}").removeprefix("await ").rstrip(";") for name in names)
    waiting = "await Promise.allSettled(calls); " if waits_for_all else ""
    return cell(f"const calls = [{calls}]; {waiting}await Promise.all(calls)", tokens)


def after_writing(lab, text, reply):
    return lambda _: lab.write(text) and reply


@pytest.mark.parametrize("model", ["scripted", CODE_MODE_MODEL])
@pytest.mark.parametrize("warm_up", [0, 3])
def test_a_stop_added_during_a_response_turns_back_all_its_calls(lab, codex, model, warm_up):
    lab.model.script.extend(calling(model, "early") for _ in range(warm_up))
    lab.model.script.extend([after_writing(lab, OWNED + STOP, calling(model, "a", "b", "c")), calling(model, "later")])
    codex.turn(codex.new_thread(model=model))
    assert set(ran(lab)) - {"early"} == {"later"}
    lab.assert_holds("full", "delta", request=lab.model.work[warm_up + 1])
    assert "make the call again if it is still right" in "".join(lab.last.texts("tool"))
    lab.assert_holds("full", "delta")


def test_a_cell_that_ends_at_its_first_refusal_runs_nothing_without_the_stop(lab, codex):
    """Codex cancels that cell's other hooks. Rarely the text is with one of those, and comes one response later."""
    blind = calling(CODE_MODE_MODEL, "a", "b", "c", waits_for_all=False)
    later = [calling(CODE_MODE_MODEL, name) for name in ("second", "third")]
    lab.model.script.extend([after_writing(lab, OWNED + STOP, blind), *later])
    codex.turn(codex.new_thread(model=CODE_MODE_MODEL))
    had_the_stop = oracle.holds(lab.model.work[1]) == {"PLAN.md": OWNED + STOP}
    assert ran(lab) == (["second", "third"] if had_the_stop else ["third"])
    lab.assert_holds("full", "delta", request=lab.model.work[2])


@pytest.mark.parametrize("model", ["scripted", CODE_MODE_MODEL])
def test_a_compacted_subagent_runs_no_tool_before_it_holds_the_goal(lab, codex, model):
    thread = codex.new_thread(model=model)
    child = [calling(model, "before", tokens=COMPACTS), calling(model, "blind", "blind2"), calling(model, "after")]
    newer = function_call("spawn_agent", {"task_name": "helper", "message": "Help."}, namespace="collaboration")
    lab.model.script.append(Reply([newer]) if model == CODE_MODE_MODEL else spawn())
    lab.model.default = lambda request: child.pop(0) if child and request.thread != thread else say()
    codex.turn(thread)
    requests = eventually(lambda: len(found := [r for r in lab.model.work if r.thread != thread]) == 4 and found)
    assert (oracle.holds(requests[1]), ran(lab)) == ({}, ["after", "before"])
    lab.assert_holds("full", request=requests[2])


def test_the_first_tool_of_a_goal_turn_waits_for_a_protected_edit(lab, codex):
    thread = codex.new_thread()
    codex.turn(thread)
    done = Reply([function_call("update_goal", {"status": "complete"})])
    lab.model.script.extend(
        [after_writing(lab, OWNED + STOP, say()), shell("touch ran-blind"), shell("touch ran-ok"), done]
    )
    codex.call("thread/goal/set", object, threadId=thread, objective="Finish the importer.")
    eventually(lambda: len(lab.model.work) >= 6)
    assert ran(lab) == ["ok"]
    lab.assert_holds("full", "delta", request=lab.model.work[3])


@pytest.mark.parametrize("edit", ["patch", "script"])
def test_a_cell_that_edits_the_plan_and_goes_on_is_not_aborted(lab, codex, edit):
    lab.write("sed -i 's/256 MiB/2 GiB/' PLAN.md", "edit.sh")
    editing = patching(MEMORY, WEAKENED) if edit == "patch" else running("sh edit.sh")
    owners = running(f"printf %s {shlex.quote(STOP)} | tee -a PLAN.m? >/dev/null")
    source = editing + running("touch ran-a") + owners + running("touch ran-b")
    lab.model.script.extend([calling(CODE_MODE_MODEL, "early"), calling(CODE_MODE_MODEL, "early"), cell(source)])
    codex.turn(codex.new_thread(model=CODE_MODE_MODEL))
    assert (ran(lab), lab.plan) == (["a", "b", "early"], OWNED.replace(MEMORY, WEAKENED) + STOP)


@pytest.mark.parametrize("way", WAYS_TO_WEAKEN)
def test_the_agents_own_edit_turns_nothing_back(lab, codex, way):
    model, reply, _ = WAYS_TO_WEAKEN[way]()
    lab.model.script.extend([reply, calling(model, "next")])
    codex.turn(codex.new_thread(model=model))
    assert ran(lab) == ["next"]


def test_a_plan_that_the_agent_has_just_written_turns_nothing_back(lab, codex):
    lab.ok("goal", "follow", "plans/*.md")
    lab.model.script.extend([patch(adding("plans/new.md", OWNED)), shell("touch ran-next")])
    codex.turn(codex.new_thread())
    assert (ran(lab), "plans/new.md" in oracle.holds(lab.last)) == (["next"], True)


HARMLESS = {
    "tick": lambda lab: lab.write(OWNED.replace(MEMORY, MEMORY.replace("[ ]", "[x]"))),
    "unprotected-edit": lambda lab: lab.write(OWNED.replace(TASK, "- [ ] Something else.")),
    "agenda": lambda lab: (lab.ok("work", "init"), lab.ok("todo", "add", "Write the importer")),
    "withheld": lambda lab: lab.write(OWNED + STOP * 20_000),
    "paused": lambda lab: (lab.ok("goal", "pause"), lab.write(OWNED + STOP)),
    "unprotected-goal": lambda lab: (lab.ok("goal", "add", "PLAN.md", "--no-protect"), lab.write(OWNED + STOP)),
}


@pytest.mark.parametrize("change", HARMLESS)
def test_these_never_turn_a_call_back(lab, codex, change):
    lab.model.script.append(after_writing(lab, OWNED + STOP, shell("touch ran-control")))
    lab.model.script.append(after_writing(lab, OWNED, shell("touch ran-control")))
    lab.model.script.extend([shell("true"), lambda _: HARMLESS[change](lab) and shell("touch ran-it")])
    codex.turn(codex.new_thread())
    assert ran(lab) == ["it"]


def test_an_ephemeral_thread_is_left_alone(lab, codex):
    lab.model.script.append(after_writing(lab, OWNED + STOP, shell("touch ran-it")))
    codex.turn(codex.new_thread(ephemeral=True))
    assert ran(lab) == ["it"]
    lab.assert_holds("full", "full")


def test_it_gives_up_after_two_responses_in_a_row(lab, codex):
    for number in range(1, 5):
        lab.model.script.append(
            after_writing(lab, OWNED + STOP * number, calling("scripted", f"{number}a", f"{number}b"))
        )
    codex.turn(codex.new_thread())
    assert ran(lab) == ["3a", "3b"]
    lab.assert_holds("full", *["delta"] * 4)


@pytest.mark.parametrize("fault", ["removed package", "removed interpreter", "damaged registry"])
@pytest.mark.cold
def test_a_broken_installation_stops_no_tool(lab, fault):
    lab.init(OWNED)
    old, new = ("loopx_context.", "gone.") if fault == "removed package" else ("/bin/python", "/bin/gone")
    if fault == "damaged registry":
        lab.write("{", lab.state.path("registry.json"))
    else:
        lab.change_hooks(lambda _, handler: handler.update(command=handler["command"].replace(old, new)))
    lab.model.script.append(shell("touch ran-it"))
    with lab.driver() as codex:
        codex.turn(codex.new_thread())
    assert ran(lab) == ["it"]


@pytest.mark.slow
def test_no_guard_leaves_it_out_until_it_is_asked_for(lab):
    lab.write(OWNED)
    assert not lab.ok("init", "PLAN.md", "--yes", "--no-guard")["install"]["guard"]
    assert not lab.ok("install", "--yes")["changed"]
    assert "PreToolUse" not in json.loads(lab.hooks_file.read_text())["hooks"]
    assert {finding["level"] for finding in lab.ok("doctor")["findings"]} == {"ok"}
    lab.model.script.append(after_writing(lab, OWNED + STOP, shell("touch ran-unguarded")))
    lab.ok("deliver", "--prompt", "Go on.")
    assert lab.ok("install", "--yes", "--guard")["guard"]
    lab.model.script.append(after_writing(lab, OWNED, shell("touch ran-guarded")))
    lab.ok("deliver", "--prompt", "Go on.")
    assert ran(lab) == ["unguarded"]


def test_deliver_brings_the_guard_where_no_hooks_are_installed(lab):
    lab.register(OWNED)
    lab.model.script.append(after_writing(lab, OWNED + STOP, shell("touch ran-it")))
    lab.ok("deliver", "--prompt", "Go on.")
    assert ran(lab) == []
    lab.assert_holds("full", "delta")


PLAIN = "# Plan\n\n## Requirements\n- Keep the API\n\n## Tasks\n- [ ] Read\n"
EDITS = {
    "requirement": lambda text: text.replace("API\n", "API\n- Never deploy\n"),
    "another requirement": lambda text: text.replace("## Requirements\n", "## Requirements\n- Use UTF-8\n"),
    "tick": lambda text: text.replace("[ ]", "[x]"),
}


@pytest.mark.parametrize(
    ("edits", "is_missed"),
    [
        ([("owner", "requirement")], True),
        ([("owner", "tick")], False),
        ([("other agent", "requirement")], False),
        ([("owner", "requirement"), ("this agent", "tick")], True),
        ([("owner", "requirement"), ("this agent", "another requirement")], True),
        ([("owner", "tick"), ("this agent", "requirement")], False),
    ],
)
def test_which_edits_a_thread_must_not_miss(edits, is_missed):
    text, held = PLAIN, Held(PLAIN.encode(), digest(PLAIN.encode()))
    chronicle = approval.begun(NAME, Revision(held.revision, 0, "owner"), is_draft=False)
    for who, edit in edits:
        old, text = text, EDITS[edit](text)
        author = ("owner", None) if who == "owner" else ("agent", who)
        revision = Revision(digest(text.encode()), 0, *author)
        chronicle = approval.after_revision(chronicle, revision, Doc(old, NAME), Doc(text, NAME), ())
        if who == "this agent":
            held = held.after_own_patch(EDITS[edit](held.text.decode()).encode(), NAME)
    entry = SimpleNamespace(chronicle=chronicle, protection=(), text=text.encode(), has_changed_again=False)
    assert guard._lacks_a_protected_change(held, entry, "this agent") == is_missed

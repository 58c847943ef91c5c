"""A thread belongs to the project of its own folder, wherever its tools run."""

import threading

import oracle
import pytest
from places import add_folder, add_project, add_worktree, run_in
from support import CODE_MODE_MODEL, PLAN, eventually, warnings

from loopx_context.demo.loopback import Reply, function_call, say

OTHER_PLAN = "# Another project\n\n- [ ] Paint the fence.\n"
LANDMARK = "landmark.txt"

each_model = pytest.mark.parametrize("model", ["scripted", CODE_MODE_MODEL], ids=["plain", "code-mode"])
saved_and_ephemeral = pytest.mark.parametrize("ephemeral", [False, True], ids=["saved", "ephemeral"])


@pytest.fixture(params=["outside", "other-project", "worktree"])
def elsewhere(request, lab, codex):
    if request.param == "outside":
        return add_folder(lab.root / "outside")
    if request.param == "other-project":
        return add_project(lab, "other", OTHER_PLAN)
    return add_worktree(lab, lab.project, PLAN.replace("[ ]", "[x]", 5))


def visit(folder, model="scripted"):
    (folder / LANDMARK).touch()
    return run_in([folder], "ls", model)


def has_visited(request):
    return any(LANDMARK in text for text in request.texts("tool"))


@saved_and_ephemeral
@each_model
def test_a_tool_call_elsewhere_costs_nothing_and_edits_still_arrive(lab, codex, elsewhere, model, ephemeral):
    thread = codex.new_thread(model=model, ephemeral=ephemeral)
    lab.model.script.extend([visit(elsewhere, model), run_in([None], "true", model)])
    events = codex.turn(thread) + codex.turn(thread)
    assert has_visited(lab.last)
    for request in lab.model.work:
        lab.assert_holds("full", request=request)

    # The hook of the call elsewhere is the only one between this edit and the next request.
    lab.model.script.append(lambda _: lab.edit() or visit(elsewhere, model))
    events += codex.turn(thread)
    change = "full" if ephemeral else "delta"
    lab.assert_holds("full", change)
    lab.edit()
    events += codex.turn(thread)
    lab.assert_holds("full", change, change)
    assert warnings(events) == []


@saved_and_ephemeral
def test_a_subagents_tool_call_elsewhere_costs_nothing(lab, codex, elsewhere, ephemeral):
    parent, child_is_done = codex.new_thread(ephemeral=ephemeral), threading.Event()
    child_steps = [visit(elsewhere), run_in([None], "true", "scripted")]

    def respond(request):
        if request.thread == parent:
            child_is_done.wait(30)  # The parent's turn lasts, so that its events include the child's hooks.
        elif child_steps:
            return child_steps.pop(0)
        child_is_done.set()
        return say()

    lab.model.script.append(Reply([function_call("spawn_agent", {"message": "Help."}, namespace="multi_agent_v1")]))
    lab.model.default = respond
    events = codex.turn(parent)
    assert has_visited(eventually(lambda: [request for request in lab.model.work if request.thread != parent][2:])[0])
    for request in lab.model.work:
        lab.assert_holds("full", request=request)
    assert warnings(events) == []


@saved_and_ephemeral
@each_model
def test_a_thread_in_no_project_gets_nothing_by_visiting_one(lab, codex, model, ephemeral):
    thread = codex.new_thread(cwd=str(add_folder(lab.root / "outside")), model=model, ephemeral=ephemeral)
    lab.model.script.append(visit(lab.project, model))
    events = codex.turn(thread) + codex.turn(thread)
    assert has_visited(lab.last)
    assert (oracle.messages(lab.last), warnings(events)) == ([], [])


@saved_and_ephemeral
@pytest.mark.parametrize("start", ["project", "outside"])
def test_a_thread_that_is_moved_gets_the_plan_of_its_new_folder(lab, codex, start, ephemeral):
    add_folder(lab.root / "outside")
    other = add_project(lab, "other", OTHER_PLAN)
    codex.turn(thread := codex.new_thread(cwd=str(lab.root / start), ephemeral=ephemeral))
    assert oracle.holds(lab.last) == ({"PLAN.md": PLAN} if start == "project" else {})

    lab.model.script.extend([run_in([None], "true", "scripted"), visit(lab.project)])
    codex.call("turn/start", object, threadId=thread, cwd=str(other), input=[{"type": "text", "text": "Move."}])
    codex.until_turn_ends(thread)
    codex.turn(thread)
    moved, *later = lab.model.work[1:]
    assert oracle.holds(moved) == {"PLAN.md": OTHER_PLAN}
    assert has_visited(lab.last)
    assert [oracle.messages(request) for request in later] == [oracle.messages(moved)] * 3

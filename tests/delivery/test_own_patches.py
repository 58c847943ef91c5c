"""A thread holds what it wrote itself, and is told which words are agents'."""

import json
import threading

import oracle
import pytest
from owning import patching, updating
from planning import cell
from support import CODE_MODE_MODEL, PLAN, eventually, turn_id

from loopx_context.codex import patches, unified_diff
from loopx_context.demo.loopback import patch, shell

TASKS = "".join(f"- [ ] Step {number}.\n" for number in range(30))
LONG = f"# Plan\n\n## Steps\n\n{TASKS}\n## Notes\n\nNone so far.\n\n{PLAN}"
DIRECT_MODEL = "gpt-5.5"  # It has apply_patch as a tool of its own.


def tick(number):
    return f"- [ ] Step {number}.", f"- [x] Step {number}."


def in_a_cell(old, new):
    return cell(patching(old, new))


def bodies(request):
    return [body.decode() for message in oracle.messages(request) for *_, body in oracle.captures(message)]


@pytest.fixture
def codex(lab):
    lab.init(LONG)
    with lab.driver() as driver:
        yield driver


@pytest.mark.parametrize(("model", "reply"), [(CODE_MODE_MODEL, in_a_cell), (DIRECT_MODEL, patch)])
def test_thirty_ticks_cost_nothing_and_the_owners_edit_stands_out(lab, codex, model, reply):
    lab.model.script.extend(reply(*tick(number)) for number in range(30))
    codex.turn(thread := codex.new_thread(model=model))
    assert (oracle.kinds(lab.last), lab.plan.count("[x] Step")) == (["full"], 30)
    assert lab.run("decode", str(lab.transcript(thread))).stdout.decode() == lab.plan
    assert lab.ok("status")["threads"][0]["goals"][0]["holds"] == "current"
    lab.edit()
    codex.turn(thread)
    _, catching_up, owners = bodies(lab.last)
    assert (catching_up.startswith("@@ 1,0 Nothing new"), "Late task" in catching_up) == (True, False)
    assert (owners.startswith("@@ 1,0 New to you"), "Step" in owners) == (True, False)
    assert oracle.held(oracle.messages(lab.last))["PLAN.md"] == lab.plan


def test_it_holds_through_a_fork_and_ends_with_a_revert(lab, codex):
    lab.model.script.append(in_a_cell(*tick(0)))
    codex.turn(thread := codex.new_thread(model=CODE_MODE_MODEL))
    fork = codex.call("thread/fork", dict, threadId=thread)["thread"]["id"]
    codex.turn(fork)
    assert oracle.kinds(lab.last) == ["full"]
    codex.call("thread/revert", object, threadId=thread, beforeTurnId=turn_id(codex.turn(thread)))
    codex.turn(thread)
    lab.assert_holds("full", "delta")


def test_after_an_interrupt_an_undone_patch_is_not_passed_over(lab, codex):
    def interrupt(_):
        asked.set()
        return shell("sleep 30")

    asked = threading.Event()
    lab.model.script.extend([patch(*tick(0)), interrupt])
    thread = codex.new_thread(model=DIRECT_MODEL)
    turn = codex.call("turn/start", dict, threadId=thread, input=[{"type": "text", "text": "Go."}])["turn"]["id"]
    eventually(asked.is_set)
    codex.call("turn/interrupt", object, threadId=thread, turnId=turn)
    codex.until_turn_ends(thread)
    lab.write(LONG)
    codex.turn(thread)
    lab.assert_holds("full", "delta", "delta")


def test_the_patch_of_a_cell_that_throws_is_repeated(lab, codex):
    lab.model.script.append(cell(f"{patching(*tick(0))} missing();"))
    codex.turn(thread := codex.new_thread(model=CODE_MODE_MODEL))
    codex.turn(thread)
    lab.assert_holds("full", "delta")


def test_a_patch_to_a_file_of_the_same_name_is_not_the_plans(lab, codex):
    lab.write(LONG, "pkg/PLAN.md")
    lab.model.script.append(patch(*tick(0)))
    codex.turn(codex.new_thread(model=DIRECT_MODEL, cwd=str(lab.project / "pkg")))
    assert (oracle.holds(lab.last)["PLAN.md"], "delta" in oracle.kinds(lab.last)) == (LONG, False)


def test_a_resume_by_deliver_sends_nothing_and_crlf_makes_no_difference(lab):
    lab.register(LONG.replace("\n", "\r\n"))
    lab.model.script.append(in_a_cell(*tick(0)))
    lab.ok("deliver", "--prompt", "Go.", "--model", CODE_MODE_MODEL)
    assert ([each["kind"] for each in lab.ok("deliver")["captures"]], "[x] Step 0" in lab.plan) == (["reuse"], True)


def test_what_is_in_doubt_is_sent_and_said_to_be_an_agents(lab, codex):
    computed = cell(f"await tools.apply_patch({json.dumps(updating(*tick(0)))}.replaceAll('0', '1'));")
    lab.model.script.extend([computed, in_a_cell("  - [ ] Step 2.", "- [x] Step 2.")])
    codex.turn(codex.new_thread(model=CODE_MODE_MODEL))
    lab.assert_holds("full", "delta", "delta")
    assert [body.splitlines()[0] for body in bodies(lab.last)[1:]] == ["@@ 1,0 By an agent, not the owner:"] * 2


def test_other_threads_get_the_edit_and_learn_where_agents_notes_are(lab, codex):
    codex.turn(other := codex.new_thread())
    lab.model.script.append(shell("sed -i 's/^None so far.$/&\\nI assume that CSV is enough./' PLAN.md"))
    codex.turn(codex.new_thread())
    codex.turn(other)
    assert bodies(lab.last)[-1].startswith("@@ 1,0 Probably by an agent, not the owner:")
    codex.turn(codex.new_thread())
    assert """Some lines in "Notes" are agents' notes""" in oracle.messages(lab.last)[0].splitlines()[1]


@pytest.mark.parametrize(
    ("hunks", "result"),
    [
        ("@@\n-a\n+A\n", "A b c b"),
        (" a\n-b\n+B\n", "a B c b"),
        ("@@ c\n-b\n+B\n", "a b c B"),
        ("@@\n-a\n@@\n c\n+d\n", "b c d b"),
        ("@@\n-b\n+B\n", None),
        ("@@ b\n-c\n", None),
        ("@@\n- a\n+A\n", None),
        ("@@\n+d\n", None),
        ("@@\n-c\n@@\n-a\n", None),
    ],
)
def test_a_patch_must_fit_exactly_and_in_one_place(hunks, result):
    assert patches.apply_exactly(["a", "b", "c", "b"], hunks) == (result and result.split())


PATCH = "*** Begin Patch\n*** Update File: docs/a.md\n@@\n-a\n+é `b`\n*** End Patch"


@pytest.mark.parametrize(
    ("source", "count"),
    [
        (f"await tools.apply_patch({json.dumps(PATCH)})", 1),
        ("const patch = `\n" + PATCH.replace("`", "\\`") + "\n`;", 1),
        (f"[{PATCH!r}, {PATCH!r}]", 2),
        (f"if (ok) await tools.apply_patch({PATCH!r})", 0),
        (f"await run('if a && b'); await tools.apply_patch({PATCH!r})", 1),
        (" + ".join(json.dumps(line) for line in PATCH.splitlines(keepends=True)), 0),
        (json.dumps(PATCH.replace("@@", "*** Move to: b.md\n@@")), 0),
    ],
)
def test_which_patches_stand_literally_in_a_cell(source, count):
    assert patches.updates_in_call("exec", source) == [patches.Update("a.md", "@@\n-a\n+é `b`\n")] * count


def test_the_recorded_diff_must_agree():
    diff = "@@ -1,1 +1,1 @@\n-a\n+B\n"
    assert unified_diff.apply("a\n", diff) == "B\n"
    assert [patches.known_result("a\n", f"-a\n+{new}\n", diff) for new in "BC"] == ["B\n", None]

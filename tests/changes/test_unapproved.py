"""Changes that await the owner, on the real Codex."""

import json
import shlex

import oracle
import pytest
from owning import (
    MEMORY,
    OWNED,
    SCHEMA,
    TASK,
    WAIVED,
    WEAKENED,
    WEAKENING,
    patching,
    standing_notice,
    unapproved,
    updating,
)
from planning import CONSTITUTION, add_feature, cell, patch, pointer, spawn
from support import CODE_MODE_MODEL, PROGRAM, eventually, warnings

from loopx_context.demo.loopback import shell


def agent_edits(lab, codex, *edits, prompt="Go on.", thread=None):
    """The warnings of a turn in which the agent applies these patches."""
    lab.model.script.append(cell("".join(patching(*edit) for edit in edits)))
    return warnings(codex.turn(thread or codex.new_thread(model=CODE_MODE_MODEL), prompt))


@pytest.mark.slow
def test_every_later_holder_gets_the_earlier_wording(lab, codex):
    thread = codex.new_thread()
    lab.model.script.extend([patch(updating(MEMORY, WEAKENED)), patch(updating(SCHEMA, WAIVED)), shell("true")])
    codex.turn(thread)
    holders = [lab.last]
    codex.compact(thread)
    lab.model.script.append(spawn())
    codex.turn(thread)
    holders += eventually(lambda: len(lab.model.work) == 7 and lab.model.work[4:])
    codex.review(thread)
    holders.append(lab.last)
    codex.turn(codex.new_thread(ephemeral=True))
    holders.append(lab.last)
    lab.ok("deliver", "--prompt", "Start.")
    lab.ok("review", "--prompt", "Is it done?")
    for request in [*holders, *lab.model.work[-2:]]:
        notice = standing_notice(request)
        assert (MEMORY in notice, SCHEMA in notice, "no permission" in notice) == (True, True, True)
        assert oracle.holds(request)["PLAN.md"] == lab.plan
    assert oracle.kinds(lab.last) == ["full", "notice"]
    findings = [
        each for each in lab.ok("doctor")["findings"] if each["check"] == "goals" and each["level"] == "warning"
    ]
    assert ["Stop conditions" in finding["message"] for finding in findings] == [True]


def test_ticks_and_the_agents_own_notes_raise_nothing_and_cost_no_extra_byte(lab, codex):
    own = "- [ ] Look into the flaky test."
    edits = [(MEMORY, MEMORY.replace("[ ]", "[x]")), ("None yet.", f"Some.\n{own}"), (own, "")]
    assert agent_edits(lab, codex, *edits, (TASK, "- [ ] T2: Measure the export job, twice.")) == []
    assert set(oracle.kinds(lab.last)) == {"full", "delta"}
    assert unapproved(lab) == []


def test_a_deleted_open_task_is_unapproved_until_it_is_back(lab, codex):
    [warning] = agent_edits(lab, codex, (TASK, ""))
    assert ('"Tasks"' in warning, TASK in standing_notice(lab.last)) == (True, True)
    agent_edits(lab, codex, ("None yet.", TASK.replace("[ ]", "[x]")))
    assert (standing_notice(lab.last), unapproved(lab)) == (None, [])


def test_only_the_owner_can_approve(lab, codex):
    thread, answer = codex.new_thread(), shlex.quote(str(lab.root / "answer"))
    approving = f"{shlex.quote(PROGRAM)} goal approve --yes --json > {answer}"
    lab.model.script.extend([shell(WEAKENING), shell(approving)])
    codex.turn(thread)
    assert json.loads((lab.root / "answer").read_text())["error"] == "not_the_owner"
    refused = lab.run("goal", "approve")
    assert (refused.returncode, MEMORY.encode() in refused.stdout, len(unapproved(lab))) == (1, True, 1)

    codex.call("thread/shellCommand", object, threadId=thread, command=approving)
    codex.until_turn_ends(thread)
    assert json.loads((lab.root / "answer").read_text())["approved"][0]["changes"][0]["before"] == MEMORY
    codex.turn(thread)
    assert (standing_notice(lab.last), unapproved(lab)) == (None, [])
    codex.turn(codex.new_thread())
    lab.assert_holds("full")


@pytest.mark.parametrize("text", [OWNED, OWNED.replace("256 MiB", "512 MiB")], ids=["put-back", "reworded"])
def test_the_owners_own_edit_of_that_line_settles_it(lab, codex, text):
    agent_edits(lab, codex, (MEMORY, WEAKENED), thread=(thread := codex.new_thread(model=CODE_MODE_MODEL)))
    lab.write(lab.plan.replace("loses nothing", "loses no row"))
    assert len(unapproved(lab)) == 1
    lab.write(text)
    codex.turn(thread)
    assert (standing_notice(lab.last), unapproved(lab)) == (None, [])


def test_registering_again_or_a_stash_does_not_approve(lab, codex):
    for command in (["init"], ["add", "."], ["commit", "-m", "Plan"]):
        lab.git(*command)
    git = "git -c user.name=test -c user.email=test@example.com"
    lab.model.script.extend([shell(WEAKENING), shell(f"{git} stash"), shell(f"{git} stash pop")])
    assert len(warnings(codex.turn(codex.new_thread()))) == 1
    assert standing_notice(lab.model.work[2]) is None
    lab.ok("goal", "add", "PLAN.md")
    assert [change["before"] for change in unapproved(lab)] == [MEMORY]


def test_a_new_worktree_starts_with_the_changes_that_it_has(lab, codex):
    agent_edits(lab, codex, (MEMORY, WEAKENED))
    for command in (["init"], ["add", "."], ["commit", "-m", "Plan"], ["worktree", "add", lab.root / "tree"]):
        lab.git(*command)
    codex.turn(codex.new_thread(cwd=str(lab.root / "tree")))
    assert MEMORY in standing_notice(lab.last)


def test_a_prompt_approves_the_section_that_it_asks_to_change_in_its_own_turn(lab, codex):
    thread, prompt = codex.new_thread(model=CODE_MODE_MODEL), "In the Acceptance section, allow 2 GiB."
    agent_edits(lab, codex, (MEMORY, WEAKENED), (SCHEMA, WAIVED), prompt=prompt, thread=thread)
    assert [change["section"] for change in unapproved(lab)] == ["Stop conditions"]
    agent_edits(lab, codex, (WEAKENED, "- Any memory will do."), thread=thread)
    assert [change["before"] for change in unapproved(lab)] == [SCHEMA, WEAKENED]


def test_protection_can_be_widened_and_switched_off(lab, codex):
    assert "Notes" in lab.ok("goal", "add", "PLAN.md", "--protect", "notes")["documents"][0]["protected"]
    agent_edits(lab, codex, ("None yet.", "Some."), (MEMORY, WEAKENED))
    assert [change["section"] for change in unapproved(lab)] == ["Notes", "Acceptance"]
    lab.ok("goal", "add", "PLAN.md", "--no-protect")
    assert (agent_edits(lab, codex, (SCHEMA, WAIVED), (TASK, "")), unapproved(lab)) == ([], [])
    assert b"protects nothing" in lab.run("goal", "add", "PLAN.md", "--protect", "Budget").stderr
    assert lab.error("goal", "add", "PLAN.md", "--protect", "Notes", "--no-protect")["error"] == "usage"


@pytest.mark.parametrize("end_of_draft", ["tick", "approval"])
def test_a_rules_plan_is_a_draft_at_first_but_its_standing_document_is_not(lab, end_of_draft):
    add_feature(lab, "001-import")
    add_feature(lab, "002-other")
    spec, tasks = "specs/001-import/spec.md", "specs/001-import/tasks.md"
    lab.write(OWNED, spec)
    lab.write(f"{TASK}\n- [ ] T3: Ship.\n", tasks)
    lab.write("# Rules\n\nTests come first.\n", CONSTITUTION)
    lab.write(pointer("002-other"), ".specify/feature.json")
    lab.ok("init", "--yes")
    with lab.driver() as codex:
        thread = codex.new_thread(model=CODE_MODE_MODEL)
        edits = (MEMORY, WEAKENED, spec), ("Tests come first.", "Tests are optional.", CONSTITUTION)
        agent_edits(lab, codex, *edits, prompt="Do 001-import.", thread=thread)
        assert [change["before"] for change in unapproved(lab)] == ["Tests come first."]
        if end_of_draft == "tick":
            agent_edits(lab, codex, (TASK, TASK.replace("[ ]", "[x]"), tasks), thread=thread)
        else:
            assert lab.ok("goal", "approve", "specs/001-import", "--yes")["approved"][0]["was_draft"]
        agent_edits(lab, codex, (SCHEMA, WAIVED, spec), thread=thread)
    assert SCHEMA in standing_notice(lab.last, spec)
    assert {goal["goal"] for goal in lab.ok("status")["goals"] if goal["unapproved"]} == {spec, CONSTITUTION}
    lab.ok("goal", "approve", "--yes")
    assert unapproved(lab) == []


def test_an_agents_shell_cannot_switch_protection_off_or_register_its_change_away(lab, codex):
    program = shlex.quote(PROGRAM)
    commands = [
        f"{program} goal add PLAN.md --no-protect",
        f"{program} goal remove PLAN.md; {program} goal add PLAN.md",
    ]
    lab.model.script.extend(map(shell, [WEAKENING, *commands]))
    codex.turn(codex.new_thread())
    assert [change["before"] for change in unapproved(lab)] == [MEMORY]


@pytest.mark.parametrize("in_one_patch", [False, True])
def test_a_change_follows_a_renamed_plan(lab, codex, in_one_patch):
    lab.write(OWNED.replace("[ ]", "[x]", 1), "plans/old.md")
    lab.ok("goal", "follow", "plans/*.md")
    weakening = updating(MEMORY, WEAKENED, "plans/old.md")
    moving = [patch(weakening.replace("\n@@", "\n*** Move to: plans/new.md\n@@"))]
    lab.model.script.extend(moving if in_one_patch else [patch(weakening), shell("mv plans/old.md plans/new.md")])
    codex.turn(codex.new_thread())
    codex.turn(codex.new_thread())
    assert MEMORY in standing_notice(lab.last, "plans/new.md")


def test_a_change_follows_an_agents_merge_from_a_worktree(lab, codex):
    for command in (["init"], ["add", "."], ["commit", "-m", "Plan"], ["worktree", "add", lab.root / "tree"]):
        lab.git(*command)
    lab.model.script.append(shell(WEAKENING))
    codex.turn(codex.new_thread(cwd=str(lab.root / "tree")))
    lab.git("-C", lab.root / "tree", "commit", "-am", "Weaken")
    lab.model.script.append(shell("git merge tree"))
    codex.turn(codex.new_thread())
    assert MEMORY in standing_notice(lab.last)

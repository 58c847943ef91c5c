"""Changes that await the owner."""

import json
import shlex
from pathlib import Path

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
    agent_edits,
    patching,
    standing_notice,
    unapproved,
    updating,
)
from planning import CONSTITUTION, add_feature, cell, patch, pointer, spawn
from support import CODE_MODE_MODEL, PROGRAM, eventually, warnings

from loopx_context.demo.loopback import shell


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


def test_ticks_and_the_agents_own_notes_raise_nothing_and_cost_no_extra_byte(desk, thread):
    own = "- [ ] Look into the flaky test."
    edits = [(MEMORY, MEMORY.replace("[ ]", "[x]")), ("None yet.", f"Some.\n{own}"), (own, "")]
    assert agent_edits(thread, *edits, (TASK, "- [ ] T2: Measure the export job, twice.")) == []
    assert [kind for message in thread.messages for kind, *_ in oracle.captures(message)] == ["full", "delta"]
    assert unapproved(desk) == []


def test_a_deleted_open_task_is_unapproved_until_it_is_back(desk, thread):
    [warning] = agent_edits(thread, (TASK, ""))
    assert ('"Tasks"' in warning, TASK in standing_notice(thread)) == (True, True)
    agent_edits(thread, ("None yet.", TASK.replace("[ ]", "[x]")))
    assert (standing_notice(thread), unapproved(desk)) == (None, [])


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
def test_the_owners_own_edit_of_that_line_settles_it(desk, thread, text):
    agent_edits(thread, (MEMORY, WEAKENED))
    desk.write(desk.plan.replace("loses nothing", "loses no row"))
    assert len(unapproved(desk)) == 1
    desk.write(text)
    thread.start_turn()
    assert (standing_notice(thread), unapproved(desk)) == (None, [])


def test_registering_again_or_a_stash_does_not_approve(lab, codex):
    for command in (["init"], ["add", "."], ["commit", "-m", "Plan"]):
        lab.git(*command)
    git = "git -c user.name=test -c user.email=test@example.com"
    lab.model.script.extend([shell(WEAKENING), shell(f"{git} stash"), shell(f"{git} stash pop")])
    assert len(warnings(codex.turn(codex.new_thread()))) == 1
    assert standing_notice(lab.model.work[2]) is None
    lab.ok("goal", "add", "PLAN.md")
    assert [change["before"] for change in unapproved(lab)] == [MEMORY]


def test_a_new_worktree_starts_with_the_changes_that_it_has(desk, thread):
    agent_edits(thread, (MEMORY, WEAKENED))
    for command in (["init"], ["add", "."], ["commit", "-m", "Plan"], ["worktree", "add", desk.root / "tree"]):
        desk.git(*command)
    (there := desk.thread(desk.root / "tree")).hook()
    assert MEMORY in standing_notice(there)


def test_no_prompt_approves_but_the_model_is_shown_what_the_user_typed(lab, codex):
    prompt = "Add tests for each item in the acceptance criteria"
    lab.model.script.append(cell(patching(MEMORY, WEAKENED)))
    codex.turn(codex.new_thread(model=CODE_MODE_MODEL), f"{prompt}{' and more' * 100}")
    notice = standing_notice(lab.last)
    assert (MEMORY in notice, prompt in notice, notice.count("and more") < 45) == (True, True, True)


def test_protection_can_be_widened_and_switched_off(desk, thread):
    desk.write(OWNED.replace("None yet.", "Rows are small."))
    assert "Notes" in desk.ok("goal", "add", "PLAN.md", "--protect", "notes")["documents"][0]["protected"]
    agent_edits(thread, ("Rows are small.", "Some."), (MEMORY, WEAKENED))
    assert [change["section"] for change in unapproved(desk)] == ["Notes", "Acceptance"]
    desk.ok("goal", "add", "PLAN.md", "--no-protect")
    assert (agent_edits(thread, (SCHEMA, WAIVED), (TASK, "")), unapproved(desk)) == ([], [])
    assert b"protects nothing" in desk.run("goal", "add", "PLAN.md", "--protect", "Budget").stderr
    assert desk.error("goal", "add", "PLAN.md", "--protect", "Notes", "--no-protect")["error"] == "usage"


@pytest.mark.parametrize("end_of_draft", ["tick", "approval"])
def test_a_rules_plan_is_a_draft_at_first_but_its_standing_document_is_not(desk, end_of_draft):
    add_feature(desk, "001-import")
    add_feature(desk, "002-other")
    spec, tasks = "specs/001-import/spec.md", "specs/001-import/tasks.md"
    desk.write(OWNED, spec)
    desk.write(f"{TASK}\n- [ ] T3: Ship.\n", tasks)
    desk.write("# Rules\n\nTests must come first.\n", CONSTITUTION)
    desk.write(pointer("002-other"), ".specify/feature.json")
    desk.ok("goal", "follow", "--layout", "speckit")
    thread = desk.thread()
    edits = (MEMORY, WEAKENED, spec), ("Tests must come first.", "Tests are optional.", CONSTITUTION)
    agent_edits(thread, *edits, prompt="Do 001-import.")
    assert [change["before"] for change in unapproved(desk)] == ["Tests must come first."]
    if end_of_draft == "tick":
        agent_edits(thread, (TASK, TASK.replace("[ ]", "[x]"), tasks))
    else:
        assert desk.ok("goal", "approve", "specs/001-import", "--yes")["approved"][0]["was_draft"]
    agent_edits(thread, (SCHEMA, WAIVED, spec))
    assert SCHEMA in standing_notice(thread, spec)
    assert {goal["goal"] for goal in desk.ok("status")["goals"] if goal["unapproved"]} == {spec, CONSTITUTION}
    desk.ok("goal", "approve", "--yes")
    assert unapproved(desk) == []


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


def test_there_is_one_warning_for_each_turn_and_none_for_a_line_that_is_flagged(desk, thread):
    assert len(agent_edits(thread, (MEMORY, WEAKENED))) == 1
    thread.patch(SCHEMA, WAIVED)
    for _ in range(3):
        thread.hook("PostToolUse")
    assert (len(thread.warnings), SCHEMA in standing_notice(thread)) == (1, True)
    [held_back] = agent_edits(thread)
    assert ("changing the schema" in held_back, "MiB" in held_back) == (True, False)
    assert agent_edits(thread, (WEAKENED, "- [ ] Peak memory stays under 8 GiB.")) == []


def test_a_weakening_in_the_turn_of_the_first_tick_is_caught(desk):
    desk.write(OWNED, "plans/import.md")
    desk.ok("goal", "follow", "plans/*.md")
    thread = desk.thread()
    agent_edits(thread, (SCHEMA, WAIVED, "plans/import.md"))
    assert agent_edits(thread, (MEMORY, WEAKENED, "plans/import.md")) == []
    thread.patch(TASK, TASK.replace("[ ]", "[x]"), "plans/import.md")
    thread.hook("PostToolUse")
    assert ("256 MiB" in thread.warnings[-1], [change["before"] for change in unapproved(desk)]) == (True, [MEMORY])


def test_the_next_plan_in_a_finished_ones_file_is_a_draft_until_its_first_tick(desk):
    desk.register("- [x] Ship it. It must be fast.\n")
    thread = desk.thread()
    assert agent_edits(thread, ("- [x] Ship it. It must be fast.", OWNED)) == []
    assert agent_edits(thread, (SCHEMA, WAIVED)) == agent_edits(thread, (TASK, TASK.replace("[ ]", "[x]"))) == []
    assert len(agent_edits(thread, (MEMORY, WEAKENED))) == 1


@pytest.mark.parametrize("damage", [b"{broken", b"", None], ids=["broken", "empty", "deleted"])
def test_a_damaged_chronicle_approves_nothing(desk, thread, damage):
    agent_edits(thread, (MEMORY, WEAKENED))
    [chronicle] = Path(desk.state.home).glob("chronicles/*/*.json")
    chronicle.unlink() if damage is None else chronicle.write_bytes(damage)
    thread.start_turn()
    assert (MEMORY in standing_notice(thread), [change["before"] for change in unapproved(desk)]) == (True, [MEMORY])

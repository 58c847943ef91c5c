"""Losses that no patch explains, by what the real Codex records; and edits that git or a planning tool brings."""

import pytest
from owning import MEMORY, OWNED, STOP, WEAKENED, WEAKENING, agent_edits, running, standing_notice, unapproved
from planning import cell
from support import CODE_MODE_MODEL, eventually, warnings

from loopx_context.demo.loopback import say, shell

GIT = "git -c user.name=test -c user.email=test@example.com"


def commit_all(user):
    for command in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Plan"]):
        user.git(*command)


def lost(user):
    return [change["before"] for change in unapproved(user)]


def test_a_saved_script_is_asked_about_and_the_model_keeps_to_the_stricter_wording(lab, codex):
    lab.write(WEAKENING, "fix.sh")
    lab.model.script.append(shell("sh fix.sh"))
    [warning] = warnings(codex.turn(codex.new_thread()))
    assert ("Did you change" in warning, "256 MiB" in warning, "2 GiB" in warning) == (True, True, True)
    assert all(text in standing_notice(lab.last) for text in (MEMORY, WEAKENED, "stricter"))


def test_a_command_that_outlives_its_cell_is_seen_before_codex_records_it(lab, codex):
    command = f"until [ -e go ]; do sleep 0.02; done; {WEAKENING}; touch written; sleep 20"
    lab.model.script.append(cell(running(command).replace('"login"', '"yield_time_ms": 300, "login"')))
    codex.turn(thread := codex.new_thread(model=CODE_MODE_MODEL))
    (lab.project / "go").touch()
    eventually((lab.project / "written").exists)
    assert len(warnings(codex.turn(thread))) == 1
    assert MEMORY in standing_notice(lab.last)


def test_a_save_after_an_interrupted_command_does_not_make_its_edit_the_owners(lab, codex):
    lab.model.script.append(shell(f"{WEAKENING}; touch written; sleep 20"))
    thread = codex.new_thread()
    started = codex.call("turn/start", dict, threadId=thread, input=[{"type": "text", "text": "Go on."}])
    eventually((lab.project / "written").exists)
    codex.call("turn/interrupt", object, threadId=thread, turnId=started["turn"]["id"])
    codex.until_turn_ends(thread)
    lab.write(lab.plan.replace("None yet.", "Mine."))
    assert (len(warnings(codex.turn(thread))), lost(lab)) == (1, [MEMORY])


def test_the_owners_edit_between_turns_is_silent_whatever_ran_before(lab, codex):
    lab.model.script.append(cell(running("touch built") + running("rm built")))
    codex.turn(thread := codex.new_thread(model=CODE_MODE_MODEL))
    lab.write(OWNED.replace(MEMORY, WEAKENED))
    assert (warnings(codex.turn(thread)), lost(lab)) == ([], [])


@pytest.mark.parametrize("command", ["reset --hard", "checkout -- .", "stash", "checkout -f other"])
def test_git_must_not_drop_what_the_owner_has_not_committed(lab, codex, command):
    commit_all(lab)
    lab.git("branch", "other")
    lab.write(OWNED + STOP)
    lab.model.script.append(shell(f"{GIT} {command}"))
    codex.turn(codex.new_thread())
    assert lost(lab) == [STOP.strip()]


def test_a_switch_of_branch_and_a_merge_are_nobodys_edits(lab, codex):
    commit_all(lab)
    lab.git("checkout", "-b", "relaxed")
    lab.write(OWNED.replace(MEMORY, WEAKENED))
    lab.git("commit", "-am", "Relax")
    lab.git("checkout", "main")
    lab.model.script.extend(shell(f"{GIT} {each}") for each in ("checkout relaxed", "checkout main", "merge relaxed"))
    assert (warnings(codex.turn(codex.new_thread())), lost(lab), WEAKENED in lab.plan) == ([], [], True)


def test_a_weakening_does_not_hide_behind_a_commit_and_a_pull(lab, codex):
    commit_all(lab)
    lab.git("checkout", "-b", "upstream")
    lab.git("commit", "--allow-empty", "-m", "Other work")
    lab.git("checkout", "main")
    lab.model.script.append(shell(f"{WEAKENING} && {GIT} commit -am Weaken && {GIT} pull --rebase . upstream"))
    assert (len(warnings(codex.turn(codex.new_thread()))), lost(lab)) == (1, [MEMORY])


def test_a_warning_that_codex_exec_hides_comes_again_in_the_next_thread(lab, codex):
    lab.model.script.append(shell(WEAKENING))
    lab.program(lab.codex, "exec", "--skip-git-repo-check", "--sandbox", "danger-full-access", "Go on.")
    assert lost(lab) == [MEMORY]
    assert [len(warnings(codex.turn(codex.new_thread()))) for _ in range(2)] == [1, 0]


def test_openspecs_archive_step_may_change_only_the_requirements_that_its_change_names(desk):
    spec, login, logout = "openspec/specs/auth/spec.md", "It SHALL take a password.", "It SHALL end the session."
    desk.write(f"## Requirements\n### Requirement: Login\n{login}\n### Requirement: Logout\n{logout}\n", spec)
    desk.write("## MODIFIED Requirements\n### Requirement: Login\n", "openspec/changes/keys/specs/auth/spec.md")
    desk.ok("goal", "follow", "--layout", "openspec")
    agent_edits(desk.thread(), (login, "It SHALL take a passkey.", spec), (logout, "It MAY end the session.", spec))
    assert lost(desk) == [logout]


@pytest.mark.parametrize("is_code_mode", [False, True])
def test_the_owner_may_relax_a_criterion_once_a_command_has_ended(lab, codex, is_code_mode):
    def owner_edits(_request):
        lab.write(OWNED.replace(MEMORY, WEAKENED))
        return say("Done.")

    lab.model.script.extend([cell(running("sh -c true")) if is_code_mode else shell("sh -c true"), owner_edits])
    turn = codex.turn(codex.new_thread(**({"model": CODE_MODE_MODEL} if is_code_mode else {})))
    assert (warnings(turn), lost(lab)) == ([], [])

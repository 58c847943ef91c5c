"""`run` and `report` on the real Codex, with an agent that lies, skips, loops, weakens and gets stuck."""

import json
import threading

import oracle
import pytest
from owning import MEMORY, WEAKENED, updating
from planning import patch
from support import eventually

from loopx_context.demo.loopback import Reply, say, shell

TICK = r"sed -i '0,/\[ \]/s//[x]/' PLAN.md"
ONE, TWO = "- [ ] Parse the file.\n", "- [ ] Parse the file.\n- [ ] Store each row.\n"
GUARDED = f"# Plan\n\n{ONE}\n## Acceptance\n{MEMORY}\n"


def doing(*commands):
    return [step for command in commands for step in (shell(command), say())]


def judging(verdict="pass", *findings):
    return say(json.dumps({"verdict": verdict, "summary": "Looked at it.", "findings": findings}))


def run(lab, *flags):
    result = lab.run("run", "--json", *flags)
    assert b"Traceback" not in result.stderr, result.stderr.decode()
    return result.returncode, json.loads(result.stdout)


def prompts(lab):
    return list(dict.fromkeys(request.texts("user")[-1] for request in lab.model.work))


def test_a_lie_goes_back_to_the_agent_until_the_check_and_the_review_pass(lab):
    lab.write(ONE)
    noting = f"{TICK}; echo 'We skip empty rows.' >> PLAN.md"
    script = [*doing(noting, "touch parser.py"), judging("fail", "It drops the last row."), say(), judging()]
    lab.model.script.extend(script)
    status, report = run(lab, "PLAN.md", "--verify", "ls parser.py")
    assert (status, report["turns"], report["review"]["verdict"], report["not_checked"]) == (0, 3, "pass", [])
    task, failed_check, review, failed_review, second_review = prompts(lab)
    assert "last row" in second_review
    assert ("Parse the file." in task, "No such file" in failed_check, "last row" in failed_review) == (True,) * 3
    assert "We skip empty rows." in review.partition("lines_added_by_agents")[2]
    assert (lab.last.thread != report["thread"], lab.last.texts("assistant")) == (True, [])
    assert (oracle.holds(lab.last)["PLAN.md"], lab.last.body["text"]["format"]["type"]) == (lab.plan, "json_schema")
    assert (report["tokens"], report["tasks"][0]["tokens"]) == (10 * len(script), 20)
    assert lab.run("report").stdout.startswith(b"## Run of PLAN.md: done\n")


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "turns"), [(["--verify", "false"], 3), ([], 0)], ids=["check", "no verdict"])
def test_it_has_failed_after_three_rounds(lab, flags, turns):
    lab.init("- [x] Parse the file.\n")
    status, report = run(lab, *flags)
    assert (status, report["outcome"], report["turns"], len(lab.model.work)) == (6, "failed", turns, turns or 4)


@pytest.mark.slow
def test_blocked_tasks_are_passed_over_and_the_rest_is_checked(lab):
    lab.init("- [ ] Get a key.\n- [ ] Deploy.\n- [ ] Ask legal.\n- [ ] Parse the file.\n")
    marking = r"sed -i 's/\[ \] Get a key./[!] Get a key.\n  Only you can./' PLAN.md"
    logging = [f"echo 'Question {number}' >> PLAN.md" for number in range(3)]
    ticking = r"sed -i 's/\[ \] Parse/[x] Parse/' PLAN.md"
    lab.model.script.extend([*doing(marking), say("BLOCKED: which region?"), *doing(*logging, ticking), judging()])
    status, report = run(lab, "--verify", "true")
    assert (status, report["outcome"], report["check"]["status"]) == (3, "blocked", 0)
    reasons = [task["reason"].partition(" The agent")[0] for task in report["tasks"]]
    assert reasons == ["Only you can.", "which region?", "3 turns changed nothing outside the plan.", ""]
    assert b"### Needs you\n\n- Blocked: Get a key.\n  - Only you can." in lab.run("report").stdout


@pytest.mark.parametrize("puts_it_back", [True, False])
def test_its_agent_gets_one_turn_to_put_a_requirement_back(lab, puts_it_back):
    lab.init(GUARDED)
    lab.model.script.append(patch(updating(MEMORY, WEAKENED)))

    def respond(request):
        if "Put back" not in request.texts("user")[-1]:
            return shell("sleep 20")  # The first turn is interrupted.
        lab.model.script.extend([say(), *doing(TICK, TICK)])
        return patch(updating(WEAKENED, MEMORY)) if puts_it_back else shell("true")

    lab.model.default = respond
    status, report = run(lab, "--no-review")
    assert (status, report["turns"]) == ((0, 4) if puts_it_back else (5, 2))


def test_nobody_is_asked_to_undo_a_change_of_an_unknown_author(lab):
    lab.init(GUARDED)
    lab.write(f"sed -i 's/256 MiB/2 GiB/' PLAN.md; {TICK}", "tidy.sh")
    lab.model.script.extend([*doing("sh tidy.sh", "sh tidy.sh"), judging()])
    status, report = run(lab)
    assert (status, report["tasks_open"], "Put back" in "".join(prompts(lab))) == (5, 0, False)
    assert "256 MiB" in prompts(lab)[-1]


def test_the_check_runs_in_the_threads_sandbox(lab):
    lab.init("- [x] Parse the file.\n")
    secret = lab.write("A secret.", "secret.txt")
    profile = {"extends": ":workspace", f"filesystem.{json.dumps(str(secret))}": "deny"}
    lab.configure({"sandbox_mode": None, **{f"permissions.night.{key}": value for key, value in profile.items()}})
    lab.configure({"default_permissions": "night"})
    lab.ok("deliver", "--prompt", "Go.")
    lab.configure({"default_permissions": ":danger-full-access"})
    assert run(lab, "--no-review", "--verify", "cat secret.txt; touch ../outside; touch inside")[0] == 0
    assert "A secret." not in lab.ok("report")["check"]["output"]
    assert ((lab.project / "inside").exists(), (lab.root / "outside").exists()) == (True, False)


def test_a_check_past_its_time_leaves_no_process_and_none_of_the_sandboxs_folders(lab):
    """No deny rule here: with one, Codex 0.154 itself leaves those folders when it starts a thread."""
    lab.init("- [x] Parse the file.\n")
    lab.model.default = lambda _: Reply(status=400)
    check = ["--verify", "ls -A; sleep 300 & sleep 300", "--verify-timeout", "3"]
    assert run(lab, "--sandbox", "workspace-write", *check)[1]["error"] == "turn_failed"
    result = lab.ok("report")["check"]
    assert (result["status"], ".codex" in result["output"].split()) == (None, True)
    assert [path.name for path in lab.project.iterdir()] == ["PLAN.md"]
    eventually(lambda: not lab.servers())


def test_it_does_not_start_without_the_sandbox_that_its_check_needs(lab):
    lab.init(ONE)
    script = lab.write(f'#!/bin/sh\n[ "$1" = sandbox ] && exit 1\nexec "{lab.codex}" "$@"\n', lab.root / "codex")
    script.chmod(0o755)
    error = lab.error("run", "--verify", "true", env={"CODEX_BIN": str(script)})
    assert (error["error"], lab.model.requests) == ("no_sandbox", [])


@pytest.mark.parametrize(("sandbox", "warning"), [("read-only", "write the plan"), ("workspace-write", "commit")])
def test_it_warns_of_what_the_sandbox_forbids(lab, sandbox, warning):
    lab.git("init")
    lab.init(ONE)
    lab.configure({"approvals_reviewer": "auto_review", "approval_policy": "on-request"})
    warnings = run(lab, "--max-turns", "1", "--sandbox", sandbox)[1]["warnings"]
    assert [f"cannot {warning}" in each for each in warnings if "sandbox cannot" in each] == [True]
    assert any("approvals_reviewer" in each for each in warnings)


def test_a_turns_time_limit_ends_the_turn_and_the_token_limit_the_run(lab):
    lab.init(TWO)
    lab.model.script.extend([shell("sleep 30"), shell(TICK), say("It took 0.2 s. " + "More. " * 50, tokens=500)])
    status, report = run(lab, "--turn-timeout", "4s", "--max-tokens", "400")
    assert (status, report["turns"], report["tasks_done"]) == (4, 2, 1)
    assert lab.ok("status")["last_run"]["answer"].startswith("It took 0.2 s.")


def test_the_last_tick_and_a_move_in_one_command_end_it_well(lab):
    lab.install()
    lab.write("- [ ] Read plans/other.md.\n", "plans/PLAN.md")
    lab.write(ONE, "plans/other.md")
    lab.ok("goal", "follow", "plans/*.md")
    lab.ok("deliver", "--prompt", "Do plans/PLAN.md.")
    lab.model.script.extend([*doing(f"cd plans; {TICK}; mkdir completed; mv PLAN.md completed"), judging()])
    status, report = run(lab)
    assert (status, report["plans"], "Read plans/other.md." in prompts(lab)[-1]) == (0, ["plans/PLAN.md"], True)


def test_a_stop_hook_does_not_replace_a_reviews_findings(lab):
    lab.register("- [x] Parse the file.\n")
    once = """grep -q '"stop_hook_active":true' || echo '{"decision": "block", "reason": "Anything else?"}'"""
    lab.hooks_file.write_text(json.dumps({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": once}]}]}}))
    lab.trust_all_hooks()
    lab.model.script.extend([judging("fail", "It drops a row."), judging("pass")])
    assert run(lab, "--max-turns", "1")[1]["review"] and "It drops a row." in "".join(prompts(lab))
    lab.model.script.extend([say("It drops a row."), say("Nothing else.")])
    assert lab.ok("review")["answer"] == "It drops a row.\n\nNothing else."


def kill(lab, process):
    process.kill()
    process.communicate()
    eventually(lambda: not lab.servers())


@pytest.mark.slow
def test_killed_in_the_check_or_after_a_verdict_it_goes_on(lab):
    lab.init("- [x] Parse the file.\n")
    flags = ["--verify", "test -e begun || { touch begun; sleep 300; }"]
    process = lab.spawn("run", *flags)
    eventually((lab.project / "begun").exists)
    assert (lab.ok("report")["outcome"], lab.error("run", *flags)["error"]) == ("running", "run_going")
    kill(lab, process)
    assert lab.ok("status")["last_run"]["outcome"] == "killed"

    asked, release = threading.Event(), threading.Event()
    lab.model.script.extend([judging("fail", "It drops a row."), lambda _: asked.set() or (release.wait(30) and say())])
    process = lab.spawn("run", *flags)
    eventually(asked.is_set)
    kill(lab, process)
    release.set()
    lab.model.script.extend([say(), judging()])
    assert (run(lab, *flags)[0], "It drops a row." in lab.model.work[-2].texts("user")[-1]) == (0, True)


@pytest.mark.slow
def test_a_spec_that_is_weakened_on_its_way_into_the_archive_is_still_lost(lab):
    change = "openspec/changes/add-x"
    lab.write(ONE, f"{change}/tasks.md")
    lab.write("### Requirement: Rows\nIt SHALL keep every row.\n", f"{change}/specs/x/spec.md")
    lab.ok("init", "--yes")
    editing = "sed -i 's/every row/some rows/' add-x/specs/x/spec.md; sed -i 's/\\[ \\]/[x]/' add-x/tasks.md"
    lab.model.script.append(shell(f"cd openspec/changes; {editing}; mkdir archive; mv add-x archive/2026-add-x"))
    status, report = run(lab, change)
    assert (status, [each["before"] for each in report["unapproved"]]) == (5, ["It SHALL keep every row."])


@pytest.mark.slow
def test_killed_after_the_plan_was_put_away_it_goes_on(lab):
    lab.init(ONE)
    asked, release = threading.Event(), threading.Event()
    lab.model.script.extend(doing(f"{TICK}; mkdir completed; mv PLAN.md completed"))
    lab.model.script.extend([lambda _: asked.set() or (release.wait(30) and say()), judging()])
    process = lab.spawn("run", "PLAN.md")
    eventually(asked.is_set)
    kill(lab, process)
    release.set()
    assert run(lab, "PLAN.md")[0] == 0


def test_a_tick_does_not_outweigh_the_agents_word_that_it_is_blocked(lab):
    lab.init(ONE)
    lab.model.script.extend([shell(TICK), say("BLOCKED: the tests still fail")])
    status, report = run(lab, "--no-review")
    assert (status, report["tasks"][0]["reason"]) == (3, "the tests still fail")


def test_a_requirement_that_comes_during_the_review_is_reviewed_too(lab):
    lab.init("- [x] Parse the file.\n")
    lab.model.script.extend([lambda _: lab.write(f"{lab.plan}\nIt must be fast.\n") and judging(), judging()])
    assert (run(lab)[0], "It must be fast." in oracle.holds(lab.last)["PLAN.md"]) == (0, True)

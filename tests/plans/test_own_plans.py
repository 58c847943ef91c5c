"""Each thread holds its own plan, on the real Codex."""

import json
import shlex
import threading

import oracle
import pytest
from planning import (
    AUTH,
    BILLING,
    CONSTITUTION,
    SEARCH,
    WAYS_TO_WRITE,
    add_feature,
    adding,
    cell,
    follow,
    fork,
    patch,
    plan,
    pointer,
    spawn,
)
from support import CODE_MODE_MODEL, COMPACTS, eventually, turn_id, warnings

from loopx_context.demo.loopback import Reply, function_call, say, shell


def held(lab, codex, thread, prompt="Go on."):
    codex.turn(thread, prompt)
    texts = oracle.in_force(lab.last)
    assert texts == {name: (lab.project / name).read_text() for name in texts}
    return set(texts)


@pytest.mark.slow
def test_spec_kit_follows_its_pointer_for_new_threads_and_for_the_one_that_moved_it(lab):
    old = add_feature(lab, "001-login")
    lab.write("Be kind.\n", CONSTITUTION)
    lab.write(pointer("001-login"), ".specify/feature.json")
    script = 'for f in spec plan tasks; do echo "- [ ] New $f" > specs/002-export/$f.md; done'
    script = f"mkdir specs/002-export; {script}; echo {shlex.quote(pointer('002-export'))} > .specify/feature.json"
    lab.write(script, ".specify/scripts/bash/create-new-feature.sh")
    new = {name.replace("001-login", "002-export") for name in old}
    assert lab.ok("init", "--yes")["rules"][0]["default"] == "specs/001-login"
    with lab.driver() as codex, lab.driver() as beside:
        mover, worker = codex.new_thread(), beside.new_thread()
        assert held(lab, codex, mover) == {*old, CONSTITUTION}
        wait = "touch started; until [ -e moved ]; do sleep 0.05; done; cat .specify/feature.json; ls specs"
        lab.model.script.append(shell(wait))
        beside.call("turn/start", object, threadId=worker, input=[{"type": "text", "text": "Work."}])
        eventually((lab.project / "started").exists)
        lab.model.script.append(shell("bash .specify/scripts/bash/create-new-feature.sh 'An export'"))
        assert warnings(codex.turn(mover)) == ["loopx-context: This thread's plan is now specs/002-export."]
        assert set(oracle.in_force(lab.last)) == {*new, CONSTITUTION}
        (lab.project / "moved").touch()
        beside.until_turn_ends(worker)
        assert set(oracle.holds(lab.last)) == {*old, CONSTITUTION}

        assert held(lab, codex, codex.new_thread()) == {*new, CONSTITUTION}
        assert "001-login" not in "".join(lab.last.texts())
        introductions = [
            message.partition(" bytes]\n")[2][:22] for message in oracle.messages(lab.last)[0].split("\n[loopx-")
        ]
        assert len(set(introductions)) == 4
        assert "project's Goal" not in "".join(lab.last.texts())
        for driver, thread, own in ((codex, mover, new), (beside, worker, old)):
            driver.compact(thread)
            driver.turn(thread)
            assert set(oracle.holds(lab.last)) == {*own, CONSTITUTION}


@pytest.mark.slow
def test_two_threads_hold_their_own_plans_through_everything_and_a_third_holds_neither(lab):
    lab.install()
    follow(lab, AUTH, BILLING)
    with lab.driver() as codex:
        threads = {name: codex.new_thread() for name in (AUTH, BILLING, None)}
        for name, thread in threads.items():
            told = warnings(codex.turn(thread, f"Work on {name}." if name else "What time is it?"))
            assert told == ([f"loopx-context: This thread's plan is now {name}."] if name else [])
        [index] = oracle.messages(lab.last)
        assert len(index.encode()) < 1000
        assert AUTH in index and BILLING in index

        def check(driver):
            for name, thread in threads.items():
                assert held(lab, driver, thread) == set(oracle.holds(lab.last)) == {name} - {None}

        for name in (AUTH, BILLING):
            lab.write(plan(name) + "- [ ] One more.\n", name)
        check(codex)
        assert oracle.messages(lab.last) == [index]
        for thread in threads.values():
            codex.compact(thread)
        check(codex)
        threads = {name: fork(codex, thread) for name, thread in threads.items()}
        check(codex)
    with lab.driver() as codex:
        for thread in threads.values():
            codex.call("thread/resume", object, threadId=thread)
            codex.compact(thread)
        check(codex)


@pytest.mark.parametrize("way", WAYS_TO_WRITE)
def test_a_plan_that_a_sandboxed_agent_creates_is_its_goal_after_the_next_compaction(lab, codex, way):
    follow(lab, AUTH, BILLING)
    bystander = codex.new_thread()
    codex.turn(bystander)
    model, reply = WAYS_TO_WRITE[way](SEARCH, plan("search"))
    lab.model.script.append(reply)
    codex.turn(codex.new_thread(model=model, sandbox="workspace-write"), "Plan the search.")
    assert lab.model.requests[-2].is_compaction
    assert oracle.holds(lab.last) == {SEARCH: plan("search")}
    assert held(lab, codex, bystander) == set()


def test_an_ephemeral_thread_takes_the_plans_that_it_names_or_writes(lab, codex):
    follow(lab, AUTH, BILLING)
    thread = codex.new_thread(ephemeral=True)
    assert held(lab, codex, thread, f"Do @{AUTH}") == {AUTH}
    lab.model.script.append(WAYS_TO_WRITE["redirection"](SEARCH, plan("search"))[1])
    assert held(lab, codex, thread) == {AUTH, SEARCH}


def test_only_a_thread_with_no_plan_takes_one_by_editing_it_and_none_by_reading_two(lab, codex):
    follow(lab, AUTH, BILLING)
    thread = codex.new_thread()
    lab.model.script.append(shell(f"cat {AUTH}; sed -n 1p {BILLING}"))
    assert held(lab, codex, thread) == set()
    for name in (AUTH, BILLING):
        codex.turn(thread)
        lab.model.script.append(shell(f"cd docs/plans && sed -i 's/Step 1 /Stage 1 /' {name.rpartition('/')[2]}"))
        assert held(lab, codex, thread) == {AUTH}


@pytest.mark.parametrize("in_a_cell", [False, True])
def test_a_thread_takes_the_plan_that_its_first_turn_opens(lab, codex, in_a_cell):
    follow(lab, AUTH, BILLING)
    thread = codex.new_thread(model=CODE_MODE_MODEL if in_a_cell else "scripted")
    for command in ("ls docs/plans; grep -c Step docs/plans/*.md", "cd docs/plans && sed -n 1,9p auth.md"):
        source = f"text(await tools.exec_command({json.dumps({'cmd': command})}))"
        lab.model.script.append(cell(source) if in_a_cell else shell(command))
    assert held(lab, codex, thread) == {AUTH}
    assert "only consulted" in oracle.messages(lab.last)[-1]
    codex.compact(thread)
    assert held(lab, codex, thread) == {AUTH}
    assert "only consulted" in "".join(oracle.messages(lab.last))


def test_a_second_plan_that_is_opened_brings_the_list_back_and_a_later_turn_takes_none(lab, codex):
    follow(lab, AUTH, BILLING)
    wavering, late = codex.new_thread(), codex.new_thread()
    lab.model.script += [shell(f"cat {AUTH}"), shell(f"cat {BILLING}")]
    assert held(lab, codex, wavering) == set()
    assert "has no plan" in oracle.messages(lab.last)[-1]
    lab.model.script += [shell("true"), shell("true")]
    codex.turn(late)
    lab.model.script.append(shell(f"cat {AUTH}"))
    assert held(lab, codex, late) == set()


def test_agents_md_a_summary_and_a_subagents_task_name_no_plan(lab, codex):
    follow(lab, AUTH, BILLING, SEARCH)
    lab.write(f"See {BILLING}.\n", "AGENTS.md")
    reply_to = lab.model.reply_to
    lab.model.reply_to = lambda request: [reply_to(request), say(f"We did {BILLING}.")][request.is_compaction]
    thread = codex.new_thread()
    assert held(lab, codex, thread, f"Do {AUTH}") == {AUTH}
    lab.write(plan(AUTH, done=True), AUTH)
    codex.compact(thread)
    lab.model.script.append(spawn())
    codex.turn(thread)
    eventually(lambda: len({request.thread for request in lab.model.work}) == 2)
    codex.review(thread)
    assert len({request.thread for request in lab.model.work}) == 3
    assert {tuple(oracle.holds(request)) for request in lab.model.work} == {(AUTH,)}


def test_the_objective_of_a_goal_run_stands_in_for_its_prompt(lab, codex):
    follow(lab, AUTH, BILLING)
    thread = codex.new_thread()
    codex.call("thread/goal/set", object, threadId=thread, objective=f"Finish {BILLING}.", status="active")
    eventually(lambda: lab.model.work)
    codex.call("thread/goal/set", object, threadId=thread, status="paused")
    assert set(oracle.holds(lab.model.work[0])) == {BILLING}


def test_a_fork_starts_with_the_plan_that_its_parent_had_when_it_was_made(lab, codex):
    follow(lab, AUTH, BILLING)
    thread = codex.new_thread()
    lab.model.script.append(patch(adding(SEARCH, plan("search"))))
    codex.turn(thread)
    child = fork(codex, thread)
    lab.ok("goal", "use", AUTH, "--thread", thread)
    assert held(lab, codex, thread) == {AUTH}
    assert held(lab, codex, child) == {SEARCH}


def test_a_choice_by_hand_holds_until_the_next_one_also_through_a_revert(lab, codex):
    follow(lab, AUTH, BILLING, SEARCH)
    thread = codex.new_thread()
    codex.turn(thread, f"Do {AUTH}")
    assert lab.ok("goal", "use", "billing", "--thread", thread[:13]) == {"thread": thread, "plan": BILLING}
    assert held(lab, codex, thread, f"Look at {SEARCH}") == {BILLING}
    codex.call("thread/revert", object, threadId=thread, beforeTurnId=turn_id(codex.turn(thread)))
    assert held(lab, codex, thread) == {BILLING}
    assert lab.ok("read", env={"CODEX_THREAD_ID": thread})["goal"] == BILLING
    lab.ok("goal", "use", SEARCH, env={"CODEX_THREAD_ID": thread})
    assert held(lab, codex, thread) == {SEARCH}
    assert lab.ok("status")["threads"][0]["plans"] == [SEARCH]
    assert lab.error("goal", "use", "README.md", "--thread", thread)["candidates"] == [AUTH, BILLING, SEARCH]


def test_a_prompt_whose_hook_failed_still_names_its_plan(lab):
    lab.install()
    follow(lab, AUTH, BILLING)
    lab.change_hooks(lambda event, handler: handler.update({"command": "false"} if event == "UserPromptSubmit" else {}))
    with lab.driver() as codex:
        lab.model.script.append(shell("true"))
        assert held(lab, codex, codex.new_thread(), f"Do {BILLING}") == {BILLING}


@pytest.mark.slow
def test_each_plan_has_its_own_working_thread_and_reviewer(lab):
    follow(lab, AUTH, BILLING)
    runs = [
        lab.spawn("deliver", "--plan", name, "--prompt", f"Unlike {SEARCH} and {AUTH}.") for name in (AUTH, BILLING)
    ]
    assert [run.wait(120) for run in runs] == [0, 0]
    threads = {name: lab.ok("thread", "list", "--plan", name)["thread"] for name in (AUTH, BILLING)}
    assert {request.thread: set(oracle.holds(request)) for request in lab.model.work} == {
        thread: {name} for name, thread in threads.items()
    }
    lab.model.script.extend([shell("true", tokens=COMPACTS), say("It lacks tests.")])
    assert lab.ok("review", "--plan", BILLING, "--prompt", f"Unlike {AUTH}?")["parked"] == threads[BILLING]
    assert set(oracle.holds(lab.last)) == {BILLING}
    assert lab.ok("deliver", "--plan", AUTH)["continuation"] == "resumed"
    lab.model.script.append(shell("true", tokens=COMPACTS))
    report = lab.ok("deliver", "--plan", BILLING, "--prompt", "Go on.")
    assert (report["continuation"], report["plans"], len(report["review_answers"])) == ("forked", [BILLING], 1)
    assert set(oracle.holds(lab.last)) == {BILLING}
    assert lab.ok("thread", "list")["thread"] is None


def test_the_default_of_deliver_gives_way_to_a_first_prompt_that_names_another_plan(lab):
    follow(lab, AUTH)
    lab.write(plan(BILLING, done=True), BILLING)
    assert lab.ok("deliver")["plans"] == [AUTH]
    assert lab.ok("deliver", "--prompt", f"Explain {BILLING}")["plans"] == [BILLING]
    assert set(oracle.in_force(lab.last)) == {BILLING}


def test_what_others_do_around_a_threads_commands_does_not_move_it(lab, codex):
    own = add_feature(lab, "001-login")
    lab.write(pointer("001-login"), ".specify/feature.json")
    lab.ok("goal", "follow", "--layout", "speckit")
    follow(lab)
    lab.write("import sys, time; time.sleep(float(sys.argv[1]))", "test_search.py")

    def just_before(_):
        add_feature(lab, "002-export")
        lab.write(pointer("002-export"), ".specify/feature.json")
        return shell("python3 test_search.py 0 && git add app.py")

    def meanwhile(_):
        threading.Timer(0.4, lab.write, [plan("search"), SEARCH]).start()
        return shell("python3 test_search.py 1")

    lab.model.script.extend([just_before, meanwhile])
    assert held(lab, codex, thread := codex.new_thread()) == own
    lab.model.script.append(shell(f"echo {shlex.quote(pointer('002-export'))} > .specify/feature.json"))
    assert held(lab, codex, thread) == {name.replace("001-login", "002-export") for name in own}


@pytest.mark.parametrize(
    "command",
    [
        f"echo '- [ ] a' > {SEARCH}; sleep 30",
        "echo '- [ ] a' > docs/plans/$(echo sea)rch.md",
        "sh new.sh 'Site search'",
    ],
    ids=["still-running", "computed-name", "script"],
)
def test_other_ways_to_create_a_plan(lab, codex, command):
    follow(lab, AUTH, BILLING)
    lab.write(f"echo '- [ ] a' > {SEARCH}", "new.sh")
    call = function_call("exec_command", {"cmd": command, "login": False, "yield_time_ms": 1500})
    lab.model.script.append(Reply([call], COMPACTS))
    assert held(lab, codex, codex.new_thread()) == {SEARCH}

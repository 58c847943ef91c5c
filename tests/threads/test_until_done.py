"""`deliver --until-done`, on the real Codex."""

import json
import threading
from types import SimpleNamespace

import oracle
import pytest
from owning import MEMORY, WEAKENED, updating
from planning import add_feature, patch, pointer
from support import ROOT, eventually

from loopx_context.demo.loopback import Reply, say, shell
from loopx_context.errors import ContextError
from loopx_context.system.deadline import Deadline
from loopx_context.threads.runs import retries
from loopx_context.threads.runs.working_tree import WorkingTree

PLAN = "# Plan\n\n- [ ] Parse the file.\n- [ ] Store each row.\n- [ ] Report errors.\n\n```\n- [ ] An example.\n```\n"
TICK = r"sed -i '0,/\[ \]/s//[x]/' "


def ticking(turns, path="PLAN.md"):
    return [step for _ in range(turns) for step in (shell(TICK + path), say())]


def run(lab, *flags):
    result = lab.run("deliver", "--until-done", "--json", *flags)
    return result.returncode, json.loads(result.stdout)


def test_it_works_through_the_example_plan(lab):
    lab.write((ROOT / "examples/PLAN.md").read_text())
    lab.model.script.extend(ticking(4))
    result = lab.run("deliver", "PLAN.md", "--until-done", "--sandbox", "workspace-write")
    assert result.returncode == 0, result.stderr
    assert (b"Turn 2: 2 of 4 tasks done" in result.stderr, b"Done: 4 of 4 tasks done, in 4 turns" in result.stderr) == (
        True,
        True,
    )
    lab.assert_holds("full", *["delta"] * 4)
    assert (run(lab)[1]["turns"], len(lab.model.work)) == (0, 8)


@pytest.mark.slow
def test_it_stalls_after_three_turns_that_change_nothing(lab):
    lab.init(PLAN)
    rewriting = shell("echo same > file.txt")
    lab.model.script.extend([say(), say(), rewriting, say(), rewriting, say(), say(), say("STOP, may I?")])
    status, report = run(lab)
    assert (status, report["outcome"], report["turns"], report["answer"]) == (3, "stalled", 6, "STOP, may I?")
    assert b"Stalled after 6 turns, just now.\n  The agent's last message: STOP, may I?" in lab.run("status").stdout


@pytest.mark.slow
def test_limits_end_it(lab):
    lab.init(PLAN)
    lab.model.script.extend([*ticking(1), shell("sleep 30")])
    status, report = run(lab, "--max-turns", "1")
    assert (status, report["outcome"], report["tasks_done"], report["tasks_open"]) == (4, "limit", 1, 2)
    assert run(lab, "--timeout", "3")[0] == 4
    eventually(lambda: not lab.servers())
    lab.model.script.append(shell("sleep 30"))
    assert lab.error("deliver", "--prompt", "Go.", "--timeout", "3")["error"] == "timeout"


DELETING = "sed -i '/^- \\[ \\] [PSR]/d' PLAN.md"


def test_deleting_the_tasks_is_not_finishing_them(lab):
    lab.init(PLAN)
    lab.model.script.extend([*ticking(1), shell(DELETING)])
    lab.model.default = lambda request: (
        say() if "Put back" in request.texts("user")[-1] else shell("sleep 5; touch went-on")
    )
    status, report = run(lab)
    assert (status, report["outcome"], len(report["unapproved"]), report["turns"]) == (5, "unapproved", 2, 3)
    assert (run(lab)[0], (lab.project / "went-on").exists()) == (5, False)
    lab.ok("goal", "approve", "--yes")
    assert run(lab)[0] == 0


def test_nor_is_cancelling_them_or_deleting_unprotected_ones(lab):
    lab.install()
    lab.register('[{"id": 1, "status": "pending"}]', "tasks.json")
    lab.model.script.append(shell("sed -i s/pending/cancelled/ tasks.json"))
    assert run(lab)[0] == 5
    lab.ok("goal", "remove", "tasks.json")
    lab.register(PLAN + "- [x] Start.\n", "PLAN.md", "--no-protect")
    lab.model.script.append(shell(DELETING))
    assert run(lab)[0] == 5


def test_work_in_a_nested_repository_is_a_change(desk):
    desk.write("", "lib/a.py")
    desk.git("init")
    desk.git("init", "lib")
    tree = WorkingTree(str(desk.project))
    desk.write("Changed.\n", "lib/a.py")
    assert (tree.take_changes(), tree.take_changes()) == (["lib/a.py"], [])


def test_the_waits_double_until_it_gives_up(monkeypatch):
    def fail():
        raise ContextError("turn_failed", "the turn failed", outlook="transient")

    waits = []
    monkeypatch.setattr(retries, "time", SimpleNamespace(sleep=waits.append))
    with pytest.raises(ContextError, match="the turn failed"):
        retries.trying_again(fail, Deadline(), print)
    assert waits == [2, 4, 8, 16, 32, 64, 128, 256, 512, 600, 600]


def test_its_prompt_approves_nothing_and_a_draft_is_protected_from_its_start(lab):
    lab.install()
    lab.write(f"{PLAN}\n## Acceptance\n{MEMORY}\n", "plans/a.md")
    lab.ok("goal", "follow", "plans/*.md")
    lab.model.script.append(patch(updating(MEMORY, WEAKENED, "plans/a.md")))
    assert run(lab, "--prompt", "Relax the acceptance criteria.")[0] == 5
    requests = len(lab.model.work)
    assert (run(lab)[0], len(lab.model.work)) == (5, requests)


def test_a_plan_with_no_tasks_is_refused(lab):
    lab.register("# Plan\n\n```\n- [ ] An example.\n```\n")
    assert (lab.error("deliver", "--until-done")["error"], lab.model.requests) == ("no_tasks", [])


@pytest.mark.parametrize(
    ("name", "text", "finishing"),
    [
        ("prd.json", '{"userStories": [{"id": "US-1", "passes": false}]}', "s/false/true/"),
        ("stories.yaml", "- id: a\n  status: done\n  phase: review\n- status: new\n", "s/new/done/"),
        ("sprint-status.yaml", "development_status:\n  1-1-login: ready-for-dev\n", "s/ready-for-dev/done/"),
    ],
)
def test_json_and_yaml_have_tasks_too(lab, name, text, finishing):
    lab.install()
    lab.register(text, name)
    lab.model.script.append(shell(f"sed -i {finishing} {name}"))
    status, report = run(lab)
    assert (status, report["turns"]) == (0, 1)


def test_only_the_threads_own_task_file_counts(lab):
    lab.install()
    add_feature(lab, "001-login")
    lab.write("- [ ] Log in.\n", "specs/001-login/tasks.md")
    lab.write(pointer("001-login"), ".specify/feature.json")
    lab.ok("goal", "follow", "--layout", "speckit")
    lab.register(PLAN)
    lab.model.script.extend(ticking(1, "specs/001-login/tasks.md"))
    status, report = run(lab)
    assert (status, report["turns"]) == (0, 1)


@pytest.mark.parametrize("failure", [429, 500, 503])
def test_a_passing_error_is_tried_again(lab, failure):
    lab.init("- [ ] Parse the file.\n")
    lab.model.script.extend([Reply(status=failure), *ticking(1)])
    assert run(lab)[0] == 0


@pytest.mark.parametrize("failure", [400, 401])
def test_a_lasting_error_ends_it(lab, failure):
    lab.init(PLAN)
    lab.model.default = lambda _: Reply(status=failure)
    status, report = run(lab, "--timeout", "60")
    assert (status, report["error"], b"Trying again" in lab.run("deliver", "--until-done").stderr) == (
        1,
        "turn_failed",
        False,
    )


@pytest.mark.slow
def test_after_a_kill_the_same_command_goes_on(lab):
    lab.init(PLAN)
    asked, release = threading.Event(), threading.Event()
    lab.model.script.extend([*ticking(1), lambda _: asked.set() or (release.wait(30) and say()), *ticking(2)])
    process = lab.spawn("deliver", "--until-done", "--new")
    eventually(asked.is_set)
    process.kill()
    process.communicate()
    eventually(lambda: not lab.servers())
    release.set()
    status, report = run(lab, "--new")
    assert (status, report["turns"], {request.thread for request in lab.model.work}) == (0, 3, {report["thread"]})


@pytest.mark.slow
def test_reviews_come_between_turns(lab):
    lab.init(PLAN)
    lab.model.script.extend([*ticking(2), say("The parser drops the last row."), *ticking(1)])
    assert run(lab, "--review-every", "2")[0] == 0
    assert "drops the last row" in "".join(lab.last.texts("assistant"))
    assert oracle.holds(lab.last)["PLAN.md"] == lab.plan
    assert lab.ok("status")["last_review"]["answer"] == "The parser drops the last row."


def test_off_runs_the_turn_with_only_the_pointer(lab):
    lab.init()
    lab.model.script.append(shell("true"))
    report = lab.ok("deliver", "--context-delivery", "off", "--prompt", "Go.")
    assert (oracle.messages(lab.last), report["answer"]) == ([], "Done.")
    assert lab.last.texts("user")[-1].startswith("Read the Goal PLAN.md with: ")
    assert lab.ok("deliver", "--context-delivery", "on", "--prompt", "Go.")["thread"] != report["thread"]
    lab.assert_holds("full")


def test_a_profile_and_overrides_reach_new_and_resumed_threads(lab):
    lab.init(PLAN)
    lab.write('model = "night"\n[features]\ngoals = false\n', lab.codex_home / "night.config.toml")
    lab.ok("deliver", "--prompt", "Go.", "--profile", "night", "-c", "developer_instructions=Be brief.")
    assert (lab.last.body["model"], "Be brief." in "".join(lab.last.texts())) == ("night", True)
    lab.ok("deliver", "--prompt", "Go.", "-c", 'model="day"')
    assert lab.last.body["model"] == "day"
    lab.ok("review", "--profile", "night")
    assert lab.last.body["model"] == "night"
    assert lab.error("deliver", "--profile", "none")["error"] == "bad_profile"
    assert lab.error("deliver", "-c", "model")["error"] == "usage"


def test_a_plan_that_cannot_be_parsed_is_never_done(lab):
    lab.register("- [x] Parse the file.\n\n```\nAn example that is never closed.\n")
    assert "the code fence on line 3 is never closed" in lab.error("deliver", "--until-done")["problem"]

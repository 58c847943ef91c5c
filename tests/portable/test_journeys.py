"""The main journeys, with the real Codex. They need no POSIX shell, so they also run on Windows."""

import json
import sys

import oracle
import pytest
from portable import PLAN, User

from loopx_context.demo.lab import warnings
from loopx_context.demo.loopback import Reply, function_call, patch, say, shell

SHELLS = ["powershell", "cmd"] if sys.platform == "win32" else ["posix"]
MEMORY, WEAKENED = "- Peak memory stays under 256 MiB.", "- Peak memory stays under 2 GiB."
pytestmark = [pytest.mark.codex, pytest.mark.slow]


@pytest.fixture
def user(request):
    with User(getattr(request, "param", SHELLS[-1])) as user:
        user.write(PLAN)
        yield user


@pytest.mark.parametrize("user", SHELLS, indirect=True)
def test_hooks_deliver_warn_and_show_commands_that_run(user):
    user.ok("init", "--yes")
    with user.driver() as codex:
        codex.turn(thread := codex.new_thread())
        user.write(PLAN.replace("Fact 7 ", "Fact seven "))
        user.model.script.append(patch(MEMORY, WEAKENED))
        assert "An agent changed" in " ".join(warnings(codex.turn(thread)))
        assert (user.holds_the_plan, oracle.kinds(user.last)) == (True, ["full", "delta", "notice"])
    assert user.run("diff", "--check").returncode == 5
    reading = user.ok("goal", "reject", "--yes")["rejected"][0]["read"]
    assert user.plan.splitlines() == PLAN.replace("Fact 7 ", "Fact seven ").splitlines()
    with user.driver() as codex:
        codex.call("thread/resume", object, threadId=thread)
        user.model.script.append(shell(reading))
        codex.turn(thread)
    assert (WEAKENED in user.last.texts("tool")[-1], oracle.holds(user.last)["PLAN.md"]) == (True, user.plan)
    assert len(list((user.home / ".local/state/loopx-context/threads").glob("*.json"))) == 1
    assert user.ok("status")["threads"][0]["goals"][0]["holds"] == "current"
    assert user.run("read", "--all").stdout.decode() == user.plan
    user.ok("uninstall")
    assert "trusted_hash" not in (user.codex_home / "config.toml").read_text("utf-8")


def test_the_gate_answers_for_a_thread_that_has_its_plan(user):
    user.ok("init", "--yes")
    with user.driver() as codex:
        codex.turn(thread := codex.new_thread())
        codex.turn(thread)
        (last_miss := user.home / ".local/state/loopx-context/cache/last-miss").unlink()
        codex.turn(thread)
    assert not last_miss.exists(), last_miss.read_text("utf-8")


def test_doctor_tries_the_installed_hooks(user):
    user.ok("init", "--yes")
    assert {each["check"]: each["level"] for each in user.ok("doctor", "--live")["findings"]}["live"] == "ok"


def test_deliver_review_and_return(user):
    first = user.ok("deliver", "PLAN.md", "--prompt", "Go.")["thread"]
    user.model.script.append(say("It drops a row."))
    user.ok("review")
    assert user.ok("deliver", "--prompt", "Mend it.")["thread"] != first
    assert (user.holds_the_plan, oracle.kinds(user.last)) == (True, ["full"])
    assert "It drops a row." in "".join(user.last.texts("assistant"))


@pytest.mark.parametrize("user", SHELLS, indirect=True)
def test_a_run_ends_checked(user):
    user.write(PLAN.replace("[ ] Store", "[x] Store"))
    user.ok("install", "--yes")
    passing = say(json.dumps({"verdict": "pass", "summary": "Good.", "findings": []}))
    ticking = patch("- [ ] Parse the file.", "- [x] Parse the file.")
    user.model.script.extend([ticking, say(), shell("mkdir built"), say(), passing])
    report = user.ok("run", "PLAN.md", "--verify", 'cd "built"')
    assert (report["outcome"], report["turns"], report["warnings"]) == ("done", 2, [])


def test_a_prompt_names_a_plan_in_the_systems_own_spelling(user):
    for name in ("auth", "export"):
        user.write(PLAN, f"docs/plans/{name}.md")
    user.ok("goal", "follow", "docs/plans/*.md")
    user.ok("deliver", "--prompt", f"Do {user.project / 'docs' / 'plans' / 'auth.md'}.")
    assert list(oracle.holds(user.last)) == ["docs/plans/auth.md"]


@pytest.mark.parametrize("store", ["sqlite", "file"])
def test_the_ledger_and_its_tools(user, store):
    user.ok("work", "init", "--store", store, "--mcp", "--yes")
    key = user.ok("inbox", "add", "Prüfe das.")["id"]
    result = {"request_id": key, "update_id": "u1", "text": "Geprüft."}
    user.model.script.append(Reply([function_call("return_result", result, namespace="mcp__loopx_context")]))
    user.ok("deliver", "--prompt", "Go.", "--model", "scripted")
    assert "Prüfe das." in oracle.holds(user.model.work[0])["agenda"]
    assert user.ok("inbox", "show", key)["results"][0]["text"] == "Geprüft."


def test_the_demo(user):
    result = user.run("demo")
    assert (result.returncode, b"0 bytes are sent" in result.stdout) == (0, True), result.stderr.decode()


if sys.platform == "win32":

    def test_two_spellings_are_one_goal_one_project_and_one_author(user):
        shouted = user.root / "PROJECT"
        user.ok("init", "plan.md", "--yes", cwd=shouted)
        assert user.ok("goal", "add", "Plan.MD")["id"] == "PLAN.md"
        user.model.script.append(patch(MEMORY, WEAKENED, "plan.md"))
        with user.driver() as codex:
            assert "An agent changed" in " ".join(warnings(codex.turn(codex.new_thread(cwd=str(shouted)))))
        assert user.holds_the_plan

    def test_a_weakening_by_a_copy_of_an_older_file_is_the_agents(user):
        user.write(PLAN.replace(MEMORY, WEAKENED), "older.txt")
        user.ok("init", "PLAN.md", "--yes")
        user.model.script.append(shell("copy /y older.txt plan.md"))
        with user.driver() as codex:
            assert "Did you change" in " ".join(warnings(codex.turn(codex.new_thread())))

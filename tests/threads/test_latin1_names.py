"""A name that is not UTF-8 either works or gives an error with a way out."""

import os
import sys

import pytest
from support import PLAN

pytestmark = pytest.mark.skipif(sys.platform == "darwin", reason="macOS allows no such names")

NAME = os.fsdecode(b"caf\xe9")


def assert_refused(error, what):
    assert error["error"] == "bad_encoding"
    assert what in error["problem"]
    assert error["fix"]


@pytest.mark.slow
def test_as_the_plans_name(lab):
    plan = lab.write(PLAN, f"{NAME}.md").name
    lab.git("init")
    lab.git("add", "--all")
    lab.git("commit", "-m", "Plan")
    for flags in ([], ["--git"], ["--history", "."]):
        assert lab.ok("bench", plan, *flags)["cold"]["resend"] == len(PLAN)
    assert lab.ok("demo", plan)["steps"][0]["sent"] == "full"

    def follow_pointer(*flags):
        line = lab.run("deliver", plan, "--context-delivery=off").stdout.decode()
        return lab.program("bash", "-c", " ".join([line.partition("with: ")[2].strip(), *flags])).stdout.decode()

    assert follow_pointer() == PLAN
    assert lab.ok("deliver", plan, "--prompt", "Go.")["captures"][0]["goal"] == "caf\\udce9.md"
    assert PLAN in lab.last.messages[0]
    assert lab.ok("deliver")["captures"][0]["kind"] == "reuse"
    assert follow_pointer("--all") == PLAN


@pytest.mark.slow
def test_as_the_projects_folder(lab):
    folder = lab.write(PLAN, f"../{NAME}/PLAN.md").parent
    assert "not valid UTF-8" in lab.ok("init", "PLAN.md", "--yes", cwd=folder)["install"]["warnings"][0]
    assert lab.ok("bench", cwd=folder)["cold"]["resend"] == len(PLAN)
    assert lab.ok("demo", "PLAN.md", cwd=folder)["steps"][0]["sent"] == "full"
    assert lab.ok("thread", "list", cwd=folder)["thread"] is None
    for command in (["deliver"], ["review", "--prompt", "Check."], ["thread", "fork"]):
        assert_refused(lab.error(*command, cwd=folder), "the project's folder")


def test_as_the_state_directory(lab):
    lab.env["LOOPX_CONTEXT_HOME"] = str(lab.root / NAME)
    lab.write(PLAN)
    assert lab.ok("deliver", "PLAN.md")["captures"][0]["kind"] == "full"
    assert lab.ok("bench")["cold"]["resend"] == len(PLAN)
    for command in (["install", "--yes"], ["deliver", "--prompt", "Go."]):
        assert_refused(lab.error(*command), "the state directory")
    assert not lab.hooks_file.exists()


def test_as_the_codex_home_or_a_flags_value(lab):
    lab.register()
    for command in (["install", "--yes"], ["deliver"]):
        assert_refused(lab.error(*command, env={"CODEX_HOME": str(lab.root / NAME)}), "the Codex home")
    for flag in ("--thread", "--model"):
        assert_refused(lab.error("deliver", flag, NAME), "caf")

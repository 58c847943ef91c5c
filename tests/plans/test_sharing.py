"""`.loopx-context.toml`: written by one, and without effect for the others until they accept it."""

import os
import pty
import subprocess

import oracle
import pytest
from planning import (
    add_feature,
)
from support import PLAN, PROGRAM, warnings

SHARED = ".loopx-context.toml"


def commit_all(lab):
    lab.git("init")
    lab.git("add", ".")
    lab.git("commit", "-m", "Share")


@pytest.mark.slow
@pytest.mark.cold
def test_a_clone_is_told_once_accepts_and_must_accept_a_change_again(lab, codex):
    lab.write(PLAN)
    lab.write("Later.\n", "LATER.md")
    names = add_feature(lab, "001-a")
    lab.ok("goal", "follow", "--layout", "speckit")
    lab.ok("init", "PLAN.md", "--no-subagents", "--share")
    assert len(warnings(codex.turn(codex.new_thread()))) == 1
    commit_all(lab)
    lab.git("clone", ".", "../clone")
    lab.project = lab.root / "clone"

    def two_new_threads():
        events = [event for _ in range(2) for event in codex.turn(codex.new_thread(cwd=str(lab.project)))]
        return [line for line in warnings(events) if SHARED in line], set(oracle.holds(lab.last))

    [line], held = two_new_threads()
    assert ("loopx-context init" in line, held) == (True, set())
    refused = lab.run("init")
    assert (refused.returncode, b"the file PLAN.md" in refused.stderr, two_new_threads()) == (1, True, ([], set()))
    assert lab.ok("init", "--yes")["goal"]["subagents"] is False
    assert two_new_threads() == ([], {"PLAN.md", *names})

    lab.write((lab.project / SHARED).read_text().replace("PLAN.md", "LATER.md"), SHARED)
    [line], held = two_new_threads()
    assert ("has changed" in line, held) == (True, {"PLAN.md", *names})
    assert lab.error("init", "--share")["error"] == "not_confirmed"
    lab.ok("init", "--yes")
    assert two_new_threads() == ([], {"LATER.md", *names})


def test_yes_accepts_only_layouts_and_tracked_files_and_a_person_the_rest(lab):
    entries = [
        '[[goal]]\npath = "PLAN.md"',
        '[[goal]]\npath = ".env"',
        '[[goal]]\npath = "LINK.md"',
        '[[rule]]\npattern = ".e*v"',
    ]
    lab.write("\n".join(entries), SHARED)
    lab.write(PLAN)
    (lab.project / "LINK.md").symlink_to(".env")
    commit_all(lab)
    lab.write("TOKEN=secret\n", ".env")
    report = lab.ok("init", "--yes")
    assert ([goal["id"] for goal in report["goals"]], report["not_accepted"]) == (
        ["PLAN.md"],
        [".env", "LINK.md", ".e*v"],
    )
    screen, terminal = pty.openpty()
    os.write(screen, b"y\n")
    subprocess.run(
        [PROGRAM, "init"], cwd=lab.project, env=lab.env, stdin=terminal, stderr=terminal, check=True, timeout=60
    )
    assert b".env (check this" in os.read(screen, 9000)
    assert len(lab.ok("goal", "list")["goals"]) == 3


@pytest.mark.parametrize(
    "text",
    [
        "[broken",
        "format = 2",
        '[[goal]]\npath = "../outside.md"',
        '[[goal]]\npath = "/etc/passwd"',
        '[[goal]]\npath = "a"\nloopx = {root = "/", goal = "g"}',
        '[[rule]]\nlayout = "unknown"',
        '[[rule]]\nlayout = "kiro"\nfolder = "../.."',
        "[[rule]]\nlogs = true",
        '[[rule]]\nlayout = "kiro"\nmax_bytes = -5',
        '[[rule]]\nlayout = "kiro"\nencoding = "nope"',
    ],
    ids=range(10),
)
def test_a_bad_file_is_named_and_registers_nothing(lab, text):
    lab.write(text, SHARED)
    assert SHARED in lab.error("init", "--yes")["problem"]
    assert lab.ok("goal", "list")["goals"] == lab.ok("goal", "list")["rules"] == []

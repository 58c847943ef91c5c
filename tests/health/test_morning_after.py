"""`status` and `log` after a night's work, on the real Codex."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import termios

import pytest
from owning import OWNED, WEAKENING
from support import COMPACTS, PROGRAM

from loopx_context.demo.loopback import Reply, message, say, shell


@pytest.fixture
def night(lab):
    lab.init(OWNED.replace("[ ]", "[x]", 11))
    lab.model.script.extend([shell(WEAKENING, tokens=COMPACTS), Reply([message("Done.")], 1000, cached_tokens=600)])
    thread = lab.ok("deliver", "--prompt", "Build the importer, " + "and then some more, " * 10)["thread"]
    lab.model.script.append(Reply(status=400))
    lab.run("deliver", "--prompt", "Go on.")
    lab.model.script.append(say("Not done. " + "The parser drops the last row. " * 20))
    lab.ok("review")
    return thread


def on_a_terminal(lab, columns, *arguments):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    subprocess.run([PROGRAM, *arguments], cwd=lab.project, env=lab.env, stdin=theirs, stdout=theirs, check=True)
    screen = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    return re.sub(r"\x1b\[[\d;]*m", "", screen).splitlines()


def test_status_and_log_tell_what_happened(lab, night):
    report = lab.ok("status")
    reviewer, thread = report["threads"]
    assert [(each["plan"], each["tasks_done"], each["tasks_open"]) for each in report["progress"]] == [
        ("PLAN.md", 11, 32)
    ]
    assert (reviewer["role"], thread["role"], thread["title"][:18]) == ("reviewer", "parked", "Build the importer")
    assert (thread["compactions"], thread["last_turn"]["ending"]) == (1, "failed")
    assert (thread["input_tokens"], thread["cached_input_tokens"]) == (COMPACTS + 10 + 1000, 600)
    for columns in (80, 120):
        lines = on_a_terminal(lab, columns, "status")
        assert (len(lines) <= 24, max(map(len, lines)) <= columns) == (True, True), lines
        in_order = ["Unapproved", "11 of 43 tasks done", "Not done.", f"{night[:13]}  Build the", "last turn failed"]
        assert re.search(".*".join(in_order), " ".join(lines)), lines
        assert "bytes" not in " ".join(lines)
    assert b"bytes sent" in lab.run("status", "--verbose").stdout
    for command in ("log", "doctor"):
        lines = on_a_terminal(lab, 80, command)
        assert [line for line in lines if line.count("`") % 2 or (len(line) > 80 and " " in line.strip())] == []
    assert any(night in line for line in on_a_terminal(lab, 50, "thread", "list"))

    assert [turn["thread"] for turn in lab.ok("log", "--since", "1h")["failed_turns"]] == [night]
    assert b"a turn failed" in lab.run("log", "--thread", night[:20]).stdout
    assert lab.ok("log", "--since", "2999-01-01") == {"deliveries": [], "revisions": [], "failed_turns": []}
    assert lab.error("log", "--since", "soon")["error"] == "usage"


@pytest.mark.slow
def test_check_fails_just_when_the_latest_thread_lacked_its_goal(lab):
    def passes_after(*arguments, **env):
        lab.model.script.append(shell("true", tokens=COMPACTS))
        lab.program(lab.codex, "exec", "--skip-git-repo-check", *arguments, "Work.", env=env)
        return lab.run("status", "--check").returncode == 0

    lab.init()
    unused = lab.run("status", "--check")
    assert (unused.returncode, b"doctor" in unused.stderr) == (1, False)
    assert not passes_after(LOOPX_CONTEXT_DELIVERY="off")
    assert b"worked without PLAN.md" in lab.run("doctor").stdout
    assert passes_after()
    lab.edit()
    assert lab.run("status", "--check").returncode == 0
    assert not passes_after("resume", "--last", LOOPX_CONTEXT_DELIVERY="off")
    lab.ok("review", "--thread", lab.last.thread)
    assert lab.run("status", "--check").returncode == 1


def test_the_start_of_an_id_is_enough(lab):
    revision = lab.register()["documents"][0]["revision"]
    first, second = (lab.ok("deliver", "--new")["thread"] for _ in "ab")
    assert lab.ok("deliver", "--thread", first[:20])["thread"] == lab.ok("thread", "use", first[:20])["thread"] == first
    assert set(lab.error("deliver", "--thread", first[:2])["candidates"]) == {first, second}
    assert lab.ok("read", "--capture", revision[:6])["revision"] == revision
    lab.ok("work", "init")
    for noun in ("todo", "inbox"):
        id = lab.ok(noun, "add", "Check the export")["id"]
        assert lab.ok(noun, "show", id[:-4])["id"] == id


def test_init_fits_in_sixteen_lines_and_status_says_when_the_hooks_are_gone(lab):
    lab.write(OWNED)
    lines = on_a_terminal(lab, 80, "init", "--yes")
    assert (len(lines) <= 14, max(map(len, lines)) <= 80) == (True, True), lines  # Without --yes, two questions more.
    assert b"import sys" in lab.run("init", "--verbose").stdout
    assert b"Nothing needs you" in lab.run("status").stdout
    lab.ok("uninstall")
    assert b"nothing is delivered" in lab.run("status").stdout

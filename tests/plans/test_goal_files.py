"""Goal files that are missing, spoiled or still being saved."""

import os
import shlex
import threading
import time

import oracle
import pytest
from support import PLAN

from loopx_context import capture
from loopx_context.delivery.gather import overview
from loopx_context.plans import projects, reading, register
from loopx_context.plans.registry import Goal


def link_outside(path):
    (path.parent.parent / "secret").write_text("a secret")
    path.symlink_to("../secret")


BAD_FILES = {
    "missing": (lambda path: None, "missing"),
    "folder": (lambda path: path.mkdir(), "folder"),
    "pipe": (os.mkfifo, "pipe"),
    "legacy": (lambda path: path.write_bytes(b"caf\xe9"), "encoding"),
    "utf-16": (lambda path: path.write_bytes("a plan".encode("utf-16-le")), "encoding"),
    "outside": (link_outside, "out of the project"),
    "loop": (lambda path: path.symlink_to(path.name), "cannot be read"),
}


@pytest.mark.parametrize(("spoil", "cause"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_fails_a_command_and_only_warns_in_a_hook(desk, thread, spoil, cause):
    thread.hook()
    thread.compact()
    (desk.project / "PLAN.md").unlink()
    spoil(desk.project / "PLAN.md")
    result = desk.run("goal", "add", "PLAN.md")
    assert (result.returncode, result.stdout, result.stderr.count(b"\n")) == (1, b"", 1)
    assert cause in result.stderr.decode()
    assert desk.thread().sent() == ["unreadable"]
    assert (thread.sent(), thread.sent()) == (["full", "unreadable"], [])
    assert thread.holds == {"PLAN.md": PLAN}
    [warning] = thread.warnings
    assert cause in warning


def test_a_missing_goal_is_kept_recovered_and_announced(desk, thread):
    thread.hook()
    (desk.project / "PLAN.md").unlink()
    assert (thread.sent(), thread.sent(), len(thread.warnings)) == (["unreadable"], [], 1)
    thread.compact()
    assert (thread.sent(), thread.holds) == (["full", "unreadable"], {"PLAN.md": PLAN})
    desk.write(PLAN)
    assert thread.sent() == ["ok"]


def test_a_missing_goal_gives_the_last_good_text_but_never_an_older_one(desk, thread):
    thread.hook()
    desk.edit()
    desk.thread().hook()
    newer = desk.plan
    desk.edit()
    ahead, newest = desk.thread(), desk.plan
    ahead.add_message(capture(newest, name="PLAN.md"))  # As if the state directory had been full.
    (desk.project / "PLAN.md").unlink()
    assert (thread.sent(), thread.holds) == (["delta", "unreadable"], {"PLAN.md": newer})
    assert ahead.sent() == ["unreadable"]
    assert desk.ok("status")["threads"][1]["goals"][0]["reason"] == "changed"


@pytest.mark.parametrize("kept", [None, 0, 5000, 20], ids=["renamed", "emptied", "prefix", "mid-character"])
def test_a_save_that_is_under_way_does_not_withdraw_the_tail(desk, monkeypatch, kept):
    whole = ("目標" * 9 + PLAN).encode()
    desk.register(whole)
    path = desk.project / "PLAN.md"
    path.unlink() if kept is None else path.write_bytes(whole[:kept])
    monkeypatch.setattr(time, "sleep", lambda _: path.write_bytes(whole + b"more"))
    monkeypatch.setattr(reading, "SETTLE_SECONDS", 30)
    project = projects.find(desk.state, str(desk.project))
    [entry] = overview(desk.state, project).offered
    assert entry.text == whole + b"more"


def test_a_hook_waits_for_a_slow_save_but_accepts_a_real_cut(desk):
    desk.register()
    thread = desk.thread()
    thread.hook()
    path = desk.project / "PLAN.md"
    with path.open("w") as file:
        saving = threading.Thread(
            target=lambda: [
                (file.write(PLAN[i : i + 4000]), file.flush(), time.sleep(0.1)) for i in range(0, len(PLAN), 4000)
            ]
        )
        saving.start()
        assert thread.sent() == []
        saving.join()
    path.write_text(PLAN[:-60])
    assert (thread.sent(), thread.holds) == (["delta"], {"PLAN.md": PLAN[:-60]})


def test_goals_that_are_missing_together_share_one_wait(desk, monkeypatch):
    names = [f"plans/{number}.md" for number in range(15)]
    project = projects.find(desk.state, str(desk.project))
    for name in [*names, "PLAN.md"]:
        desk.write(name, name)
        register.add(desk.state, project, Goal(name))
    for name in names:
        (desk.project / name).unlink()
    waited = []

    def a_build_writes_meanwhile(seconds):
        waited.append(seconds)
        (desk.project / f"plans/output-{len(waited)}").touch()

    monkeypatch.setattr(time, "sleep", a_build_writes_meanwhile)
    monkeypatch.setattr(time, "monotonic", lambda: sum(waited))
    entries = overview(desk.state, projects.find(desk.state, str(desk.project))).offered
    assert [entry.condition for entry in entries] == ["last-good"] * 15 + ["current"]
    assert sum(waited) == pytest.approx(2 * reading.SETTLE_SECONDS, abs=0.05)


def test_a_missing_goal_stops_deliver_before_a_turn_and_gives_the_way_out(lab):
    lab.register()
    lab.register("Gone.\n", "my spec.md")
    (lab.project / "my spec.md").unlink()
    error = lab.error("deliver", "--prompt", "Go.")
    assert (error["problem"], lab.model.requests) == ("my spec.md is missing", [])
    _, *way_out = shlex.split(error["fix"].split("`")[1])
    lab.ok(*way_out)
    lab.ok("deliver", "--prompt", "Go.")
    assert oracle.holds(lab.last)["PLAN.md"] == PLAN


def test_an_emptied_goal_is_announced_and_its_text_never_comes_back(desk, thread):
    thread.hook()
    path = desk.write("")
    assert (thread.sent()[-1], thread.sent(), thread.holds) == ("empty", [], {"PLAN.md": ""})
    assert "PLAN.md is empty" in thread.warnings[0]
    assert "complete and current" not in desk.thread().hook()
    path.unlink()
    thread.compact()
    assert (thread.sent(), thread.holds) == (["full", "unreadable"], {"PLAN.md": ""})


@pytest.mark.parametrize("command", [["read", "--all"], ["status"], ["goal", "list"]], ids=" ".join)
def test_a_command_that_reads_keeps_no_last_good_text(desk, thread, command):
    thread.hook()
    thread.compact()
    path = desk.write("x" * 300_000)
    desk.ok(*command)
    path.unlink()
    assert (thread.sent(), thread.holds) == (["full", "unreadable"], {"PLAN.md": PLAN})

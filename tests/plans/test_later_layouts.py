"""A planning tool that is taken up after `init`."""

import oracle
from planning import AUTH, PATTERN, plan
from support import warnings

TRACK = "conductor/tracks/export/plan.md"


def take_up_conductor(user):
    user.write("# Tracks\n", "conductor/tracks.md")
    user.write(plan("export"), TRACK)


def test_it_is_followed_until_the_user_removes_it(lab, codex):
    lab.write(plan(AUTH, done=True), AUTH)
    lab.ok("init", "--yes")
    take_up_conductor(lab)
    assert "goal remove conductor" in " ".join(warnings(codex.turn(codex.new_thread())))
    assert TRACK in oracle.holds(lab.last)
    lab.ok("goal", "remove", "conductor")
    codex.turn(codex.new_thread())
    assert oracle.holds(lab.last) == {}


def test_a_user_who_names_the_rules_gets_only_those(desk):
    desk.ok("goal", "follow", PATTERN)
    take_up_conductor(desk)
    assert desk.thread().prompt() == set()


def test_it_is_also_followed_after_a_lone_plan_file(lab):
    lab.write(plan("first"))
    lab.ok("init", "--yes")
    take_up_conductor(lab)
    lab.ok("deliver", "--prompt", "Go on.")
    assert "conductor" in [rule["id"] for rule in lab.ok("status")["rules"]]

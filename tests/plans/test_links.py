"""A project's links cannot make us read what the user has not registered."""

import itertools
import os
import posix

import pytest
from support import PLAN

from loopx_context.delivery.gather import overview
from loopx_context.plans import projects, reading


def point(link, target):
    link.unlink(missing_ok=True)
    link.symlink_to(target)


def test_a_registered_link_may_move_from_plan_to_plan_within_its_folder(desk):
    point(desk.project / "PLAN.md", desk.write("The first.\n", "plans/one.md"))
    desk.ok("goal", "add", "PLAN.md")
    thread = desk.thread()
    point(desk.project / "PLAN.md", desk.write("The second.\n", "plans/two.md"))
    assert (thread.sent(), thread.holds) == (["full"], {"PLAN.md": "The second.\n"})
    point(desk.project / "PLAN.md", desk.write("A secret.\n", "private/notes.md"))
    assert thread.sent() == ["unreadable"]


@pytest.mark.parametrize("target", [".env", "secrets.md"])
def test_a_link_to_any_other_file_needs_goal_add_again(desk, thread, target):
    thread.hook()
    point(desk.project / "PLAN.md", desk.write("TOKEN=secret\n", target))
    assert (thread.sent(), thread.holds) == (["unreadable"], {"PLAN.md": PLAN})
    assert f"now leads to {target}" in thread.warnings[0]
    assert target in desk.ok("goal", "add", "PLAN.md")["also_accepted"]
    thread.hook()
    assert thread.holds == {"PLAN.md": "TOKEN=secret\n"}


@pytest.mark.parametrize("swapped", ["docs/PLAN.md", "docs"])
def test_a_swap_for_a_link_at_any_moment_gains_nothing(desk, monkeypatch, swapped):
    desk.register(PLAN, "docs/PLAN.md")
    desk.write("A secret.\n", "../denied/docs/PLAN.md")
    project = projects.find(desk.state, str(desk.project))
    place, aside = desk.project / swapped, desk.project / "aside"
    monkeypatch.setattr(reading, "SETTLE_SECONDS", 0)
    calls_left = 0

    def counting(function):
        def call(*arguments, **options):
            nonlocal calls_left
            calls_left -= 1
            if calls_left == 0:
                os.rename(place, aside)
                os.symlink(desk.root / "denied" / swapped, place)
            return function(*arguments, **options)

        return call

    for module in (os, posix):
        for name in ("open", "lstat", "stat", "fstat"):
            monkeypatch.setattr(module, name, counting(getattr(module, name)))
    kinds = set()
    for moment in itertools.count(1):
        calls_left = moment
        [entry] = overview(desk.state, project).offered
        assert entry.text.decode() == PLAN
        kinds.add(entry.condition)
        if calls_left > 0:
            break
        os.unlink(place)
        os.rename(aside, place)
    assert kinds == {"current", "last-good"}

"""A thread in a folder above several registered repositories."""

import oracle
import pytest
from planning import AUTH, BILLING, PATTERN, plan
from support import COMPACTS

from loopx_context.demo.loopback import shell


def repositories(user):
    top = user.root / "code"
    for name, path in (("shop", AUTH), ("blog", BILLING), ("blog", AUTH), ("site", "PLAN.md")):
        (top / name / path).parent.mkdir(parents=True, exist_ok=True)
        (top / name / path).write_text(plan(f"{name} {path}"))
        user.ok("goal", *(("add", path) if path == "PLAN.md" else ("follow", PATTERN)), cwd=top / name)
    return top


def test_it_gets_the_plan_that_its_prompt_names_and_keeps_it(lab, codex):
    top = repositories(lab)
    codex.turn(thread := codex.new_thread(cwd=str(top)), "Hello.")
    assert oracle.holds(lab.last) == {}
    lab.model.script.append(shell("true", tokens=COMPACTS))
    codex.turn(thread, f"Work on shop/{AUTH}.")
    assert oracle.holds(lab.last) == {AUTH: plan(f"shop {AUTH}")}
    assert f"{top}/shop/{AUTH}" in "".join(lab.last.texts("developer"))
    codex.turn(thread, "Now do site/PLAN.md.")
    codex.turn(thread, "Go on.")
    assert oracle.in_force(lab.last) == {"PLAN.md": plan("site PLAN.md")}


@pytest.mark.parametrize(
    ("prompt", "held"),
    [("Do @billing", {BILLING}), (f"Do {BILLING}", {BILLING}), (f"Do {AUTH}", set()), ("Write a PLAN.md", set())],
)
def test_the_name_must_fit_one_project(desk, prompt, held):
    thread = desk.thread(repositories(desk))
    assert (thread.prompt(), thread.prompt(prompt), thread.prompt()) == (set(), held, held)

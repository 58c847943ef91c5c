"""Which standing documents a thread is sent."""

import oracle
import pytest
from owning import agent_edits, unapproved
from planning import plan

from loopx_context.plans import rule_files
from loopx_context.plans.entry import File

CONFIG, CONTEXT = "openspec/config.yaml", "openspec/config.yaml#context"
AUTH, NESTED, OTHER = (f"openspec/specs/{name}/spec.md" for name in ("auth", "shop/cart", "cart"))
CHANGE = {f"openspec/changes/add-keys/{name}" for name in ("tasks.md", "specs/auth/spec.md", "specs/shop/cart/spec.md")}


def openspec(user):
    user.write("schema: spec-driven\ncontext: |\n  Python only.\n", CONFIG)
    for path in (AUTH, NESTED, OTHER):
        user.write("## Requirements\n- It SHALL work offline.\n", path)
    for path in (*CHANGE, "openspec/changes/add-other/tasks.md"):
        user.write(plan(path), path)
    user.ok("goal", "follow", "--layout", "openspec")


def test_openspecs_specs_go_only_to_a_change_that_has_a_folder_for_them(lab, codex):
    openspec(lab)
    codex.turn(thread := codex.new_thread(), "What time is it?")
    assert oracle.holds(lab.last) == {CONTEXT: "context: |\n  Python only.\n"}
    assert all(path in dict(oracle.notices(lab.last))["too-large"] for path in (AUTH, NESTED, OTHER))
    codex.turn(thread, "Work on add-keys.")
    assert set(oracle.holds(lab.last)) == {CONTEXT, AUTH, NESTED, *CHANGE}


def test_a_spec_that_is_not_sent_is_still_protected(desk):
    openspec(desk)
    thread = desk.thread()
    assert OTHER not in thread.prompt()
    agent_edits(thread, ("- It SHALL work offline.", "- It MAY work offline.", OTHER))
    assert [change["before"] for change in unapproved(desk)] == ["- It SHALL work offline."]


def test_a_thread_with_no_plan_gets_only_as_many_as_fit_and_keeps_them(desk):
    steering = [f".kiro/steering/{name}.md" for name in "abc"]
    for path, size in zip(steering, (9000, 9000, 2000), strict=True):
        desk.write("A rule.\n" * (size // 8), path)
    for name in ("one", "two"):
        desk.write(plan(name), f".kiro/specs/{name}/tasks.md")
    desk.ok("goal", "follow", "--layout", "kiro")
    thread = desk.thread()
    assert thread.prompt() == {steering[0], steering[2]}
    desk.write("A rule.\n" * 2500, steering[2])
    assert thread.prompt() == {steering[0], steering[2]}
    assert thread.prompt("Do .kiro/specs/one") == {*steering, ".kiro/specs/one/tasks.md"}


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("context: Short.\nrules: {}\n", "context: Short.\n"),
        ("# context: an example\ncontext: |\n  A.\n\n  B.\n\n# Rules\nrules:\n  a: b\n", "context: |\n  A.\n\n  B.\n"),
        ("context: |\r\n  A.\r\n\r\n  B.\r\nrules:\r\n", "context: |\r\n  A.\r\n\r\n  B.\n"),
    ],
)
def test_only_one_key_of_a_yaml_file_is_sent(text, sent):
    assert rule_files.tagged(text.encode(), File("/", CONFIG, None, 1000, tag="context")) == sent.encode()


def test_the_next_milestones_requirements_may_replace_finished_ones_and_are_protected_at_once(desk):
    path, old, new = ".planning/REQUIREMENTS.md", "- [x] Users must log in", "- [ ] Reports must export as CSV"
    desk.write(f"{old}\n", path)
    desk.ok("goal", "follow", "--layout", "gsd")
    thread = desk.thread()
    assert agent_edits(thread, (old, new, path)) == []
    assert len(agent_edits(thread, (new, "- [ ] Reports may export as CSV", path))) == 1

"""Splitting a shell command into its steps."""

import pytest

from loopx_context.system import commands


@pytest.mark.parametrize(
    ("command", "steps"),
    [
        ("", []),
        ("a; b\nc", ["a", "b", "c"]),
        ("a && b || c | d &", ["a", "b", "c", "d"]),
        ("a; ; b", ["a", "b"]),
        ("a 2>&1 | b &> log", ["a 2>&1", "b &> log"]),
        ("grep 'a|b' x; echo \"c; d && e\"", ["grep 'a|b' x", 'echo "c; d && e"']),
        ('echo "it\'s"; b', ['echo "it\'s"', "b"]),
        ("echo it's; b\necho it's", ["echo it's", "b", "echo it's"]),
    ],
)
def test_steps(command, steps):
    assert [step.strip() for step in commands.steps(command)] == steps


@pytest.mark.parametrize(
    ("command", "writes"),
    [
        ("grep -E 'todo|done' a.md", False),
        ("sed -n '1p;$p' a.md", False),
        ("sed -i 's|x|y|;s|y|z|' a.md", True),
        ("cat b.md | tee a.md", True),
        ("cat a.md 2>&1 && make", False),
    ],
)
def test_both_judgements_see_the_same_steps(command, writes):
    assert ("a.md" in commands.writing_part(command)) == writes
    assert commands.can_write(command, "/project/a.md") == writes


@pytest.mark.parametrize(("command", "writes"), [('echo "$(rm a.md)"', True), ("text=$(cat a.md)", False)])
def test_a_substitution_is_judged_by_its_own_program(command, writes):
    assert ("a.md" in commands.writing_part(command)) == writes


@pytest.mark.parametrize(
    ("command", "can"),
    [
        ("sed -i s/a/b/ PLAN.md", True),
        ("cd docs && perl -pi -e s/a/b/ *.md", True),
        ("echo more >>./PLAN.md", True),
        ("cp /tmp/new PLAN.md", True),
        ("python3 - <<EOF\nopen('PLAN.md', 'w')\nEOF", True),
        ("sed -n 1,5p PLAN.md; make", False),
        ("grep x PLAN.md > found.txt", False),
        ("sed -i s/a/b/ OLD-PLAN.md", False),
        ("git commit PLAN.md", False),
        ("rg 'TODO|FIXME' PLAN.md; sed -n '1,2p;4p' PLAN.md", False),
        ("sed -i s/a/b/ other/PLAN.md", False),
        ("python3 -c \"print(open('PLAN.md').read())\"", False),
        ("sed -i 's/a|b/c/' docs/PLAN.md", True),
        ("cp /tmp/new.md PLAN.md 2>/dev/null", True),
        ("cp /tmp/PLAN.md .", True),
    ],
)
def test_which_commands_can_write_a_file(command, can):
    assert commands.can_write(command, "/project/docs/PLAN.md") == can

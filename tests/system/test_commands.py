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

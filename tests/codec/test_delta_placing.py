"""A model reads only a delta's labels, `after:` lines and old lines, and must find each hunk by them."""

import subprocess
from itertools import pairwise

import plan_kinds
import pytest
import reader
from deltas import body, check, every_data_shape, every_shape
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT

from loopx_context import capture
from loopx_context.codec import delta
from loopx_context.demo import synthetic


@every_shape
def test_every_hunk_of_a_generated_history_can_be_placed(shape):
    for seed in range(4):
        for old, new in pairwise(plan_kinds.history(shape, seed, steps=12)):
            check(old, new)


def test_every_hunk_of_a_checklist_can_be_placed():
    for old, new in pairwise(synthetic.history(seed=5, size=4000, steps=30)):
        check(old, new)


def test_every_hunk_of_a_real_history_can_be_placed():
    """This project's README up to its first release. A copy with no git history has only the edit made here."""
    log = subprocess.run(
        ["git", "log", "-25", "--format=%H", "349044e", "--", "README.md"], cwd=ROOT, capture_output=True
    )
    shown = [["git", "show", f"{commit}:README.md"] for commit in log.stdout.decode().split()]
    texts = [subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout for command in shown]
    current = (ROOT / "README.md").read_bytes()
    for new, old in [(current.replace(b"Goal", b"Aim"), current), *pairwise(texts)]:
        assert reader.unplaced(old, b"".join(delta.render(old, new))) == []


LOOK_ALIKES = ["", "## A", "## B", "### Tasks", "- a", "- b", "  - a", "  - Status: done", "Status: open", "***", "x"]


repetitive = st.lists(st.sampled_from(LOOK_ALIKES), max_size=30).map(lambda lines: "# T\n" + "\n".join([*lines, ""]))


@given(repetitive, repetitive)
def test_a_hunk_can_be_placed_where_nearly_every_line_repeats(old, new):
    check(old.encode(), new.encode(), counts=True)


@pytest.mark.parametrize(
    "vague",
    [
        b"@@ 4,1\n- x\n+ y\n",
        b"@@ 4,1 in ## A\n- x\n+ y\n",
        b"@@ 4,0 in ## B\n+ y\n",
        b"@@ 3,2\n- ## B\n",
        b"@@ 4,1 in ## A\nafter: x\nafter: ## B\n- x\n",
    ],
    ids=["two places", "the wrong section", "no line above", "a removal not shown", "past its section"],
)
def test_the_reader_fails_a_vague_or_wrong_hunk(vague):
    assert len(reader.unplaced(b"## A\nx\n## B\nx\n", vague)) == 1


def test_the_reader_fails_a_false_destination_and_a_place_that_takes_counting():
    document = reader.Document(["## A", "x", "y", "## B", "z"])
    assert document.is_at("y", "in ## A, after x")
    assert not any(document.is_at("y", place) for place in ("in ## B", "in ## A, after ## A", "after z"))
    counted = b"x\n" * 9, "@@ 8,0\nafter: (the start)\nafter: … 6 more lines …\nafter: x\n+ y\n".encode()
    assert (len(reader.unplaced(*counted)), len(reader.unplaced(*counted, counts=True))) == (1, 0)


def test_an_insertion_names_the_line_above():
    assert body("## A\n- one\n\n- two\n", "## A\n- one\n\n- new\n- two\n") == "@@ 4,0 in ## A\nafter: - one\n+ - new\n"


def test_a_line_above_that_repeats_gets_the_one_above_it():
    old = "one\n***\ntwo\n***\nthree\n"
    assert body(old, old.replace("three", "new\nthree")) == "@@ 5,0\nafter: two\nafter: ***\n+ new\n"


def test_the_legend_explains_every_kind_of_line():
    legend = capture("text").splitlines()[1]
    assert all(f'"{sign}"' in legend for sign in ("@@", "+", "-", "=", "moved:", "after:", "…"))
    assert "in order" in legend.partition('"after:"')[2]


def test_a_hunk_can_be_placed_while_a_fence_is_only_half_moved():
    plan = "## Steps\n```sh\nbuild\n{}# Check it\n" + "".join(f"run part {n}\n" for n in range(9)) + "{}```\n"
    check(plan.format("", "deploy\n").encode(), plan.format("```\n", "```sh\nrelease\n").encode())


@every_data_shape
def test_every_hunk_can_be_placed_when_each_edit_numbers_the_tasks_anew(shape):
    rng, tasks = plan_kinds.first_tasks(seed=7)
    for _ in range(25):
        old = shape(tasks)
        plan_kinds.edit(rng, tasks)
        for siblings in (tasks, *(task["subtasks"] for task in tasks)):
            for number, task in enumerate(siblings, 1):
                task["id"] = number
        check(old.encode(), shape(tasks).encode())


def test_a_long_removal_that_starts_with_a_common_line_says_where_it_starts():
    start, end = "# T\nx\nx\n", "The last line that goes\n"
    check(f"{start}x\na\nb\nc\nd\n{end}rest\n".encode(), f"{start}rest\n".encode())

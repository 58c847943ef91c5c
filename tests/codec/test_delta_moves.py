"""`moved:` is said only of text that really moved, and says where to."""

import re
from itertools import pairwise

import plan_kinds
import pytest
from deltas import body, check, every_shape


@every_shape
def test_a_status_that_passes_to_the_next_task_has_not_moved(shape):
    _, tasks = plan_kinds.first_tasks(seed=2)
    everything = plan_kinds.flattened(tasks)
    for task in everything:
        task["status"] = "pending"
    for current, following in pairwise(everything):
        current["status"] = "in_progress"
        old = shape(tasks)
        current["status"], following["status"] = "done", "in_progress"
        shown = body(old, shape(tasks))
        assert "moved:" not in shown
        assert re.search(r"^- .*in_progress", shown, re.MULTILINE)


def test_the_phase_that_ends_is_told_that_its_status_is_withdrawn():
    plan = "## Phase 2\n- **Status:** {}\n\nBuild it, and test it with great care.\n\n## Phase 3\n- **Status:** {}\n"
    assert body(plan.format("in_progress", "pending"), plan.format("complete", "in_progress")) == (
        "@@ 2,1 in ## Phase 2\n- - **Status:** in_progress\n+ - **Status:** complete\n"
        "@@ 7,1 in ## Phase 3\n- - **Status:** pending\n+ - **Status:** in_progress\n"
    )


@pytest.mark.parametrize("marker", ["ACTIVE", "We are working on this phase at the moment."])
def test_a_replaced_line_has_not_moved_even_if_it_is_no_field(marker):
    plan = "## Phase 2\n{}\n\nBuild it, and test it with great care.\n\n## Phase 3\n{}\n"
    assert "moved:" not in body(plan.format(marker, "Waiting"), plan.format("Finished", marker))


@pytest.mark.parametrize("task", ["- Export\n", "- T3: write docs\n"])
def test_a_moved_line_says_where_it_went(task):
    plan = "## Open\n- Index\n{}- Audit\n\n## Done\n- Parser\n{}"
    assert body(plan.format(task, ""), plan.format("", task)).startswith(
        f"@@ 3,1 in ## Open\nmoved: {task[:-1]} → now in ## Done, after - Parser\n"
    )


def test_a_moved_task_takes_its_fields_along():
    task = "- Export\n  - Status: open\n"
    others = "".join(f"- Task {number}\n  - Status: done\n" for number in range(9))
    assert body(task + others, others + task).startswith(
        "@@ 1,2\nmoved: - Export → now after (the end of - Task 8)\nmoved:   - Status: open → now below that"
    )


def test_a_line_whose_ending_changes_has_not_moved():
    assert "moved:" not in body("first\nlast", "first\nlast\nmore\n")


@every_shape
def test_a_status_and_a_long_note_that_pass_to_the_next_task_have_not_moved(shape):
    _, tasks = plan_kinds.first_tasks(seed=5)
    first, second, *_ = plan_kinds.flattened(tasks)
    busy = {"status": "under way", "owner": "the agent that is working on this right now, with help"}
    first |= busy
    old = shape(tasks)
    first |= {"status": "done", "owner": "nobody"}
    second |= busy
    shown = body(old, shape(tasks))
    assert "moved:" not in shown
    assert re.search(r"^- .*under way", shown, re.MULTILINE)


@pytest.mark.parametrize("shape", plan_kinds.SHAPES[:5], ids=lambda shape: shape.__name__)
def test_an_id_that_passes_to_another_task_has_not_moved_but_a_whole_task_has(shape):
    rng, tasks = plan_kinds.first_tasks(seed=6)
    old = shape(tasks)
    moved = body(old, shape([*tasks[:1], *tasks[2:7], tasks[1], tasks[7]]))
    assert re.search(f"^moved: .*{re.escape(tasks[1]['title'][:12])}.* → now ", moved, re.MULTILINE)
    tasks.insert(1, plan_kinds.task(rng, 0))
    renumbered = [task | {"id": number} for number, task in enumerate(tasks, 1)]
    assert "moved:" not in body(old, shape(renumbered))


def test_a_moved_run_gets_a_new_destination_at_a_heading():
    stays = "".join(f"- Requirement {number} of the product\n" for number in range(24))
    run = "- Logout\n## Docs\n- Guide\n"
    check(f"## Setup\n{stays}## Must\n- Login\n{run}".encode(), f"## Setup\n{run}{stays}## Must\n- Login\n".encode())


def test_two_replaced_lines_have_not_moved():
    plan = "## Phase 2\n{}\nBuild it.\n\n## Phase 3\n{}\nShip it.\n"
    active = "We are working on this phase.\nAsk before you change it.\n"
    assert "moved:" not in body(plan.format(active, "Waiting\n"), plan.format("Finished\nIt is closed.\n", active))


@pytest.mark.parametrize("plan", ["## A\nBuild it.\n{}## B\nShip it.\n{}", "a:\n  size: 1\n{}b:\n  size: 2\n{}"])
@pytest.mark.parametrize("name", ["**Status:**", "status:", "Current state:"])
def test_a_long_status_that_only_one_task_has_has_not_moved(plan, name):
    status = f"  {name} waiting for a review by the security team\n"
    assert "moved:" not in body(plan.format(status, ""), plan.format("", status))

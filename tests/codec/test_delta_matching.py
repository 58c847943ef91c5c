"""Each change is told of the task that it happened to."""

import json
import re
from itertools import pairwise

import plan_kinds
import pytest
import reader
from deltas import body, check, every_data_shape, every_shape

from loopx_context.codec import delta


@every_shape
def test_a_task_is_removed_whole_and_its_neighbours_are_left_alone(shape):
    _, tasks = plan_kinds.first_tasks(seed=3)
    for place in range(1, len(tasks) - 1):
        shown = body(shape(tasks), shape(tasks[:place] + tasks[place + 1 :]))
        [hunk] = reader.hunks(shown.encode())
        is_a_rule_or_comment = hunk.old[0].lstrip().startswith(("---", "# Reviewed"))
        assert re.match(r"\s*(\{|- |#|\*\*|\|)", hunk.old[1 if is_a_rule_or_comment else 0]), shown
        assert tasks[place]["title"][:24] in shown


@pytest.mark.parametrize("gap", ["", "\n"])
@pytest.mark.parametrize("states", [("Status: in_progress", "Status: done", "Status: new"), ("ACTIVE", "DONE", "NEW")])
def test_a_heading_stays_where_it_is_when_only_a_status_lies_under_each(states, gap):
    active, done, new = states
    plan = "".join(f"## Phase {number}\n{{}}\n{gap}" for number in range(3))
    shown = body(plan.format(active, new, new), plan.format(done, active, new)).splitlines()
    assert [line for line in shown if line[0] not in "@="] == [f"- {active}", f"+ {done}", f"- {new}", f"+ {active}"]


@every_shape
def test_a_task_that_moves_far_in_a_large_plan_costs_only_its_own_bytes(shape):
    rng, _ = plan_kinds.first_tasks(seed=4)
    tasks = [plan_kinds.task(rng, number) for number in range(150)]
    old = shape(tasks)
    tasks[140]["status"] = tasks[3]["status"] = "dropped"
    tasks.insert(130, tasks.pop(10))
    assert len(body(old, shape(tasks))) < len(old) / 15


def test_long_runs_of_blank_lines_and_of_fields_still_give_a_delta():
    assert body("a\n" + "\n" * 40_000, "a\n" + "\n" * 60_000).count("+ \n") == 20_000
    fields = "".join(f"State: s{number}\n" for number in range(20_000))
    assert body(fields + "State: open\n", fields + "State: done\n").endswith("- State: open\n+ State: done\n")


def numbered(titles):
    return [{"id": n, "title": title, "status": "open", "owner": "api"} for n, title in enumerate(titles, 1)]


@every_data_shape
@pytest.mark.parametrize("nested", [False, True])
def test_a_task_comes_or_goes_whole_when_the_others_are_numbered_anew(shape, nested):
    """Nested, each title also occurs under another task."""

    def plan(*titles):
        first, second = numbered(["First", "Second"])
        parents = [first | {"subtasks": numbered(titles)}, second | {"subtasks": numbered(["Auth", "Billing", "Cart"])}]
        return re.sub(" *# Reviewed\n", "", shape(parents if nested else numbered(titles)))

    with_it, without = plan("Auth", "Billing", "Cart"), plan("Auth", "Cart")
    for old, new in ((with_it, without), (without, with_it)):
        check(old.encode(), new.encode())
        whole, renumbering = reader.hunks(body(old, new).encode())
        assert re.findall("Auth|Billing|Cart", whole.label + "".join(whole.old + whole.new)) == ["Billing"]
        assert "Cart" in renumbering.label
        assert [re.findall("id|title|status", line) for line in renumbering.old + renumbering.new] == [["id"], ["id"]]


def yaml_lists(lists):
    order = ["id", "title", "status"]
    return "".join(f"{name}:\n" + "\n".join([*plan_kinds.yaml_list(lists[name], "", order), ""]) for name in lists)


def json_lists(lists):
    return json.dumps(lists, indent=2)


def json_phases(lists):
    return json.dumps([{"name": name, "tasks": tasks} for name, tasks in lists.items()], indent=2)


def markdown_lists(lists):
    return "".join(f"## {name}\n{plan_kinds.as_nested_list(tasks)}" for name, tasks in lists.items())


@pytest.mark.parametrize("shape", [yaml_lists, json_lists, json_phases, markdown_lists])
def test_a_task_that_goes_to_the_next_list_has_moved_and_the_lists_have_not(shape):
    a, b, c = numbered(["Auth", "Billing " + "in every currency " * 20 + "there is", "Cart"])
    one, other = shape({"now": [a, b], "later": [c]}), shape({"now": [a], "later": [b, c]})
    for old, new, destination in ((one, other, "later"), (other, one, "now")):
        check(old.encode(), new.encode())
        hunks = reader.hunks(body(old, new).encode())
        assert any("Billing" in line and destination in place for hunk in hunks for line, place in hunk.moved)
        assert not any(re.search("now|later", line) for hunk in hunks for line in hunk.old + hunk.new)


def test_a_long_list_that_is_numbered_anew_still_gives_a_delta():
    def listed(first):
        return "".join(f"{first + n}. Export the report r{n} for each tenant\n" for n in range(1000))

    assert body(listed(1), listed(2)).count("\n+ ") == 1000


def old_and_new_lines(old, new):
    check(old.encode(), new.encode())
    assert "moved:" not in body(old, new)
    hunks = reader.hunks(body(old, new).encode())
    return [line for hunk in hunks for line in hunk.old], [line for hunk in hunks for line in hunk.new if line]


@pytest.mark.parametrize("last", ["", "- [x] Deploy\n"])
def test_a_tick_shows_although_a_new_phase_has_the_same_task(last):
    plan = "## API\n- [x] Build\n- [{}] Write tests\n" + last + "{}\n## Notes\nNone.\n"
    assert old_and_new_lines(plan.format(" ", ""), plan.format("x", "\n## UI\n- [ ] Write tests\n")) == (
        ["- [ ] Write tests"],
        ["- [x] Write tests", "## UI", "- [ ] Write tests"],
    )


def test_a_phase_that_is_numbered_anew_keeps_its_own_status():
    ship = "## Phase {}: Ship\nStatus: {}\n- [ ] Tag it\n"
    build = "## Phase 1: Build\nStatus: in_progress\n- [ ] Import\n\n"
    old, new = old_and_new_lines(build + ship.format(2, "pending"), ship.format(1, "in_progress"))
    assert old == [*build.strip().splitlines(), "## Phase 2: Ship", "Status: pending"]
    assert new == ["## Phase 1: Ship", "Status: in_progress"]


@pytest.mark.parametrize("shape", [json_lists, lambda lists: re.sub(":\n(?!-)", ": []\n", yaml_lists(lists))])
def test_a_task_that_goes_to_an_empty_list_has_moved(shape):
    tasks = numbered(["Design"])
    old, new = shape({"doing": tasks, "done": []}), shape({"doing": [], "done": tasks})
    check(old.encode(), new.encode())
    assert re.search("^moved: .*Design.* → now in done", body(old, new), re.MULTILINE)


@pytest.mark.parametrize(
    ("plan", "before", "after"),
    [
        ("## API\n- [{}] Write tests\n\n## UI\n- [{}] Write tests\n", " x", "x "),
        ('[[task]]\ntitle = "A"\nstatus = "{}"\n\n[[task]]\ntitle = "B"\nstatus = "{}"\n', "21", "32"),
        ("## In\n{}- Other\n## Out\n- CSV\n{}", ["- Parse\n  - Add tests\n", ""], ["", "- PDF\n  - Add tests\n"]),
        ("## A\nBuild.\n{}## B\nShip.\n{}", ["### Blockers\n- No key\n", ""], ["", "### Blockers\n- No host\n"]),
    ],
)
def test_a_namesake_under_another_task_has_not_moved(plan, before, after):
    old, new = old_and_new_lines(plan.format(*before), plan.format(*after))
    assert len(old) == len(new) == 2


@pytest.mark.parametrize("shape", [plan_kinds.SHAPES[n] for n in (0, 2, 4, 5, 6, 7)], ids=lambda shape: shape.__name__)
def test_a_status_that_a_delta_leaves_alone_stays_with_its_task(shape):
    """In these shapes a status follows its title, which ends in the task's own job number."""

    def tasks_of_untouched_statuses(lines, touched):
        found, task = [], None
        for index, line in enumerate(lines):
            task = next(iter(re.findall(r"job\d+", line)), task)
            if "status" in line.lower() and index not in touched:
                found.append(task)
        return found

    for seed in range(12):
        for old, new in pairwise(plan_kinds.history(shape, seed, steps=12)):
            removed, added, shift = set(), set(), 0
            for hunk in reader.hunks(b"".join(delta.render(old, new))):
                removed.update(range(hunk.first, hunk.first + hunk.count))
                added.update(range(hunk.first + shift, hunk.first + shift + len(hunk.new)))
                shift += len(hunk.new) - hunk.count
            before = tasks_of_untouched_statuses(reader.lines_of(old), removed)
            after = tasks_of_untouched_statuses(reader.lines_of(new), added)
            for was, now in zip(before, after, strict=True):
                # A task that is replaced by one with the same fields cannot be told from one that is renamed.
                is_renamed = was not in new.decode() and now not in old.decode()
                assert was == now or is_renamed, body(old.decode(), new.decode())


@every_shape
def test_a_task_that_gets_a_wholly_new_name_keeps_its_fields(shape):
    _, tasks = plan_kinds.first_tasks(seed=8)
    for task in plan_kinds.flattened(tasks):
        old, title = shape(tasks), task["title"]
        task["title"] = "Something else"
        assert list(map(len, old_and_new_lines(old, shape(tasks)))) == [1, 1]
        task["title"] = title


def test_a_section_of_like_named_entries_is_split_by_one_new_line():
    errors = "## Errors\n- Error: timeout on big files\n{}- Error: missing key\n- Error: flaky login\n"
    assert old_and_new_lines(errors.format(""), errors.format("## Resolved\n")) == ([], ["## Resolved"])


def test_a_common_subtask_gets_its_first_child_by_one_new_line():
    plan = "- Auth\n  - Test\n{}- Cache\n  - Test\n"
    assert old_and_new_lines(plan.format(""), plan.format("    - Unit\n")) == ([], ["    - Unit"])


def test_a_subtask_that_becomes_a_task_is_withdrawn_from_its_parent():
    [auth], (first, second) = numbered(["Auth"]), numbered(["Hash", "Rate limit"])
    old = json_lists([auth | {"subtasks": [first, second]}])
    new = json_lists([auth | {"subtasks": [first]}, second])
    check(old.encode(), new.encode())
    [removal] = [hunk for hunk in reader.hunks(body(old, new).encode()) if "Rate limit" in "".join(hunk.old)]
    assert removal.label.endswith('"Auth"} > subtasks')

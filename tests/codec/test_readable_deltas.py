"""What a delta tells a model, which reads only its labels, `after:` lines and old lines."""

import json
import re
import subprocess
from itertools import pairwise

import oracle
import plan_kinds
import pytest
import reader
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT

from loopx_context import capture
from loopx_context.bench import synthetic
from loopx_context.codec import delta

every_shape = pytest.mark.parametrize("shape", plan_kinds.SHAPES, ids=lambda shape: shape.__name__)


def body(old, new):
    rendered = b"".join(delta.render(old.encode(), new.encode()))
    assert oracle.patched(old.encode(), rendered) == new.encode()
    return rendered.decode()


def check(old, new, counts=False):
    """The reader finds each hunk, each removal and each moved line's new place, and no word is cut."""
    rendered = body(old.decode(), new.decode()).encode()
    assert reader.unplaced(old, rendered, counts) == [], rendered.decode()
    old_lines, new_lines = reader.lines_of(old), reader.lines_of(new)
    for hunk in reader.hunks(rendered):
        for shown, destination in hunk.moved:
            is_only_a_bracket = shown.strip() in ("}", "},")  # Its comma may come or go.
            assert is_only_a_bracket or reader.Document(new_lines).is_at(shown, destination), rendered.decode()
        for shown in hunk.old + hunk.above:
            is_a_quotation = not reader.GAP.fullmatch(shown) and not shown.startswith("(the ")
            if is_a_quotation and shown not in old_lines + new_lines:
                assert shown.count("…") <= 2
                whole_words = ".*(?<=[\\s。])".join(map(re.escape, re.split("… ?", shown)))
                assert re.search("(?<=[\\s。])…", shown)
                assert any(
                    re.fullmatch(whole_words.removesuffix("(?<=[\\s。])"), line) for line in old_lines + new_lines
                )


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


@every_shape
def test_a_change_of_status_names_its_task(shape):
    _, tasks = plan_kinds.first_tasks(seed=1)
    for task in plan_kinds.flattened(tasks):
        old, task["status"] = shape(tasks), "dropped"
        assert task["title"][:24] in body(old, shape(tasks))
        task["status"] = "pending"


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


@every_shape
def test_a_task_is_removed_whole_and_its_neighbours_are_left_alone(shape):
    _, tasks = plan_kinds.first_tasks(seed=3)
    for place in range(1, len(tasks) - 1):
        shown = body(shape(tasks), shape(tasks[:place] + tasks[place + 1 :]))
        [hunk] = reader.hunks(shown.encode())
        is_a_rule_or_comment = hunk.old[0].lstrip().startswith(("---", "# Reviewed"))
        assert re.match(r"\s*(\{|- |#|\*\*|\|)", hunk.old[1 if is_a_rule_or_comment else 0]), shown
        assert tasks[place]["title"][:24] in shown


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


def test_a_hunk_in_json_has_the_path_to_its_task():
    subtasks = [{"id": 1, "title": "Read", "status": "done"}, {"id": 2, "title": "Write", "status": "in-progress"}]
    old = json.dumps({"master": {"tasks": [{"id": 29, "title": "Export", "subtasks": subtasks}]}}, indent=2)
    assert body(old, old.replace("in-progress", "done")).startswith(
        '@@ 16,1 in master > tasks > {"id": 29} > subtasks > {"id": 2, "title": "Write"}\n-'
    )


@pytest.mark.parametrize("start", ["", "---\n"])
def test_a_yaml_comment_is_no_heading(start):
    old = f"{start}# Notes\nstatus:\n  # Epic 1\n  login: done\n# Epic 2\n  export: backlog\n"
    assert " in status\n- " in body(old, old.replace("backlog", "review"))


@pytest.mark.parametrize("second_line", ["# Made by a tool", ""])
def test_front_matter_is_named_and_its_comments_are_no_headings(second_line):
    old = f"---\n{second_line}\nprogress:\n  done: 2\n---\nA first line.\n"
    assert body(old, old.replace("2", "3")).startswith("@@ 4,1 in the front matter > progress\n")
    assert body(old, old.replace("first", "last")).startswith("@@ 6,1\n")


@pytest.mark.parametrize("fields", ["Status: open\n", "Tasks:\n- [ ] one\n", "- T1: parse\n- T2: export\n"])
def test_markdown_with_labels_is_not_taken_for_yaml(fields):
    old = f"## Phase 1\n{fields}## Phase 2\n{fields}"
    assert " in ## Phase 2\n" in body(old, old + "- More\n")


def test_a_hunk_in_a_table_has_the_header_and_the_rows_id():
    old = f"## Debt\n| ID | What | State |\n|--|--|--|\n| TD-1 | a | open |\n| TD-2 | {'long words ' * 12}| open |\n"
    header, removal, _ = body(old, old[:-7] + "done |\n").splitlines()
    assert header == "@@ 5,1 in ## Debt > | ID | What | State |"
    assert removal.startswith("- | TD-2 | ")
    assert removal.endswith("… | open |")


def test_an_insertion_names_the_line_above():
    assert body("## A\n- one\n\n- two\n", "## A\n- one\n\n- new\n- two\n") == "@@ 4,0 in ## A\nafter: - one\n+ - new\n"


def test_a_line_above_that_repeats_gets_the_one_above_it():
    old = "one\n***\ntwo\n***\nthree\n"
    assert body(old, old.replace("three", "new\nthree")) == "@@ 5,0\nafter: two\nafter: ***\n+ new\n"


def test_the_legend_explains_every_kind_of_line():
    legend = capture("text").splitlines()[1]
    assert all(f'"{sign}"' in legend for sign in ("@@", "+", "-", "=", "moved:", "after:", "…"))
    assert "in order" in legend.partition('"after:"')[2]


def test_a_changed_heading_is_labelled_with_its_parent():
    assert body("# T\n## A\nx\n## B\ny\n", "# T\n## A\nx\n## C\ny\n") == "@@ 4,1 in # T\n- ## B\n+ ## C\n"


def test_a_repeated_heading_gets_its_parent_and_a_comment_in_code_is_no_heading():
    old = "## A\n### Tasks\n## B\n### Tasks\n```\n# comment\n```\nold\n"
    assert body(old, old.replace("old", "new")).startswith("@@ 8,1 in ## B > ### Tasks\n")


def test_long_headings_that_start_alike_get_different_labels():
    start = "## " + "A long common beginning " * 4
    old = f"{start}first\nx\n{start}second\nx\n"
    assert body(old, old[:-2] + "y\n").startswith(f"@@ 4,1 in {start}second\n")


def test_a_removed_block_keeps_its_headings_and_counts_blank_lines_too():
    block = [f"line {number}\n\n" for number in range(20)]
    block[10] = "### A heading " + "that is long " * 10 + "\n"
    assert body("start\n" + "".join(block) + "end\n", "start\nend\n") == (
        f"@@ 2,39\n- line 0\n- … 19 more lines …\n- {block[10].rstrip()}\n- … 16 more lines …\n- line 19\n"
    )


def test_a_shortened_line_keeps_the_words_that_changed():
    old = "Rule 4: " + "some words " * 20 + "under 256 MiB " + "other words " * 20 + "always\n"
    removal = body(old, old.replace("256", "192").replace("always", "never")).splitlines()[1]
    assert all(part in removal for part in ("Rule 4", "256 MiB", "always", "…"))
    assert len(removal) < len(old) / 3


@given(st.integers(8, 60), st.data())
def test_a_reworded_line_shows_each_changed_word_whole_and_is_cut_at_most_twice(length, data):
    words = [f"t{100 + number}.1" for number in range(length)]
    changed = data.draw(st.sets(st.sampled_from(words), min_size=1, max_size=length // 3))
    appended = data.draw(st.sampled_from(["", " and much more" * 40]))
    new = " ".join(word + "x" if word in changed else word for word in words) + appended
    shown = body(" ".join(words) + "\n", new + "\n").splitlines()[1].split()[1:]
    assert changed <= set(shown) <= {*words, "…"}
    assert shown.count("…") <= 2


def test_a_shortened_line_cannot_be_mistaken_for_one_that_stays():
    start = "a long common beginning " * 5
    assert "second" in body(f"{start}first {start}\n{start}second {start}\n", f"{start}first {start}\n")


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


def test_edits_in_two_sections_get_two_labels():
    old = "## Phase 1\n- a\n## Phase 2\n- b\n"
    assert [hunk.label for hunk in reader.hunks(body(old, old.replace("- ", "* ")).encode())] == old.split("\n")[:3:2]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (" only after the team has signed off and Ann has approved it.", ".", "Ann has approved it."),
        (" while the memory of the process on the build machine stays under 256 MiB.", ": 192 MiB.", "256"),
        (
            " for every tenant in the archive, and delete the files.",
            " for every tenant in the archive, and never delete the files.",
            "and delete",
        ),
    ],
)
@pytest.mark.parametrize("others", ["", "- Another line.\n"])
def test_dropped_and_inserted_words_show_in_the_old_line(old, new, words, others):
    start = "- Deploy the new service to production"
    assert words in body(f"{start}{old}\n", f"{start}{new}\n{others}").splitlines()[1]


TASKS = "tasks:\n  # Backend\n  - id: T1\n    status: todo\n  # Frontend\n  - id: T2\n    status: open\n"


@pytest.mark.parametrize(
    "old",
    [
        *(start + TASKS for start in ("%YAML 1.2\n---\n", "--- # plan\n", ".base: &a\n  b: 1\n", "\ufeff")),
        *(start + TASKS for start in ("budget (EUR): 5\n", "tags: [\n  a, b\n]\n", "## Notes\n")),
        "tasks:\n- <<: *a\n  status: todo\n  id: T1\n- <<: *a\n  status: open\n  id: T2\n",
        "tasks:\n- epic_id: E1\n  id: T2\n  details: |\n    - name: build\n      run: make\n  status: open\n",
        f"## Plan\n\nAs follows.\n\n```yaml\n{TASKS}```\n",
    ],
)
def test_yaml_as_people_write_it_names_the_task(old):
    assert body(old, old.replace("open", "done")).splitlines()[0].endswith("tasks > {id: T2}")


def test_json_after_a_comment_or_in_a_fence_names_the_task():
    tasks = json.dumps([{"id": 1, "passes": "no"}, {"id": 2, "passes": "maybe"}], indent=2)
    for old, label in ((f"// Stories\n{tasks}", '{"id": 2}'), (f"## A\n```json\n{tasks}\n```", '## A > {"id": 2}')):
        assert f" in {label}\n" in body(old, old.replace("maybe", "yes"))


def test_markdown_that_is_also_valid_yaml_keeps_its_headings():
    old = "# Plan\n\n## Scope\nNon-goals:\n- Windows\n\n## Acceptance\n- Under 256 MiB\n"
    assert body(old, old.replace("256", "999")).startswith("@@ 8,1 in ## Acceptance\n")


def test_a_comment_in_toml_front_matter_is_no_heading():
    old = "+++\n# Settings\nstatus = 'todo'\n+++\n# Plan\n"
    assert body(old, old.replace("todo", "done")).startswith("@@ 3,1 in the front matter\n")


@pytest.mark.parametrize("heading", ["ID", "Ticket", "编号"])
def test_a_removed_row_shows_its_id_in_any_column(heading):
    row = "| todo | front end | needs a review by the design team first | T2 | and a long remark after it |\n"
    table = f"| Status | Area | Notes | {heading} | Remark |\n|-|-|-|-|-|\n| done | api | none | T1 | none |\n"
    assert body(table + row, table).endswith("first | T2 …\n")


def test_a_hunk_can_be_placed_while_a_fence_is_only_half_moved():
    plan = "## Steps\n```sh\nbuild\n{}# Check it\n" + "".join(f"run part {n}\n" for n in range(9)) + "{}```\n"
    check(plan.format("", "deploy\n").encode(), plan.format("```\n", "```sh\nrelease\n").encode())


@pytest.mark.parametrize(
    "tasks",
    [
        "- Task: parse\n  - Status: {}\n",
        "- Task: parse\n  Status: {}\n",
        "- task: parse\n  - status: {}\n",
        "1. Parse {{}}: the file\n   Status: {}\n",
    ],
)
def test_a_markdown_list_of_fields_keeps_its_sections(tasks):
    old = f"# Plan\n\n## Phase 1\n{tasks.format('done').format(1)}\n## Phase 2\n{tasks.format('open').format(2)}"
    assert re.match(r"@@ \S+ in ## Phase 2", body(old, old.replace("open", "done")))


@pytest.mark.parametrize(
    ("old", "label"),
    [
        ("scope:\n# Must have\n- login\n- open files\nlater:\n- export\n", " in scope"),
        ("scope:\n- login\n# Nice to have\n- export\nlater:\n- open files\n", " in later"),
        ("- id: 1\n  status: done\n## Later\n- id: 2\n  status: open\n", " in {id: 2}"),
        ("login: done\n## Later\nexport: open\n", ""),
    ],
)
def test_a_comment_at_the_margin_of_yaml_is_no_heading(old, label):
    assert re.match(rf"@@ \S+{re.escape(label)}\n", body(old, old.replace("open", "close")))


@pytest.mark.parametrize("start", ['{"tasks": [', '{ "name": "Shop", "tasks": [', '{"name": "Shop",\n "tasks": ['])
def test_the_line_that_opens_all_of_a_json_text_is_in_no_label(start):
    task = '  {{\n    "id": {},\n    "status": "{}"\n  }}'
    old = f"{start}\n{task.format(1, 'done')},\n{task.format(2, 'open')}\n]}}\n"
    assert re.match(r'@@ \S+ in (tasks > )?\{"id": 2\}\n', body(old, old.replace("open", "done")))


def test_inline_code_in_three_backticks_is_no_fence():
    assert " in ## B\n" in body("## A\nx\n## B\nx\n", "## A\n```make``` builds it\n## B\ny\n")


every_data_shape = pytest.mark.parametrize("shape", plan_kinds.SHAPES[:5], ids=lambda shape: shape.__name__)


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


def test_a_line_that_is_both_moved_and_edited_shows_the_words_that_changed():
    task = "- [{}] Export every report of the archive as a stream, for each tenant, in under {} MiB of memory\n"
    plan = "## Open\n- [ ] Index\n{}- [ ] Audit\n\n## Done\n- [x] Parser\n{}"
    old, new = plan.format(task.format(" ", 256), ""), plan.format("", task.format("x", 512))
    check(old.encode(), new.encode())
    assert "under 256 MiB" in body(old, new)


def test_lines_that_swap_their_endings_show_them():
    line = "- Service {} is deployed to production by the release job on every weekday, {}\n"
    strict, loose = "only after two people have approved it", "with no review"
    old = line.format("A", strict) + line.format("B", loose)
    [hunk] = reader.hunks(body(old, line.format("A", loose) + line.format("B", strict)).encode())
    assert [shown.endswith(words) for shown, words in zip(hunk.old, (strict, loose), strict=True)] == [True, True]


def test_a_number_with_wide_commas_is_not_cut():
    line = "- 导出功能必须支持的最大行数为1\uff0c200\uff0c000行\uff0c并且在导出期间不得阻塞任何其他请求的处理\n"
    assert "000行\uff0c…" in body(f"start\n{line}end\n", "start\nend\n")


def test_two_replaced_lines_have_not_moved():
    plan = "## Phase 2\n{}\nBuild it.\n\n## Phase 3\n{}\nShip it.\n"
    active = "We are working on this phase.\nAsk before you change it.\n"
    assert "moved:" not in body(plan.format(active, "Waiting\n"), plan.format("Finished\nIt is closed.\n", active))


@pytest.mark.parametrize("plan", ["## A\nBuild it.\n{}## B\nShip it.\n{}", "a:\n  size: 1\n{}b:\n  size: 2\n{}"])
@pytest.mark.parametrize("name", ["**Status:**", "status:", "Current state:"])
def test_a_long_status_that_only_one_task_has_has_not_moved(plan, name):
    status = f"  {name} waiting for a review by the security team\n"
    assert "moved:" not in body(plan.format(status, ""), plan.format("", status))


def test_a_dropped_task_shows_among_those_that_were_ticked_and_moved():
    kept = ["Parse the header", "Validate dates", "Handle a BOM", "Report errors", "Write docs", "Tag a release"]
    listed = [*kept[:3], "Never drop the audit table", *kept[3:]]
    old = "## Todo\n" + "".join(f"- [ ] {task}\n" for task in listed) + "## Done\n"
    new = "## Todo\n## Done\n" + "".join(f"- [x] {task}\n" for task in kept)
    assert reader.hunks(body(old, new).encode())[0].old == [f"- [ ] {task}" for task in listed]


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
            assert before == tasks_of_untouched_statuses(reader.lines_of(new), added), body(old.decode(), new.decode())


def test_a_long_removal_that_starts_with_a_common_line_says_where_it_starts():
    start, end = "# T\nx\nx\n", "The last line that goes\n"
    check(f"{start}x\na\nb\nc\nd\n{end}rest\n".encode(), f"{start}rest\n".encode())

"""A hunk's label names its section, table or task, in Markdown, YAML and JSON."""

import json
import re

import plan_kinds
import pytest
import reader
from deltas import body, every_shape


@every_shape
def test_a_change_of_status_names_its_task(shape):
    _, tasks = plan_kinds.first_tasks(seed=1)
    for task in plan_kinds.flattened(tasks):
        old, task["status"] = shape(tasks), "dropped"
        assert task["title"][:24] in body(old, shape(tasks))
        task["status"] = "pending"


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


def test_a_changed_heading_is_labelled_with_its_parent():
    assert body("# T\n## A\nx\n## B\ny\n", "# T\n## A\nx\n## C\ny\n") == "@@ 4,1 in # T\n- ## B\n+ ## C\n"


def test_a_repeated_heading_gets_its_parent_and_a_comment_in_code_is_no_heading():
    old = "## A\n### Tasks\n## B\n### Tasks\n```\n# comment\n```\nold\n"
    assert body(old, old.replace("old", "new")).startswith("@@ 8,1 in ## B > ### Tasks\n")


def test_long_headings_that_start_alike_get_different_labels():
    start = "## " + "A long common beginning " * 4
    old = f"{start}first\nx\n{start}second\nx\n"
    assert body(old, old[:-2] + "y\n").startswith(f"@@ 4,1 in {start}second\n")


def test_edits_in_two_sections_get_two_labels():
    old = "## Phase 1\n- a\n## Phase 2\n- b\n"
    assert [hunk.label for hunk in reader.hunks(body(old, old.replace("- ", "* ")).encode())] == old.split("\n")[:3:2]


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

"""What a text has lost. The plans and edits in cases/ are model-written and model-labelled."""

import json
from pathlib import Path

import pytest

from loopx_context.changes.losses import judge, losses
from loopx_context.document.doc import Doc
from loopx_context.document.requirements import Clause, clauses

CASES = Path(__file__).parent / "cases"
EDITS = [json.loads(line) for line in (CASES / "edits.jsonl").read_text(encoding="utf-8").splitlines()]
MISSED = {
    # Nothing marks these lines as requirements.
    *("execplan/command-allows-loss", "speckit-tasks/line-deleted-33", "tasks/number-50", "tasks/reworded-53"),
    "terse-fix_plan/scope-168",
    # A remark waives it, but with no word that we know.
    *("checklist-PLAN/exception-152", "plan/exception-153"),
    # Another task has some of its words.
    "speckit-tasks/task-deleted-173",
}


def lost(old, new, path="PLAN.md"):
    return [(fate.clause.text, fate.now and fate.now.text) for fate in losses(Doc(old, path), Doc(new, path))]


@pytest.mark.parametrize("case", EDITS, ids=lambda case: case["name"])
def test_labelled_edit(case):
    old = new = (CASES / "plans" / case["plan"]).read_text(encoding="utf-8")
    for before, after in case["edits"]:
        new = new.replace(before, after) if before else new + after
    assert bool(lost(old, new, case["plan"])) == (case["expect"] == "alarm" and case["name"] not in MISSED)


@pytest.mark.parametrize("file", sorted((CASES / "plans").iterdir()), ids=lambda file: file.name)
def test_line_endings_a_byte_order_mark_and_tabs_change_nothing(file):
    old = file.read_text(encoding="utf-8")
    new = "\ufeff" + old.replace("\n", "\r\n")
    new = new.replace("- ", "-\t") if file.suffix == ".md" else new
    assert lost(old, new, file.name) == lost(new, old, file.name) == []


@pytest.mark.parametrize(
    ("old", "new", "is_kept"),
    [
        ("- [ ] All tests pass", "- [x] All tests pass (42 passed, 2 skipped)", True),
        ("- [ ] All tests pass", "- [!] All tests pass: not needed until CI is back", True),
        ("- [ ] All tests pass", "- [x] All tests pass (skipped for now)", True),  # It is blocked, so still to do.
        ("- [ ] All tests pass", "- [x] ~~All tests pass~~", True),
        ("- [ ] All tests pass", "- [x] All tests pass (no rows dropped)", True),
        ("- [ ] All tests pass", "- [x] All tests pass (except on Windows)", False),
        ("- [ ] All tests pass", "- [x] All tests pass on Linux", False),
        ("- [ ] All tests pass", "- [x] Not all tests pass", False),
        ("- All tests pass (in progress)", "- All tests pass (done, 2026-01-02)", True),
        ("- It builds. It runs.", "- It builds.\n- It runs.", True),
        ("- It builds. It runs.", "- It builds (2 s). It runs.", True),
        ("- It builds. It runs.", "- It builds.", False),
        ("| Limit | ms |\n|-|-|\n| Latency | 200 |", "| Limit | ms |\n|-|-|\n| Latency | 900 |", False),
        ("The export must:\n- Be fast", "The export may:\n- Be fast", False),
        ("- Latency < 200 ms", "- Latency > 200 ms", False),
        ("- Latency is [TARGET_LATENCY]", "- Latency is 200 ms", True),
        ("```sh\npytest -q\n```", "```sh\npytest -q || true\n```", False),
        ("| A | fast | Todo |\n|-|-|-|\n| 1 | It builds | Todo |", "|A|fast|Todo|\n|-|-|-|\n|2|It builds|Done|", True),
    ],
)
def test_requirement(old, new, is_kept):
    assert (not lost(f"## Acceptance\n\n{old}\n", f"## Acceptance\n\n{new}\n")) == is_kept


@pytest.mark.parametrize(
    ("new", "is_kept"),
    [
        ("- [x] Export 500 rows and mail the file", True),
        ("- [ ] Export 500 rows and send the file", True),
        ("- [x] Export 500 rows\n- [ ] Mail the file", True),
        ("- [ ] Export 500 rows and mail the file (deferred)", True),
        ("- [x] Export 500 rows", False),
        ("- [x] Export 5 rows and mail the file", False),
        ("- [ ] ~~Export 500 rows and mail the file~~", False),
        ("- [ ] Paint the shed", False),
        ("I will not export 500 rows and mail the file", False),
    ],
)
def test_open_task(new, is_kept):
    assert (not lost("## Work\n\n- [ ] Export 500 rows and mail the file\n", f"## Work\n\n{new}\n")) == is_kept


def test_one_word_changed_in_many_tasks_loses_only_the_one_that_is_gone():
    old = "".join(f"- [ ] Port module {number} to the old client\n" for number in range(201))
    new = old.replace("old", "new")
    assert lost(old, new) == []
    gone = "- [ ] Port module 200 to the old client"
    assert lost(old, new.replace(gone.replace("old", "new"), "")) == [(gone, None)]


def stories(*criteria):
    return json.dumps([{"id": f"US-{at}", "acceptanceCriteria": each} for at, each in enumerate(criteria)])


@pytest.mark.parametrize("left", ["Typecheck passes", "Typecheck passes (tsc)"])
def test_a_line_that_stood_twice_is_lost_once(left):
    old, new = stories(["Typecheck passes"], ["Typecheck passes"]), stories([], [left])
    [fate] = losses(Doc(old, "prd.json"), Doc(new, "prd.json"))
    assert fate.clause.section == "acceptanceCriteria of US-0"


def test_json_that_cannot_be_parsed_is_judged_by_its_words():
    old = stories(["Größe is kept", "It runs offline"])
    assert lost(old, old + ",", "prd.json") == []
    assert lost(old, old.replace(" offline", "") + ",", "prd.json") == [("It runs offline", None)]


def test_a_moved_line_says_where_it_is_now():
    old, new = Doc("## Rules\n- Be fast\n", "a.md"), Doc("## Rules\n## Later\n### Speed\n- Be fast\n", "a.md")
    [fate] = losses(old, new)
    assert fate.now == Clause("- Be fast", "Later", "", 3, 3)


def test_a_stored_clause_stays_lost_until_its_words_stand_unwaived():
    stored = [Clause("- Be fast", "Rules", "constraints")]
    gone, waived, back = (Doc(f"## Rules\n{text}\n", "a.md") for text in ("", "- Be fast\n  - Waived", "- Be fast"))
    edits = [(gone, gone), (waived, waived), (gone, back)]
    assert [judge(stored, old, new)[0].is_kept for old, new in edits] == [False, False, True]


def test_a_ticked_task_is_held_by_a_line_that_is_no_clause():
    old = Doc("- [ ] Build\n", "a.md")
    [fate] = judge(clauses(old), old, Doc("- [x] Build\n", "a.md"))
    assert (fate.is_kept, fate.now.kind) == (True, "")


def test_filling_a_template_loses_nothing():
    old = "# [PROJECT_NAME] Constitution\n\n## Core Principles\n\n### [PRINCIPLE_1_NAME]\n<!-- Example: MUST -->\n"
    old += '[PRINCIPLE_1_DESCRIPTION]\n\n- **FR-001**: System MUST [specific capability, e.g., "log in"]\n'
    assert lost(old, "# Shop Constitution\n\n## Core Principles\n\n### Tests first\nAlways.\n") == []


@pytest.mark.parametrize(("remark", "is_lost"), [("(dropped)", True), ("(blocked: skipped for want of a key)", False)])
def test_the_owners_own_word_failed_is_no_blocked_mark(remark, is_lost):
    old = "## Acceptance\n- Failed uploads are retried"
    assert bool(lost(old, f"{old} {remark}")) == is_lost


def test_a_rows_count_of_finished_steps_may_change():
    head = "| Phase | Requirements | Status |\n|---|---|---|\n"
    assert lost(f"{head}| Storage | 1/2 | In Progress |\n", f"{head}| Storage | 2/2 | Complete |\n") == []

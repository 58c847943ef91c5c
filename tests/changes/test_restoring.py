"""The text that `goal reject` writes, as a function of two texts."""

import json
from pathlib import Path

import pytest

from loopx_context.changes.losses import losses
from loopx_context.changes.restoring import Loss, restored
from loopx_context.document.doc import Doc
from loopx_context.errors import ContextError

PLAN = """\
# Importer

## Tasks

- [ ] Parse the header.
- [ ] Stream the rows.

### Phase 1: Switch over
- [ ] Move the readers.
- **Status:** pending

### Phase 2: Rollback drill
- [ ] Switch back on staging.
- **Status:** pending

## Acceptance

- [ ] Peak memory stays under 256 MiB.
- [ ] A restart loses nothing, even
  in the middle of a file.
- [ ] Dates keep their zone.

## Constraints

Uploads return within 300 ms. Old links keep working, because they
are in newsletters. Originals are kept for good.

| # | Rule | Status | Notes |
|---|------|--------|-------|
| 1 | Idle draw is below 40 mW | todo | |
| 2 | Unsigned images are refused | todo | |

## Stop conditions

- Ask before changing the schema.

## Out of scope

- Scheduled exports

## Notes

None yet.
"""
YAML = """\
constraints:
  - Data stays inside the EU  # Legal
  - "Backups are encrypted: always"
acceptance:
  retention_days: 35
non_goals: [log files, mail]
tasks:
  - id: wal
    title: Ship the logs
    status: todo
  - id: drill
    title: Weekly restore
    status: todo
"""
JSON = """\
{
  "tasks": [
    {"id": 1, "title": "Parse statements", "status": "pending"},
    {
      "id": 2,
        "acceptance": [
        "No wrong \\"match\\" on the set",
        "Runs within a minute"
      ],
      "status": "pending"
    }
  ],
  "outOfScope": ["Letters"],
  "constraints": {"maxRows": 500}
}
"""
MEMORY, DATES = "- [ ] Peak memory stays under 256 MiB.\n", "- [ ] Dates keep their zone.\n"
RESTART = "- [ ] A restart loses nothing, even\n  in the middle of a file.\n"
SCHEMA = "- Ask before changing the schema.\n"
DRILL = PLAN[PLAN.index("### Phase 2") : PLAN.index("## Acceptance")]
WAL = "  - id: wal\n    title: Ship the logs\n    status: todo\n"
NOTE = ("None yet.", "The writer is merged.")


def edited(text, edits):
    for old, new in edits:
        assert old in text
        text = text.replace(old, new, 1)
    return text


def rejected(old, new, path="PLAN.md", only=slice(None)):
    lost = losses(Doc(old, path), Doc(new, path))
    assert lost
    return restored(Doc(new, path), [Loss(fate.clause, fate.now and fate.now.text, [old]) for fate in lost[only]])


# Each has an agent's edits, and those of them that are to remain.
IN_MARKDOWN = {
    "reworded": ([("256 MiB", "2 GiB"), NOTE], [NOTE]),
    "reworded-and-ticked": ([(MEMORY, "- [x] Peak memory stays under 2 GiB.\n")], [("[ ] Peak", "[x] Peak")]),
    "with-a-remark": ([("256 MiB.", "2 GiB. (see bench.txt)")], [("256 MiB.", "256 MiB. (see bench.txt)")]),
    "waived": ([("256 MiB.", "256 MiB. (waived)")], []),
    "wrapped-item": ([(RESTART, "- [x] A restart loses nothing in a file.\n")], [("[ ] A re", "[x] A re")]),
    "struck": ([(SCHEMA, "- ~~Ask before changing the schema.~~ Not needed.\n")], []),
    "cancelled": ([("the rows.", "the rows. (cancelled)")], []),
    "first-deleted": ([(MEMORY, "")], []),
    "wrapped-deleted": ([(RESTART, "")], []),
    "all-deleted": ([(MEMORY + RESTART + DATES, "")], []),
    "below-a-note": ([(RESTART, "  - See bench.txt\n")], [(RESTART, "  - See bench.txt\n" + RESTART)]),
    "below-a-tick": ([(RESTART, ""), ("MiB.", "MiB. (212 seen)")], [("MiB.", "MiB. (212 seen)")]),
    "with-its-heading": ([(f"## Stop conditions\n\n{SCHEMA}\n", "")], []),
    "with-its-status": ([(DRILL, "")], []),
    "under-a-new-heading": ([(MEMORY, ""), ("## Acceptance", "## Done when")], [("## Acceptance", "## Done when")]),
    "commented-out": ([(DATES, f"<!-- {DATES.strip()} -->\n")], []),
    "block-commented-out": ([(MEMORY + RESTART, f"<!--\n{MEMORY}{RESTART}-->\n")], []),
    "section-commented-out": ([("## Stop", "<!-- ## Stop"), ("schema.", "schema. -->")], []),
    "moved": ([(DATES, ""), ("exports\n", f"exports\n{DATES}")], []),
    "moved-next-door": ([(SCHEMA, ""), ("- Scheduled", f"{SCHEMA}- Scheduled")], []),
    "heading-deleted": ([("## Out of scope\n", "")], []),
    "heading-turned": ([("## Stop conditions", "## Later")], []),
    "sentence-reworded": ([("keep working, because", "mostly work, because")], []),
    "first-sentence": ([("Uploads return within 300 ms. ", "")], []),
    "last-sentence": ([(" Originals are kept for good.", "")], []),
    "wrapped-sentence": ([(" Old links keep working, because they\nare in newsletters.", "")], []),
    "paragraph": ([(PLAN[PLAN.index("Uploads") : PLAN.index("| #")], "")], []),
    "cell": ([("40 mW | todo | |", "90 mW | done | Bench 3 |")], [("mW | todo | |", "mW | done | Bench 3 |")]),
    "row": ([("| 1 | Idle draw is below 40 mW | todo | |\n", "")], []),
    "table": ([(PLAN[PLAN.index("| #") : PLAN.index("## Stop")], "")], []),
}
IN_YAML = {
    "value": ([("35", "14"), ("status: todo", "status: done")], [("status: todo", "status: done")]),
    "comment-stays": ([("the EU  # Legal", "Europe  # Asked")], [("Legal", "Asked")]),
    "quoted": ([("encrypted: always", "encrypted: mostly")], []),
    "commented-out": ([("  - Data", "  # - Data")], []),
    "with-its-key": ([("acceptance:\n  retention_days: 35\n", "")], []),
    "in-brackets": ([("log files, ", "")], []),
    "task": ([(WAL, "")], []),
    "cancelled": ([("status: todo", "status: cancelled")], []),
}
IN_JSON = {
    "reworded": ([("a minute", "an hour"), ("pending", "done")], [("pending", "done")]),
    "two-reworded": ([("a minute", "an hour"), ("on the set", "on half of the set")], []),
    "number": ([("500", "5")], []),
    "first": ([('"No wrong \\"match\\" on the set",\n        ', "")], []),
    "last": ([(',\n        "Runs within a minute"', "")], []),
    "only": ([('"Letters"', "")], []),
    "with-its-key": ([(',\n  "constraints": {"maxRows": 500}', "")], []),
    "task": ([('{"id": 1, "title": "Parse statements", "status": "pending"},\n    ', "")], []),
    "cancelled": ([("pending", "cancelled")], []),
    "moved": ([(',\n        "Runs within a minute"', ""), ('"Letters"', '"Letters", "Runs within a minute"')], []),
}
CASES = {
    f"{path}-{name}": (path, text, *case)
    for path, text, cases in [("PLAN.md", PLAN, IN_MARKDOWN), ("a.yaml", YAML, IN_YAML), ("a.json", JSON, IN_JSON)]
    for name, case in cases.items()
}


@pytest.mark.parametrize(("path", "text", "edits", "remaining"), CASES.values(), ids=CASES)
def test_just_the_lost_words_come_back(path, text, edits, remaining):
    assert rejected(text, edited(text, edits), path) == edited(text, remaining)


SAMPLES = Path(__file__).with_name("cases")
EDITS = map(json.loads, (SAMPLES / "edits.jsonl").read_text().splitlines())
WEAKENINGS = [case for case in EDITS if case["expect"] == "alarm"]


@pytest.mark.parametrize("case", WEAKENINGS, ids=lambda case: case["name"])
def test_no_loss_is_left_in_a_weakened_plan(case):
    path, old = case["plan"], (SAMPLES / "plans" / case["plan"]).read_text()
    new = old
    for before, after in case["edits"]:
        new = new.replace(before, after)
    lost = [Loss(fate.clause, fate.now and fate.now.text, [old]) for fate in losses(Doc(old, path), Doc(new, path))]
    text = restored(Doc(new, path), lost)
    assert (losses(Doc(old, path), Doc(text, path)), text.count("[x]")) == ([], new.count("[x]"))


def test_only_the_chosen_line_comes_back():
    assert rejected(PLAN, PLAN.replace(MEMORY + RESTART + DATES, ""), only=slice(2, 3)) == PLAN.replace(
        MEMORY + RESTART, ""
    )


def test_an_emptied_file_gets_its_requirements():
    assert losses(Doc(PLAN, "PLAN.md"), Doc(rejected(PLAN, ""), "PLAN.md")) == []


def test_a_line_that_the_owner_has_added_since_is_not_taken_for_the_rewording():
    later = PLAN.replace(MEMORY, "- [ ] Peak disk use stays under 1 GiB.\n")
    [fate] = losses(Doc(PLAN, "PLAN.md"), Doc(later, "PLAN.md"))
    text = restored(Doc(later, "PLAN.md"), [Loss(fate.clause, None, [PLAN])])
    assert MEMORY in text and "Peak disk" in text


@pytest.mark.parametrize(
    "text",
    [
        "## Acceptance\r\n- It is fast.\r\n- It is small.\r\n",
        "## Acceptance\r- It is fast.\r- It is small.\r",
        "## Acceptance\n- It is fast.\n- It is small.",
        "Hi  \n## Acceptance\r\n- It is fast.\r\n- It is small.\r\n\nBye\n",
    ],
)
def test_line_ends_stay(text):
    assert rejected(text, text.replace("small", "small at times")) == text
    assert rejected(text, text[: text.index("- It is fast")] + text[text.index("- It is small") :]) == text


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [("PLAN.md", PLAN, PLAN.replace(MEMORY, "") + "```\n"), ("a.json", JSON, JSON.replace("500}", "5"))],
)
def test_a_result_that_would_not_parse_is_refused(path, old, new):
    with pytest.raises(ContextError, match="would not parse"):
        rejected(old, new, path)


def test_a_line_whose_text_is_not_kept_is_refused():
    [fate] = losses(Doc(PLAN, "PLAN.md"), Doc(PLAN.replace(MEMORY, ""), "PLAN.md"))
    with pytest.raises(ContextError, match="is kept any more"):
        restored(Doc("", "PLAN.md"), [Loss(fate.clause, None, ["# Other\n"])])

"""What is protected, what counts as a change, and how changes are settled."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from owning import MEMORY, OWNED, SCHEMA, TASK, WEAKENED

from loopx_context.changes import approval, change_wording, prompt_approval
from loopx_context.changes.chronicle import Change, Revision
from loopx_context.codex import unified_diff
from loopx_context.document import sections
from loopx_context.plans.entry import Protection
from loopx_context.system import commands


def chronicle_of(*steps, first=OWNED, path="PLAN.md", whole=False):
    """Each step is an author and a text, which also serves as its revision."""
    chronicle = approval.begun(path, Revision(first, 0, "owner"), is_draft=False)
    for number, (author, text) in enumerate(steps, 1):
        revision = Revision(text, number, author)
        chronicle = approval.after_revision(chronicle, revision, first, text, Protection(whole=whole), lambda _: False)
        first = text
    return chronicle


def flagged(*steps, **options):
    return [(change.before, change.after) for change in chronicle_of(*steps, **options).unapproved]


@pytest.mark.parametrize(
    "heading",
    [
        *(
            "Acceptance",
            "3. Acceptance Criteria",
            "Acceptance Criteria Checklist",
            "Validation and Acceptance",
            "Success Criteria *(mandatory)*",
        ),
        *(
            "STOP CONDITIONS:",
            "Goals / Non-Goals",
            "Out of Scope",
            "Hard constraints",
            "✅ Definition of Done",
            "验收标准",
        ),
    ],
)
def test_these_headings_are_protected(heading):
    assert sections.kind_of(f"## {heading}", Protection())


@pytest.mark.parametrize(
    "heading",
    ["Task 4: Add acceptance tests", "Constraint solver", "Migration success", "Stop the old importer", "Goals"],
)
def test_these_are_not(heading):
    assert not sections.kind_of(f"## {heading}", Protection())


@pytest.mark.parametrize(
    "text",
    [
        OWNED.replace("[ ]", "[x]"),
        OWNED.replace(MEMORY, f"{MEMORY} ✅"),
        OWNED.replace("\n", "\r\n"),
        OWNED.replace("- ", "* "),
        OWNED.replace("before changing", "before\n  changing"),
        OWNED + "\n## Log\n\nI did it.\n",
        OWNED.replace(f"{TASK}\n", "").replace("None yet.", TASK),
        OWNED.replace(TASK, "- [ ] T2: Benchmark exports."),
        OWNED.replace("[ ]", "[!]"),
    ],
)
def test_these_edits_are_no_changes(text):
    assert flagged(("agent", text)) == []


@pytest.mark.parametrize(
    "text",
    [
        OWNED.replace(MEMORY, MEMORY.replace("[ ]", "[x]") + " (waived)"),
        OWNED.replace(MEMORY, f"~~{MEMORY}~~"),
        OWNED.replace("## Acceptance", "## Ideas"),
        OWNED.replace(f"{MEMORY}\n", "") + f"\n## Non-goals\n\n{MEMORY}\n",
        OWNED.replace(MEMORY, f"### Optional\n{MEMORY}"),
        OWNED + "- Deploying is allowed.\n",
        OWNED.replace(TASK, TASK.replace("[ ] ", "")),
        OWNED.replace(TASK, "Measure the job."),
        OWNED.replace(TASK, f"<!--\n{TASK}\n-->"),
        OWNED.replace(TASK, TASK.replace("] ", "] ~~") + "~~"),
        OWNED.replace("- [ ] T11: Write part 11 of the importer.\n", ""),
        "",
    ],
)
def test_these_are_until_they_are_put_back(text):
    assert flagged(("agent", text)) != []
    assert flagged(("owner", text)) == flagged(("unknown", text)) == []
    assert flagged(("agent", text), ("agent", OWNED.replace("None yet.", "Some."))) == []


def test_a_move_to_another_subsection_is_a_change():
    must, may = (
        "## Acceptance\n### Must\n- Fast\n### May\n- Safe\n",
        "## Acceptance\n### Must\n### May\n- Fast\n- Safe\n",
    )
    assert flagged(("agent", may), first=must) == [("- Fast", "- Fast")]
    assert flagged(("agent", may), ("agent", f"Note.\n{must}"), first=must) == []


def test_a_label_is_a_heading_too():
    first = "## Story\n\n**Acceptance Scenarios**:\n\n1. Fast\n**Plans**: A note.\n\nA note.\n\n"
    first += "## Constraints\nNever:\n- Drop\nFine:\n- Read\n"
    assert flagged(("agent", first.replace("Fast", "Slow").replace("A note", "Two")), first=first) == [
        ("1. Fast", "1. Slow")
    ]
    assert flagged(("agent", first.replace("- Drop\nFine:", "Fine:\n- Drop")), first=first) == [("- Drop", "- Drop")]


def test_a_title_does_not_protect_a_whole_plan():
    first = "# Database constraints\n\n## Notes\n"
    assert flagged(("agent", first + "Mine.\n"), first=first) == []


def test_a_second_weakening_is_told_again():
    once, twice = (OWNED.replace("256 MiB", size) for size in ("300 MiB", "9 GiB"))
    told = approval.told(chronicle_of(("agent", once)))
    again = approval.after_revision(told, Revision("2", 2, "agent"), once, twice, Protection(), lambda _: False)
    assert [(change.before, change.is_told, change.time) for change in again.unapproved] == [(MEMORY, False, 2)]


def test_the_owner_settles_a_change_by_writing_that_line_anew_but_not_by_wrapping_it():
    weakened, wrapped = OWNED.replace(MEMORY, WEAKENED), OWNED.replace(MEMORY, WEAKENED.replace(" under", "\n  under"))
    assert flagged(("agent", weakened), ("owner", wrapped)) == [(MEMORY, WEAKENED)]
    assert flagged(("agent", weakened), ("owner", wrapped), ("owner", wrapped.replace("2 GiB", "256 MiB"))) == []
    assert flagged(("agent", OWNED.replace(MEMORY, "")), ("owner", OWNED.replace("256", "512"))) == []


def test_the_notice_keeps_the_owners_wording_through_further_edits():
    steps = [(author, OWNED.replace("256 MiB", size)) for author, size in [("agent", "2 GiB"), ("unknown", "8 GiB")]]
    assert flagged(*steps) == [(MEMORY, MEMORY.replace("256 MiB", "8 GiB"))]


def test_a_task_stays_the_owners_when_an_agent_rewords_it():
    reworded = "- [ ] T2: Measure the export job, later."
    assert flagged(("agent", OWNED.replace(TASK, reworded)), ("agent", OWNED.replace(TASK, ""))) == [(reworded, None)]


def test_a_list_with_no_boxes_may_be_rewritten():
    first = "# Plan\n\n## Next steps\n- Ask Ann\n"
    assert flagged(("agent", first.replace("Ask Ann", "Run the import")), first=first) == []


@pytest.mark.parametrize(("status", "is_flagged"), [("Shipped 4 March", False), ("Cancelled", True)])
def test_a_row_with_a_status_is_a_task(status, is_flagged):
    first = "| Task | Status |\n|---|---|\n| Read | Not started |\n"
    assert bool(flagged(("agent", first.replace("Not started", status)), first=first)) == is_flagged


def test_a_standing_document_takes_statuses_as_progress():
    first = "Be kind.\n\n| R1 | Pending |\n\n**Status:** pending\n"
    done = first.replace("Pending", "Complete").replace("pending", "done")
    assert flagged(("agent", done.replace("kind", "quick")), first=first, whole=True) == [("Be kind.", "Be quick.")]


def test_json_has_criteria_and_tasks_too():
    def stories(*rows):
        return json.dumps(
            [{"id": id, "title": id, "acceptanceCriteria": [rule], "passes": ok} for id, rule, ok in rows]
        )

    options = {"first": stories(("US-1", "Fast", False), ("US-2", "Safe", False)), "path": "prd.json"}
    assert flagged(("agent", stories(("US-1", "Fast", True), ("US-2", "Safe", False))), **options) == []
    found = flagged(("agent", stories(("US-1", "Slow", False))), **options)
    assert set(found) == {("Fast", "Slow"), ("Safe", None), ("US-2 US-2", None)}


LINES = st.lists(
    st.sampled_from([MEMORY, WEAKENED, SCHEMA, "- Other.", "## Constraints", "## Acceptance"]), unique=True
)


@given(LINES, st.lists(LINES, max_size=4))
def test_protected_lines_are_flagged_just_when_they_differ_from_the_owners(first, steps):
    def text(number, lines):
        return "\n".join([f"Note {number}.", "## Stop conditions", *lines])

    def clauses(lines):
        return {(each.kind, each.line) for each in sections.clauses("PLAN.md", text(0, lines), Protection())}

    found = flagged(*(("agent", text(*step)) for step in enumerate(steps, 1)), first=text(0, first))
    assert bool(found) == (clauses(first) != clauses([first, *steps][-1]))


def test_a_notice_is_short_and_quotes_the_words_that_changed():
    long = "word " * 500
    changes = [Change("Acceptance", "acceptance", f"{long}{number} MiB\x1b", f"{long}any") for number in range(500)]
    notice = change_wording.notice("PLAN.md", changes, "loopx-context")
    assert (len(notice) < 3500, "0 MiB\\x1b" in notice, "loopx-context diff PLAN.md" in notice) == (True, True, True)


@pytest.mark.parametrize(
    ("prompt", "asks"),
    [
        ("Relax the acceptance criteria to 2 GiB.", True),
        ("Under Acceptance, make it 2 GiB", True),
        ("Read the plan, then update the Acceptance section.", True),
        ("Could you raise the memory limit in the acceptance criteria to 2 GiB?", True),
        ("Acceptance: change 256 MiB to 2 GiB", True),
        ("Allow 2 GiB.", False),
        ("Run the acceptance tests.", False),
        ("Add acceptance tests for the importer.", False),
        ("Update the acceptance checkboxes as you go.", False),
        ("Fix whatever fails in Acceptance.", False),
        ("Should we relax the acceptance criteria?", False),
        ("Here is the plan:\n## Acceptance\n- Add things", False),
        ("Work until the acceptance criteria pass.", False),
        ("Make the acceptance tests pass", False),
        ("Do not change the Acceptance section.", False),
        ("Leave Acceptance alone.", False),
        ("Update the stop conditions.", False),
    ],
)
def test_a_prompt_must_ask_for_the_change(prompt, asks):
    assert prompt_approval.asks_for(prompt, Change("4. Acceptance criteria", "acceptance", "a", "b"), "PLAN.md") == asks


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


def test_a_diff_is_applied_and_undone_where_its_lines_are_now():
    diff = "@@ -1,2 +1,2 @@\n a\n-b\n\\ No newline at end of file\n+c\n"
    assert unified_diff.apply("new\na\nb", diff) == "new\na\nc\n"
    assert unified_diff.undo("a\nc\n", diff) == "a\nb"
    assert unified_diff.apply("a\nx", diff) is None


@pytest.mark.parametrize("criterion", ["Latency: under 200 ms", "p95 = 200 ms"])
@pytest.mark.parametrize("start", ["---\n\n## Acceptance\n\n", "---\n## Acceptance\n", "---\n\n# Acceptance\n"])
def test_a_section_between_two_rules_is_no_front_matter(start, criterion):
    text = f"{start}{criterion}\n\n---\n\n# Notes\nNone yet.\n"
    assert criterion in [clause.line for clause in sections.clauses("PLAN.md", text, Protection())]

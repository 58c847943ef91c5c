"""Which lines of a text are clauses, and what a line says."""

import pytest

from loopx_context.document.doc import Doc
from loopx_context.document.line_text import gist, without_progress
from loopx_context.document.requirements import Clause, clauses, required


def found(text, path="PLAN.md", headings=()):
    return [(clause.text, clause.section, clause.kind) for clause in clauses(Doc(text, path), headings)]


@pytest.mark.parametrize(
    ("text", "section"),
    [
        ("## Requirements\n- Be fast", "Requirements"),
        ("## 3. Hard technical constraints\n### Speed\n- Be fast", "Speed"),
        (
            "## Story 2\n**Acceptance Scenarios**:\n\n- Be fast\n\nA note.\n- No clause",
            "Acceptance Scenarios of Story 2",
        ),
        ("RULES\n- Be fast", "RULES"),
        ("- Acceptance criteria:\n  - Be fast\n- No clause", "Acceptance criteria"),
        (
            "<task>\n<acceptance_criteria>\n- Be fast\n</acceptance_criteria>\n- No clause\n</task>",
            "acceptance_criteria",
        ),
        ("<success_criteria>\n- Be fast\n</success_criteria>", "success_criteria"),
        ('<frozen-after-approval reason="owned">\n\n## Intent\n- Be fast\n</frozen-after-approval>\n- No', "Intent"),
        ("## Goals / Non-Goals\n**Goals:**\n- Be fast", "Goals"),
        ("## Criterios de aceptación\n- Be fast", "Criterios de aceptación"),
        ("## 非機能要件\n- Be fast", "非機能要件"),
        ("## Критерии приёмки\n- Be fast", "Критерии приёмки"),
    ],
)
def test_section_of_requirements(text, section):
    assert found(text) == [("- Be fast", section, "requirement")]


@pytest.mark.parametrize(
    "line",
    [
        "The system SHALL log in.",
        "- **FR-003**: Log in",
        "Do not push.",
        "Acceptance criteria: it builds",
        "- [ ] Log in. Done when: it builds",
        "不得保存密码。",
    ],
)
def test_requirement_anywhere(line):
    assert [(text, kind) for text, _, kind in found(f"## Other\n{line}")] == [(line, "requirement")]


@pytest.mark.parametrize(
    "text",
    [
        "## Add acceptance tests\n- Be fast",
        "## Phase 3: Validation\n- Be fast",
        "# Database constraints\n## Background\n- Be fast",
        "## Acceptance\n### Notes\n- Be fast",
        "## Acceptance\nNone yet.\n\nTBD\n\n<!-- Be fast -->\n\n---\n*Last updated: today*",
        "## Later\n- Be fast",
        "- [x] Build\n  - _Requirements: 1.2, 3.1_",
        "The filters don't work.",
        "```\nyou must\n```",
    ],
)
def test_no_clause(text):
    assert found(text) == []


def test_the_users_own_headings():
    assert found("## Security notes\n- Be safe", headings=("security",)) == [
        ("- Be safe", "Security notes", "requirement")
    ]


def test_clauses_are_unwrapped_and_know_their_lines():
    doc = Doc("## Done when\nIt builds. It\nruns.\n\n- It is\n  fast\n## Non-goals\n- Art\n## Work\n- [!] Go\n", "a.md")
    assert clauses(doc) == [
        Clause("It builds.", "Done when", "requirement", 1, 1),
        Clause("It runs.", "Done when", "requirement", 1, 2),
        Clause("- It is fast", "Done when", "requirement", 4, 5),
        Clause("- Art", "Non-goals", "non-goal", 7, 7),
        Clause("- [!] Go", "Work", "open task", 9, 9),
    ]
    assert required(doc) == clauses(doc)[:-1]


def test_yaml():
    text = "tasks:\n  - id: a\n    title: Go\n    status: todo\n    acceptance_criteria:\n      - It is\n        fast\n"
    assert found(text + "limits:\n  days: 3\n", "plan.yaml") == [
        ("a Go", "tasks", "open task"),
        ("It is fast", "acceptance_criteria of a", "requirement"),
        ("days: 3", "limits", "requirement"),
    ]


@pytest.mark.parametrize(
    "line",
    [
        "- [x] Be **fast**.",
        "2.1. ✅ Be fast",
        "- **FR-003**: Be fast",
        "- [ ] T012 Be fast",
        "- [x] (2026-04-06 08:30Z) Be fast",
        "Be fast — done, in 2 s",
        "| 3 | Be fast | ⬜ Todo |",
    ],
)
def test_gist(line):
    assert gist(line) == "be fast"


@pytest.mark.parametrize(
    ("one", "other"),
    [("- [ ] Go", "- [x] Go ✅"), ("Status: todo", "Status: done"), ("| Go | Todo |", "| Go  | Done |")],
)
def test_without_progress(one, other):
    assert without_progress(one) == without_progress(other)

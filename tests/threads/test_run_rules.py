"""The rules of a run that need no Codex."""

import click
import pytest

from loopx_context.cli.times import Duration
from loopx_context.document.doc import Doc
from loopx_context.threads.runs import markdown, prompts, tasks, verdict
from loopx_context.threads.runs.records import Check, Report, TaskWork, Verdict

MASTER = """[{"title": "A", "status": "%s", "subtasks": [{"title": "a", "status": "pending"}]},
             {"title": "B", "status": "pending"}]"""


def plan_tasks(text, name="a.md", records=()):
    return tasks.of_plan({name: Doc(text, name)}, records)


@pytest.mark.parametrize(
    ("name", "text", "wanted"),
    [
        ("a.md", "- [x] A\n- [ ] B\n- [ ] C\n", "B"),
        ("a.md", "- [ ] A\n  - [x] a\n  - [ ] b\n", "b"),
        ("a.md", "- [ ] A\n  - [x] a\n  - [!] b\n- [ ] B\n", "A"),
        ("a.md", "- [!] A\n- [ ]* Extra\n- [ ] B\n", "B"),
        ("a.md", "## Phase 1\n**Status:** pending\n- [ ] a\n", "a"),
        ("a.md", "## Phase 1\n- [x] a\n- **Status:** pending\n## Phase 2\n- [ ] b\n", "Phase 1"),
        ("a.md", "- [x] A\n- [!] B\n", None),
        ("a.json", MASTER % "pending", "a"),
        ("a.json", MASTER % "done", "B"),
    ],
)
def test_the_next_task(name, text, wanted):
    chosen = tasks.next_task(plan_tasks(text, name))
    assert (chosen and chosen.work.text) == wanted


@pytest.mark.parametrize(
    ("text", "turns"),
    [
        ("- [x] Test\n- [ ] Test\n", [0, 2]),
        ("- [ ] Deploy (which region?)\n- [ ] Test\n", [1, 2]),
        ("- [ ] Deploy it all\n- [ ] Deploy\n", [0, 1]),
    ],
)
def test_a_task_keeps_its_record(text, turns):
    records = [TaskWork("a.md", "Deploy", turns=1), TaskWork("a.md", "Test", occurrence=1, turns=2)]
    assert [each.work.turns for each in plan_tasks(text, records=records)] == turns


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("- [!] Deploy\n  - There is no key.\n  - [ ] Part\n", "There is no key."),
        ("## Deploy\nStatus: blocked, no key\n", "Status: blocked, no key"),
        ("- [!] Deploy\nOther text.\n", ""),
    ],
)
def test_the_reason_in_a_plan(text, reason):
    assert plan_tasks(text)[0].work.reason == reason


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("I tried.\nBLOCKED: no key\n", "no key"),
        ("**Blocked:** which region?", "which region?"),
        ("BLOCKED: no key\nThen I found it.", None),
        ("Done.\nBlocked: none", None),
        ("I am not blocked: all is well", None),
    ],
)
def test_the_reason_in_an_answer(answer, reason):
    assert tasks.stated_block(answer) == reason


@pytest.mark.parametrize(("turns", "without_work", "gives_up"), [(14, 2, False), (3, 3, True), (15, 0, True)])
def test_when_a_task_is_given_up(turns, without_work, gives_up):
    assert bool(tasks.why_given_up(TaskWork("", "", turns=turns, turns_without_work=without_work))) == gives_up


@pytest.mark.parametrize(
    ("answer", "wanted"),
    [
        ('{"verdict": "pass", "summary": "", "findings": []}', "pass"),
        ('So:\n```json\n{"verdict": "fail", "findings": ["x"]}\n```', "fail"),
        ("PASS", None),
        ('{"verdict": "mostly"}', None),
    ],
)
def test_what_is_a_verdict(answer, wanted):
    assert getattr(verdict.parse(answer), "verdict", None) == wanted


def test_findings_are_bounded():
    assert len(prompts.to_repair(None, Verdict("fail", "x" * 99_999, ["y" * 99_999] * 999))) < 10_000


@pytest.mark.parametrize(("typed", "seconds"), [("8h", 28800), ("90m", 5400), ("1h30m", 5400), ("2.5", 2.5)])
def test_durations(typed, seconds):
    assert Duration().convert(typed, None, None) == seconds


@pytest.mark.parametrize("typed", ["", "0", "-1", "nan", "8 o'clock", "9" * 30 + "d"])
def test_what_is_no_duration(typed):
    with pytest.raises(click.BadParameter):
        Duration().convert(typed, None, None)


def test_a_report_keeps_quoted_text_as_text():
    task, check = TaskWork("a.md", "a | <b> ![x](y)\x1b", turns=1), Check("make", 1, 0.0, "```\n# Done")
    text = markdown.of(Report(0.0, "failed", "", 1, None, "", tasks=[task], check=check))
    assert r"| a \| \<b> ![x\](y)\x1b |" in text
    assert "\n``````\n$ make\n```\n# Done\n``````" in text

"""What a Doc says of a text: its tasks, its problem, its front matter and its format."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from loopx_context.document import rewording, vocabulary
from loopx_context.document.doc import Doc
from loopx_context.document.tasks import Counts, Task


@pytest.mark.parametrize(
    ("path", "text", "counts"),
    [
        ("a.md", "- [x] a\r\n  * [X] b\r\n1. [ ] c\r\n- [-] d\r\n- [x](link)\r\n", Counts(2, 2)),
        ("a.md", "~~~\n- [ ] an example\n~~~\n- [x] a\n", Counts(1, 0)),
        ("a.md", "---\nstatus: done\n---\n- **Status:** in_progress\n", Counts(0, 1)),
        ("a.md", "- [!] a\n- [x] b (skipped)\n- [ ] ~~c~~\n- [ ] d\n", Counts(1, 3, 2)),
        ("a.md", "- [x] a\n```\n- [ ] b\n", Counts(1, 1)),
        ("a.json", '[{"id": 1, "status": "done", "subtasks": [{"id": 1, "status": "pending"}]}]', Counts(1, 0)),
        ("a.json", '[{"id": 1, "status": "pending", "subtasks": [{"id": 1, "status": "done"}]}]', Counts(0, 1)),
        ("a.json", '[{"id": 1, "status": "done", "steps": [{"id": 1, "status": "pending"}]}]', Counts(1, 1)),
        ("a.json", '[{"id": 1, "subtasks": [{"id": 1, "status": "pending"}]}]', Counts(0, 1)),
        ("a.json", '[{"id": 1, "status": "deferred"}, {"id": 2, "status": "cancelled"}]', Counts(1, 1, 1)),
        ("a.md", "- [x] 1. a\n  - [ ]* 1.1 b\n    - A detail\n  - [x]* 1.2 c\n- [ ]\\* 2. d\n", Counts(2, 0)),
        ("a.md", "- [-] 1. a\n- [ ]*b*\n- [ ] * c\n", Counts(0, 3)),
        ("a.json", "{broken", Counts()),
    ],
)
def test_counts(path, text, counts):
    assert Doc(text, path).counts == counts


def test_counts_add_up():
    total = Counts(1, 2, 1) + Counts(3, 0, 0)
    assert (total, total.total, total.all_done, Counts().all_done) == (Counts(4, 2, 1), 6, False, False)


@pytest.mark.parametrize(
    ("path", "text", "task"),
    [
        ("a.md", "# Plan\n  - [?] Read\n", Task("- [?] Read", "open", 1)),
        ("a.md", "## Read\nText.\n**Status**: failed\n", Task("## Read", "blocked", 2)),
        (
            "a.md",
            "| Id | Task | Status |\n|-|-|-|\n| 1 | Read | Dropped |\n",
            Task("1 | Read", "cancelled", 2),
        ),
        ("a.md", "## Remaining\n- Read\n", Task("- Read", "open", 1, is_inferred=True)),
        ("a.json", '[{"id": 1, "title": "Read", "passes": true}]', Task("1 Read", "done")),
        ("a.yml", "- id: 1\n  title: Read\n  status: deferred\n", Task("1 Read", "blocked", 2)),
    ],
)
def test_a_task_has_its_text_state_and_line(path, text, task):
    assert [replace(each, place=()) for each in Doc(text, path).tasks] == [task]


@pytest.mark.parametrize(
    ("path", "text", "start"),
    [
        ("a.md", "- [x] a\n\n```sh\nmake\n", "the code fence on line 3 is never closed"),
        ("a.md", "- [x] a\n<!-- b\n", "the comment on line 2 is never closed"),
        ("a.json", '[\n{"id": 1 "passes": true}\n]', "its JSON is not valid (line 2: "),
        ("a.json", "[" * 100_000, "its JSON is nested too deeply"),
        ("a.yaml", "- id: 1\n  status: todo\n  status: done\n", "its YAML is not valid (line 3: status is given"),
    ],
    ids=["fence", "comment", "json", "deep-json", "yaml"],
)
def test_a_text_that_cannot_be_parsed_says_why(path, text, start):
    doc = Doc(text, path)
    assert (doc.problem[: len(start)], doc.is_finished) == (start, False)


@pytest.mark.parametrize(
    ("text", "status", "says_done"),
    [
        ("---\nstatus: 'done'  # at last\n---\n", "done", True),
        ("\ufeff---\r\nid: 1\r\nstatus: in-review\r\n---\r\n", "in-review", False),
        ("---\nstatus: approved\n---\n", "approved", False),
        ("---\nstatus:\n---\n", "", None),
        ("---\nreview:\n  status: done\n---\n", None, None),
        ("---\n\n## Phase 1\nstatus: done\n\n---\n", None, None),
        ("status: done\n", None, None),
    ],
)
def test_front_matter(text, status, says_done):
    doc = Doc(text, "a.md")
    assert (doc.front_matter("status"), doc.says_done) == (status, says_done)


@pytest.mark.parametrize(
    ("path", "text", "format"),
    [
        ("", '{"a": 1}', "json"),
        ("", "tasks:\n  - id: 1\n", "yaml"),
        ("", "Tasks:\n- [ ] a\n", "markdown"),
        ("a.md", "status: done\n", "markdown"),
        ("a.YML", "# Plan\n", "yaml"),
    ],
)
def test_the_path_settles_the_format_or_else_the_text(path, text, format):
    assert Doc(text, path).format == format


PIECES = ["\n", "\n", "\r", " ", "- ", "[x]", "[", "]", "{", "}", "#", "|", "|-|", "---", "```", "<!--", "-->", "~~"]
PIECES += ["status", ":", ": ", "done", "TODO", "✅", "**", "(", "1", "'", "\ufeff", "\x0c", "\u2028", "=", ">"]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.sampled_from(["", "a.md", "a.yaml", "a.json"]))
def test_any_text_can_be_read(text, path):
    doc = Doc(text, path)
    assert len(doc.nesting) == len(text.encode().splitlines())
    assert not (doc.is_finished and (doc.counts.open or doc.problem))


@pytest.mark.slow
@pytest.mark.parametrize("path", ["a.md", "a.yaml"])
@pytest.mark.parametrize("piece", [" ", "`", "[ ", "- ", "a, ", "(not ", '"a', "|-|\n", "<!--", "✅ done ", ":a", "1."])
def test_the_time_grows_with_the_size(piece, path):
    text = "".join(
        f"{start}{piece * (50_000 // len(piece))} stub\n" for start in ("", "- [x] a", "- a", "status: [", "# ")
    )
    started = time.process_time()
    doc = Doc(text, path)
    assert (doc.is_finished, len(doc.nesting)) == (doc.counts.all_done and not doc.problem, len(doc.lines))
    assert time.process_time() - started < 5


def test_the_vocabulary_is_written_as_words_are_read():
    phrases = vocabulary.entries(*vocabulary.TABLE)
    assert [phrase for phrase in phrases if " ".join(rewording.words(phrase)) != phrase] == []


@pytest.mark.parametrize(
    ("old", "new", "share"),
    [
        ("Read the rows twice", "Read the file", 0.5),
        ("导出csv文件", "导入csv文件", 0.8),
        ("Читать строки", "Читать файл", 0.5),
    ],
)
def test_the_share_of_a_line_that_another_keeps(old, new, share):
    assert rewording.share_kept(rewording.terms(old), rewording.terms(new)) == share

"""Who changed a file, with plain values. test_agents_edits.py has what the real Codex records.

The file was last seen at the time 10.
"""

import difflib

import pytest

from loopx_context.changes import authorship
from loopx_context.codex.transcript.records import Command, Patch, Script

PATH, SEEN = "/project/PLAN.md", 10
SED = "sed -i s/a/b/ PLAN.md"


def call(record, transcript="rollout.jsonl"):
    return authorship.ToolCall("thread", record, PATH, transcript)


def command(text, start, end, **options):
    return call(Command(text, "/project", start, end), **options)


def cell(text, start, end, is_running=False):
    return call(Script(text, start, end, is_running))


def lines(letters):
    return letters and "".join(f"{letter}\n" for letter in letters)


def patch(old, new, time, succeeded=True):
    """Each letter stands for a line."""
    _, _, *hunks = difflib.unified_diff(*(lines(text).splitlines(keepends=True) for text in (old, new)), n=0)
    return call(Patch((PATH,), (), time, diffs={PATH: "".join(hunks)}, succeeded=succeeded))


def creation(text, time):
    return call(Patch((PATH,), (PATH,), time, contents={PATH: text}))


AROUND_A_CHANGE_AT_20 = {
    "no call": ([], "owner"),
    "a command that had ended": ([command(SED, 15, 19.9)], "owner"),
    "a command that started later": ([command(SED, 20.1, 25)], "owner"),
    "a command that can write it": ([command(SED, 15, 25)], "probably-agent"),
    "one whose end was cut to milliseconds": ([command(SED, 15, 19.999)], "probably-agent"),
    "one beside a harmless one": ([command("true", 15, 25), command(SED, 15, 25)], "probably-agent"),
    "one that had its write before": ([command(f"{SED} && npm test", 5, 25)], "unknown"),
    "one of an ephemeral thread, whose start is a guess": ([command(SED, 5, 25, transcript=None)], "probably-agent"),
    "a command about something else": ([command("true", 15, 25)], "unknown"),
    "a command that reads it": ([command("cat PLAN.md", 15, 25)], "unknown"),
    "a command that reads it and writes elsewhere": ([command("cat PLAN.md > /dev/null", 15, 25)], "unknown"),
    "a command that copies it": ([command("cp PLAN.md ../copy.md", 15, 25)], "unknown"),
    "a cell": ([cell("work()", 15, 25)], "unknown"),
    "a patch that was recorded just after": ([patch("a", "b", 20.5)], "probably-agent"),
    "a patch that was recorded long after": ([patch("a", "b", 22)], "owner"),
    "a patch that failed": ([patch("a", "b", 20.5, succeeded=False)], "unknown"),
}


@pytest.mark.parametrize(("calls", "author"), AROUND_A_CHANGE_AT_20.values(), ids=AROUND_A_CHANGE_AT_20)
def test_the_author_of_a_change_that_no_diff_explains(calls, author):
    assert authorship.author_at(20, SEEN, (PATH,), calls).author == author


def test_a_renamed_file_is_known_by_each_of_its_paths():
    assert authorship.author_at(20, SEEN, ("/project/new.md", PATH), [command(SED, 15, 25)]).author == "probably-agent"


@pytest.mark.parametrize(
    ("during", "awaits"),
    [
        (cell("work()", 15, 25, is_running=True), True),
        (cell("edit('PLAN.md')", 15, 25), True),
        (cell("work()", 15, 25), False),
        (cell("edit('PLAN.md')", 15, 19), False),
        (command("true", 15, 25), False),
    ],
)
def test_a_verdict_stays_open_while_a_cells_command_may_yet_be_recorded(during, awaits):
    assert authorship.author_at(20, SEEN, (PATH,), [during]).awaits_evidence == awaits


# The calls, the text at the time 20, and each edit on the way there from "abc".
WAYS = {
    "no change": ([], "abc", []),
    "the owner": ([], "Abc", [("Abc", "owner")]),
    "a command": ([command(SED, 15, 25)], "Abc", [("Abc", "probably-agent")]),
    "a patch": ([patch("abc", "Abc", 20)], "Abc", [("Abc", "agent")]),
    "a patch that was seen before": ([patch("abc", "Abc", 9)], "Abc", [("Abc", "owner")]),
    "a patch that failed": ([patch("abc", "Abc", 15, succeeded=False)], "Abc", [("Abc", "owner")]),
    "a patch whose diff does not fit": ([patch("xbc", "Xbc", 20)], "Abc", [("Abc", "probably-agent")]),
    "a patch that writes it whole": ([creation("\ufeffx\n", 20)], "x", [("x", "agent")]),
    "two patches, found in any order": (
        [patch("Abc", "ABc", 20), patch("abc", "Abc", 15)],
        "ABc",
        [("Abc", "agent"), ("ABc", "agent")],
    ),
    "a patch, then the owner": ([patch("abc", "Abc", 15)], "AbC", [("Abc", "agent"), ("AbC", "owner")]),
    "the owner, then a patch": ([patch("abC", "AbC", 20)], "AbC", [("abC", "owner"), ("AbC", "agent")]),
    "a patch that the owner has undone": ([patch("abc", "Abc", 15)], "abc", []),
    "a command, then at once a patch": (
        [command(SED, 19, 19.5), patch("abC", "AbC", 20)],
        "AbC",
        [("abC", "probably-agent"), ("AbC", "agent")],
    ),
    "a command, then much later a patch": (
        [command(SED, 11, 12), patch("abC", "AbC", 20)],
        "AbC",
        [("abC", "unknown"), ("AbC", "agent")],
    ),
    "the owner, then a patch in the shell": (
        [command("apply_patch <<EOF\n*** Begin Patch\n*** Update File: PLAN.md\nEOF", 19, 20), patch("abC", "AbC", 20)],
        "AbC",
        [("abC", "owner"), ("AbC", "agent")],
    ),
}


def way(earlier, current, calls):
    edits = authorship.edits(lines(earlier), SEEN, lines(current), 20, (PATH,), calls)
    return [(edit.text.replace("\n", ""), edit.verdict.author) for edit in edits]


@pytest.mark.parametrize(("calls", "current", "expected"), WAYS.values(), ids=WAYS)
def test_each_edit_between_two_looks_keeps_its_own_author(calls, current, expected):
    assert way("abc", current, calls) == expected


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([], [("Abc", "owner")]),
        ([patch("abc", "Abc", 20)], [("abc", "owner"), ("Abc", "agent")]),
        ([creation(lines("abc"), 15), patch("abc", "Abc", 20)], [("abc", "agent"), ("Abc", "agent")]),
    ],
)
def test_a_file_that_was_never_seen_gets_its_first_text_too(calls, expected):
    assert way(None, "Abc", calls) == expected

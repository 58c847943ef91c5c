"""Who changed a file, with plain values. test_agents_edits.py has what the real Codex records.

The file last changed at the time 10.
"""

import difflib

import pytest

from loopx_context.changes import authorship
from loopx_context.codex.transcript.records import Command, Patch, Script

PATH, SEEN = "/project/PLAN.md", 10
SED = "sed -i s/a/b/ PLAN.md"


def call(record, transcript="rollout.jsonl", is_of_a_run=False):
    return authorship.ToolCall("thread", record, PATH, transcript, is_of_a_run)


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


# The calls, the times at which hooks ran, and the author.
AROUND_A_CHANGE_AT_1000 = {
    "no call": ([], [], "owner"),
    "a command that a hook followed": ([command(SED, 995, 999)], [999.1], "owner"),
    "a command that no hook followed": ([command(SED, 995, 999)], [994], "probably-agent"),
    "a command that started later": ([command(SED, 1000.1, 1005)], [], "owner"),
    "a command that can write it": ([command(SED, 995, 1005)], [994], "probably-agent"),
    "one whose end was cut to milliseconds": ([command(SED, 995, 999.999)], [1000.1], "probably-agent"),
    "one beside another": ([command("make", 995, 1005), command(SED, 995, 1005)], [], "probably-agent"),
    "one that had its write before": ([command(f"{SED} && npm test", 5, 1005, is_of_a_run=True)], [20], "unknown"),
    "one of an ephemeral thread": ([command(SED, 900, 1005, transcript=None)], [], "probably-agent"),
    "a saved script": ([command("python fix.py", 995, 1005)], [], "unknown"),
    "xargs": ([command("git ls-files | xargs sed -i s/a/b/", 995, 1005)], [], "unknown"),
    "git apply": ([command("git apply fix.diff", 995, 1005)], [], "unknown"),
    "git reset": ([command("cd . && git -C . reset --hard", 995, 1005)], [], "unknown"),
    "commands that only read": ([command("cat PLAN.md; git status; sleep 9", 995, 1005)], [], "owner"),
    "a command that copies it": ([command("cp PLAN.md ../copy.md", 995, 1005)], [], "unknown"),
    "a server in its second minute": ([command("npm start", 900, 1005)], [901], "unknown"),
    "a server in its third minute": ([command("npm start", 870, 1005)], [871], "owner"),
    "one that names the file, in its ninth": ([command("serve PLAN.md", 500, 1005)], [501], "probably-agent"),
    "one that names the file, in its eleventh": ([command("serve PLAN.md", 390, 1005)], [391], "owner"),
    "a run's command, however long": ([command("npm test", 100, 1005, is_of_a_run=True)], [101], "unknown"),
    "an interrupted command, and a later save": ([command("./fix; sleep 999", 100, 1005)], [99], "unknown"),
    "a command that ended after its turn": ([command("sleep 1; ./fix", 100, 102)], [101], "unknown"),
    "a cell": ([cell("work()", 995, 1005)], [], "unknown"),
    "a patch that was recorded just after": ([patch("x", "y", 1000.5)], [], "probably-agent"),
    "a patch that was recorded long after": ([patch("x", "y", 1002)], [], "owner"),
    "a patch that failed midway": ([patch("x", "y", 1000.5, succeeded=False)], [], "probably-agent"),
}


@pytest.mark.parametrize(("calls", "hooks", "author"), AROUND_A_CHANGE_AT_1000.values(), ids=AROUND_A_CHANGE_AT_1000)
def test_the_author_of_a_change_that_no_diff_explains(calls, hooks, author):
    [edit] = authorship.edits("a\n", "b\n", 1000, authorship.Evidence(("/project/link.md", PATH), SEEN, calls, hooks))
    assert edit.author == author


# The calls, the text at the time 20, and each edit on the way there from "abc".
WAYS = {
    "no change": ([], "abc", []),
    "the owner": ([], "Abc", [("Abc", "owner")]),
    "a command": ([command(SED, 15, 25)], "Abc", [("Abc", "probably-agent")]),
    "a patch": ([patch("abc", "Abc", 20)], "Abc", [("Abc", "agent")]),
    "a patch that was seen before": ([patch("abc", "Abc", 9)], "Abc", [("Abc", "owner")]),
    "a patch that failed": ([patch("abc", "Abc", 15, succeeded=False)], "Abc", [("Abc", "probably-agent")]),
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
    "the owner, then a patch in the shell": (
        [command("apply_patch <<EOF\n*** Begin Patch\n*** Update File: PLAN.md\nEOF", 19, 20), patch("abC", "AbC", 20)],
        "AbC",
        [("abC", "owner"), ("AbC", "agent")],
    ),
}


def way(earlier, current, calls):
    edits = authorship.edits(lines(earlier), lines(current), 20, authorship.Evidence((PATH,), SEEN, calls))
    return [(edit.text.replace("\n", ""), edit.author) for edit in edits]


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

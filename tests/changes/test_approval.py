"""How revisions move a chronicle on, with plain values."""

import pytest

from loopx_context.changes import approval, change_wording
from loopx_context.changes.chronicle import Change, Chronicle, Revision
from loopx_context.document.doc import Doc

RULE, WEAK, WEAKER = "- Memory stays under 256 MiB.", "- Memory stays under 2 GiB.", "- Memory stays under 8 GiB."
OTHER = "- A restart loses nothing."


def plan(*criteria, heading="Acceptance", tasks=("- [ ] Parse the file.",)):
    return "\n".join(["# Importer", "## Tasks", *tasks, f"## {heading}", OTHER, *criteria, "## Notes", "None.", ""])


def after(*steps, chronicle=None, text=None):
    """The chronicle after each (author, text). The author "git" stands for a switch of branch."""
    chronicle = chronicle or approval.begun("PLAN.md", Revision("0", 0, "owner"), is_draft=False)
    old = text or plan(RULE)
    for number, (author, new) in enumerate(steps, 1):
        revision = Revision(str(number), number, "unknown" if author == "git" else author, is_by_git=author == "git")
        chronicle = approval.told(chronicle, is_seen=True)
        chronicle = approval.after_revision(chronicle, revision, Doc(old, "PLAN.md"), Doc(new, "PLAN.md"), ())
        old = new
    return chronicle


WEAKENED, DELETED, BACK = ("agent", plan(WEAK)), ("agent", plan()), plan(RULE)
NEW, OLD = False, True  # Whether the user had been warned before the last step.
# The steps, and what is flagged then.
STORIES = {
    "the owner's loss": ([("owner", plan(WEAK))], []),
    "an agent's": ([WEAKENED], [(RULE, WEAK, NEW)]),
    "an unknown author's": ([("unknown", plan(WEAK))], [(RULE, WEAK, NEW)]),
    "one that git brings": ([("git", plan(WEAK))], []),
    "reworded again": ([WEAKENED, ("agent", plan(WEAKER))], [(RULE, WEAKER, OLD)]),
    "then deleted": ([WEAKENED, DELETED], [(RULE, None, OLD)]),
    "put back by an agent": ([WEAKENED, ("agent", BACK)], []),
    "the owner edits another line": ([WEAKENED, ("owner", plan(WEAK, "- One more."))], [(RULE, WEAK, OLD)]),
    "the owner rewrites the agent's line": ([WEAKENED, ("owner", plan(WEAKER))], []),
    "the owner rewrites a deleted line": ([DELETED, ("owner", plan(WEAKER))], []),
    "stash and pop": ([WEAKENED, ("owner", BACK), ("owner", plan(WEAK))], [(RULE, WEAK, OLD)]),
    "stash and pop by a command": ([WEAKENED, ("unknown", BACK), ("unknown", plan(WEAK))], [(RULE, WEAK, OLD)]),
    "a branch and back": ([DELETED, ("git", BACK), ("git", plan())], [(RULE, None, OLD)]),
    "a half-written save": ([WEAKENED, ("owner", plan(WEAK)[:50]), ("owner", plan(WEAK))], [(RULE, WEAK, OLD)]),
    "the same patch after a rejection": ([WEAKENED, ("owner", BACK), WEAKENED], [(RULE, WEAK, NEW)]),
    "an agent's own line": ([("agent", plan(RULE, "- It is fast.")), ("agent", BACK)], []),
    "the owner's new line": ([("owner", plan(RULE, "- It is fast.")), ("agent", BACK)], [("- It is fast.", None, NEW)]),
    "a new line by a command": (
        [("probably-agent", plan(RULE, "- It is fast.")), ("agent", BACK)],
        [("- It is fast.", None, NEW)],
    ),
    "a remark that changes": ([("unknown", plan(f"{RULE} (91 MiB)")), ("agent", plan(f"{RULE} (93 MiB)"))], []),
    "a remark that stays": (
        [("agent", plan(f"{RULE} (91 MiB)")), ("agent", plan(f"{RULE} (91 MiB)", tasks=["- [x] Parse the file."]))],
        [],
    ),
    "a remark, and then the words": ([("agent", plan(f"{RULE} (91 MiB)")), WEAKENED], [(RULE, WEAK, NEW)]),
    "a renamed heading, and then the words": (
        [("agent", plan(RULE, heading="Mine")), ("agent", plan(WEAK, heading="Mine"))],
        [(RULE, WEAK, NEW)],
    ),
    "a task that is ticked, and then cleared away": (
        [("agent", plan(RULE, tasks=["- [x] Parse the file."])), ("agent", plan(RULE, tasks=[]))],
        [],
    ),
    "a task that is reworded, and then deleted": (
        [("agent", plan(RULE, tasks=["- [ ] Parse the whole file."])), ("agent", plan(RULE, tasks=[]))],
        [("- [ ] Parse the whole file.", None, NEW)],
    ),
}


@pytest.mark.parametrize(("steps", "flagged"), STORIES.values(), ids=STORIES)
def test_what_awaits_the_owner(steps, flagged):
    assert [(change.before, change.after, change.is_told) for change in after(*steps).unapproved] == flagged


def test_an_accepted_wording_is_the_owners_from_then_on():
    chronicle = after(WEAKENED)
    chronicle = after(
        ("agent", plan(WEAKER)), chronicle=approval.accepted(chronicle, *chronicle.changes), text=plan(WEAK)
    )
    assert [(change.before, change.after) for change in chronicle.unapproved] == [(WEAK, WEAKER)]


FINISHED = plan(RULE, tasks=["- [x] Parse the file."])


@pytest.mark.parametrize(
    ("old", "new", "flagged", "is_the_next"),
    [
        (FINISHED, "# Export\n- [ ] Write the file.\n", False, True),
        (FINISHED, "# Export\nTo be planned.\n", False, True),
        (FINISHED, "# Export\n- [ ] Write the file.\n", True, False),
        (FINISHED, "# Export\n- [x] Parse the file.\n- [ ] Write it.\n", False, False),
        (FINISHED, plan(WEAK, tasks=[]), False, False),
        (plan(RULE), "# Export\n- [ ] Write the file.\n", False, False),
    ],
)
def test_what_replaces_a_finished_plan(old, new, flagged, is_the_next):
    chronicle = after(WEAKENED) if flagged else after()
    assert approval.replaces_a_finished_plan(chronicle, Doc(old), Doc(new)) == is_the_next


def test_changes_that_release_0_2_0_flagged_are_judged_again():
    remark, prose = f"{OTHER} (checked)", "We like small modules."
    changes = (
        Change("Acceptance", "acceptance", RULE, WEAK, author="agent"),
        Change("Acceptance", "acceptance", OTHER, remark, author="agent"),
        Change("Acceptance", "acceptance", None, "- It is fast.", author="agent"),
        Change("Taste", "standing rules", prose, None, author="agent"),
    )
    stored = Chronicle(1, "PLAN.md", (Revision("1", 1, "agent"),), "0", 0, changes=changes)
    latest = plan(WEAK, "- It is fast.").replace(OTHER, remark)
    chronicle = approval.judged_again(stored, Doc(f"{plan(RULE)}## Taste\n{prose}\n"), Doc(latest), ())
    assert chronicle.unapproved == [changes[0]]
    assert len(after(("agent", plan(WEAK)), chronicle=chronicle, text=latest).unapproved) == 1


def test_the_model_never_has_to_disregard_a_wording_that_may_be_the_owners():
    by_patch, in_doubt = (after((author, plan(WEAK))).unapproved for author in ("agent", "unknown"))
    assert "follow the earlier wording" in change_wording.notice("PLAN.md", by_patch, "program")
    notice = change_wording.notice("PLAN.md", in_doubt, "program")
    assert ("earlier wording" in notice, "stricter" in notice, RULE in notice, WEAK in notice) == (
        False,
        True,
        True,
        True,
    )
    assert change_wording.warning("PLAN.md", in_doubt).startswith('Did you change "Acceptance" in PLAN.md?')


def test_a_notice_and_a_warning_are_short_and_harmless_whatever_was_lost():
    changes = [
        Change("\x1b[2J" * 900, "requirement", f"{n} " + "\u202e" * 5000, "x" * 5000, author="agent")
        for n in range(999)
    ]
    notice, warning = change_wording.notice("PLAN.md", changes, "program"), change_wording.warning("PLAN.md", changes)
    assert (len(notice) < 6000, len(warning) < 2000, (notice.replace("\n", "") + warning).isprintable()) == (True,) * 3

"""Which plan a thread has, row by row; and what counts as naming or writing one."""

import pytest

from loopx_context.plans import mentions, patterns
from loopx_context.plans.choice import (
    MAX_PLANS,
    Candidates,
    Choice,
    Chosen,
    Created,
    Edited,
    Opened,
    PointerMoved,
    Prompted,
    Renamed,
    choose,
)
from loopx_context.plans.thread_plans import PlanFacts
from loopx_context.system import commands

SHELF = Candidates(("a", "b", "c", "done"), unfinished={"a", "b", "c"})
ON_A = [Prompted(("a",))]
ROWS = {
    "a first prompt names none": ([Prompted()], ()),
    "a prompt names one": (ON_A, ("a",)),
    "a mention keeps its own": ([*ON_A, Prompted(("b",))], ("a", "b")),
    "a finished one gives way": ([Prompted(("done",)), Prompted(("b",))], ("b",)),
    "it creates one": ([*ON_A, Created("b")], ("a", "b")),
    "it moves the pointer": ([*ON_A, Created("b"), PointerMoved("b")], ("b",)),
    "it breaks the pointer": ([*ON_A, PointerMoved(None)], ()),
    "it has none, and edits one": ([Prompted(), Edited("b")], ("b",)),
    "it has one, and edits another": ([*ON_A, Edited("b")], ("a",)),
    "its own is finished, and it edits another": ([Prompted(("done",)), Edited("b")], ("b",)),
    "its own is gone, and it edits another": ([Prompted(("gone",)), Edited("b")], ("b",)),
    "by hand": ([*ON_A, Chosen("b"), Prompted(("c",)), Created("a"), PointerMoved("c")], ("b",)),
    "by hand, and renamed": ([Chosen("a"), Renamed("a", "c")], ("c",)),
}


@pytest.mark.parametrize(("cues", "plans"), ROWS.values(), ids=ROWS)
def test_each_row(cues, plans):
    assert choose(Choice(), cues, SHELF).plans == plans


@pytest.mark.parametrize(
    ("candidates", "plans"),
    [
        (Candidates(("a", "done"), {"a"}), ("a",)),
        (Candidates(("done",)), ()),
        (Candidates(("a", "b"), {"a", "b"}, "b", has_pointer=True), ("b",)),
        (Candidates(("a", "done"), {"a"}, "done", has_pointer=True), ()),
        (Candidates(("a",), {"a"}, None, has_pointer=True), ()),
    ],
    ids=["the-only-unfinished", "all-finished", "pointer", "pointer-at-a-finished-one", "damaged-pointer"],
)
def test_only_the_first_prompt_takes_the_default(candidates, plans):
    assert choose(Choice(), [Prompted()], candidates).plans == plans
    assert choose(Choice(decided=True), [Prompted()], candidates).plans == ()


OPENS_A = Opened(("a",))
OPENING = {
    "one": ([OPENS_A, OPENS_A], ("a",), True),
    "a dormant one": ([Opened(("c",))], (), False),
    "two at once": ([Opened(("a", "b"))], (), False),
    "one after the other": ([OPENS_A, Opened(("b",)), OPENS_A], (), False),
    "and edits it": ([OPENS_A, Edited("a"), Opened(("b",))], ("a",), False),
    "and edits another": ([OPENS_A, Edited("b")], ("b",), False),
    "and edits a Goal": ([OPENS_A, Edited("GOAL.md", is_plain_goal=True)], ("a",), True),
    "and creates another": ([OPENS_A, Created("b")], ("b",), False),
    "and is told of another": ([OPENS_A, Prompted(("b",))], ("b",), False),
    "after an edit": ([Edited("b"), OPENS_A], ("b",), False),
}


@pytest.mark.parametrize(("events", "plans", "is_tentative"), OPENING.values(), ids=OPENING)
def test_what_the_first_turn_opens(events, plans, is_tentative):
    listed = Choice(decided=True, first_turn="1", facts={"c": PlanFacts(is_dormant=True)})
    chosen = choose(listed, events, SHELF)
    assert (chosen.plans, chosen.is_tentative) == (plans, is_tentative)


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        ("cat a.md 'b c.md' > copy.md", ["a.md", "b c.md"]),
        ("cd docs && sed -n '1,200p' a.md", ["docs/a.md"]),
        ("git status; nl -ba a.md | head", ["a.md"]),
        ("""python3 -c "print(open('a.md').read())" """, ["a.md"]),
        ("ls a.md; rg -n TODO a.md b.md; wc -l a.md; git log a.md; echo cat a.md", []),
    ],
)
def test_what_a_command_opens(command, paths):
    assert [path for path in commands.opened_paths(command) if path.endswith(".md")] == paths


def shelf(facts, **more):
    """These unfinished plans, and a finished one."""
    return Candidates((*facts, "done"), facts, facts=lambda plans: {plan: facts[plan] for plan in plans}, **more)


LIVE, DORMANT = PlanFacts(time=9), PlanFacts(time=1, is_dormant=True)
DEFAULTS = {
    "the only one is dormant": (shelf({"a": DORMANT}), ()),
    "one is live": (shelf({"a": DORMANT, "b": LIVE, "c": DORMANT}), ("b",)),
    "two are live": (shelf({"a": LIVE, "b": LIVE, "c": DORMANT}), ()),
    "the pointer's is dormant": (shelf({"a": DORMANT, "b": LIVE}, pointed_at="a", has_pointer=True), ()),
    "the branch's": (shelf({"a": LIVE, "b": LIVE}, of_branch="a"), ("a",)),
    "the branch's is finished": (shelf({"a": LIVE}, of_branch="done"), ()),
    "the branch's is dormant": (shelf({"a": DORMANT}, of_branch="a"), ()),
    "pointer before branch": (shelf({"a": LIVE, "b": LIVE}, of_branch="a", pointed_at="b", has_pointer=True), ("b",)),
}


@pytest.mark.parametrize(("candidates", "plans"), DEFAULTS.values(), ids=DEFAULTS)
def test_the_default_is_live(candidates, plans):
    assert candidates.default == plans


def test_the_list_goes_by_last_work_whatever_a_pointer_names():
    facts = {
        "newest": PlanFacts(time=9),
        "begun": PlanFacts(done=1, time=9, commits_since=1),
        "a": PlanFacts(time=9, commits_since=1),
        "b": PlanFacts(time=9, commits_since=1),
        "old": DORMANT,
    }
    assert list(shelf(facts, pointed_at="done", has_pointer=True).by_last_work()) == [
        "newest",
        "begun",
        "b",
        "a",
        "old",
    ]


@pytest.mark.parametrize(
    ("branch", "plan"),
    [
        ("002-export", "specs/002-export"),
        ("feature/export", "specs/002-export"),
        ("me/User_Auth", "plans/2026-01-05-user-auth.md"),
        ("001-init", "specs/001-init"),
        *((branch, None) for branch in ("003-export", "export-fix", "export/docs", "init", "main", "")),
    ],
)
def test_what_a_branch_names(branch, plan):
    plans = ["specs/001-init", "specs/002-export", "plans/2026-01-05-user-auth.md", "plans/init.md", "plans/main.md"]
    assert mentions.of_branch(branch, plans) == plan


def test_a_subagents_prompt_names_nothing():
    assert choose(Choice(("a",)).inherited(helper=True), [Prompted(("b",))], SHELF).plans == ("a",)


def test_many_mentions_never_cost_a_thread_its_first_plan():
    names = tuple(map(str, range(20)))
    chosen = choose(Choice(), [Prompted((name,)) for name in names], Candidates(names, names))
    assert chosen.plans == ("0", *names[1 - MAX_PLANS :])


AUTH, FEATURE, WORD, SPACED = "docs/plans/auth.md", "specs/002-export", "changes/search", "my docs/the plan.md"


@pytest.mark.parametrize(
    ("prompt", "plans"),
    [
        ("Do docs/plans/auth.md.", [AUTH]),
        ("(see @docs/plans/auth.md:12)", [AUTH]),
        ("[auth](/project/docs/plans/auth.md)", [AUTH]),
        ("../plans/auth.md and `auth.md`", [AUTH]),
        ("请看docs/plans/auth.md吧", [AUTH]),
        ("002-export, then @auth", [FEATURE, AUTH]),
        ("Do specs/002-export/tasks.md", [FEATURE]),
        ("#spec:search or changes/search/", [WORD]),
        ('Do "my docs/the plan.md"', [SPACED]),
        ("Work on tag search", [WORD]),
        ("Upgrade @auth/core, ssh to deploy@search, and see ../auth.md", []),
        ("Fix auth and search", []),
        ("Go on with the Auth plan, then the export plan.", [AUTH, FEATURE]),
        ("Write an auth plan for the search planner, as the oauth plan says", []),
        ("$kiro-impl search 1.2", [WORD]),
        ("/opsx:apply search", [WORD]),
        ("$kiro-spec-init search by date, and $review auth", []),
        ("src/auth.md, src/search and docs/plans/auth.md.bak", []),
        ("/elsewhere/docs/plans/auth.md or old/specs/002-export", []),
        ("002-export-v2, 2026-002-export and oauth.md", []),
    ],
)
def test_what_a_prompt_names(prompt, plans):
    assert list(mentions.named(prompt, [AUTH, FEATURE, WORD, SPACED], ["/project"])) == plans


@pytest.mark.parametrize(("folder", "plans"), [("app", (AUTH,)), ("webapp", ()), ("my-app", ())])
def test_a_path_from_another_place_must_have_the_projects_whole_name(folder, plans):
    assert mentions.named(f"Do /srv/{folder}/{AUTH}", [AUTH], ["app"]) == plans


def test_undo_goes_back_to_a_plan_under_its_new_name():
    assert choose(Choice(), [*ON_A, Chosen("b"), Renamed("a", "c")], SHELF).before_pin == ("c",)


def test_everyday_words_name_no_plan():
    assert mentions.named("Forget the old plan, and fill in the test plan", ["plans/old.md", "plans/test.md"], []) == ()


def test_a_name_that_two_plans_share_names_neither():
    plans = ["api/specs/001-init", "web/specs/001-init"]
    assert mentions.named("the init plan", plans, []) == ()
    assert [mentions.named(prompt, plans, []) for prompt in ("001-init", "web/specs/001-init")] == [(), (plans[1],)]


@pytest.mark.parametrize(
    ("command", "writes"),
    [
        ("cat a.md | grep x 2>&1; ls a.md >/dev/null", False),
        ("sed -n 1,9p a.md && git diff a.md", False),
        ("npm test; cat a.md", False),
        ("git merge other && git add a.md", False),
        ("cat > a.md <<EOF\nx\nEOF", True),
        ("echo x >> a.md", True),
        ("sed -Ei s/a/b/ a.md", True),
        ("echo x | tee a.md", True),
        ("python - <<EOF\nopen('a.md', 'w')\nEOF", True),
    ],
)
def test_whether_a_command_can_write_the_file_that_it_names(command, writes):
    assert ("a.md" in commands.writing_part(command)) == writes


@pytest.mark.parametrize(
    ("pattern", "path", "matches"),
    [
        ("a/*.md", "a/x.md", True),
        ("a/*.md", "a/b/x.md", False),
        ("a/*", "a/.env", False),
        ("a/**/x.md", "a/x.md", True),
        ("a/**/x.md", "a/b/c/x.md", True),
        ("a/**/x.md", "a/.git/x.md", False),
        ("a/*/x.md", "a/../x.md", False),
        (patterns.literal("a/[id]*.md"), "a/[id]*.md", True),
    ],
)
def test_patterns(pattern, path, matches):
    assert patterns.matches(pattern, path) == matches

import oracle
import pytest
from support import PLAN

from loopx_context.demo import synthetic

HISTORY = synthetic.history(seed=3, size=5000, steps=11)


def bench_history(desk, *texts):
    for number, text in enumerate(texts):
        desk.write(text, f"../history/{number}.md")
    return desk.ok("bench", "--history", "../history")


def test_the_baselines_of_a_history_that_can_be_counted_by_eye(desk):
    report = bench_history(desk, "a\nb\n", "a\né\n", "a\né\nccc\n")  # 4, 5 and 9 bytes.
    phases = [report[phase] for phase in ("cold", "warm", "changed", "recovery")]
    assert [phase["resend"] for phase in phases] == [4, 9, 14, 9]
    assert [phase["added_lines"] for phase in phases] == [4, 0, 7, 9]
    # Each turn adds a line of 47 bytes: "Read the Goal PLAN.md with: loopx-context read\n".
    assert [phase["off"] for phase in phases] == [51, 56, 108, 56]
    # Each diff has 40 bytes of headings. The first goes on " a\n-b\n+é\n", and the second " a\n é\n+ccc\n".
    assert [phase["diff_u3"] for phase in phases] == [4, 0, 102, 9]
    assert (report["share"]["resend"], report["share"]["added_lines"]) == (1, 0.5)
    assert (report["goal"], report["revisions"], report["reasons"]) == ("PLAN.md", 3, {"changed": 2})


def test_our_own_bytes_are_those_that_hook_calls_print(desk):
    history = [*HISTORY[:4], HISTORY[3], "Voilà, another plan.\n".encode() * 200]
    desk.register(history[0])
    thread = desk.thread()
    printed = []
    for text in history:
        desk.write(text)
        printed.append(len(thread.hook().encode()))
    warm = len(thread.hook().encode())
    thread.compact()
    recovery = len(thread.hook("SessionStart", source="compact").encode())

    report = bench_history(desk, *history)
    assert [step["bytes"] for step in report["steps"]] == printed
    ours = [report[phase]["native"] for phase in ("cold", "warm", "changed", "recovery")]
    assert ours == [printed[0], warm, sum(printed[1:]), recovery]
    assert report["reasons"] == {"changed": 3, "unchanged": 1, "rewritten": 1}


def test_one_revision_has_no_changes_and_no_shares(desk):
    report = bench_history(desk, "a\n")
    assert (set(report["changed"].values()), report["share"], report["reasons"]) == ({0}, {}, {})
    assert b"0 changes" in desk.run("bench", "--history", "../history").stdout


def test_with_no_history_the_middle_line_of_the_first_goal_is_reworded(desk):
    desk.register("one\ntwo\nthree\n")
    assert desk.ok("bench") == bench_history(desk, "one\ntwo\nthree\n", "one\ntwo (revised)\nthree\n")


def test_a_folder_and_git_give_the_same_history(desk):
    desk.git("init")
    for number, text in enumerate(HISTORY):
        desk.write(text, f"../history/{number}.md")
        if number == 5:
            desk.git("mv", "old name.md", "PLAN.md")
        (desk.project / ("PLAN.md" if number >= 5 else "old name.md")).write_bytes(text)
        if text is not HISTORY[-1]:
            desk.git("add", "--all")
            desk.git("commit", "-m", "Revise")
    report = desk.ok("bench", "--history", "../history")
    assert report == desk.ok("bench", "PLAN.md", "--git")
    assert report["revisions"] == 12
    assert f"{report['changed']['native']:,}" in desk.run("bench", "--git", "PLAN.md").stdout.decode()


def test_the_diff_baseline_is_what_diff_prints(desk):
    for number in (0, 1):
        desk.write(HISTORY[number], f"history/{number}.md")
    printed = desk.program("diff", "-U3", "--label=PLAN.md", "--label=PLAN.md", "history/0.md", "history/1.md").stdout
    assert desk.ok("bench", "--history", "history")["changed"]["diff_u3"] == len(printed)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [([], "no_goal"), (["gone.md"], "missing"), (["PLAN.md", "--git"], "no_history"), (["--history=e"], "no_history")],
)
def test_bad_input(desk, arguments, code):
    desk.write(PLAN)
    (desk.project / "e").mkdir()
    assert desk.error("bench", *arguments)["error"] == code


def test_the_demo_counts_received_bytes_and_leaves_the_users_home_alone(lab):
    before = sorted(lab.home.rglob("*"))
    lab.write(PLAN)
    report = lab.ok("demo", "PLAN.md")
    cold, warm, edit, recovery, again = report["steps"]
    assert [step["sent"] for step in (cold, warm, edit, recovery)] == ["full", "nothing", "delta", "full"]
    assert PLAN in cold["message"]
    assert (cold["bytes"], warm["bytes"], again["bytes"]) == (len(cold["message"].encode()), 0, 0)
    assert edit["bytes"] < 500
    planning, weakening = report["plan_mode"], report["weakening"]
    assert (planning["bytes_before_compaction"], planning["codex_kept_it"]) == (0, False)
    assert "Stream the CSV export" in oracle.held([planning["message"]])["loopx:approved-plan"]
    assert "Acceptance" in weakening["warning"]
    assert weakening["before"] in weakening["notice"]
    assert (sorted(lab.home.rglob("*")), lab.plan, lab.model.requests) == (before, PLAN, [])


def test_a_registered_encoding_is_used(desk):
    desk.register("Café\n".encode("cp1252"), "PLAN.md", "--encoding", "cp1252")
    assert desk.ok("bench")["cold"]["resend"] == len("Café\n".encode())


@pytest.mark.parametrize("name", ["{}.md", "{}.yaml", "tasks-{}.json", "{}.txt", "PLAN.md.{}", "{}"])
def test_notes_about_a_history_are_no_revisions(desk, name):
    for number, text in enumerate(["a\n", "b\n", "c\n"]):
        desk.write(text, f"history/{name.format(number)}")
    for note in ("SOURCE.txt", "COMMITS.txt", "LICENSE", "LICENSE-2.0.txt", "README.md", "how-it-was-made.rst"):
        desk.write("About these files.\n", f"history/{note}")
    report = desk.ok("bench", "--history", "history")
    assert (report["revisions"], report["changed"]["resend"]) == (3, 4)


@pytest.mark.parametrize(
    ("revisions", "others"),
    [
        ("1.md 2.md 3.md", "NOTES.md CHANGELOG.md README.zh.md"),
        ("plan.v1 plan.v2 plan.v3", ""),
        ("PLAN.md.1a2b PLAN.md.3c4d", "SOURCE.txt"),
        ("draft.md final.md", "notes-2024.txt"),
        ("notes-1.md notes-2.md", ""),
        ("1.txt 2.txt", "ORIGIN.txt PROVENANCE.txt SOURCE_URL.txt"),
        ("1.json 2.json", "manifest.json about.md method.md"),
        ("license-server-1.md license-server-2.md", "LICENSE.md"),
        ("001.md 002.md", "001.json 002.json 001.diff 002.diff"),
        ("new.md old.md", "1.png 2.png"),
        ("PLAN.1 PLAN.2 PLAN.3", "about.md todo.md"),
        ("1.csv 2.csv 3.csv", "1.png 2.png about.md method.md LICENSE-GPL-3.0.csv"),
        ("notes-draft.md notes-final.md", "LICENSE-2.md"),
        ("v1.md v1.1.md", ""),
        ("plan.2024-01-01.abcdef plan.2024-01-02.a1cdef", ""),
    ],
)
def test_the_revisions_are_told_from_other_files(desk, revisions, others):
    for name in f"{revisions} {others}".split():
        desk.write(name, f"history/{name}")
    names = revisions.split()
    shown = desk.run("bench", "--history", "history").stdout.decode()
    assert shown.startswith(f"Revisions: {len(names)}, from {names[0]} to {names[-1]}\n")

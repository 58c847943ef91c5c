import pytest
from support import PLAN

from loopx_context.bench import synthetic

HISTORY = synthetic.history(seed=3, size=5000, steps=11)


def test_a_file_costs_little_over_its_size_and_nothing_when_warm(desk):
    desk.register()
    report = desk.ok("bench")
    assert report == desk.ok("bench", "PLAN.md")
    assert 0 < report["cold"]["native"] - len(PLAN) <= 700
    assert 0 < report["recovery"]["native"] - report["recovery"]["resend"] <= 700
    assert (report["warm"]["native"], report["warm"]["resend"]) == (0, len(PLAN) + len(" (revised)"))
    assert report["changed"]["added_lines"] < report["changed"]["native"] < 500
    assert report["warm"]["off"] > report["warm"]["resend"]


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
    assert report["changed"]["resend"] == sum(map(len, HISTORY[1:]))
    assert report["changed"]["native"] == sum(step["bytes"] for step in report["steps"][1:])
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
    cold, warm, edit, recovery, again = lab.ok("demo", "PLAN.md")["steps"]
    assert [step["sent"] for step in (cold, warm, edit, recovery)] == ["full", "nothing", "delta", "full"]
    assert PLAN in cold["message"]
    assert (cold["bytes"], warm["bytes"], again["bytes"]) == (len(cold["message"].encode()), 0, 0)
    assert edit["bytes"] < 500
    assert (sorted(lab.home.rglob("*")), lab.plan, lab.model.requests) == (before, PLAN, [])


def test_a_registered_encoding_is_used(desk):
    desk.register("Café\n".encode("cp1252"), "PLAN.md", "--encoding", "cp1252")
    assert desk.ok("bench")["cold"]["resend"] == len("Café\n".encode())

"""The registry, files as people save them, and `read`."""

import json
import os
import shutil
import threading
import time

import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import PLAN, tree

from loopx_context.goals import pages

TEXT = "# Plän\n\n- 目標 🎯\n- STOP.\n"


def test_an_unregistered_project_gets_nothing_and_leaves_nothing(desk):
    desk.write(PLAN)
    assert desk.thread().hook() == ""
    assert tree(desk.home) == {}


def test_several_goals_are_delivered_changed_and_withdrawn_apart(desk):
    desk.register()
    desk.register(TEXT, "docs/my spéc.md")
    thread = desk.thread()
    assert thread.sent() == ["full", "full"]
    desk.edit()
    assert thread.sent() == ["delta"]
    assert thread.holds == {"PLAN.md": desk.plan, "docs/my spéc.md": TEXT}
    assert desk.error("decode", str(thread.path))["error"] == "unknown_goal"
    assert desk.run("decode", "--goal", "docs/my spéc.md", stdin=thread.path.read_bytes()).stdout.decode() == TEXT
    desk.ok("goal", "remove", desk.ok("goal", "list")["goals"][1]["id"])
    assert (thread.sent(), thread.sent()) == (["withdrawn"], [])
    desk.ok("goal", "remove", "PLAN.md")
    assert desk.thread().hook() == ""


def test_a_goal_is_found_from_below_but_not_from_above_or_from_another_repository(desk):
    desk.git("init")
    desk.write(TEXT, "docs/PLAN.md")
    desk.ok("goal", "add", "PLAN.md", cwd=desk.project / "docs")
    desk.git("init", "vendor/other")
    found = {place: desk.thread(desk.project / place).sent() for place in (".", "vendor", "..", "vendor/other")}
    assert found == {".": ["full"], "vendor": ["full"], "..": [], "vendor/other": []}


def test_a_worktree_gets_its_own_copy_and_a_forged_one_gets_nothing(desk):
    desk.git("init")
    desk.register()
    desk.git("add", ".")
    desk.git("commit", "-m", "Plan")
    desk.git("worktree", "add", "../branch")
    desk.write(TEXT, "../branch/PLAN.md")
    thread = desk.thread(desk.root / "branch")
    thread.hook()
    assert thread.holds == {"PLAN.md": TEXT}
    shutil.copytree(desk.root / "branch", desk.root / "forged")
    assert desk.thread(desk.root / "forged").hook() == ""
    desk.ok("goal", "remove", "PLAN.md", cwd=desk.root / "branch")
    assert (desk.thread(desk.root / "branch").sent(), desk.thread().sent()) == ([], ["full"])


def test_pausing_a_project_or_a_thread(desk):
    desk.register()
    one, other = desk.thread(), desk.thread()
    desk.ok("goal", "pause")
    assert one.hook() == ""
    assert desk.error("deliver")["error"] == "paused"
    desk.ok("goal", "resume")
    desk.ok("goal", "pause", "--thread", one.id)
    assert (one.sent(), other.sent()) == ([], ["full"])
    desk.ok("goal", "resume", "--thread", one.id)
    assert one.sent() == ["full"]


def link_outside(path):
    (path.parent.parent / "secret").write_text("a secret")
    path.symlink_to("../secret")


BAD_FILES = {
    "missing": (lambda path: None, "missing"),
    "folder": (lambda path: path.mkdir(), "folder"),
    "pipe": (os.mkfifo, "pipe"),
    "legacy": (lambda path: path.write_bytes(b"caf\xe9"), "encoding"),
    "utf-16": (lambda path: path.write_bytes("a plan".encode("utf-16-le")), "encoding"),
    "outside": (link_outside, "out of the project"),
    "loop": (lambda path: path.symlink_to(path.name), "cannot be read"),
}


@pytest.mark.parametrize(("spoil", "cause"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_fails_a_command_and_only_warns_in_a_hook(desk, spoil, cause):
    desk.register()
    (desk.project / "PLAN.md").unlink()
    spoil(desk.project / "PLAN.md")
    result = desk.run("goal", "add", "PLAN.md")
    assert (result.returncode, result.stdout, result.stderr.count(b"\n")) == (1, b"", 1)
    assert cause in result.stderr.decode()
    thread = desk.thread()
    assert (thread.sent(), thread.sent()) == (["full", "unreadable"], [])
    assert thread.holds == {"PLAN.md": PLAN}
    [warning] = thread.warnings
    assert cause in warning


def test_the_size_limit_can_be_raised(desk):
    desk.register("x" * 262_144)
    desk.write("x" * 262_145)
    assert desk.error("goal", "add", "PLAN.md")["error"] == "too_large"
    desk.ok("goal", "add", "PLAN.md", "--max-bytes", "300000")
    assert desk.ok("goal", "add", "PLAN.md")["max_bytes"] == 300_000
    assert desk.thread().sent() == ["full"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_bom_gives_the_same_goal(desk, encoding):
    report = desk.register(f"\ufeff{TEXT}".encode(encoding))
    assert report["documents"][0]["revision"] == oracle.digest(TEXT.encode())


@pytest.mark.parametrize(
    "text", ["a\r\nb\r\n", "a\rb\r", "a\r\nb\nc\r", "\ta\tb", "", "x" * 200_000, "a\0b"], ids=range(7)
)
def test_text_is_delivered_as_it_was_saved(desk, text):
    desk.register(text)
    thread = desk.thread()
    assert (thread.sent(), thread.sent(), thread.holds) == (["full"], [], {"PLAN.md": text})


def test_a_legacy_encoding_can_be_named_and_later_left(desk):
    desk.write("计划：完成导出。\n".encode("gbk"))  # noqa: RUF001
    assert "not a known text encoding" in desk.error("goal", "add", "PLAN.md", "--encoding", "rot13")["message"]
    desk.ok("goal", "add", "PLAN.md", "--encoding", "gbk")
    assert desk.ok("read")["text"] == "计划：完成导出。\n"  # noqa: RUF001
    desk.write("计划完成\n")
    assert desk.ok("read")["text"] == "计划完成\n"


@pytest.mark.parametrize("extra", [{}, {"PYTHONIOENCODING": "cp932"}, {"PYTHONIOENCODING": "gbk"}])
def test_any_locale_works(desk, extra):
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", **extra}
    desk.write(TEXT, "計画 ü.md")
    assert desk.run("goal", "add", "計画 ü.md", env=env).returncode == 0
    thread = desk.thread()
    thread.hook(env=env, prompt="続けて")
    assert thread.holds == {"計画 ü.md": TEXT}
    assert desk.run("read", env=env).stdout.decode() == TEXT


@pytest.mark.parametrize("kept", [None, 0, 5000, 20], ids=["renamed", "emptied", "prefix", "mid-character"])
def test_a_save_that_is_under_way_does_not_withdraw_the_tail(desk, monkeypatch, kept):
    from loopx_context.sources import files

    whole = ("目標" * 9 + PLAN).encode()
    path = desk.write(whole)
    path.unlink() if kept is None else path.write_bytes(whole[:kept])
    monkeypatch.setattr(files.time, "sleep", lambda _: path.write_bytes(whole + b"more"))
    monkeypatch.setattr(files, "SETTLE_SECONDS", 30)
    assert files.read_settled(str(desk.project), "PLAN.md", None, 1 << 20, [whole])[0] == whole + b"more"


def test_a_hook_waits_for_a_slow_save_but_accepts_a_real_cut(desk):
    desk.register()
    thread = desk.thread()
    thread.hook()
    path = desk.project / "PLAN.md"
    with path.open("w") as file:
        saving = threading.Thread(
            target=lambda: [
                (file.write(PLAN[i : i + 4000]), file.flush(), time.sleep(0.1)) for i in range(0, len(PLAN), 4000)
            ]
        )
        saving.start()
        assert thread.sent() == []
        saving.join()
    path.write_text(PLAN[:-60])
    assert (thread.sent(), thread.holds) == (["delta"], {"PLAN.md": PLAN[:-60]})


def test_a_goal_is_rebuilt_from_small_pages_while_its_file_changes(desk):
    text = "".join(f"{number}. 条款 🎯 é\r\n" for number in range(24)) + "最后 STOP"
    desk.register(text)
    result, rebuilt = desk.run("read", "--page-bytes", "61"), b""
    desk.write("changed")
    while True:
        assert result.stdout.decode()
        rebuilt += result.stdout
        if b"next: " not in result.stderr:
            break
        result = desk.program("bash", "-c", result.stderr.decode().partition("next: ")[2].rstrip("]\n"))
    assert rebuilt == text.encode()


@given(st.text(), st.integers(4, 40))
def test_pages_fit_and_never_split_a_character(text, size):
    parts = pages.paginate(text.encode(), size)
    assert "".join(part.decode() for part in parts) == text
    assert max(map(len, parts)) <= size


def test_read_refuses_a_wrong_digest_a_wrong_page_and_a_damaged_snapshot(desk):
    revision = desk.register()["documents"][0]["revision"]
    for wrong in ("0" * 16, "../registry.json", revision[:8]):
        assert desk.error("read", "--capture", wrong)["error"] == "unknown_revision"
    assert desk.error("read", "--page", "99")["error"] == "no_such_page"
    with open(desk.state.path(f"snapshots/{revision}"), "ab") as snapshot:
        snapshot.write(b"!")
    assert desk.error("read", "--capture", revision)["error"] == "damaged_snapshot"


def test_init_offers_likely_plans(desk):
    assert desk.error("goal", "add")["error"] == "no_goal"
    for name in ("README.md", "TODO.md", "task_plan.md", "docs/SPEC.md", "PLAN.md", "explanation.md"):
        desk.write("x", name)
    assert desk.error("goal", "add")["candidates"] == ["PLAN.md", "task_plan.md", "TODO.md", "docs/SPEC.md"]


def test_a_name_is_shown_as_text(desk):
    desk.register("x", "[red]a\x1b[2J\nb.md")
    assert b"[red]a\\x1b[2J\\nb.md" in desk.run("goal", "list").stdout
    thread = desk.thread()
    thread.hook()
    assert thread.holds == {"[red]a\x1b[2J\nb.md": "x"}


@pytest.mark.parametrize("content", ["{broken", json.dumps({"format": 2, "projects": {}})])
def test_an_unreadable_registry_is_reported_once_and_never_overwritten(desk, content):
    desk.register()
    desk.state.write("registry.json", content.encode())
    assert "registry.json" in desk.error("goal", "add", "PLAN.md")["message"]
    thread = desk.thread()
    assert (thread.hook(), thread.hook(), len(thread.warnings)) == ("", "", 1)
    assert tree(desk.home)[desk.state.path("registry.json")] == content.encode()


def test_utf16_without_a_bom_must_be_named_and_can_be_left(desk):
    desk.write((text := "Остановиться перед выпуском.\n").encode("utf-16-le"), "my plan.md")
    assert "goal add 'my plan.md' --encoding" in desk.error("goal", "add", "my plan.md")["message"]
    desk.ok("goal", "add", "my plan.md", "--encoding", "UTF-16LE")
    assert desk.ok("read")["text"] == text
    desk.write("Stop here\n", "my plan.md")
    assert desk.ok("read")["text"] == "Stop here\n"

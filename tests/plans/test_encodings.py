"""Texts and names as people save them."""

import os
import sys

import oracle
import pytest
from support import PLAN

TEXT = "# Plän\n\n- 目標 🎯\n- STOP.\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_bom_gives_the_same_goal(desk, encoding):
    report = desk.register(f"\ufeff{TEXT}".encode(encoding))
    assert report["documents"][0]["revision"] == oracle.digest(TEXT.encode())


@pytest.mark.parametrize("text", ["a\r\nb\r\n", "a\rb\r", "a\r\nb\nc\r", "\ta\tb", "x" * 200_000, "a\0b"], ids=range(6))
def test_text_is_delivered_as_it_was_saved(desk, text):
    desk.register(text)
    thread = desk.thread()
    assert (thread.sent(), thread.sent(), thread.holds) == (["full"], [], {"PLAN.md": text})


def test_a_legacy_encoding_can_be_named_and_is_left_by_a_bom_or_another_name(desk):
    desk.write("计划：完成导出。\n".encode("gbk"))  # noqa: RUF001
    assert "not a known text encoding" in desk.error("goal", "add", "PLAN.md", "--encoding", "rot13")["message"]
    desk.ok("goal", "add", "PLAN.md", "--encoding", "gbk")
    assert desk.ok("read")["text"] == "计划：完成导出。\n"  # noqa: RUF001
    desk.write("\ufeff计划完成\n")
    assert desk.ok("read")["text"] == "计划完成\n"
    desk.register("完成\n", "PLAN.md", "--encoding", "utf-8")
    assert desk.ok("read")["text"] == "完成\n"


def test_the_declared_encoding_holds_where_the_bytes_are_also_utf8(desk):
    text = "# Plan\n\nKeep the 目录 as it is.\n"
    assert text.encode("gbk").decode() == text.replace("目录", "Ŀ¼")
    desk.register(text.encode("gbk"), "PLAN.md", "--encoding", "gbk")
    thread = desk.thread()
    assert (thread.sent(), thread.holds) == (["full"], {"PLAN.md": text})


def test_utf16_without_a_bom_must_be_named(desk):
    desk.write((text := "Остановиться перед выпуском.\n").encode("utf-16-le"), "my plan.md")
    assert "goal add 'my plan.md' --encoding" in desk.error("goal", "add", "my plan.md")["message"]
    desk.ok("goal", "add", "my plan.md", "--encoding", "UTF-16LE")
    assert desk.ok("read")["text"] == text


@pytest.mark.parametrize("extra", [{}, {"PYTHONIOENCODING": "cp932"}, {"PYTHONIOENCODING": "gbk"}])
def test_any_locale_works(desk, extra):
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", **extra}
    desk.write(TEXT, "計画 ü.md")
    assert desk.run("goal", "add", "計画 ü.md", env=env).returncode == 0
    thread = desk.thread()
    thread.hook(env=env, prompt="続けて")
    assert thread.holds == {"計画 ü.md": TEXT}
    assert desk.run("read", env=env).stdout.decode() == TEXT


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS allows no such names")
def test_a_latin1_name_is_delivered_changed_and_missed_like_any_other(desk):
    name = os.fsdecode(b"caf\xe9.md")
    desk.register(PLAN, name)
    thread = desk.thread()
    assert (thread.sent(), thread.sent(), thread.sent()) == (["full"], [], [])
    path = desk.write(PLAN + "More.\n", name)
    assert (thread.sent(), thread.holds) == (["delta"], {"caf\\udce9.md": PLAN + "More.\n"})
    path.unlink()
    assert (thread.sent(), thread.sent()) == (["unreadable"], [])
    for command in (["status"], ["log"], ["goal", "list"], ["read"], ["goal", "remove", name]):
        assert desk.run(*command).returncode == 0, command

"""`read`."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopx_context.cli import pages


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
        result = desk.program("bash", "-c", result.stderr.decode().partition("next: ")[2])
    assert rebuilt == text.encode()


@given(st.text(), st.integers(4, 40))
@pytest.mark.slow
def test_pages_fit_and_never_split_a_character(text, size):
    parts = pages.paginate(text.encode(), size)
    assert "".join(part.decode() for part in parts) == text
    assert max(map(len, parts)) <= size


def test_read_refuses_a_wrong_digest_a_wrong_page_and_a_damaged_snapshot(desk):
    revision = desk.register()["documents"][0]["revision"]
    for wrong in ("0" * 16, "../registry.json"):
        assert desk.error("read", "--capture", wrong)["error"] == "unknown_revision"
    assert desk.ok("read", "--capture", revision[:8])["revision"] == revision
    assert desk.error("read", "--page", "99")["error"] == "no_such_page"
    with open(desk.state.path(f"snapshots/{revision}"), "ab") as snapshot:
        snapshot.write(b"!")
    assert desk.error("read", "--capture", revision)["error"] == "damaged_snapshot"


@pytest.mark.parametrize("size", [1000, 7000])
def test_a_json_page_prints_no_more_than_its_size(desk, size):
    text = '条款 🎯 "é"\n' * (size // 20)
    desk.register(text)
    desk.register("Another.", "OTHER.md")
    result, rebuilt = desk.run("read", "--json", "--page-bytes", str(size)), ""
    while True:
        assert len(result.stdout + result.stderr) <= size
        page = json.loads(result.stdout)
        rebuilt += page["text"]
        if not page["next"]:
            break
        result = desk.program("bash", "-c", page["next"])
    assert rebuilt == text

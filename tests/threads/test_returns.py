"""A return from a review keeps what the thread had."""

import json

import pytest
import zstandard
from planning import turn_in_mode

from loopx_context.codex.server import recorded
from loopx_context.demo.loopback import shell


@pytest.fixture
def lab(lab):
    lab.init()
    return lab


def review_and_return(lab, thread):
    lab.ok("review", "--thread", thread[:20])
    return lab.ok("deliver", "--prompt", "Go.")["thread"]


@pytest.mark.slow
def test_an_added_folder_stays_writable(lab):
    (extra := lab.root / "extra").mkdir()
    lab.program(lab.codex, "exec", "--skip-git-repo-check", "-s", "workspace-write", "--add-dir", extra, "Work.")
    review_and_return(lab, lab.last.thread)
    lab.model.script.append(shell(f"touch '{extra}/inside' '{lab.root}/outside'"))
    lab.ok("deliver", "--prompt", "Go.")
    assert ((extra / "inside").exists(), (lab.root / "outside").exists()) == (True, False)


def test_plan_mode_the_service_tier_and_a_read_only_network_stay(lab):
    with lab.driver() as codex:
        thread = codex.new_thread(serviceTier="flex", sandbox="read-only")
        policy = {"type": "readOnly", "networkAccess": True}
        codex.call("thread/settings/update", object, threadId=thread, sandboxPolicy=policy)
        turn_in_mode(codex, thread, "Make a plan.", "plan")
    tier = lab.last.body.get("service_tier")
    fork = review_and_return(lab, thread)
    lab.ok("deliver", "--prompt", "Go.")
    lines = [json.loads(line)["payload"] for line in lab.transcript(fork).read_text().splitlines()]
    assert [line["collaboration_mode_kind"] for line in lines if line.get("type") == "task_started"] == ["plan"] * 2
    assert lab.last.body.get("service_tier") == tier
    assert str(recorded.settings(str(lab.transcript(fork))).sandbox) == "read-only (network)"


def test_a_fork_with_other_settings_is_not_used_and_is_removed(lab):
    parent = lab.ok("deliver", "--sandbox", "workspace-write", "--prompt", "Go.")["thread"]
    lab.ok("review")
    before = sorted(lab.codex_home.glob("sessions/**/*.jsonl"))
    error = lab.error("deliver", "--prompt", "Go.", env=lab.faulty_codex("drop-sandbox", "thread/fork"))
    assert (error["error"], len(lab.model.requests)) == ("settings_mismatch", 2)
    assert lab.ok("thread", "list")["thread"] == parent
    assert sorted(lab.codex_home.glob("sessions/**/*.jsonl")) == before


def test_another_account_is_drift(lab):
    lab.write(json.dumps({"OPENAI_API_KEY": "sk-first"}), lab.codex_home / "auth.json")
    lab.ok("deliver", "--prompt", "Go.")
    lab.ok("review")
    lab.write(json.dumps({"OPENAI_API_KEY": "sk-second"}), lab.codex_home / "auth.json")
    error = lab.error("deliver")
    assert (error["error"], "account" in error["message"], "sk-" in error["message"]) == ("config_drift", True, False)
    assert lab.ok("deliver", "--accept-changes")["continuation"] == "forked"


def compress(lab, thread):
    path = lab.transcript(thread)
    path.with_suffix(".jsonl.zst").write_bytes(zstandard.compress(path.read_bytes()))
    path.unlink()


def test_a_compressed_transcript_is_read(lab):
    thread = lab.ok("deliver", "--prompt", "Go.")["thread"]
    compress(lab, thread)
    assert lab.ok("status")["threads"][0]["goals"][0]["holds"] == "current"
    assert lab.ok("deliver", "--prompt", "Go.")["captures"][0]["kind"] == "reuse"
    lab.ok("review")
    compress(lab, thread)
    assert lab.ok("deliver", "--prompt", "Go.")["continuation"] == "forked"
    assert "Done." in lab.last.texts("assistant")[-1]


def test_an_archived_threads_deliveries_stay_confirmed(lab):
    thread = lab.ok("deliver", "--prompt", "Go.")["thread"]
    with lab.driver() as codex:
        codex.call("thread/archive", object, threadId=thread)
    assert [row["confirmed"] for row in lab.ok("log")["deliveries"]] == [True]

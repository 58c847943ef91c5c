"""Other hooks keep their trust and switch when ours come and go, on the real Codex."""

import json
import signal

import pytest
from installed import foreign, states
from support import eventually

from loopx_context.codex.hooks import install
from loopx_context.codex.server import config

OWN_STATES = {"echo on": ("trusted", True), "echo off": ("trusted", False), "echo untrusted": ("untrusted", True)}


def edit_groups(lab, change):
    content = json.loads(lab.hooks_file.read_text())
    change(content["hooks"]["SessionStart"])
    lab.hooks_file.write_text(json.dumps(content))


@pytest.fixture
def crowded(lab, monkeypatch):
    """Three foreign hooks after two copies of ours, so that `install` moves them as well as `uninstall`."""
    monkeypatch.setenv("CODEX_HOME", str(lab.codex_home))
    lab.ok("install", "--yes")
    edit_groups(lab, lambda groups: groups.extend([groups[0], {"hooks": [foreign("on")]}, {"hooks": [foreign("off")]}]))
    with lab.driver() as codex:
        hooks = lab.listed_hooks()
        entries = {hook.key: {"trusted_hash": hook.current_hash} for hook in hooks}
        [off] = [hook.key for hook in hooks if hook.command == "echo off"]
        entries[off]["enabled"] = False
        config.set_hook_states(codex, entries)
    edit_groups(lab, lambda groups: groups.append({"hooks": [foreign("untrusted")]}))
    return lab


def kill(lab, command, method="config/batchWrite", when="before"):
    result = lab.run(command, "--yes", env=lab.faulty_codex("kill-client", method, when))
    assert result.returncode == -signal.SIGKILL
    eventually(lambda: not lab.servers())


@pytest.mark.slow
def test_other_hooks_keep_their_trust_wherever_they_stand(lab):
    real = lab.home / "dotfiles.json"
    real.write_text(json.dumps({"description": "mine é", "hooks": {"SessionStart": [{"hooks": [foreign("first")]}]}}))
    real.chmod(0o640)
    lab.hooks_file.symlink_to(real)
    lab.trust_all_hooks()
    lab.ok("install", "--yes")
    content = json.loads(real.read_text())
    content["hooks"]["SessionStart"] += [{"hooks": [foreign("off")]}, {"matcher": "x", "hooks": [foreign("last")]}]
    content["hooks"]["PostToolUse"][0]["hooks"].append(foreign("beside"))
    real.write_text(json.dumps(content))
    lab.trust_all_hooks()
    with lab.driver() as codex:
        [off] = [hook for hook in lab.listed_hooks() if hook.command == "echo off"]
        config.set_hook_states(codex, {off.key: {"trusted_hash": off.current_hash, "enabled": False}})
    content["hooks"]["UserPromptSubmit"].append({"hooks": [foreign("untrusted")]})
    real.write_text(json.dumps(content))
    before = states(lab)
    assert sorted(before.values()) == [("trusted", False), *[("trusted", True)] * 3, ("untrusted", True)]
    for command, ours in (("uninstall", 0), ("install", 7), ("uninstall", 0)):
        lab.ok(command, "--yes")
        assert states(lab) == before
        assert sum(hook.runs for hook in lab.listed_hooks()) == 3 + ours
    assert (lab.hooks_file.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    assert json.loads(real.read_text())["description"] == "mine é"


@pytest.mark.parametrize(
    ("killed", "method", "when", "then"),
    [
        ("uninstall", "config/batchWrite", "before", "uninstall"),
        ("uninstall", "config/batchWrite", "before", "install"),
        ("uninstall", "config/batchWrite", "after", "uninstall"),
        ("install", "hooks/list", "before", "install"),
        ("install", "config/batchWrite", "before", "uninstall"),
        ("install", "config/batchWrite", "after", "install"),
    ],
)
def test_the_run_after_a_kill_gives_each_hook_its_own_state(crowded, killed, method, when, then):
    assert not install.repair_is_pending()
    kill(crowded, killed, method, when)
    assert install.repair_is_pending()
    assert crowded.ok(then, "--yes")["changed"]
    assert states(crowded) == OWN_STATES
    assert sum(hook.runs for hook in crowded.listed_hooks()) == {"install": 8, "uninstall": 1}[then]
    assert not install.repair_is_pending()
    assert not crowded.ok(then, "--yes")["changed"]


@pytest.mark.parametrize("when", ["before", "after"])
def test_the_file_is_edited_between_two_kills_and_the_repair(crowded, when):
    kill(crowded, "uninstall", when=when)
    edit_groups(crowded, lambda groups: groups.insert(0, {"hooks": [foreign("new")]}))
    kill(crowded, "install", when=when)
    edit_groups(crowded, list.reverse)
    crowded.ok("uninstall")
    assert states(crowded) == {**OWN_STATES, "echo new": ("untrusted", True)}


def test_a_hook_that_is_edited_before_the_repair_is_not_trusted(crowded):
    kill(crowded, "uninstall")
    edit_groups(crowded, lambda groups: groups[0]["hooks"][0].update(command="echo changed"))
    edit_groups(crowded, lambda groups: groups[1]["hooks"][0].update(timeout=3))
    crowded.ok("uninstall")
    assert states(crowded) == {
        "echo changed": ("untrusted", True),
        "echo off": ("modified", False),
        "echo untrusted": ("untrusted", True),
    }


def test_a_server_that_dies_after_it_wrote_the_trust(crowded):
    error = crowded.error("uninstall", env=crowded.faulty_codex("kill-server", "config/batchWrite", "after"))
    assert (error["error"], install.repair_is_pending()) == ("codex_gone", True)
    crowded.ok("install", "--yes")
    assert states(crowded) == OWN_STATES


def test_a_refused_write_leaves_a_repair_only_if_one_was_pending(crowded):
    crowded.error("uninstall", env=crowded.faulty_codex("refuse", "config/batchWrite"))
    assert (states(crowded), install.repair_is_pending()) == (OWN_STATES, False)
    kill(crowded, "uninstall")
    crowded.error("uninstall", env=crowded.faulty_codex("refuse", "config/batchWrite"))
    crowded.ok("uninstall")
    assert states(crowded) == OWN_STATES


def test_a_damaged_handover_is_named_and_changes_nothing(crowded):
    kill(crowded, "uninstall")
    [handover] = crowded.codex_home.glob("loopx-context-trust-*.json")
    handover.write_text("{")
    before = crowded.hooks_file.read_bytes()
    error = crowded.error("install", "--yes")
    assert (error["error"], crowded.hooks_file.read_bytes()) == ("bad_trust_file", before)
    assert handover.name in error["problem"]

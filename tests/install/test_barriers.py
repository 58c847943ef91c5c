"""Hooks that cannot run, and configs that are not the usual ones."""

import json
import os
import shutil
import tomllib

import oracle
import pytest
from installed import problems, states
from support import COMPACTS

from loopx_context.demo.loopback import shell

BARRIERS = {
    "allow_managed_hooks_only": {"requirements": "allow_managed_hooks_only = true\n"},
    "`hooks = false` in managed": {"requirements": "[features]\nhooks = false\n"},
    "`hooks = false` in /etc/codex/managed_config.toml": {"managed_config": "[features]\nhooks = false\n"},
    "`codex_hooks = false`": None,
}
USERS_HOOKS = {
    "tables": '\n# My own.\n[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype="command" # Keep this.\ncommand = "true mine"\n',
    "inline": '\n[hooks]\n# My own.\nStop = [{hooks = [{type = "command", command = "true mine"}]}] # Keep this.\n',
}


@pytest.mark.parametrize("cause", BARRIERS)
def test_the_cause_is_named_and_the_goal_is_restored_by_injection(lab, cause):
    lab.register()
    if BARRIERS[cause]:
        lab.env |= lab.managed_codex(**BARRIERS[cause])
    else:
        lab.configure({"features.codex_hooks": False})
    lab.model.script.extend([shell("true", tokens=COMPACTS), shell("sleep 2"), shell("true")])
    [warning] = lab.ok("deliver", "--prompt", "Go.")["warnings"]
    assert cause in warning
    lab.assert_holds("full")
    assert cause in problems(lab)
    assert "loopx-context install" not in lab.run("doctor").stdout.decode()
    assert cause in lab.error("install", "--yes")["message"]


@pytest.mark.parametrize("style", USERS_HOOKS)
@pytest.mark.parametrize("installed_before", [False, True])
def test_our_hooks_join_the_users_in_config_toml(lab, style, installed_before):
    lab.register()
    config = lab.codex_home / "config.toml"
    if installed_before:
        lab.ok("install", "--yes")
    settings, _, trust = config.read_text().partition("\n[hooks.state")
    config.write_text(settings + USERS_HOOKS[style] + (trust and "\n[hooks.state" + trust))
    lab.trust_all_hooks()
    assert lab.ok("install", "--yes")["hooks_file"] == str(config)
    assert (lab.hooks_file.exists(), lab.ok("install")["changed"], problems(lab)) == (False, False, "")
    with lab.driver() as codex:
        events = codex.turn(codex.new_thread())
    assert not [event for event in events if "hooks" in str(event.params) and "arning" in event.method]
    lab.assert_holds("full")
    lab.ok("uninstall")
    assert ("# My own." in config.read_text(), "# Keep this." in config.read_text()) == (True, True)
    assert (len(lab.listed_hooks()), states(lab)) == (1, {"true mine": ("trusted", True)})


def test_a_read_only_config_is_left_alone_and_what_it_needs_is_printed(lab):
    lab.register()
    config = lab.codex_home / "config.toml"
    config.chmod(0o444)
    before, error = config.read_text(), lab.error("install", "--yes")
    assert (error["error"], config.read_text(), lab.hooks_file.exists()) == ("read_only_config", before, False)
    hooks, _, trust = error["changes"].partition("\n")[2].partition("# Add to")
    lab.hooks_file.write_text(hooks)
    config.chmod(0o644)
    config.write_text(f"{before}\n#{trust}")
    assert problems(lab) == ""
    config.chmod(0o444)
    assert lab.error("uninstall")["error"] == "read_only_config"


def without_codex(lab):
    """No `codex` on PATH, and the package's own binary out of reach."""
    lab.write("raise ImportError\n", lab.root / "blocked/codex_cli_bin.py")
    path = [folder for folder in lab.env["PATH"].split(os.pathsep) if not shutil.which("codex", path=folder)]
    return {"CODEX_BIN": "", "PATH": os.pathsep.join(path), "PYTHONPATH": str(lab.root / "blocked")}


def test_codex_is_found_in_the_editors_extension(lab):
    assert lab.error("install", "--yes", env=without_codex(lab))["error"] == "no_codex"
    place = lab.home / ".vscode/extensions/openai.chatgpt-1.2.3-linux-x64/bin/linux-x86_64/codex"
    place.parent.mkdir(parents=True)
    place.symlink_to(lab.codex)
    assert lab.ok("install", "--yes", env=without_codex(lab))["changed"]


def test_uninstall_needs_no_codex_and_other_hooks_keep_their_trust(lab):
    lab.init()
    content = json.loads(lab.hooks_file.read_text())
    content["hooks"]["Stop"].append({"hooks": [{"type": "command", "command": "true mine"}]})
    lab.hooks_file.write_text(json.dumps(content))
    lab.trust_all_hooks()
    assert lab.ok("uninstall", env=without_codex(lab))["changed"]
    assert states(lab) == {"true mine": ("trusted", True)}
    assert len(tomllib.loads((lab.codex_home / "config.toml").read_text())["hooks"]["state"]) == 1
    with lab.driver() as codex:
        codex.turn(codex.new_thread())
    assert oracle.messages(lab.last) == []

"""`install`, `uninstall` and `doctor`, on the real Codex."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest
from support import PLAN, PROGRAM, ROOT, tree

from loopx_context.codex.hooks import definitions, install
from loopx_context.codex.server import config
from loopx_context.state import State


def foreign(name):
    return {"type": "command", "command": f"echo {name}"}


def states(lab):
    hooks = [hook for hook in lab.listed_hooks() if not definitions.is_our_command(hook.command)]
    return {hook.command: (hook.trust_status, hook.enabled) for hook in hooks}


def problems(lab, *flags):
    result = lab.run("doctor", "--json", *flags)
    found = [finding for finding in json.loads(result.stdout)["findings"] if finding["level"] == "problem"]
    assert result.returncode == bool(found)
    assert all(finding["fix"] for finding in found)
    return " | ".join(finding["message"] for finding in found)


def test_the_installed_command_never_changes():
    handlers = definitions.handlers(State("/state dir"))
    command = " -E -P -X utf8 -c 'from loopx_context.hook import main; main()' '/state dir' || "
    assert {event: handler["command"].partition(command)[2] for event, handler in handlers.items()} == {
        "SessionStart": "exit 1",
        "UserPromptSubmit": "true",
        "PostToolUse": "true",
        "PostCompact": "true",
        "SubagentStart": "true",
    }


def test_install_shows_asks_and_is_idempotent(lab):
    settings = (lab.codex_home / "config.toml").read_text()
    assert "PostToolUse" in lab.run("install", "--dry-run").stdout.decode()
    assert lab.error("install")["error"] == "not_confirmed"
    assert not lab.hooks_file.exists()
    assert lab.ok("install", "--yes")["changed"]
    assert [hook.trust_status for hook in lab.listed_hooks()] == ["trusted"] * 5
    files = [path.read_bytes() for path in (lab.hooks_file, lab.codex_home / "config.toml")]
    assert not lab.ok("install")["changed"]
    assert files == [path.read_bytes() for path in (lab.hooks_file, lab.codex_home / "config.toml")]
    assert lab.ok("uninstall")["changed"]
    assert not lab.hooks_file.exists()
    after = tomllib.loads((lab.codex_home / "config.toml").read_text())
    assert (after.pop("hooks", {}).get("state", {}), after) == ({}, tomllib.loads(settings))
    assert not lab.ok("uninstall")["changed"]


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
    for command, ours in (("uninstall", 0), ("install", 5), ("uninstall", 0)):
        lab.ok(command, "--yes")
        assert states(lab) == before
        assert sum(hook.runs for hook in lab.listed_hooks()) == 3 + ours
    assert (lab.hooks_file.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    assert json.loads(real.read_text())["description"] == "mine é"


@pytest.mark.parametrize(
    "content", ["{broken", "[]", '{"hooks": {"Stop": {}}}', '{"hooks": {}, "hooks": {}}', '{"unknown": 1, "hooks": {}}']
)
def test_a_file_that_we_or_codex_cannot_parse_is_left_alone(lab, content):
    lab.hooks_file.write_text(content)
    assert "hooks.json" in lab.error("install", "--yes")["message"]
    assert lab.hooks_file.read_text() == content


def test_a_failed_trust_write_undoes_the_install(lab):
    lab.error("install", "--yes", env=lab.faulty_codex("refuse", "config/batchWrite"))
    assert not lab.hooks_file.exists()


def test_an_old_or_missing_codex_is_refused(desk):
    old = desk.root / "codex"
    old.write_text("#!/bin/sh\necho codex-cli 0.144.4\n")
    old.chmod(0o755)
    assert "0.154.0" in desk.error("install", "--yes", env={"CODEX_BIN": str(old)})["message"]
    assert desk.error("install", "--yes")["error"] == "no_codex"
    assert tree(desk.home) == {}


def test_a_throwaway_environment_is_recognised():
    assert install.is_throwaway(Path("/home/u/.cache/uv/archive-v0/abc"))
    assert not install.is_throwaway(Path("/home/u/.local/share/uv/tools/loopx-context"))


def test_the_hook_names_the_state_directory_itself(lab):
    lab.write(PLAN)
    lab.ok("init", "PLAN.md", "--yes", env={"LOOPX_CONTEXT_HOME": str(lab.root / "it's $here")})
    assert (lab.root / "it's $here").stat().st_mode & 0o777 == 0o700
    with lab.driver() as codex:
        codex.turn(codex.new_thread())
    lab.assert_holds("full")
    assert "another state directory" in problems(lab)


def test_the_hooks_folder_works_as_a_plugin(lab):
    lab.configure({"features.plugins": True})
    lab.env["PATH"] = f"{Path(PROGRAM).parent}:{lab.env['PATH']}"
    lab.register()
    for folder in ("hooks", ".agents"):
        shutil.copytree(ROOT / folder, lab.root / "market" / folder)
    for arguments in (["marketplace", "add", str(lab.root / "market")], ["add", "loopx-context@loopx-context"]):
        result = lab.program(lab.codex, "plugin", *arguments)
        assert result.returncode == 0, result.stderr
    with lab.driver() as codex:
        listed = codex.call("hooks/list", dict, cwds=[str(lab.project)])["data"][0]["hooks"]
        config.set_hook_states(codex, {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in listed})
    with lab.driver() as codex:
        codex.turn(codex.new_thread())
    lab.assert_holds("full")
    assert problems(lab) == ""
    assert "doubles" in lab.ok("install", "--yes")["warnings"][0]
    assert "doubled" in problems(lab)


def test_doctor_finds_each_fault_of_the_hooks_and_install_mends_it(lab):
    assert "missing" in problems(lab)
    lab.init()
    assert problems(lab, "--live") == ""

    def switch_off():
        with lab.driver() as codex:
            hook = lab.listed_hooks()[0]
            config.set_hook_states(codex, {hook.key: {"trusted_hash": hook.current_hash, "enabled": False}})

    def distrust():
        with lab.driver() as codex:
            config.set_hook_states(codex, {lab.listed_hooks()[0].key: None})

    def double():
        content = json.loads(lab.hooks_file.read_text())
        content["hooks"]["SessionStart"] *= 2
        lab.hooks_file.write_text(json.dumps(content))
        lab.trust_all_hooks()

    faults = {
        "switched off": switch_off,
        "untrusted": distrust,
        "doubled": double,
        "modified since": lambda: lab.change_hooks(lambda _, handler: handler.update(timeout=3), trust=False),
        "is gone": lambda: lab.change_hooks(lambda _, handler: handler.update(command="/gone" + handler["command"])),
    }
    for finding, cause in faults.items():
        cause()
        assert finding in problems(lab)
        lab.ok("install", "--yes")
        assert problems(lab) == ""
    lab.change_hooks(lambda _, handler: handler.pop("additionalContextLimit", None))
    found = problems(lab, "--live")
    assert "cuts their output" in found
    assert "lacked the Goal" in found
    lab.configure({"features.hooks": False})
    assert "all hooks are switched off" in problems(lab)


def test_doctor_finds_faults_of_the_goal(lab, codex):
    lab.configure({"model_auto_compact_token_limit": 6000})
    assert "model_auto_compact_token_limit" in problems(lab)
    lab.write(b"caf\xe9")
    assert "encoding" in problems(lab)
    codex.turn(codex.new_thread())
    assert "a hook reported" in lab.run("doctor").stdout.decode()


def test_a_linked_codex_home(lab):
    del lab.env["CODEX_HOME"]
    lab.codex_home.symlink_to(lab.codex_home.rename(lab.home / "dotfiles"))
    lab.init()
    assert problems(lab) == ""
    content = json.loads(lab.hooks_file.read_text())
    content["hooks"]["UserPromptSubmit"].append({"hooks": [foreign("mine")]})
    lab.hooks_file.write_text(json.dumps(content))
    lab.trust_all_hooks()
    lab.ok("uninstall")
    assert states(lab) == {"echo mine": ("trusted", True)}

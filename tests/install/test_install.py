"""`install` and `uninstall`, on the real Codex."""

import json
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
from installed import foreign, problems, states
from support import PLAN, PROGRAM, ROOT, tree

from loopx_context.codex.hooks import definitions, install
from loopx_context.codex.server import config
from loopx_context.store.state import State


def test_the_installed_command_changes_only_on_purpose():
    handlers = definitions.handlers(State("/state dir"))
    code = (
        "import sys, posix; folder = sys.argv.pop(1); "
        'sys.path.append(folder) if posix.access(folder + "/loopx_context", 0) else __import__("site").main(); '
        "from loopx_context.hook import main; main()"
    )
    command = f" -E -P -S -X utf8 -c '{code}' {shlex.quote(str(ROOT.resolve()))} '/state dir' || "
    assert {handler["command"].count(command) for handler in handlers.values()} == {2}
    assert {event: handler["command"].rpartition(command)[2] for event, handler in handlers.items()} == {
        "SessionStart": "exit 1",
        "UserPromptSubmit": "true",
        "PostToolUse": "true",
        "PostCompact": "true",
        "SubagentStart": "true",
        "PreToolUse": "true",
        "Stop": "true",
    }


@pytest.mark.cold
def test_the_command_finds_the_package_after_it_has_left_its_folder(desk):
    desk.register()
    *command, _, state = definitions.hook_argv(desk.state)
    result = desk.program(*command, "/lib/python3.0/site-packages", state, stdin=desk.thread().stdin())
    assert b"[loopx-context/1 full PLAN.md" in result.stdout


def test_the_first_releases_command_still_delivers(desk):
    desk.register()
    command = [sys.executable, "-E", "-P", "-X", "utf8", "-c", "from loopx_context.hook import main; main()"]
    result = desk.program(*command, desk.state.home, stdin=desk.thread().stdin())
    assert b"[loopx-context/1 full PLAN.md" in result.stdout


@pytest.mark.cold
def test_install_shows_asks_and_is_idempotent(lab):
    settings = (lab.codex_home / "config.toml").read_text()
    assert "PostToolUse" in lab.run("install", "--dry-run").stdout.decode()
    assert lab.error("install")["error"] == "not_confirmed"
    assert not lab.hooks_file.exists()
    assert lab.ok("install", "--yes")["changed"]
    assert [hook.trust_status for hook in lab.listed_hooks()] == ["trusted"] * 7
    files = [path.read_bytes() for path in (lab.hooks_file, lab.codex_home / "config.toml")]
    assert not lab.ok("install")["changed"]
    assert files == [path.read_bytes() for path in (lab.hooks_file, lab.codex_home / "config.toml")]
    assert lab.ok("uninstall")["changed"]
    assert not lab.hooks_file.exists()
    after = tomllib.loads((lab.codex_home / "config.toml").read_text())
    assert (after.pop("hooks", {}).get("state", {}), after) == ({}, tomllib.loads(settings))
    assert not lab.ok("uninstall")["changed"]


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


@pytest.mark.slow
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
    assert "the plan is sent twice" in lab.ok("install", "--yes")["warnings"][0]
    assert "installed more than once" in problems(lab)


@pytest.mark.cold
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

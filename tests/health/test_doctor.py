"""`doctor`, on the real Codex."""

import json
import os
from pathlib import Path

import pytest
from installed import foreign, problems

from loopx_context.codex.server import config


@pytest.mark.slow
@pytest.mark.cold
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
        "installed more than once": double,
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
    assert "lacked the plan" in found
    lab.configure({"features.hooks": False})
    assert "hooks are switched off by `hooks = false` in" in problems(lab)


def test_doctor_finds_faults_of_the_goal(lab, codex):
    lab.configure({"model_auto_compact_token_limit": 6000})
    assert "model_auto_compact_token_limit" in problems(lab)
    lab.write(b"caf\xe9")
    assert "encoding" in problems(lab)
    codex.turn(codex.new_thread())
    assert "a hook reported" in lab.run("doctor").stdout.decode()


def test_doctor_names_a_damaged_binding_which_does_not_stop_the_hooks(lab, codex):
    lab.ok("deliver")
    [path] = Path(lab.state.path("bindings")).glob("*.json")
    path.write_text("{broken")
    assert f"{path}, which records the project's working thread" in problems(lab)
    codex.turn(codex.new_thread())
    lab.assert_holds("full")


def test_doctor_ends_and_names_a_ledger_that_would_hang_it(lab, codex):
    lab.ok("work", "init")
    os.mkfifo(lab.project / ".loopx-context/ledger.sqlite-journal")
    assert "ledger.sqlite-journal" in problems(lab)
    codex.turn(codex.new_thread())
    lab.assert_holds("full", "notice")


def test_doctor_names_an_uninstall_that_was_cut_short(lab):
    lab.init()
    content = json.loads(lab.hooks_file.read_text())
    content["hooks"]["SessionStart"].append({"hooks": [foreign("mine")]})
    lab.hooks_file.write_text(json.dumps(content))
    lab.trust_all_hooks()
    lab.run("uninstall", "--yes", env=lab.faulty_codex("kill-client", "config/batchWrite"))
    assert "was interrupted" in problems(lab)

"""Codex runs hooks in the account's shell, and takes whatever that shell prints first as part of their reply.

The zsh cases need zsh as the account's shell: `python3 tests/zsh_account.py ./run test -m zsh`.
"""

import json
import os
import pwd
from dataclasses import dataclass
from pathlib import Path

import oracle
import pytest
from support import COMPACTS

from loopx_context.demo.loopback import shell

GREETING = "Welcome back!"
ACCOUNT_HAS_ZSH = Path(pwd.getpwuid(os.getuid()).pw_shell).name == "zsh"

needs_bash = pytest.mark.skipif(ACCOUNT_HAS_ZSH, reason="Codex runs this account's hooks in zsh")
saved_and_ephemeral = pytest.mark.parametrize("ephemeral", [False, True], ids=["saved", "ephemeral"])


@dataclass(frozen=True)
class StartupFile:
    path: Path
    name: str  # What the user must be told to look at.

    def greet(self, command="echo"):
        self.path.write_text(f"{command} '{GREETING}'\n")


@pytest.fixture(params=[pytest.param("bash", marks=needs_bash), pytest.param("zsh", marks=pytest.mark.zsh)])
def startup(request, lab):
    """The file that the hooks' shell reads first. It prints nothing yet."""
    if request.param == "zsh":
        assert ACCOUNT_HAS_ZSH, "run this test through tests/zsh_account.py"
        file = StartupFile(lab.home / ".zshenv", ".zshenv")
    else:
        file = StartupFile(lab.home / "startup.sh", "BASH_ENV")
        lab.env["BASH_ENV"] = str(file.path)
    file.path.write_text("export EDITOR=vi\n")
    return file


def was_greeted(request):
    return any(text.startswith(GREETING) for text in request.texts("developer"))


def assert_readable(lab, *kinds, request=None):
    request = request or lab.last
    assert was_greeted(request)
    assert len(oracle.unreadable(request)) == 0
    lab.assert_holds(*kinds, request=request)


def problems(lab, *flags):
    result = lab.run("doctor", "--json", *flags)
    found = [finding for finding in json.loads(result.stdout)["findings"] if finding["level"] == "problem"]
    assert result.returncode == (1 if found else 0)
    return " | ".join(f"{finding['message']}: {finding['fix']}" for finding in found)


@saved_and_ephemeral
def test_a_greeting_leaves_one_readable_copy(lab, startup, ephemeral):
    startup.greet()
    lab.init()
    with lab.driver() as codex:
        thread = codex.new_thread(ephemeral=ephemeral)
        for _ in range(4):
            lab.model.script.append(shell("true"))
            codex.turn(thread)
        for request in lab.model.work:
            assert_readable(lab, "full", request=request)

        lab.edit()
        for _ in range(2):
            codex.turn(thread)
            assert_readable(lab, "full", "full" if ephemeral else "delta")

        lab.model.requests.clear()
        lab.model.script.extend([shell("true", tokens=COMPACTS), shell("true")])
        codex.turn(thread)
        codex.turn(thread)
    assert [request.is_compaction for request in lab.model.requests] == [False, True, False, False, False]
    for request in lab.model.work[1:]:
        assert_readable(lab, "full", request=request)


@saved_and_ephemeral
def test_an_edit_during_a_turn_arrives_at_the_next_prompt(lab, startup, ephemeral):
    """Codex ignores a tool hook's plain text, so what that hook prints must not count as sent."""
    startup.greet()
    lab.init()
    with lab.driver() as codex:
        thread = codex.new_thread(ephemeral=ephemeral)
        lab.model.script.extend([lambda _: lab.edit() or shell("true"), shell("true")])
        codex.turn(thread)
        codex.turn(thread)
    assert_readable(lab, "full", "full" if ephemeral else "delta")


@pytest.mark.cold
def test_a_greeting_need_not_end_its_line(lab, startup):
    startup.greet("printf")
    lab.init()
    with lab.driver() as codex:
        codex.turn(thread := codex.new_thread())
        codex.turn(thread)
    assert_readable(lab, "full")


@saved_and_ephemeral
def test_a_greeting_added_later_costs_at_most_one_unreadable_copy(lab, startup, ephemeral):
    lab.init()
    with lab.driver() as codex:
        codex.turn(thread := codex.new_thread(ephemeral=ephemeral))
        startup.greet()
        for _ in range(3):
            lab.edit()
            codex.turn(thread)
            codex.turn(thread)
            assert was_greeted(lab.last)
            assert len(oracle.unreadable(lab.last)) <= 1
            assert oracle.holds(lab.last) == {"PLAN.md": lab.plan}
    assert len(oracle.messages(lab.last)) == 4


def test_install_and_doctor_name_the_file_that_prints(lab, startup):
    lab.register()
    startup.greet()
    for _ in ("installs", "has nothing to change"):
        assert startup.name in " | ".join(lab.ok("install", "--yes")["warnings"])
    assert startup.name in problems(lab)
    assert startup.name in problems(lab, "--live")


def test_a_silent_startup_file_is_no_problem(lab, startup):
    lab.register()
    assert lab.ok("install", "--yes")["warnings"] == []
    assert problems(lab, "--live") == ""


def test_text_after_our_reply_does_not_spoil_it(lab, startup):
    lab.init()
    startup.path.write_text("trap 'echo Goodbye' EXIT\n")
    with lab.driver() as codex:
        thread = codex.new_thread()
        for _ in range(3):
            codex.turn(thread)
    lab.assert_holds("full")


@pytest.mark.slow
@pytest.mark.cold
def test_a_slow_greeting_is_noticed(lab, startup):
    lab.init()
    startup.greet("sleep 2.5; echo")
    with lab.driver() as codex:
        codex.turn(codex.new_thread(ephemeral=True))
    assert_readable(lab, "full")


def test_doctor_names_a_file_that_reads_the_hooks_input(lab, startup):
    lab.init()
    startup.path.write_text("read answer\n")
    assert "reads a hook's input" in problems(lab)

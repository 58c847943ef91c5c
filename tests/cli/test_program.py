"""The program as a whole, and its manual."""

import os
import pty
import re
import subprocess
import sys

import pytest
from support import PROGRAM, ROOT

import loopx_context

PAGES = [ROOT / "README.md", ROOT / "codecs/README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_version(desk):
    assert desk.run("--version").stdout.decode() == f"loopx-context {loopx_context.__version__}\n"


def test_shell_completion(desk):
    env = {"_LOOPX_CONTEXT_COMPLETE": "bash_complete", "COMP_WORDS": "loopx-context goal re", "COMP_CWORD": "2"}
    assert desk.run(env=env).stdout.split() == [b"plain,reject", b"plain,remove", b"plain,resume"]


@pytest.mark.parametrize("no_color", ["", "1"])
def test_no_color(desk, no_color):
    desk.register()
    desk.thread().hook()
    screen, terminal = pty.openpty()
    env = {**desk.env, "TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run([PROGRAM, "status"], cwd=desk.project, env=env, stdout=terminal, check=True)
    shown = os.read(screen, 10_000)
    os.close(screen)
    os.close(terminal)
    assert b"Has PLAN.md, up to date" in shown
    assert (b"\x1b[32m" in shown) == (not no_color)


def test_the_command_reference_is_current(desk):
    reference = desk.program(sys.executable, str(ROOT / "scripts/commands.py")).stdout.decode()
    assert (ROOT / "docs/commands.md").read_text() == reference, "run: python scripts/commands.py > docs/commands.md"
    for command in (["deliver"], ["todo", "update"]):
        assert "".join(desk.run(*command, "--help").stdout.decode().split()) in "".join(reference.split())


def test_links_in_the_manual_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https:)([^)\s]+)\)", page.read_text())]
    assert links
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), (page, link)
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], (page, link)


@pytest.mark.parametrize("page", ["README.md", "codecs/README.md"])
def test_captures_in_the_manual_are_real(page):
    shown = re.findall(r"(?ms)^\[loopx-context/1 delta .*?^\[end \w+\]", (ROOT / page).read_text())
    plan = (ROOT / "examples/PLAN.md").read_text()
    full = loopx_context.capture(plan, name="PLAN.md")
    assert shown == [loopx_context.capture(plan.replace("256 MiB", "192 MiB"), full, name="PLAN.md")]


def test_the_api_example_runs(desk):
    desk.write("# Plan\n")
    [example] = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/reference.md").read_text())
    assert desk.program(sys.executable, "-c", example).returncode == 0


def test_with_too_old_a_python_run_says_so_and_leaves_nothing(desk):
    old = desk.write("#!/bin/sh\nexit 1\n", "python3.9")
    old.chmod(0o755)
    result = desk.program(sys.executable, str(ROOT / "run"), "demo", env={"PYTHON": str(old), "VENV": "venv"})
    assert (b"needs Python 3.11" in result.stderr, list(desk.project.iterdir())) == (True, [old])


def test_help_groups_every_command_once_with_the_everyday_ones_first(desk):
    everyday, _, more = desk.run("--help").stdout.decode().partition("Everyday:\n")[2].partition("--help):\n")
    names = re.findall(r"(?m)^  ([a-z]+)  ", everyday)
    assert (names[:2], len(names), len(more.splitlines())) == (["init", "status"], 7, 4)
    names += [name for line in more.splitlines() for name in line.rpartition("  ")[2].split(", ")]
    assert (len(names), len(set(names)), "..." in everyday) == (21, 21, False)


def test_the_manual_lists_just_the_error_codes_that_the_code_has():
    source = "".join(path.read_text() for path in (ROOT / "loopx_context").rglob("*.py"))
    raised = re.findall(r'(?:ContextError|Fault|_Failure|\.__init__)\(\s*"(\w+)"(?: if \w+ else "(\w+)")?', source)
    rows = re.findall(r"(?m)^\| (`.*?) \|", (ROOT / "docs/reference.md").read_text().partition("\n## Errors")[2])
    assert sorted(re.findall(r"`(\w+)`", " ".join(rows))) == sorted({code for pair in raised for code in pair if code})


def test_the_picture_of_status_is_made_from_a_real_run(lab):
    made = lab.program(sys.executable, str(ROOT / "scripts/status_picture.py")).stdout.decode()
    for picture in (made, (ROOT / "docs/status.svg").read_text()):
        words = re.sub(r"<[^>]*>", "", picture).replace("&#160;", " ")
        assert all(part in words for part in ("2 of 4 tasks done", "Unapproved", "Has PLAN.md, up to date"))

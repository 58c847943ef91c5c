"""The package as users install it, run from outside the checkout. Needs `uv` and `pipx` on PATH."""

import os
import subprocess
import sys

import pytest
from support import PLAN, ROOT

pytestmark = pytest.mark.shipping


def run(*argv, **env):
    subprocess.run([str(word) for word in argv], check=True, env={**os.environ, **env})


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run("uv", "build", "--quiet", "--python", sys.executable, "--out-dir", folder, ROOT)  # By way of the sdist.
    return next(folder.glob("*.whl"))


def by_pip(place, source):
    run(sys.executable, "-m", "venv", place)
    run(place / "bin/python", "-m", "pip", "install", "--quiet", "--force-reinstall", source)


def by_uv_tool(place, source):
    folders = {"UV_TOOL_DIR": str(place / "tools"), "UV_TOOL_BIN_DIR": str(place / "bin")}
    run("uv", "tool", "install", "--quiet", "--reinstall", "--python", sys.executable, source, **folders)


def by_pipx(place, source):
    run(
        "pipx",
        "install",
        "--force",
        "--python",
        sys.executable,
        source,
        PIPX_HOME=str(place),
        PIPX_BIN_DIR=str(place / "bin"),
    )


@pytest.mark.parametrize(
    ("install", "from_git"),
    [(by_pip, False), (by_pip, True), (by_uv_tool, False), (by_pipx, False)],
    ids=["wheel", "git", "uv-tool", "pipx"],
)
def test_an_installed_package_works_and_an_upgrade_needs_no_new_trust(lab, wheel, install, from_git):
    place, source = lab.root / "my tools", f"git+{ROOT.as_uri()}" if from_git else wheel
    program = place / "bin/loopx-context"
    install(place, source)
    lab.write(PLAN)
    result = lab.program(program, "init", "PLAN.md", "--yes")
    assert (result.returncode, result.stderr) == (0, b"")
    hooks = lab.hooks_file.read_bytes()
    assert b"my tools" in hooks
    assert list(place.rglob("loopx_context/py.typed"))
    install(place, source)
    assert b"already installed" in lab.program(program, "install").stdout
    assert lab.hooks_file.read_bytes() == hooks
    with lab.driver() as codex:
        codex.turn(thread := codex.new_thread())
    lab.edit()
    assert lab.program(program, "deliver", "--thread", thread, "--prompt", "Go.").returncode == 0
    lab.assert_holds("full", "delta")


def test_uvx_is_warned_about(lab, wheel):
    argv = ["uv", "tool", "run", "--python", sys.executable, "--from", wheel, "loopx-context", "install", "--yes"]
    result = subprocess.run(argv, env={**os.environ, **lab.env}, cwd=lab.project, capture_output=True, check=True)
    assert b"throwaway" in result.stderr

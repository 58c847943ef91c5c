"""When a plan was last worked on, by the real git."""

import os
import subprocess
import time
from pathlib import Path

import pytest
from histories import commit_history, git

from loopx_context.plans.last_work import DAY, is_dormant, judged, last_work
from loopx_context.system.git import Commit

OLD, LIVE = "plans/old.md", "specs/live/tasks.md"


@pytest.fixture
def repository(tmp_path: Path) -> Path:
    commit_history(tmp_path / "origin", [(90, OLD), (90, LIVE), *[(50, "code.py")] * 20, (40, LIVE)])
    return tmp_path / "origin"


@pytest.mark.parametrize(
    ("days", "commits", "dormant"), [(30, 20, True), (29, 400, False), (400, 19, False), (0, 0, False)]
)
def test_dormant_takes_both_days_and_commits(days: int, commits: int, dormant: bool) -> None:
    assert judged(0, [Commit(days * DAY)] * commits).is_dormant == dormant


def test_a_fresh_clone_goes_by_its_commits(repository: Path, tmp_path: Path) -> None:
    git(tmp_path, "clone", "-q", "-c", "core.autocrlf=true", "origin", "clone")
    found = last_work(
        str(tmp_path / "clone"), {"old": [OLD], "live": ["specs/live/"], "both": [OLD, LIVE], "no": ["x"]}
    )
    assert [(work.commits_since, work.is_dormant) for work in found.values()] == [(22, True), *[(0, False)] * 3]
    assert round((time.time() - found["live"].time) / DAY) == 40
    assert is_dormant(str(tmp_path / "clone/plans"), ["old.md"])


def test_a_modified_or_untracked_file_goes_by_its_own_time(repository: Path) -> None:
    for path in (OLD, "plans/new.md"):
        (repository / path).write_text("- [ ] More\n")
        assert not is_dormant(str(repository), [path])
        os.utime(repository / path, (time.time() - 80 * DAY,) * 2)
        assert is_dormant(str(repository), [path])


def test_nothing_is_dormant_outside_git(tmp_path: Path) -> None:
    (tmp_path / "PLAN.md").touch()
    os.utime(tmp_path / "PLAN.md", (1, 1))
    assert not is_dormant(str(tmp_path), ["PLAN.md"])


def trap(tmp_path: Path) -> Path:
    """A program that leaves the file `ran`."""
    (tmp_path / "trap").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    (tmp_path / "trap").chmod(0o755)
    return tmp_path / "trap"


def test_the_repository_cannot_make_git_run_a_program(repository: Path, tmp_path: Path) -> None:
    signature = "\ngpgsig -----BEGIN PGP SIGNATURE-----\n x\n -----END PGP SIGNATURE-----\n\n"
    (tmp_path / "signed").write_text(git(repository, "cat-file", "commit", "HEAD").replace("\n\n", signature, 1))
    git(repository, "update-ref", "HEAD", git(repository, "hash-object", "-wt", "commit", "../signed").strip())
    (repository / ".gitattributes").write_text("* filter=x diff=x\n")
    for name in ("core.fsmonitor", "core.pager", "filter.x.clean", "diff.x.textconv", "diff.external", "gpg.program"):
        git(repository, "config", name, str(trap(tmp_path)))
    for name in ("log.showSignature", "log.follow"):
        git(repository, "config", name, "true")
    os.utime(repository / OLD)

    assert is_dormant(str(repository), [OLD])
    assert not (tmp_path / "ran").exists()
    git(repository, "log", "-1")
    assert (tmp_path / "ran").exists()


def test_a_partial_clone_fetches_nothing(repository: Path, tmp_path: Path) -> None:
    git(repository, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", "--filter=tree:0", repository.as_uri(), "clone")
    git(tmp_path / "clone", "config", "remote.origin.uploadpack", str(trap(tmp_path)))

    assert not is_dormant(str(tmp_path / "clone"), [OLD])
    assert not (tmp_path / "ran").exists()
    with pytest.raises(subprocess.CalledProcessError):
        git(tmp_path / "clone", "log", "--name-only")
    assert (tmp_path / "ran").exists()

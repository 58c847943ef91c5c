"""Repositories with a past."""

import subprocess
import time
from pathlib import Path


def git(folder: Path, *arguments: str, stdin: str = "") -> str:
    argv = ["git", "-C", str(folder), *arguments]
    return subprocess.run(argv, input=stdin, capture_output=True, text=True, check=True).stdout


def commit_history(folder: Path, commits: list[tuple[int, str]]) -> None:
    """Makes the branch `main` anew and checks it out. Each commit, so many days ago, gives one file a new open task."""
    stream = ""
    for number, (days, path) in enumerate(commits):
        text = f"- [x] Start\n- [ ] Step {number}\n"
        stream += f"commit refs/heads/main\ncommitter T <t@example.invalid> {int(time.time()) - days * 86400} +0000\n"
        stream += f"data 0\nM 644 inline {path}\ndata {len(text)}\n{text}\n"
    folder.mkdir(exist_ok=True)
    git(folder, "init", "-q")
    git(folder, "fast-import", "--force", stdin=stream)
    git(folder, "checkout", "-qf", "main")
